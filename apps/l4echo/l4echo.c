/* Echoes TCP and UDP (RFC 862). */
#include <millrace/server.h>

static void echo_stream(struct mr_ctx *ctx, struct mr_buf *buf)
{
	/* A stream must not go on with a hole in it. */
	if (mr_write(ctx, buf) < 0)
		mr_abort(ctx);
}

static const struct mr_handler tcp_echo = {
	.on_read = echo_stream,
	.on_read_complete = mr_flush,
	/* A client that stops reading finds its own sending held up, and our memory bounded. */
	.on_unwritable = mr_pause_reads,
	.on_writable = mr_resume_reads,
};

static void echo_datagram(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct mr_endpoint sender;

	/* A low port may be another echo server, and the two would bounce it for ever. */
	if (mr_buf_peer(buf, &sender) == 0 && sender.port >= 1024)
		mr_write(ctx, buf);
	else
		mr_buf_free(buf);
}

static const struct mr_handler udp_echo = { .on_read = echo_datagram };

int main(int argc, char **argv)
{
	const struct mr_server_options options = {
		.summary = "Echoes TCP and UDP, on port 7 unless --port says otherwise.",
		.port = 7,
		.tcp = &tcp_echo,
		.udp = &udp_echo,
	};
	struct mr_server *server;

	if (mr_server_start(&server, argc, argv, &options) < 0)
		return 1;
	return mr_server_wait(server) < 0 ? 1 : 0;
}
