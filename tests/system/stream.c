/*
 * Listens or connects, sends a known stream on each connection, and checks that the peer sends the
 * same. Prints a line for each connection that ends.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <millrace/log.h>
#include <millrace/loop.h>
#include <millrace/runtime.h>

/* The period is prime, so that a misplaced segment does not look right. */
enum { PERIOD = 65521, CHUNK = 16384 };

struct stream {
	uint64_t sent, received, wrong;
	int error;
	struct mr_tcp_info info;
};

static uint8_t pattern[2 * PERIOD];
static uint32_t limit_bytes, conns = 1;
static struct mr_endpoint remote;
static struct mr_ip_addr group;

static void send_more(struct mr_ctx *ctx)
{
	struct stream *stream = mr_ctx_state(ctx);
	uint64_t end = limit_bytes ? limit_bytes : UINT64_MAX;

	while (stream->sent < end && mr_is_writable(ctx)) {
		size_t len = end - stream->sent < CHUNK ? end - stream->sent : CHUNK;
		int err = mr_write_bytes(ctx, pattern + stream->sent % PERIOD, len);

		if (err) {
			stream->error = err;
			mr_abort(ctx);
			return;
		}
		stream->sent += len;
	}
	mr_flush(ctx);
}

static void check(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct stream *stream = mr_ctx_state(ctx);
	const uint8_t *bytes = mr_buf_data(buf);

	for (size_t i = 0, len = mr_buf_len(buf); i < len; i++)
		stream->wrong += bytes[i] != pattern[stream->received++ % PERIOD];
	mr_buf_free(buf);
}

/* The peer ends its stream only once it has all of ours. */
static void finish(struct mr_ctx *ctx)
{
	struct stream *stream = mr_ctx_state(ctx);

	mr_tcp_get_info(ctx, &stream->info);
	mr_close(ctx);
}

static void note_error(struct mr_ctx *ctx, int error)
{
	struct stream *stream = mr_ctx_state(ctx);

	stream->error = error;
}

static void report(struct mr_ctx *ctx)
{
	const struct stream *stream = mr_ctx_state(ctx);
	const struct mr_tcp_info *info = &stream->info;

	printf("stream: sent=%" PRIu64 " received=%" PRIu64 " wrong=%" PRIu64
	       " error=%d mss=%u rtt_us=%u sack=%d timestamps=%d ecn=%d\n",
	       stream->sent, stream->received, stream->wrong, -stream->error, info->mss_bytes,
	       info->rtt_us, info->sack, info->timestamps, info->ecn);
	fflush(stdout);
}

static const struct mr_handler streamer = {
	.state_bytes = sizeof(struct stream),
	.on_open = send_more,
	.on_writable = send_more,
	.on_read = check,
	.on_eof = finish,
	.on_error = note_error,
	.on_closed = report,
};

static void answer(struct mr_ctx *ctx, struct mr_buf *buf)
{
	mr_write(ctx, buf);
}

static const struct mr_handler member = { .on_read = answer };

static int connect_all(struct mr_task *task)
{
	const struct mr_connect_options options = { .remote = remote, .handler = &streamer };
	int err = 0;

	(void)task;
	for (uint32_t i = 0; i < conns && !err; i++)
		err = mr_connect(&options, NULL);
	return err;
}

static int begin(struct mr_runtime *runtime)
{
	static struct mr_task connector = { .run = connect_all };
	struct mr_net *net = mr_runtime_net(runtime);
	bool joins = !mr_ip_addr_is_any(&group);
	struct mr_listen_options options =
		mr_runtime_listen_options(runtime, joins ? MR_UDP : MR_TCP);

	if (remote.port)
		return mr_loop_execute(mr_net_loop(net, mr_net_loop_count(net) - 1), &connector);
	options.local.addr = group;
	options.handler = joins ? &member : &streamer;
	return mr_listen(net, &options, NULL);
}

static const char *parse_remote(void *endpoint, const char *text)
{
	return mr_endpoint_parse(endpoint, text) ? "an address and a port" : NULL;
}

static const char *parse_group(void *addr, const char *text)
{
	return mr_ip_addr_parse(addr, text) ? "a multicast address" : NULL;
}

int main(int argc, char **argv)
{
	static const struct mr_option own[] = {
		{ "connect", "ADDR:PORT", "Connect instead of listening", .parse = parse_remote,
		  .arg = &remote },
		{ "conns", "N", "How many connections to make", .number = &conns, .min = 1,
		  .max = 10000 },
		{ "bytes", "N", "The length of each stream; 0 for no end", .number = &limit_bytes,
		  .max = UINT32_MAX },
		{ "join", "GROUP", "Instead, echo the datagrams sent to a multicast group",
		  .parse = parse_group, .arg = &group },
		{ 0 },
	};
	const struct mr_runtime_options options = { .summary = "Sends and checks known streams.",
						    .options = own,
						    .port = 7 };
	struct mr_runtime *runtime;

	for (uint32_t i = 0; i < PERIOD; i++)
		pattern[i] = pattern[PERIOD + i] = i * i % PERIOD;

	int err = mr_runtime_create(&runtime, argc, argv, &options);

	if (err || !runtime)
		return err != 0;
	if ((err = begin(runtime))) {
		mr_log(MR_LOG_ERROR, "cannot begin: %s", strerror(-err));
		mr_runtime_destroy(runtime);
		return 1;
	}
	return mr_runtime_run(runtime) < 0;
}
