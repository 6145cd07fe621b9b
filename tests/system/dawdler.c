/* A server for mrctl's tests. It sleeps for as many milliseconds as it is told, and echoes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <millrace/clock.h>
#include <millrace/server.h>

static void dawdle(struct mr_ctx *ctx, struct mr_buf *buf)
{
	char text[8] = "";
	size_t len = mr_buf_len(buf);

	memcpy(text, mr_buf_data(buf), len < sizeof(text) ? len : sizeof(text) - 1);
	puts("dawdling");
	fflush(stdout);
	/* The tap driver's signal cuts sleeps short. */
	for (uint64_t end_ns = mr_now_ns() + strtoul(text, NULL, 10) * MR_NS_PER_MS;
	     mr_now_ns() < end_ns;)
		usleep(1000);
	mr_write(ctx, buf);
}

static void print_error(struct mr_ctx *ctx, int error)
{
	(void)ctx;
	printf("on_error: %s\n", strerror(-error));
	fflush(stdout);
}

int main(int argc, char **argv)
{
	static const struct mr_handler handler = { .on_read = dawdle,
						   .on_read_complete = mr_flush,
						   .on_error = print_error };
	struct mr_server *server;

	if (mr_server_start(&server, argc, argv, &(struct mr_server_options){ .tcp = &handler }) <
	    0)
		return 1;
	return mr_server_wait(server) < 0;
}
