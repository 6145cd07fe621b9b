/* A segment's way through a connection: RFC 9293, 3.10.7, with RFC 5961 and RFC 7323. */
#include <errno.h>

#include "tcp/ack.h"
#include "tcp/close.h"
#include "tcp/emit.h"
#include "tcp/open.h"
#include "tcp/receive.h"
#include "tcp/tcp.h"

static inline bool uses_timestamps(const struct mr_tcb *tcb, const struct mr_segment *segment)
{
	return segment->has_timestamps && mr_tcb_has(tcb, MR_USE_TIMESTAMPS);
}

static inline bool is_from_the_past(const struct mr_tcb *tcb, const struct mr_segment *segment)
{
	return uses_timestamps(tcb, segment) && mr_before(segment->ts_value, tcb->ts_recent) &&
	       !mr_tcb_has(tcb, MR_TS_RECENT_STALE);
}

/* Whether the segment would pass screen() unchanged. */
static inline bool is_as_expected(const struct mr_tcb *tcb, const struct mr_segment *segment)
{
	return tcb->state >= MR_ESTABLISHED && segment->seq == tcb->rcv_nxt &&
	       (segment->flags & (MR_SYN | MR_RST | MR_ACK)) == MR_ACK &&
	       (!segment->len || !mr_after(segment->seq + segment->len, tcb->rcv_adv)) &&
	       segment->ack - tcb->snd_una <= mr_tcb_flight(tcb) && !is_from_the_past(tcb, segment);
}

static bool drop(struct mr_tcp_host *host, enum mr_counter reason)
{
	mr_count(host->counters, reason);
	return false;
}

/* A segment that takes up no sequence numbers could start an endless exchange of ACKs. */
static void answer_unacceptable(struct mr_tcp_host *host, struct mr_tcb *tcb,
				const struct mr_segment *segment)
{
	uint32_t end = mr_segment_end(segment);

	if (end == segment->seq || segment->flags & MR_SYN) {
		mr_emit_challenge_ack(host, tcb);
		return;
	}
	if (!mr_after(end, tcb->rcv_nxt) && !mr_after(segment->seq, tcb->rcv_nxt))
		mr_receive_duplicate(host, tcb, segment->seq, end);
	mr_emit_ack(host, tcb);
}

/* Like Linux, this takes a segment that touches either edge, for the sake of its ACK. */
static bool touches_window(const struct mr_tcb *tcb, const struct mr_segment *segment)
{
	uint32_t right = mr_later(tcb->rcv_adv, tcb->rcv_nxt);

	return !mr_before(mr_segment_end(segment), tcb->rcv_nxt) &&
	       !mr_after(segment->seq, right) &&
	       right - segment->seq <= right - tcb->rcv_nxt + UINT16_MAX + 2;
}

static void take_reset(struct mr_tcp_host *host, struct mr_tcb *tcb,
		       const struct mr_segment *segment)
{
	/* A peer that aborts just after its FIN may number the reset like the FIN. */
	bool is_exact = segment->seq == tcb->rcv_nxt ||
			(mr_tcb_has(tcb, MR_FIN_RECEIVED) && segment->seq == tcb->rcv_nxt - 1);

	if (!is_exact) {
		if (mr_after(segment->seq, tcb->rcv_nxt) && !mr_after(segment->seq, tcb->rcv_adv))
			mr_emit_challenge_ack(host, tcb);
		drop(host, MR_DROP_TCP_SEQUENCE);
		return;
	}
	mr_count(host->counters, MR_TCP_RESETS_RECEIVED);
	if (mr_tcb_has(tcb, MR_FIN_RECEIVED) && mr_tcb_has(tcb, MR_FIN_QUEUED) && !tcb->queue)
		/* Both streams are whole, and only our FIN's acknowledgement is missing. */
		tcb->state = MR_CLOSED;
	else
		mr_close_finish(host, tcb,
				tcb->state == MR_SYN_RECEIVED ? ECONNREFUSED : ECONNRESET);
}

/* Returns whether the segment goes on, as the ACK that ends a simultaneous open. */
static bool take_repeated_syn(struct mr_tcp_host *host, struct mr_tcb *tcb,
			      struct mr_segment *segment)
{
	if (!(segment->flags & MR_ACK)) {
		/* The peer may have given up on ECN: RFC 3168, 6.1.1.1. */
		if (!(segment->flags & MR_ECE))
			tcb->flags &= ~MR_USE_ECN;
		tcb->flags |= MR_SYN_REPEATED;
		mr_emit_syn(host, tcb);
		return false;
	}
	segment->flags &= ~MR_SYN;
	segment->seq++;
	segment->window >>= tcb->snd_shift;
	tcb->flags |= MR_ACK_NOW;
	return true;
}

static bool screen_ack(struct mr_tcp_host *host, struct mr_tcb *tcb,
		       const struct mr_segment *segment)
{
	if (!(segment->flags & MR_ACK))
		return drop(host, MR_DROP_TCP_ACK);
	if (tcb->state == MR_SYN_RECEIVED) {
		if (segment->ack != tcb->snd_nxt) {
			mr_tcp_refuse(host, &tcb->key, segment);
			return drop(host, MR_DROP_TCP_ACK);
		}
		mr_open_establish(host, tcb, segment);
	} else if (tcb->snd_nxt - segment->ack > mr_tcb_flight(tcb) + tcb->snd_max_wnd) {
		mr_emit_challenge_ack(host, tcb);
		return drop(host, MR_DROP_TCP_ACK);
	}
	return true;
}

static void trim_to_window(struct mr_tcp_host *host, struct mr_tcb *tcb, struct mr_segment *segment)
{
	uint32_t right = mr_later(tcb->rcv_adv, tcb->rcv_nxt);

	if (mr_before(segment->seq, tcb->rcv_nxt)) {
		uint32_t old = tcb->rcv_nxt - segment->seq;

		mr_receive_duplicate(host, tcb, segment->seq, tcb->rcv_nxt);
		if (old > segment->len) {
			segment->flags &= ~MR_FIN;
			old = segment->len;
		}
		segment->data += old;
		segment->len -= old;
		segment->seq = tcb->rcv_nxt;
	}
	if (mr_after(segment->seq + segment->len, right)) {
		segment->len = right - segment->seq;
		segment->flags &= ~MR_FIN;
		tcb->flags |= MR_ACK_NOW;
	}
}

/* Returns whether the segment, now trimmed to the window, is to be processed. */
static __rte_noinline bool screen(struct mr_tcp_host *host, struct mr_tcb *tcb,
				  struct mr_segment *segment)
{
	if (tcb->state < MR_SYN_SENT)
		return drop(host, MR_DROP_TCP_PENDING);
	if (tcb->state == MR_SYN_SENT) {
		mr_open_input(host, tcb, segment);
		return false;
	}
	if (segment->flags & MR_RST) {
		take_reset(host, tcb, segment);
		return false;
	}
	if (segment->flags & MR_SYN && tcb->state == MR_SYN_RECEIVED &&
	    segment->seq + 1 == tcb->rcv_nxt && !take_repeated_syn(host, tcb, segment))
		return false;
	if (is_from_the_past(tcb, segment)) {
		/* An ACK that another has overtaken needs no answer. */
		if (mr_segment_end(segment) != segment->seq ||
		    mr_before(segment->seq, tcb->rcv_nxt))
			answer_unacceptable(host, tcb, segment);
		return drop(host, MR_DROP_TCP_PAWS);
	}
	if (segment->flags & MR_SYN || !touches_window(tcb, segment)) {
		answer_unacceptable(host, tcb, segment);
		return drop(host, MR_DROP_TCP_SEQUENCE);
	}
	if (!screen_ack(host, tcb, segment))
		return false;
	/* Trimming hides where the segment began, and that the ACK came with data. */
	segment->is_bare = mr_segment_end(segment) == segment->seq;
	segment->starts_acked = !mr_after(segment->seq, tcb->rcv_acked);
	trim_to_window(host, tcb, segment);
	return true;
}

static __rte_noinline void note_ecn(struct mr_tcb *tcb, const struct mr_segment *segment)
{
	if (segment->flags & MR_CWR)
		tcb->flags &= ~MR_ECHO_CE;
	if (segment->ecn == MR_ECN_CE && segment->len && !mr_tcb_has(tcb, MR_ECHO_CE))
		tcb->flags |= MR_ECHO_CE | MR_ACK_NOW;
}

inline __attribute__((flatten)) bool mr_tcp_input(struct mr_tcp_host *host, struct mr_tcb *tcb,
						  struct mr_segment *segment, bool is_reading)
{
	if (likely(is_as_expected(tcb, segment))) {
		segment->is_bare = !segment->len && !(segment->flags & MR_FIN);
		segment->starts_acked = segment->seq == tcb->rcv_acked;
	} else if (!screen(host, tcb, segment)) {
		return false;
	}

	tcb->heard_at_ms = host->now_ms;
	if (uses_timestamps(tcb, segment) && segment->starts_acked) {
		tcb->ts_recent = segment->ts_value;
		tcb->flags &= ~MR_TS_RECENT_STALE;
	}
	if (unlikely(mr_tcb_has(tcb, MR_USE_ECN)))
		note_ecn(tcb, segment);
	mr_ack_input(host, tcb, segment);
	if ((!segment->len && !(segment->flags & MR_FIN)) || mr_tcb_has(tcb, MR_FIN_RECEIVED))
		return false;

	bool delivers = mr_receive_data(host, tcb, segment, is_reading);

	if (segment->flags & MR_FIN)
		mr_close_take_fin(tcb);
	return delivers;
}
