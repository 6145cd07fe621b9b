/* One connection, or one UDP port, and its numbered requests. All on its worker's thread. */
#ifndef L4LOAD_FLOW_H
#define L4LOAD_FLOW_H

#include "plan.h"
#include "worker.h"

struct flow {
	struct worker *worker;
	struct mr_ctx *ctx; /* NULL while it has no channel */
	uint64_t asked, sent, answered;
	uint64_t asked_at_ns; /* unused at a fixed rate */
	uint32_t id;
	uint32_t reply_offset; /* TCP: how much of the next reply has come */
	uint64_t seen; /* UDP: bit n says that request `answered - 1 - n` has had its reply */
	bool is_reply_corrupt, is_opening, is_closing;
	int error;
	struct flow *next_closed;
};

/* Gives it a channel. If that fails, it waits for its worker's next tick. */
bool flow_open(struct flow *flow);

/* Its next request is due. */
void flow_ask(struct flow *flow);

/* For the two protocols. Each handler's arg is the flow. */

void flow_note_ready(struct flow *flow);
void flow_note_reply(struct flow *flow, uint64_t number, bool is_corrupt);
void flow_note_closed(struct mr_ctx *ctx);

/* In a closed loop, asks again. */
void flow_go_on(struct flow *flow);

extern const struct mr_handler tcp_flow_handler, udp_flow_handler;

/* Each sends what has been asked for. */
void tcp_flow_send(struct flow *flow);
void udp_flow_send(struct flow *flow);

/* Sends again if a reply is overdue. */
void udp_flow_check(struct flow *flow);

#endif
