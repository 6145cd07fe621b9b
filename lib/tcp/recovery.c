#include "tcp/recovery.h"

#include "tcp/congestion.h"
#include "tcp/timer.h"

#define DUPLICATE_THRESHOLD 3
#define REORDER_MEMORY_RECOVERIES 16

struct mr_recovery *mr_recovery_of(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	if (tcb->recovery)
		return tcb->recovery;
	tcb->recovery = mr_store_zalloc(host->store, sizeof(*tcb->recovery));
	if (tcb->recovery) {
		uint32_t start = tcb->queue ? tcb->queue->seq : tcb->snd_una;

		tcb->recovery->board.highest_end = tcb->recovery->reorder_round_end = start;
		tcb->recovery->end = start - 1;
	}
	return tcb->recovery;
}

void mr_recovery_free(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	mr_store_free(host->store, tcb->recovery, sizeof(*tcb->recovery));
	tcb->recovery = NULL;
}

bool mr_recovery_may_probe(const struct mr_tcb *tcb)
{
	const struct mr_recovery *recovery = tcb->recovery;

	return recovery->phase <= MR_SLOWING &&
	       !(recovery->probe.is_out && mr_before(tcb->snd_una, recovery->probe.end));
}

static void lower_threshold(struct mr_tcp_host *host, struct mr_tcb *tcb, bool may_undo)
{
	struct mr_recovery *recovery = tcb->recovery;

	/* A second cut during one episode goes back, if at all, to before the first. */
	if (recovery->phase == MR_WATCHING) {
		recovery->undo = (typeof(recovery->undo)){
			.is_possible = may_undo,
			.start = tcb->snd_una,
			.cwnd = tcb->cwnd,
			.ssthresh = tcb->ssthresh,
			.congestion = tcb->congestion,
		};
	}
	recovery->reduction = (typeof(recovery->reduction)){
		.flight = RTE_MAX(mr_tcb_flight(tcb), (uint32_t)tcb->mss),
	};
	mr_congestion_reduce(host, tcb);
	if (mr_tcb_has(tcb, MR_USE_ECN))
		tcb->flags |= MR_SEND_CWR;
}

static void enter(struct mr_tcb *tcb, enum mr_recovery_phase phase)
{
	tcb->recovery->phase = phase;
	tcb->recovery->end = tcb->snd_nxt;
	tcb->recovery->probe.is_out = false;
}

static void leave(struct mr_tcb *tcb)
{
	struct mr_recovery *recovery = tcb->recovery;

	if (recovery->phase != MR_AFTER_TIMEOUT)
		tcb->cwnd = tcb->ssthresh;
	if (tcb->reorder_recoveries && !--tcb->reorder_recoveries)
		tcb->reorder_steps = 0;
	recovery->phase = MR_WATCHING;
	recovery->undo.forget_at = tcb->snd_nxt;
}

static void undo(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	struct mr_recovery *recovery = tcb->recovery;

	mr_count(host->counters, MR_TCP_UNDOS);
	tcb->cwnd = RTE_MAX(tcb->cwnd, recovery->undo.cwnd);
	tcb->ssthresh = recovery->undo.ssthresh;
	tcb->congestion = recovery->undo.congestion;
	if (recovery->phase != MR_AFTER_TIMEOUT)
		tcb->flags |= MR_REORDERING_SEEN;
	recovery->undo.is_possible = false;
	recovery->phase = MR_WATCHING;
	mr_scoreboard_unmark_lost(&recovery->board);
}

void mr_recovery_note_resend(const struct mr_tcp_host *host, struct mr_tcb *tcb, uint32_t len)
{
	struct mr_recovery *recovery = tcb->recovery;

	if (recovery->phase < MR_FAST_RECOVERY)
		return;
	if (!recovery->undo.first_resent_ts) {
		recovery->undo.first_resent_ts = host->now_ms + tcb->ts_offset;
		recovery->undo.awaits_echo = true;
	}
	recovery->undo.resent_bytes += len;
}

/* RFC 3708, and RFC 8985's widening of the reordering window. Returns whether all was needless. */
static bool take_duplicate_report(struct mr_tcb *tcb, struct mr_seq_range block)
{
	struct mr_recovery *recovery = tcb->recovery;

	if (recovery->probe.is_out && !mr_before(block.end + 1, recovery->probe.end)) {
		recovery->probe.is_out = false;
		return false;
	}
	if (!mr_before(tcb->snd_una, recovery->reorder_round_end)) {
		recovery->reorder_round_end = tcb->snd_nxt;
		tcb->reorder_recoveries = REORDER_MEMORY_RECOVERIES;
		if (tcb->reorder_steps < UINT8_MAX)
			tcb->reorder_steps++;
	}
	if (!recovery->undo.resent_bytes || mr_before(block.start, recovery->undo.start))
		return false;
	recovery->undo.resent_bytes -=
		RTE_MIN(recovery->undo.resent_bytes, block.end - block.start);
	return !recovery->undo.resent_bytes;
}

/* RFC 3522: the first ACK of resent data echoes a time before it was resent. */
static bool echoes_the_original(const struct mr_tcb *tcb, const struct mr_ack *ack)
{
	struct mr_recovery *recovery = tcb->recovery;

	if (!recovery->undo.awaits_echo || !ack->acks_resent)
		return false;
	recovery->undo.awaits_echo = false;
	return mr_tcb_has(tcb, MR_USE_TIMESTAMPS) && ack->segment->has_timestamps &&
	       mr_before(ack->segment->ts_echo, recovery->undo.first_resent_ts) &&
	       (recovery->phase == MR_AFTER_TIMEOUT || !recovery->board.resent);
}

static void consider_undo(struct mr_tcp_host *host, struct mr_tcb *tcb, const struct mr_ack *ack)
{
	struct mr_recovery *recovery = tcb->recovery;
	bool was_needless = echoes_the_original(tcb, ack);

	if (mr_tcb_has(tcb, MR_USE_SACK) && mr_scoreboard_reports_duplicate(ack->segment))
		was_needless |= take_duplicate_report(tcb, ack->segment->sacks[0]);
	if (recovery->phase == MR_WATCHING && mr_after(tcb->snd_una, recovery->undo.forget_at) &&
	    !was_needless)
		recovery->undo.is_possible = false;
	if (was_needless && recovery->undo.is_possible)
		undo(host, tcb);
}

/* RFC 8985, 7.4.2: a probe that was not reported as a duplicate has repaired a real loss. */
static void judge_probe(struct mr_tcp_host *host, struct mr_tcb *tcb, const struct mr_ack *ack)
{
	struct mr_recovery *recovery = tcb->recovery;

	if (!recovery->probe.is_out || mr_before(tcb->snd_una, recovery->probe.end))
		return;
	if (!recovery->probe.was_resend ||
	    (!ack->acked_bytes && ack->segment->is_bare && !ack->segment->sack_count)) {
		recovery->probe.is_out = false;
	} else if (mr_after(tcb->snd_una, recovery->probe.end)) {
		recovery->probe.is_out = false;
		if (recovery->phase != MR_WATCHING)
			return;
		lower_threshold(host, tcb, false);
		tcb->cwnd = tcb->ssthresh;
	}
}

/* Without SACK, each duplicate ACK stands for one segment that has left the network. */
static void count_duplicates(struct mr_tcb *tcb, struct mr_ack *ack)
{
	struct mr_recovery *recovery = tcb->recovery;
	struct mr_scoreboard *board = &recovery->board;
	struct mr_piece *first = mr_tcb_first_sent(tcb);
	bool is_lost = false;

	if (ack->acked_bytes) {
		uint32_t counted = ack->acked_bytes - RTE_MIN(ack->acked_bytes, (uint32_t)tcb->mss);

		counted = RTE_MIN(counted, board->sacked_bytes);
		ack->delivered_bytes -= RTE_MIN(counted, ack->delivered_bytes);
		is_lost = recovery->phase == MR_FAST_RECOVERY;
		board->sacked_bytes = is_lost ? board->sacked_bytes - counted : 0;
		recovery->duplicate_acks = 0;
	} else if (ack->is_duplicate && recovery->phase != MR_AFTER_TIMEOUT) {
		ack->delivered_bytes = RTE_MIN(mr_recovery_pipe(tcb), (uint32_t)tcb->mss);
		board->sacked_bytes += ack->delivered_bytes;
		/* Those at the very end of a recovery may be from its own needless resends. */
		is_lost = ++recovery->duplicate_acks == DUPLICATE_THRESHOLD &&
			  (recovery->phase == MR_SLOWING || mr_after(tcb->snd_una, recovery->end));
	}
	if (is_lost && first && !(first->marks & (MR_LOST | MR_RESENT)))
		mr_scoreboard_mark_lost(board, first);
}

/* RFC 8985, 6.2, step 4. */
static uint32_t reorder_window_us(const struct mr_tcb *tcb)
{
	const struct mr_recovery *recovery = tcb->recovery;

	if (!mr_tcb_has(tcb, MR_REORDERING_SEEN) &&
	    (recovery->phase >= MR_FAST_RECOVERY ||
	     recovery->board.sacked_bytes > (DUPLICATE_THRESHOLD - 1u) * tcb->mss))
		return 0;
	return RTE_MIN((uint64_t)tcb->min_rtt_us / 4 * (tcb->reorder_steps + 1),
		       (uint64_t)tcb->srtt_us8 / 8);
}

/* RFC 6937. It is safe to speed up while repairs get through and nothing more is lost. */
static void reduce_rate(struct mr_tcb *tcb, uint32_t delivered_bytes, bool is_safe)
{
	struct mr_recovery *recovery = tcb->recovery;
	uint32_t pipe = mr_recovery_pipe(tcb);
	int64_t sent = recovery->reduction.sent_bytes, allowed;
	int64_t delivered = recovery->reduction.delivered_bytes += delivered_bytes;

	if (pipe > tcb->ssthresh) {
		int64_t share = delivered * tcb->ssthresh / recovery->reduction.flight;

		allowed = (share + tcb->mss - 1) / tcb->mss * tcb->mss - sent;
	} else {
		allowed = RTE_MAX(delivered - sent, (int64_t)delivered_bytes) +
			  (is_safe ? tcb->mss : 0);
		allowed = RTE_MIN(allowed, (int64_t)tcb->ssthresh - pipe);
	}
	/* The first repair goes at once. */
	allowed = RTE_MAX(allowed, (int64_t)(!sent && recovery->board.lost ? tcb->mss : 0));
	tcb->cwnd = RTE_MAX(pipe + (uint32_t)allowed, (uint32_t)tcb->mss);
}

/* Looks for new losses, and sets the window and the timer accordingly. */
static void respond(struct mr_tcp_host *host, struct mr_tcb *tcb, const struct mr_ack *ack)
{
	struct mr_recovery *recovery = tcb->recovery;
	uint32_t lost_bytes = recovery->board.lost_bytes, wait_us = 0;

	if (mr_tcb_has(tcb, MR_USE_SACK))
		wait_us = mr_scoreboard_detect_loss(host, tcb, reorder_window_us(tcb));
	if (recovery->board.lost && recovery->phase < MR_FAST_RECOVERY) {
		mr_count(host->counters, MR_TCP_FAST_RECOVERIES);
		if (recovery->phase == MR_WATCHING)
			lower_threshold(host, tcb, true);
		enter(tcb, MR_FAST_RECOVERY);
	}
	if (recovery->phase == MR_SLOWING || recovery->phase == MR_FAST_RECOVERY)
		reduce_rate(tcb, ack->delivered_bytes,
			    ack->acked_bytes && lost_bytes == recovery->board.lost_bytes);
	else if (ack->acked_bytes && mr_congestion_limits(tcb, ack->prior_flight))
		mr_congestion_grow(host, tcb, *ack);

	if (wait_us)
		mr_timer_set(host, tcb, MR_TIMER_REORDER, wait_us / 1000);
	else if (ack->acked_bytes || tcb->timer == MR_TIMER_REORDER ||
		 (tcb->timer == MR_TIMER_TAIL_PROBE && !mr_recovery_may_probe(tcb)) ||
		 tcb->timer == MR_TIMER_NONE)
		mr_timer_restart(host, tcb);
}

static void take_congestion_mark(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	struct mr_recovery *recovery = tcb->recovery;

	/* Once for each window: RFC 3168, 6.1.2. The peer repeats its echo until it has our CWR. */
	if (recovery->phase == MR_WATCHING && mr_after(tcb->snd_una, recovery->end) &&
	    !mr_tcb_has(tcb, MR_SEND_CWR)) {
		mr_count(host->counters, MR_TCP_ECN_REDUCTIONS);
		lower_threshold(host, tcb, false);
		enter(tcb, MR_SLOWING);
	}
	recovery->undo.is_possible = false;
}

static bool is_over(const struct mr_tcb *tcb)
{
	const struct mr_recovery *recovery = tcb->recovery;
	const struct mr_scoreboard *board = &recovery->board;

	return recovery->phase == MR_WATCHING && !board->sacked_bytes && !board->resent &&
	       !recovery->probe.is_out && !recovery->undo.is_possible &&
	       mr_after(tcb->snd_una, recovery->end);
}

void mr_recovery_take_ack(struct mr_tcp_host *host, struct mr_tcb *tcb, struct mr_ack *ack)
{
	struct mr_recovery *recovery = tcb->recovery;

	consider_undo(host, tcb, ack);
	judge_probe(host, tcb, ack);
	if (recovery->phase != MR_WATCHING && !mr_before(tcb->snd_una, recovery->end))
		leave(tcb);
	if (ack->segment->flags & MR_ECE && mr_tcb_has(tcb, MR_USE_ECN))
		take_congestion_mark(host, tcb);
	if (!mr_tcb_has(tcb, MR_USE_SACK))
		count_duplicates(tcb, ack);
	respond(host, tcb, ack);
	if (!is_over(tcb))
		return;
	mr_recovery_free(host, tcb);
	if (tcb->timer == MR_TIMER_FORGET)
		tcb->timer = MR_TIMER_NONE;
	else if (tcb->timer == MR_TIMER_REORDER)
		mr_timer_restart(host, tcb);
}

void mr_recovery_reorder_timeout(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	respond(host, tcb, &(struct mr_ack){ 0 });
}

void mr_recovery_time_out(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	struct mr_recovery *recovery = mr_recovery_of(host, tcb);

	if (!recovery)
		return;
	/* Not again for the same segment, nor on top of a fast recovery's cut: RFC 5681, 3.1. */
	if (recovery->phase == MR_WATCHING ||
	    (recovery->phase == MR_AFTER_TIMEOUT && !tcb->retries))
		lower_threshold(host, tcb, true);
	enter(tcb, MR_AFTER_TIMEOUT);
	tcb->cwnd = tcb->mss;
	mr_scoreboard_mark_all_lost(tcb);
}

void mr_recovery_resend_all(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	if (!mr_recovery_of(host, tcb))
		return;
	tcb->recovery->undo.is_possible = false;
	enter(tcb, MR_AFTER_TIMEOUT);
	mr_scoreboard_mark_all_lost(tcb);
}

/* What was in flight when the peer took back its window has been dropped. */
void mr_recovery_window_reopened(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	tcb->retries = 0;
	tcb->progress_at_ms = host->now_ms;
	mr_recovery_resend_all(host, tcb);
	mr_timer_restart(host, tcb);
}
