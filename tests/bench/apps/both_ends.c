/* A proxy's clients and its upstream on one core. Prints how many requests were answered. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ends.h"

#define MOST_BYTES 65536

static uint32_t request_bytes, reply_bytes;
static uint64_t answered;
/* Each request and each reply is the start of this. */
static uint8_t message[MOST_BYTES];

static void send_message(struct mr_ctx *ctx, size_t len)
{
	int error = mr_write_bytes(ctx, message, len);

	if (error)
		ends_note_error(ctx, error);
	mr_flush(ctx);
}

static bool completes(struct mr_ctx *ctx, struct mr_buf *buf, size_t len)
{
	size_t *received = mr_ctx_state(ctx);

	if (mr_buf_len(buf) > len - *received ||
	    memcmp(mr_buf_data(buf), message + *received, mr_buf_len(buf)) != 0)
		ends_note_error(ctx, -EBADMSG);
	*received = (*received + mr_buf_len(buf)) % len;
	mr_buf_free(buf);
	return !*received;
}

static void answer(struct mr_ctx *ctx, struct mr_buf *buf)
{
	if (completes(ctx, buf, request_bytes))
		send_message(ctx, reply_bytes);
}

static void ask(struct mr_ctx *ctx)
{
	send_message(ctx, request_bytes);
}

static void ask_again(struct mr_ctx *ctx, struct mr_buf *buf)
{
	if (!completes(ctx, buf, reply_bytes))
		return;
	answered++;
	ask(ctx);
}

static const struct mr_handler server = { .state_bytes = sizeof(size_t), .on_read = answer };
static const struct mr_handler client = { .state_bytes = sizeof(size_t),
					  .on_open = ask,
					  .on_read = ask_again,
					  .on_error = ends_note_error };

int main(int argc, char **argv)
{
	const struct mr_option options[] = {
		{ "to", .parse = ends_parse_target },
		{ "ms", .number = &ends.run_ms, .max = UINT32_MAX },
		{ "conns", .number = &ends.conns, .max = UINT16_MAX },
		{ "request", .number = &request_bytes, .min = 1, .max = MOST_BYTES },
		{ "reply", .number = &reply_bytes, .min = 1, .max = MOST_BYTES },
		{ 0 },
	};
	const struct mr_runtime_options program = { .options = options };

	for (size_t i = 0; i < sizeof(message); i++)
		message[i] = (uint8_t)random();
	ends.server = &server;
	ends.client = &client;
	if (mr_runtime_create(&ends.runtime, argc, argv, &program) || !ends.runtime || !ends_run())
		return 1;
	printf("{\"requests\": %" PRIu64 "}\n", answered);
	return 0;
}
