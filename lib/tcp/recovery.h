/*
 * The response to loss and to congestion marks: fast recovery with proportional rate reduction
 * (RFC 6937), NewReno for peers without SACK (RFC 6582), timeouts, and undoing a false alarm.
 */
#ifndef MR_TCP_RECOVERY_H
#define MR_TCP_RECOVERY_H

#include "tcp/scoreboard.h"

enum mr_recovery_phase {
	MR_WATCHING, /* nothing is known to be lost */
	MR_SLOWING, /* for ECN */
	MR_FAST_RECOVERY,
	MR_AFTER_TIMEOUT,
};

struct mr_recovery {
	struct mr_scoreboard board;
	enum mr_recovery_phase phase;
	uint32_t end; /* of the phase: snd_nxt when it began */
	uint32_t duplicate_acks;
	uint32_t reorder_round_end;

	struct {
		uint32_t flight, delivered_bytes, sent_bytes;
	} reduction;

	struct {
		bool is_out, was_resend;
		uint32_t end;
	} probe;

	struct {
		bool is_possible, awaits_echo;
		uint32_t start, forget_at; /* sequence numbers */
		uint32_t resent_bytes; /* that the peer has not reported as duplicates */
		uint32_t first_resent_ts;
		uint32_t cwnd, ssthresh;
		union mr_congestion_state congestion;
	} undo;
};

/* NULL if memory is short. */
struct mr_recovery *mr_recovery_of(struct mr_tcp_host *host, struct mr_tcb *tcb);
void mr_recovery_free(struct mr_tcp_host *host, struct mr_tcb *tcb);

/* The bytes thought to be in the network: "pipe" in RFC 6675. */
static inline uint32_t mr_recovery_pipe(const struct mr_tcb *tcb)
{
	const struct mr_recovery *recovery = tcb->recovery;
	uint32_t flight = mr_tcb_flight(tcb);

	if (likely(!recovery))
		return flight;
	return flight - RTE_MIN(flight, recovery->board.sacked_bytes + recovery->board.lost_bytes);
}

/* After the scoreboard has taken the ACK. It sets the timer, and may free the recovery. */
void mr_recovery_take_ack(struct mr_tcp_host *host, struct mr_tcb *tcb, struct mr_ack *ack);
void mr_recovery_reorder_timeout(struct mr_tcp_host *host, struct mr_tcb *tcb);
void mr_recovery_time_out(struct mr_tcp_host *host, struct mr_tcb *tcb);

/* Has all that is in flight sent again, for a reason other than congestion. */
void mr_recovery_resend_all(struct mr_tcp_host *host, struct mr_tcb *tcb);
void mr_recovery_window_reopened(struct mr_tcp_host *host, struct mr_tcb *tcb);

void mr_recovery_note_resend(const struct mr_tcp_host *host, struct mr_tcb *tcb, uint32_t len);
bool mr_recovery_may_probe(const struct mr_tcb *tcb);

#endif
