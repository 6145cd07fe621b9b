#include "tcp/ack.h"

#include "tcp/close.h"
#include "tcp/congestion.h"
#include "tcp/recovery.h"
#include "tcp/scoreboard.h"
#include "tcp/timer.h"

/* Returns whether the window is as it was. */
static inline bool update_window(struct mr_tcb *tcb, const struct mr_segment *segment)
{
	uint32_t window = (uint32_t)segment->window << tcb->snd_shift;
	bool is_same = window == tcb->snd_wnd;

	/* The window counts from snd_una, so it must be taken whenever that moves. A shut one
	 * is never kept for being newer: the peer may send nothing newer until we do. */
	if (segment->ack == tcb->snd_una && mr_before(segment->seq, tcb->snd_wl1) && tcb->snd_wnd)
		return is_same;
	tcb->snd_wnd = window;
	tcb->snd_wl1 = segment->seq;
	if (unlikely(window > tcb->snd_max_wnd))
		tcb->snd_max_wnd = window;
	return is_same;
}

static __rte_always_inline void release_acked(struct mr_tcp_host *host, struct mr_tcb *tcb,
					      struct mr_ack *ack, bool is_recovering)
{
	while (tcb->queue && mr_before(tcb->queue->seq, tcb->snd_una)) {
		struct mr_piece *piece = tcb->queue;
		uint32_t count = RTE_MIN(tcb->snd_una - piece->seq, (uint32_t)piece->len);

		if (is_recovering)
			mr_scoreboard_acked(host, tcb, ack, piece, count);
		else
			mr_ack_note_rtt(ack, host->now_us - piece->sent_us);
		if (unlikely(count < piece->len)) {
			mr_piece_trim_front(piece, count);
			return;
		}
		mr_pieces_remove(&tcb->queue, piece, MR_STREAM);
		mr_piece_free(host->store, piece);
		tcb->pieces_out--;
	}
}

static inline void take_rtt(struct mr_tcb *tcb, const struct mr_ack *ack)
{
	if (!ack->has_rtt)
		return;
	mr_timer_take_rtt(tcb, ack->longest_rtt_us);
	tcb->min_rtt_us = RTE_MIN(tcb->min_rtt_us, ack->shortest_rtt_us);
}

/*
 * Karn's algorithm, and RFC 8985, 7.3. If a timer resent the data, the path may have slowed; unless
 * the next data gets longer, that is resent too and no sample ever comes.
 */
static void take_ambiguous_rtt(const struct mr_tcp_host *host, struct mr_tcb *tcb,
			       const struct mr_ack *ack)
{
	int doublings = ack->timeouts ? ack->timeouts : tcb->recovery->probe.is_out;

	if ((doublings || tcb->kept_back_off) && !mr_timer_take_echo(host, tcb, ack->segment))
		tcb->kept_back_off =
			RTE_MIN(tcb->kept_back_off + doublings, MR_TCP_MAX_KEPT_BACK_OFF);
}

static __rte_noinline void take_in_recovery(struct mr_tcp_host *host, struct mr_tcb *tcb,
					    struct mr_ack ack)
{
	release_acked(host, tcb, &ack, true);
	mr_scoreboard_take_sacks(host, tcb, &ack);
	take_rtt(tcb, &ack);
	if (ack.acks_resent && !ack.has_rtt)
		take_ambiguous_rtt(host, tcb, &ack);
	mr_recovery_take_ack(host, tcb, &ack);
}

static inline bool signals_trouble(const struct mr_tcb *tcb, const struct mr_ack *ack)
{
	return (mr_tcb_has(tcb, MR_USE_SACK) ? ack->segment->sack_count : ack->is_duplicate) ||
	       (ack->segment->flags & MR_ECE && mr_tcb_has(tcb, MR_USE_ECN));
}

inline void mr_ack_input(struct mr_tcp_host *host, struct mr_tcb *tcb,
			 const struct mr_segment *segment)
{
	if (unlikely(mr_before(segment->ack, tcb->snd_una)))
		return;

	bool was_shut = !tcb->snd_wnd, is_same_window = update_window(tcb, segment);
	struct mr_ack ack = {
		.segment = segment,
		.acked_bytes = segment->ack - tcb->snd_una,
		.prior_flight = mr_tcb_flight(tcb),
	};

	if (ack.acked_bytes) {
		tcb->snd_una = segment->ack;
		tcb->progress_at_ms = host->now_ms;
		tcb->flags &= ~MR_HAS_SOFT_ERROR;
		ack.timeouts = was_shut ? 0 : tcb->retries;
		tcb->retries = 0;
	} else if (tcb->timer < MR_TIMER_PERSIST) {
		tcb->retries = 0; /* of keepalives */
	} else if (was_shut && tcb->snd_wnd && ack.prior_flight) {
		mr_recovery_window_reopened(host, tcb);
	} else {
		ack.is_duplicate =
			segment->is_bare && is_same_window && ack.prior_flight && !was_shut;
	}

	if (unlikely(tcb->recovery || signals_trouble(tcb, &ack)) && mr_recovery_of(host, tcb)) {
		take_in_recovery(host, tcb, ack);
	} else if (ack.acked_bytes) {
		release_acked(host, tcb, &ack, false);
		take_rtt(tcb, &ack);
		if (mr_congestion_limits(tcb, ack.prior_flight))
			mr_congestion_grow(host, tcb, ack);
		mr_timer_restart(host, tcb);
	}
	if (unlikely(mr_after(tcb->snd_una, tcb->snd_end)) && ack.acked_bytes)
		mr_close_fin_acked(host, tcb);
}
