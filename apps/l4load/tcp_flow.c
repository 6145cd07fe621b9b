/* Requests on a stream: replies come in order, cut anywhere. */
#include <string.h>

#include "flow.h"

/* What cannot be sent yet waits as a count, and its time runs meanwhile. */
void tcp_flow_send(struct flow *flow)
{
	for (; flow->sent < flow->asked && mr_is_writable(flow->ctx); flow->sent++) {
		if (mr_write_bytes(flow->ctx, plan_payload(flow->id, flow->sent), plan.size) < 0) {
			mr_abort(flow->ctx);
			return;
		}
	}
	mr_flush(flow->ctx);
}

static void end_reply(struct flow *flow)
{
	flow_note_reply(flow, flow->answered++, flow->is_reply_corrupt);
	flow->reply_offset = 0;
	flow->is_reply_corrupt = false;
	if (plan.churns) {
		flow->is_closing = true;
		mr_close(flow->ctx);
	} else {
		flow_go_on(flow);
	}
}

static void take_bytes(struct flow *flow, const uint8_t *bytes, size_t len)
{
	/* Nothing in these bytes can answer a request that is sent while they are read. */
	const uint64_t sent = flow->sent;

	while (len && flow->answered < sent) {
		const uint8_t *expected =
			plan_payload(flow->id, flow->answered) + flow->reply_offset;
		size_t left = plan.size - flow->reply_offset, count = len < left ? len : left;

		flow->is_reply_corrupt |= memcmp(bytes, expected, count) != 0;
		flow->reply_offset += count;
		bytes += count;
		len -= count;
		if (count == left)
			end_reply(flow);
	}
	if (len) {
		flow->worker->tally.corrupt++;
		mr_abort(flow->ctx);
	}
}

static void on_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	take_bytes(mr_ctx_arg(ctx), mr_buf_data(buf), mr_buf_len(buf));
	mr_buf_free(buf);
}

static void on_open(struct mr_ctx *ctx)
{
	flow_note_ready(mr_ctx_arg(ctx));
}

static void on_writable(struct mr_ctx *ctx)
{
	tcp_flow_send(mr_ctx_arg(ctx));
}

static void on_error(struct mr_ctx *ctx, int error)
{
	((struct flow *)mr_ctx_arg(ctx))->error = error;
}

const struct mr_handler tcp_flow_handler = {
	.on_open = on_open,
	.on_closed = flow_note_closed,
	.on_read = on_read,
	.on_eof = mr_abort,
	.on_writable = on_writable,
	.on_error = on_error,
};
