/* What an acknowledgement does to the sending half. */
#ifndef MR_TCP_ACK_H
#define MR_TCP_ACK_H

#include "tcp/tcb.h"

/* What one ACK has newly delivered. */
struct mr_ack {
	const struct mr_segment *segment;
	uint32_t acked_bytes; /* by which snd_una moved */
	uint32_t delivered_bytes; /* counting SACK blocks; kept only during recovery */
	uint32_t prior_flight;
	uint8_t timeouts; /* that it has put an end to */
	bool is_duplicate; /* RFC 5681, section 2 */
	bool acks_resent;
	/* Round trips of the oldest and newest pieces that were sent only once. */
	bool has_rtt;
	uint32_t longest_rtt_us, shortest_rtt_us;
};

static inline void mr_ack_note_rtt(struct mr_ack *ack, uint32_t rtt_us)
{
	ack->longest_rtt_us = ack->has_rtt ? RTE_MAX(ack->longest_rtt_us, rtt_us) : rtt_us;
	ack->shortest_rtt_us = ack->has_rtt ? RTE_MIN(ack->shortest_rtt_us, rtt_us) : rtt_us;
	ack->has_rtt = true;
}

/* For a segment whose ACK is not beyond snd_nxt. */
void mr_ack_input(struct mr_tcp_host *host, struct mr_tcb *tcb, const struct mr_segment *segment);

#endif
