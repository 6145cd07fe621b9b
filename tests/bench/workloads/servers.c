#include "servers.h"

#include <millrace/framers.h>
#include <millrace/tls.h>

#include "messages.h"

static void check(struct mr_ctx *ctx, int error)
{
	if (error)
		mr_abort(ctx);
}

static void echo(struct mr_ctx *ctx, struct mr_buf *buf)
{
	check(ctx, mr_write(ctx, buf));
}

/* A header and then a body, as a protocol's replies are made. */
static void build_reply(struct mr_ctx *ctx, struct mr_buf *reply, struct mr_buf *request)
{
	struct mr_cursor cursor = mr_cursor_of(request);
	uint64_t header = mr_cursor_be(&cursor, LENGTH_BYTES);
	const uint8_t *body = (const uint8_t *)mr_buf_data(request) + LENGTH_BYTES;

	if (!reply || cursor.has_failed || mr_buf_append_be(reply, header, LENGTH_BYTES) ||
	    mr_buf_append(reply, body, cursor.left))
		mr_abort(ctx);
	mr_buf_free(request);
	echo(ctx, reply);
}

static void reply_in_new_buf(struct mr_ctx *ctx, struct mr_buf *buf)
{
	build_reply(ctx, mr_buf_new(ctx), buf);
}

static void reply_in_heap_buf(struct mr_ctx *ctx, struct mr_buf *buf)
{
	build_reply(ctx, mr_buf_alloc(mr_buf_len(buf)), buf);
}

static void reply_with_bytes(struct mr_ctx *ctx, struct mr_buf *buf)
{
	check(ctx, mr_write_bytes(ctx, mr_buf_data(buf), mr_buf_len(buf)));
	mr_buf_free(buf);
}

static void reply_by_units(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct progress *progress = mr_ctx_state(ctx);

	if (!message_ends_with(progress, buf))
		return;

	const uint8_t *bytes = message_bytes(progress->number - 1);

	for (size_t done = 0; done < messages.bytes; done += messages.unit_bytes)
		check(ctx, mr_write_bytes(ctx, bytes + done, messages.unit_bytes));
}

static void reply_in_slices(struct mr_ctx *ctx, struct mr_buf *buf, size_t slice_bytes)
{
	struct progress *progress = mr_ctx_state(ctx);
	struct mr_buf *reply = NULL;

	if (!message_ends_with(progress, buf))
		return;

	size_t start = message_offset(progress->number - 1);

	for (size_t at = start; at < start + messages.bytes; at += slice_bytes)
		check(ctx, mr_buf_chain(&reply, mr_buf_slice(messages.text, at, slice_bytes)));
	echo(ctx, reply);
}

static void reply_with_slice(struct mr_ctx *ctx, struct mr_buf *buf)
{
	reply_in_slices(ctx, buf, messages.bytes);
}

static void reply_with_chain(struct mr_ctx *ctx, struct mr_buf *buf)
{
	reply_in_slices(ctx, buf, messages.unit_bytes);
}

static void add_framer(struct mr_ctx *ctx)
{
	const struct mr_length_field field = { .width = LENGTH_BYTES };

	check(ctx, mr_length_framer_add(ctx, MR_BEFORE, &field, NULL));
	check(ctx, mr_length_prepender_add(ctx, MR_BEFORE, &field, NULL));
}

static void add_tls(struct mr_ctx *ctx)
{
	check(ctx, mr_tls_add(ctx, mr_ctx_arg(ctx), NULL));
}

#define FLUSHES_AND_PAUSES \
	.on_read_complete = mr_flush, .on_unwritable = mr_pause_reads, \
	.on_writable = mr_resume_reads

const struct mr_handler echo_server = { .on_read = echo, FLUSHES_AND_PAUSES };
const struct mr_handler new_buf_server = { .on_read = reply_in_new_buf, FLUSHES_AND_PAUSES };
const struct mr_handler heap_buf_server = { .on_read = reply_in_heap_buf, FLUSHES_AND_PAUSES };
const struct mr_handler bytes_server = { .on_read = reply_with_bytes, FLUSHES_AND_PAUSES };
const struct mr_handler units_server = { sizeof(struct progress), .on_read = reply_by_units,
					 FLUSHES_AND_PAUSES };
const struct mr_handler slice_server = { sizeof(struct progress), .on_read = reply_with_slice,
					 FLUSHES_AND_PAUSES };
const struct mr_handler chain_server = { sizeof(struct progress), .on_read = reply_with_chain,
					 FLUSHES_AND_PAUSES };
const struct mr_handler framed_server = { .on_open = add_framer,
					  .on_read = echo,
					  FLUSHES_AND_PAUSES };
const struct mr_handler tls_server = { .on_open = add_tls, .on_read = echo, FLUSHES_AND_PAUSES };
