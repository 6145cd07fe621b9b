#include "tally.h"

#include <millrace/framers.h>
#include <millrace/handlers.h>

static void set_up(struct mr_ctx *ctx)
{
	const struct mr_length_field field = { .width = 2, .max_bytes = 1024 };
	const struct mr_timeouts timeouts = { .read_ns = 60 * MR_NS_PER_SEC,
					      .write_ns = 10 * MR_NS_PER_SEC };

	if (mr_length_framer_add(ctx, MR_BEFORE, &field, NULL) < 0 ||
	    mr_length_prepender_add(ctx, MR_BEFORE, &field, NULL) < 0 ||
	    mr_timeouts_add(ctx, MR_BEFORE, &timeouts, NULL) < 0)
		mr_abort(ctx);
}

static void add_up(struct mr_ctx *ctx, struct mr_buf *request)
{
	struct mr_cursor cursor = mr_cursor_of(request);
	uint64_t *total = mr_ctx_state(ctx);

	while (cursor.left && !cursor.has_failed)
		*total += mr_cursor_be(&cursor, 4);
	mr_buf_free(request);
	if (cursor.has_failed) {
		mr_close(ctx);
		return;
	}

	struct mr_buf *reply = mr_buf_alloc(8);

	/* The append cannot fail, since there is room. */
	if (reply)
		mr_buf_append_be(reply, *total, 8);
	if (mr_write(ctx, reply) < 0)
		mr_abort(ctx);
}

const struct mr_handler tally = {
	.state_bytes = sizeof(uint64_t),
	.on_open = set_up,
	.on_read = add_up,
	.on_read_complete = mr_flush,
	.on_unwritable = mr_pause_reads,
	.on_writable = mr_resume_reads,
};
