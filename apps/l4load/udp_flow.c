/* Requests as datagrams, which may be lost, repeated or out of order. Each carries its number. */
#include <errno.h>
#include <string.h>

#include "flow.h"

/* The number of the datagram with which a flow finds out that the server is there. */
#define PROBE UINT64_MAX
#define PROBE_INTERVAL_NS (200 * MR_NS_PER_MS)
#define SEEN_BITS 64

/* One that cannot be sent is lost like any other. */
static void send_datagram(struct flow *flow, uint64_t number)
{
	struct mr_buf *buf = mr_buf_new(flow->ctx);

	if (buf && mr_buf_append(buf, &number, STAMP_BYTES) == 0 &&
	    mr_buf_append(buf, plan_payload(flow->id, number), plan.size - STAMP_BYTES) == 0)
		mr_write(flow->ctx, buf);
	else
		mr_buf_free(buf);
}

void udp_flow_send(struct flow *flow)
{
	send_datagram(flow, flow->sent++);
}

static void probe(struct flow *flow)
{
	flow->asked_at_ns = mr_loop_now_ns(flow->worker->loop);
	send_datagram(flow, PROBE);
}

/* Returns whether this is the first reply to that request, and not too far behind to tell. */
static bool mark_seen(struct flow *flow, uint64_t number)
{
	if (number >= flow->answered) {
		uint64_t ahead = number + 1 - flow->answered;

		flow->seen = ahead < SEEN_BITS ? flow->seen << ahead : 0;
		flow->answered = number + 1;
	}

	uint64_t behind = flow->answered - 1 - number;

	if (behind >= SEEN_BITS || flow->seen >> behind & 1)
		return false;
	flow->seen |= UINT64_C(1) << behind;
	return true;
}

void udp_flow_check(struct flow *flow)
{
	uint64_t waited_ns = mr_loop_now_ns(flow->worker->loop) - flow->asked_at_ns;

	if (flow->is_opening && waited_ns >= PROBE_INTERVAL_NS)
		probe(flow);
	if (plan.rate || flow->worker->phase != MEASURING ||
	    waited_ns < plan.timeout_ms * MR_NS_PER_MS)
		return;
	mark_seen(flow, flow->sent - 1);
	flow->worker->outstanding--;
	flow_go_on(flow);
}

static bool has_payload(const struct mr_buf *buf, const uint8_t *expected)
{
	size_t skip = STAMP_BYTES;

	for (const struct mr_buf *part = buf; part; part = mr_buf_next_part(part)) {
		size_t len = mr_buf_part_len(part), from = skip < len ? skip : len;

		if (memcmp((const uint8_t *)mr_buf_data(part) + from, expected, len - from) != 0)
			return false;
		expected += len - from;
		skip -= from;
	}
	return true;
}

static void take_datagram(struct flow *flow, const struct mr_buf *buf)
{
	uint64_t number = 0;
	bool has_number = mr_buf_copy_out(buf, 0, &number, STAMP_BYTES) == STAMP_BYTES;

	if (flow->is_opening || number == PROBE) {
		flow_note_ready(flow);
		return;
	}
	if (!has_number || number >= flow->sent) {
		flow->worker->tally.corrupt++;
		return;
	}
	if (!mark_seen(flow, number))
		return;
	flow_note_reply(flow, number,
			mr_buf_len(buf) != plan.size ||
				!has_payload(buf, plan_payload(flow->id, number)));
	flow_go_on(flow);
}

static void on_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	take_datagram(mr_ctx_arg(ctx), buf);
	mr_buf_free(buf);
}

static void on_open(struct mr_ctx *ctx)
{
	probe(mr_ctx_arg(ctx));
}

/* Later on, an ICMP error shows as a request that went unanswered. */
static void on_error(struct mr_ctx *ctx, int error)
{
	struct flow *flow = mr_ctx_arg(ctx);

	if (flow->is_opening && error != -EMSGSIZE)
		worker_note_failure(flow->worker, error);
}

const struct mr_handler udp_flow_handler = {
	.on_open = on_open,
	.on_closed = flow_note_closed,
	.on_read = on_read,
	.on_error = on_error,
};
