#include "flow.h"

#include <errno.h>

static void open_later(struct flow *flow)
{
	flow->next_closed = flow->worker->closed;
	flow->worker->closed = flow;
}

bool flow_open(struct flow *flow)
{
	struct worker *worker = flow->worker;
	const struct mr_connect_options options = {
		.protocol = plan.is_udp ? MR_UDP : MR_TCP,
		.remote = plan.to,
		.handler = plan.is_udp ? &udp_flow_handler : &tcp_flow_handler,
		.arg = flow,
	};
	int error = mr_connect(&options, &flow->ctx);

	if (error) {
		open_later(flow);
		if (worker->phase == OPENING)
			worker_note_failure(worker, error);
		else
			worker->tally.port_waits++;
		return false;
	}
	flow->error = 0;
	flow->is_closing = false;
	if (worker->phase == OPENING) {
		flow->is_opening = true;
		worker->opening_count++;
	} else {
		flow_go_on(flow);
	}
	return true;
}

void flow_ask(struct flow *flow)
{
	flow->asked++;
	flow->worker->tally.requests++;
	if (!flow->ctx)
		return;
	flow->worker->outstanding++;
	if (plan.is_udp)
		udp_flow_send(flow);
	else
		tcp_flow_send(flow);
}

void flow_go_on(struct flow *flow)
{
	if (plan.rate || flow->worker->phase != MEASURING)
		return;
	flow->asked_at_ns = mr_loop_now_ns(flow->worker->loop);
	flow_ask(flow);
}

static void end_opening(struct flow *flow)
{
	flow->is_opening = false;
	flow->worker->opening_count--;
}

void flow_note_ready(struct flow *flow)
{
	if (!flow->is_opening || flow->worker->phase != OPENING)
		return;
	end_opening(flow);
	worker_note_ready(flow->worker);
}

void flow_note_reply(struct flow *flow, uint64_t number, bool is_corrupt)
{
	struct worker *worker = flow->worker;
	/* The turn began before the reply came, which cancels out only against another turn. */
	uint64_t now_ns = plan.rate ? mr_now_ns() : mr_loop_now_ns(worker->loop);
	uint64_t since_ns =
		plan.rate ? worker->start_ns + plan_due_ns(flow->id, number) : flow->asked_at_ns;

	worker->outstanding--;
	if (is_corrupt) {
		worker->tally.corrupt++;
		return;
	}
	tally_reply(&worker->tally, now_ns - since_ns);
	worker->tally.late_replies += now_ns > worker->end_ns;
}

void flow_note_closed(struct mr_ctx *ctx)
{
	struct flow *flow = mr_ctx_arg(ctx);
	struct worker *worker = flow->worker;

	flow->ctx = NULL;
	if (worker->phase == FINISHED)
		return;
	if (flow->is_opening) {
		end_opening(flow);
		open_later(flow);
		worker_note_failure(worker, flow->error ? flow->error : -ECONNRESET);
		return;
	}
	worker->tally.broken_conns += !flow->is_closing;
	worker->outstanding -= flow->asked - flow->answered;
	flow->sent = flow->answered = flow->asked;
	flow->reply_offset = 0;
	flow->is_reply_corrupt = false;
	if (!plan.churns || worker->phase != MEASURING)
		return;
	/* If others are waiting for a port, looking for one would take long and fail. */
	if (flow->is_closing && !worker->closed)
		flow_open(flow);
	else
		open_later(flow);
}
