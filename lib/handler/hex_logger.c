/* Logs what passes one point of a pipeline. */
#include <millrace/handlers.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <millrace/log.h>

#include "channel/pipeline.h"

#define DEFAULT_MAX_BYTES 256
#define ROW_BYTES ((size_t)16)

struct logger {
	size_t max_bytes;
	char prefix[32 + MR_ADDRESS_TEXT_BYTES];
};

static struct mr_ctx *said(struct mr_ctx *ctx, const char *what)
{
	mr_log(MR_LOG_INFO, "%s %s", ((struct logger *)mr_ctx_state(ctx))->prefix, what);
	return ctx;
}

static void dump_row(const char *prefix, size_t offset, const uint8_t *bytes, size_t len)
{
	char hex[3 * ROW_BYTES + 1] = "", text[ROW_BYTES + 1] = "";

	for (size_t i = 0; i < len; i++) {
		snprintf(hex + 3 * i, sizeof(" xx"), " %02x", bytes[i]);
		text[i] = (char)(bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : '.');
	}
	mr_log(MR_LOG_INFO, "%s %04zx %-*s  |%s|", prefix, offset, (int)sizeof(hex) - 1, hex, text);
}

static struct mr_buf *dumped(struct mr_ctx *ctx, const char *what, struct mr_buf *buf)
{
	const struct logger *logger = mr_ctx_state(ctx);
	size_t shown = RTE_MIN(mr_buf_len(buf), logger->max_bytes);
	struct mr_cursor cursor = mr_cursor_of(buf);

	mr_log(MR_LOG_INFO, "%s %s %zu bytes", logger->prefix, what, mr_buf_len(buf));
	for (size_t offset = 0; offset < shown; offset += ROW_BYTES) {
		size_t len = RTE_MIN(shown - offset, ROW_BYTES);
		uint8_t row[ROW_BYTES];

		mr_cursor_read(&cursor, row, len);
		dump_row(logger->prefix, offset, row, len);
	}
	return buf;
}

static void log_open(struct mr_ctx *ctx)
{
	said(ctx, "open");
}

static void log_closed(struct mr_ctx *ctx)
{
	said(ctx, "closed");
}

static void log_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	mr_fire_read(ctx, dumped(ctx, "read", buf));
}

static void log_read_complete(struct mr_ctx *ctx)
{
	mr_fire_read_complete(said(ctx, "read complete"));
}

static void log_eof(struct mr_ctx *ctx)
{
	mr_fire_eof(said(ctx, "end of stream"));
}

static void log_unwritable(struct mr_ctx *ctx)
{
	mr_fire_unwritable(said(ctx, "unwritable"));
}

static void log_writable(struct mr_ctx *ctx)
{
	mr_fire_writable(said(ctx, "writable"));
}

static void log_error(struct mr_ctx *ctx, int error)
{
	mr_log(MR_LOG_INFO, "%s error: %s", ((struct logger *)mr_ctx_state(ctx))->prefix,
	       strerror(-error));
	mr_fire_error(ctx, error);
}

static void log_event(struct mr_ctx *ctx, const void *event)
{
	mr_fire_event(said(ctx, "event"), event);
}

static int log_write(struct mr_ctx *ctx, struct mr_buf *buf)
{
	return mr_write(ctx, dumped(ctx, "write", buf));
}

static void log_flush(struct mr_ctx *ctx)
{
	mr_flush(said(ctx, "flush"));
}

static void log_shutdown(struct mr_ctx *ctx)
{
	mr_shutdown_output(said(ctx, "shut down output"));
}

static void log_close(struct mr_ctx *ctx)
{
	mr_close(said(ctx, "close"));
}

static const struct mr_handler handler = {
	.state_bytes = sizeof(struct logger),
	.on_open = log_open,
	.on_closed = log_closed,
	.on_read = log_read,
	.on_read_complete = log_read_complete,
	.on_eof = log_eof,
	.on_unwritable = log_unwritable,
	.on_writable = log_writable,
	.on_error = log_error,
	.on_event = log_event,
	.write = log_write,
	.flush = log_flush,
	.shutdown_output = log_shutdown,
	.close = log_close,
};

int mr_hex_logger_add(struct mr_ctx *ctx, enum mr_place place, const char *name, size_t max_bytes,
		      struct mr_ctx **added)
{
	struct logger logger = { .max_bytes = max_bytes ? max_bytes : DEFAULT_MAX_BYTES };
	struct mr_endpoint remote = mr_remote_endpoint(ctx);
	char text[MR_ADDRESS_TEXT_BYTES];

	if (!name)
		return -EINVAL;
	snprintf(logger.prefix, sizeof(logger.prefix), "%.30s %s", name,
		 mr_endpoint_format(&remote, text));
	return mr_handler_add_with(ctx, place, &handler, NULL, &logger, sizeof(logger), added);
}
