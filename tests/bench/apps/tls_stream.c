/* One end of a TLS stream: with --to it sends, and otherwise it checks and counts what comes. */
#include <errno.h>
#include <inttypes.h>

#include "ends.h"

static struct mr_tls *tls;
static uint64_t received;

static void pour(struct mr_ctx *ctx)
{
	static const uint8_t record[RECORD_BYTES] = { 1 };
	int error = 0;

	while (!error && mr_is_writable(ctx))
		error = mr_write_bytes(ctx, record, sizeof(record));
	if (error)
		ends_note_error(ctx, error);
	mr_flush(ctx);
}

static void add_tls(struct mr_ctx *ctx)
{
	int error = mr_tls_add(ctx, tls, ends.client ? TLS_NAME : NULL);

	if (error)
		ends_note_error(ctx, error);
}

static void begin_pouring(struct mr_ctx *ctx, const void *event)
{
	if (event == &mr_tls_ready)
		pour(ctx);
}

static void count(struct mr_ctx *ctx, struct mr_buf *buf)
{
	if (mr_buf_len(buf) != RECORD_BYTES || *(const uint8_t *)mr_buf_data(buf) != 1)
		ends_note_error(ctx, -EBADMSG);
	received += mr_buf_len(buf);
	mr_buf_free(buf);
}

static const struct mr_handler sender = { .on_open = add_tls,
					  .on_event = begin_pouring,
					  .on_writable = pour,
					  .on_error = ends_note_error };
static const struct mr_handler receiver = { .on_open = add_tls,
					    .on_read = count,
					    .on_error = ends_note_error };

int main(int argc, char **argv)
{
	const char *pem = NULL, *cipher = NULL;
	const struct mr_option options[] = {
		{ "to", .parse = ends_parse_target },
		{ "ms", .number = &ends.run_ms, .max = UINT32_MAX },
		{ "pem", .text = &pem },
		{ "cipher", .text = &cipher },
		{ 0 },
	};
	const struct mr_runtime_options program = { .options = options };

	if (mr_runtime_create(&ends.runtime, argc, argv, &program) || !ends.runtime)
		return 1;
	if (ends.to.port)
		ends.client = &sender;
	else
		ends.server = &receiver;
	tls = ends_make_tls(ends.server, pem, cipher);
	if (!tls || !ends_run())
		return 1;
	mr_tls_destroy(tls);
	printf("{\"bytes\": %" PRIu64 "}\n", received);
	return 0;
}
