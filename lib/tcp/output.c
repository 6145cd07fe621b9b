/* Deciding what to send: repairs first, then new data, then an ACK if nothing carried one. */
#include "tcp/output.h"

#include "tcp/backlog.h"
#include "tcp/congestion.h"
#include "tcp/emit.h"
#include "tcp/mtu.h"
#include "tcp/receive.h"
#include "tcp/recovery.h"
#include "tcp/tcp.h"
#include "tcp/timer.h"
#include "wire/checksum.h"

#define DELAYED_ACK_MS 40
/* Each piece in flight counts for this much of the window, which bounds their memory. */
#define LEAST_PIECE_CHARGE 128
#define LEAST_PACED_SEGMENTS 32
/* How far ahead of its pace a flow may send: the wheel's tick, and as much again for lateness. */
#define PACE_HORIZON_US 2000
/* With every header, it fits in 16 bits. */
#define MOST_TSO_BYTES (UINT16_MAX - MR_TCP_HEADROOM)

enum stop { SENT_ALL, BY_PEER, BY_CWND, BY_PACE, BY_BURST, BY_MEMORY };

/* A segment's payload: the pieces from first to last, in m. */
struct payload {
	struct rte_mbuf *m;
	struct mr_piece *first, *last;
	uint64_t sum;
};

static inline bool can_go_in_place(const struct mr_piece *piece, uint32_t len)
{
	return piece->keeps_mbuf && piece->len <= len && piece->len >= len - len / 4 &&
	       piece->start >= MR_TCP_HEADROOM && mr_frame_is_private(mr_piece_mbuf(piece));
}

static inline uint64_t sum_unless_offloaded(const struct mr_tcp_host *host, const uint8_t *bytes,
					    size_t len)
{
	return host->fills_checksums ? 0 : mr_sum(bytes, len);
}

/* The port gets a reference of its own. The bytes never change again, so it may hold them. */
static inline struct rte_mbuf *lend(struct mr_piece *piece)
{
	struct rte_mbuf *m = mr_piece_mbuf(piece);

	rte_mbuf_refcnt_set(m, 2);
	m->data_off = piece->start;
	m->pkt_len = m->data_len = piece->len;
	return m;
}

/* Chains on the pieces that follow, up to most bytes in all, for the port to cut into segments. */
static __rte_noinline struct mr_piece *chain_more(const struct mr_tcp_host *host,
						  const struct mr_tcb *tcb, struct mr_piece *last,
						  uint32_t most)
{
	struct rte_mbuf *head = mr_piece_mbuf(last);

	while (head->nb_segs < host->tso_most_parts && head->pkt_len < most) {
		struct mr_piece *next = mr_piece_next(last, MR_STREAM);

		if (!can_go_in_place(next, tcb->mss) || head->pkt_len + next->len > most)
			break;
		mr_piece_mbuf(last)->next = lend(next);
		head->nb_segs++;
		head->pkt_len += next->len;
		last = next;
	}
	if (head->pkt_len > tcb->mss) {
		head->ol_flags |= RTE_MBUF_F_TX_TCP_SEG;
		head->tso_segsz = tcb->mss;
		mr_count(host->counters, MR_TCP_TSO_SENDS);
	}
	return last;
}

static inline struct payload in_place(const struct mr_tcp_host *host, const struct mr_tcb *tcb,
				      uint32_t most)
{
	struct mr_piece *piece = tcb->unsent;
	struct payload payload = { lend(piece), piece, piece,
				   sum_unless_offloaded(host, mr_piece_data(piece), piece->len) };

	if (host->tso_most_parts && most > tcb->mss && tcb->mss >= host->tso_least_mss)
		payload.last =
			chain_more(host, tcb, piece, RTE_MIN(most, (uint32_t)MOST_TSO_BYTES));
	return payload;
}

static __rte_noinline struct mr_piece *cut(struct mr_tcp_host *host, struct mr_tcb *tcb,
					   struct mr_piece *piece, uint32_t len)
{
	struct mr_piece *front = mr_pieces_split(host->store, &tcb->queue, piece, len);

	if (!front)
		return NULL;
	if (piece == tcb->unsent) {
		tcb->unsent = front;
	} else if (mr_before(front->seq, tcb->snd_nxt)) {
		/* The front is about to be resent; the rest keeps its place on the scoreboard. */
		tcb->pieces_out++;
		if (piece->marks & MR_LOST)
			tcb->recovery->board.lost_bytes -= len;
	}
	return front;
}

static __rte_noinline void gather_more(struct mr_tcp_host *host, struct mr_tcb *tcb,
				       struct payload *payload, uint32_t len)
{
	struct rte_mbuf *m = payload->m;
	uint8_t *data = rte_pktmbuf_mtod(m, uint8_t *);

	while (m->data_len < len) {
		struct mr_piece *piece = mr_piece_next(payload->last, MR_STREAM);

		if (piece->len > len - m->data_len)
			piece = cut(host, tcb, piece, len - m->data_len);
		if (!piece)
			break;
		mr_copy(data + m->data_len, mr_piece_data(piece), piece->len);
		m->data_len += piece->len;
		payload->last = piece;
	}
	m->pkt_len = m->data_len;
	payload->sum = sum_unless_offloaded(host, data, m->data_len);
}

/* Copies up to len queued bytes, from piece on, to a new mbuf. m is NULL if memory is short. */
static __rte_always_inline struct payload gather(struct mr_tcp_host *host, struct mr_tcb *tcb,
						 struct mr_piece *piece, uint32_t len)
{
	struct rte_mbuf *m = mr_frame_new(host->frames);

	if (unlikely(m && piece->len > len))
		piece = cut(host, tcb, piece, len);
	if (unlikely(!m || !piece)) {
		rte_pktmbuf_free(m);
		mr_count(host->counters, MR_DROP_NO_BUFFER);
		return (struct payload){ 0 };
	}
	mr_copy(rte_pktmbuf_mtod(m, void *), mr_piece_data(piece), piece->len);
	m->pkt_len = m->data_len = piece->len;
	if (piece->len == len)
		return (struct payload){ m, piece, piece,
					 sum_unless_offloaded(host, mr_piece_data(piece), len) };

	struct payload payload = { m, piece, piece, 0 };

	gather_more(host, tcb, &payload, len);
	return payload;
}

static inline uint8_t flags_up_to(const struct mr_tcb *tcb, uint32_t end)
{
	if (end != tcb->snd_push)
		return 0;
	return mr_tcb_has(tcb, MR_FIN_QUEUED) ? MR_PSH | MR_FIN : MR_PSH;
}

/*
 * Sends a segment of up to len bytes from snd_nxt on, or up to most bytes if the port can cut them.
 * Returns how many; 0 if memory is short.
 */
static __rte_always_inline uint32_t send_new(struct mr_tcp_host *host, struct mr_tcb *tcb,
					     uint32_t len, uint32_t most)
{
	struct payload payload = can_go_in_place(tcb->unsent, len)
					 ? in_place(host, tcb, most)
					 : gather(host, tcb, tcb->unsent, len);

	if (unlikely(!payload.m))
		return 0;
	for (struct mr_piece *piece = payload.first;; piece = mr_piece_next(piece, MR_STREAM)) {
		piece->sent_us = host->now_us;
		tcb->pieces_out++;
		if (piece == payload.last)
			break;
	}

	uint32_t seq = tcb->snd_nxt, end = mr_piece_end(payload.last);
	uint8_t flags = flags_up_to(tcb, end);

	tcb->unsent = end == tcb->snd_end ? NULL : mr_piece_next(payload.last, MR_STREAM);
	tcb->snd_nxt = end + !!(flags & MR_FIN);
	mr_emit(host, tcb, payload.m, seq, flags, payload.sum, true);
	return end - seq;
}

/* Resends up to len bytes from piece on. Returns how many; 0 if memory is short. */
static uint32_t resend(struct mr_tcp_host *host, struct mr_tcb *tcb, struct mr_piece *from,
		       uint32_t len)
{
	struct payload payload = gather(host, tcb, from, len);

	if (!payload.m)
		return 0;
	for (struct mr_piece *piece = payload.first;; piece = mr_piece_next(piece, MR_STREAM)) {
		piece->sent_us = host->now_us;
		mr_scoreboard_resent(&tcb->recovery->board, piece);
		if (piece == payload.last)
			break;
	}

	uint32_t seq = payload.first->seq, end = mr_piece_end(payload.last);
	uint8_t flags = end == tcb->snd_end && mr_tcb_fin_sent(tcb) ? MR_PSH | MR_FIN : MR_PSH;

	mr_count(host->counters, MR_TCP_RETRANSMITS);
	tcb->retransmits += tcb->retransmits < UINT16_MAX;
	mr_recovery_note_resend(host, tcb, end - seq + !!(flags & MR_FIN));
	mr_emit(host, tcb, payload.m, seq, flags, payload.sum, false);
	return end - seq;
}

/* The lost bytes that follow piece without a gap, up to a segment, in whole pieces if it can. */
static uint32_t lost_run(const struct mr_tcb *tcb, const struct mr_piece *piece)
{
	uint32_t len = RTE_MIN(piece->len, tcb->mss);

	while ((piece = mr_tcb_next_sent(tcb, piece)) && piece->marks & MR_LOST &&
	       len + piece->len <= tcb->mss)
		len += piece->len;
	return len;
}

static inline uint32_t peer_room(const struct mr_tcb *tcb, uint32_t from)
{
	uint32_t edge = tcb->snd_una + tcb->snd_wnd;

	return mr_after(edge, from) ? edge - from : 0;
}

static inline bool cwnd_allows(const struct mr_tcb *tcb, uint32_t len)
{
	uint32_t pipe = mr_recovery_pipe(tcb);

	return pipe + len <= tcb->cwnd || !pipe;
}

/* What one call may still send. */
struct allowance {
	int segments;
	uint32_t bytes;
};

static inline enum stop check_allowance(const struct mr_tcb *tcb, struct allowance left,
					uint32_t len)
{
	if (unlikely(!cwnd_allows(tcb, len)))
		return BY_CWND;
	if (unlikely(len > left.bytes))
		return BY_PACE;
	return likely(left.segments) ? SENT_ALL : BY_BURST;
}

static enum stop send_repairs(struct mr_tcp_host *host, struct mr_tcb *tcb, struct allowance *left)
{
	struct mr_scoreboard *board = &tcb->recovery->board;

	while (board->lost) {
		bool is_oldest = board->lost == tcb->queue;
		uint32_t len =
			RTE_MIN(lost_run(tcb, board->lost), peer_room(tcb, board->lost->seq));
		enum stop stop = len ? check_allowance(tcb, *left, len) : BY_PEER;

		if (stop != SENT_ALL)
			return stop;
		len = resend(host, tcb, board->lost, len);
		if (!len)
			return BY_MEMORY;
		left->segments--;
		left->bytes -= len;
		if (is_oldest && tcb->timer != MR_TIMER_REORDER)
			mr_timer_back_off(host, tcb, MR_TIMER_RETRANSMIT);
	}
	return SENT_ALL;
}

/* Silly window avoidance and Nagle's rule: RFC 9293, 3.8.6.2.1 and 3.7.4. */
static inline bool is_worth_sending(const struct mr_tcb *tcb, uint32_t len, uint32_t flushed)
{
	if (len == tcb->mss)
		return true;
	if (len < flushed)
		return len && len >= tcb->snd_max_wnd / 2;
	return !tcb->options->nagle || !mr_tcb_flight(tcb) || mr_tcb_has(tcb, MR_FIN_QUEUED);
}

/* All that the windows and the pace would let go now. */
static uint32_t sendable(const struct mr_tcb *tcb, struct allowance left)
{
	uint32_t pipe = mr_recovery_pipe(tcb), most = tcb->cwnd > pipe ? tcb->cwnd - pipe : 0;

	most = RTE_MIN(most, peer_room(tcb, tcb->snd_nxt));
	most = RTE_MIN(most, left.bytes);
	return RTE_MIN(most, tcb->snd_push - tcb->snd_nxt);
}

static __rte_always_inline enum stop send_flushed(struct mr_tcp_host *host, struct mr_tcb *tcb,
						  struct allowance *left)
{
	while (mr_before(tcb->snd_nxt, tcb->snd_push)) {
		uint32_t flushed = tcb->snd_push - tcb->snd_nxt;
		uint32_t most = RTE_MIN(flushed, (uint32_t)tcb->mss);
		uint32_t len = RTE_MIN(most, peer_room(tcb, tcb->snd_nxt));

		if (unlikely(!is_worth_sending(tcb, len, flushed)))
			return BY_PEER;

		enum stop stop = check_allowance(tcb, *left, len);

		if (unlikely(stop != SENT_ALL))
			return stop;
		if (unlikely(len < tcb->mss && tcb->pieces_out > tcb->cwnd / LEAST_PIECE_CHARGE))
			return BY_CWND;
		len = send_new(host, tcb, len, host->tso_most_parts ? sendable(tcb, *left) : len);
		if (unlikely(!len))
			return BY_MEMORY;
		left->segments--;
		left->bytes -= len;
	}
	if (unlikely(mr_tcb_has(tcb, MR_FIN_QUEUED)) && !mr_tcb_fin_sent(tcb))
		mr_emit_empty(host, tcb, tcb->snd_nxt++, MR_FIN);
	return SENT_ALL;
}

/* Only a large window on a long path can send a burst that the path's queues would not hold. */
static inline bool is_paced(const struct mr_tcb *tcb)
{
	return tcb->cwnd > LEAST_PACED_SEGMENTS * (uint32_t)tcb->mss &&
	       tcb->srtt_us8 > 8 * PACE_HORIZON_US;
}

/* Bytes per microsecond, a little above the window's rate so that the window stays the limit. */
static double pace(const struct mr_tcb *tcb)
{
	return (tcb->cwnd < tcb->ssthresh / 2 ? 2 : 1.25) * tcb->cwnd / (tcb->srtt_us8 / 8.0);
}

static uint32_t paced_bytes(const struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	uint32_t ahead_us = tcb->pace_at_us - host->now_us;

	/* Behind, or so long ago that the clock has wrapped. */
	if (ahead_us > tcb->srtt_us8 / 8) {
		tcb->pace_at_us = host->now_us;
		ahead_us = 0;
	}
	if (ahead_us >= PACE_HORIZON_US)
		return 0;
	return (uint32_t)(pace(tcb) * (PACE_HORIZON_US - ahead_us)) + tcb->mss;
}

static inline void note_new_data(struct mr_tcp_host *host, struct mr_tcb *tcb, bool was_idle)
{
	if (was_idle) {
		tcb->progress_at_ms = host->now_ms;
		tcb->retries = 0;
	}
	if (tcb->timer < MR_TIMER_RETRANSMIT)
		mr_timer_restart(host, tcb);
}

static __rte_noinline void wait_for(struct mr_tcp_host *host, struct mr_tcb *tcb, enum stop stop)
{
	if (stop == BY_CWND || stop == BY_PACE)
		tcb->flags |= MR_CWND_LIMITED;
	if (stop == BY_PACE || stop == BY_MEMORY)
		mr_timer_retry_soon(host, tcb);
	if (stop != BY_PEER)
		return;
	tcb->flags &= ~MR_CWND_LIMITED;
	if (!mr_tcb_flight(tcb) && tcb->timer != MR_TIMER_PERSIST) {
		if (tcb->recovery)
			mr_recovery_free(host, tcb);
		tcb->retries = 0;
		tcb->progress_at_ms = host->now_ms;
		mr_timer_back_off(host, tcb, MR_TIMER_PERSIST);
	}
}

/* The same as send_flushed, after repairs, and at the pace and rate that apply. */
static __rte_noinline enum stop send_with_care(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	if (mr_tcb_has(tcb, MR_MSS_REDUCED))
		mr_mtu_consider_raising(host, tcb);

	bool paced = is_paced(tcb);
	const uint32_t most_bytes = paced ? paced_bytes(host, tcb) : UINT32_MAX;
	struct allowance left = { MR_BURST, most_bytes };
	enum stop stop = tcb->recovery ? send_repairs(host, tcb, &left) : SENT_ALL;

	if (stop == SENT_ALL)
		stop = send_flushed(host, tcb, &left);
	if (paced)
		tcb->pace_at_us += (uint32_t)((most_bytes - left.bytes) / pace(tcb));
	if (tcb->recovery)
		tcb->recovery->reduction.sent_bytes += most_bytes - left.bytes;
	return stop;
}

static __rte_always_inline enum stop send_data(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	uint32_t old_nxt = tcb->snd_nxt, idle_ms = host->now_ms - tcb->progress_at_ms;
	bool was_idle = !mr_tcb_flight(tcb);

	if (unlikely(idle_ms >= tcb->options->rto_min_ms) && was_idle &&
	    tcb->timer != MR_TIMER_PERSIST)
		mr_congestion_restart(host, tcb, idle_ms);

	enum stop stop =
		unlikely(tcb->recovery || is_paced(tcb) || mr_tcb_has(tcb, MR_MSS_REDUCED))
			? send_with_care(host, tcb)
			: send_flushed(host, tcb, &(struct allowance){ MR_BURST, UINT32_MAX });

	if (tcb->snd_nxt != old_nxt) {
		/* This looks like a dialogue, in which replies carry the ACKs. */
		tcb->quick_acks = 0;
		note_new_data(host, tcb, was_idle);
	}
	return stop;
}

static __rte_noinline void acknowledge(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	if (mr_tcb_has(tcb, MR_ACK_NOW) || mr_receive_should_update(host, tcb)) {
		mr_emit_ack(host, tcb);
	} else if (mr_tcb_has(tcb, MR_ACK_OWED) && tcb->quick_acks) {
		tcb->quick_acks--;
		mr_emit_ack(host, tcb);
	} else if (mr_tcb_has(tcb, MR_ACK_OWED) && !mr_tcb_has(tcb, MR_ACK_DELAYED)) {
		tcb->flags |= MR_ACK_DELAYED;
		tcb->ack_at_ms = host->now_ms + DELAYED_ACK_MS;
		mr_wheel_visit_by(&host->wheel, &tcb->visit, tcb->ack_at_ms);
	}
	if (mr_tcb_has(tcb, MR_ACK_NOW))
		mr_timer_retry_soon(host, tcb);
	else if (mr_tcb_has(tcb, MR_WINDOW_SHUT))
		mr_timer_plan_visit(host, tcb);
	mr_backlog_free_if_empty(host->store, tcb);
}

bool mr_tcp_output(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	if (unlikely(tcb->state < MR_ESTABLISHED))
		return false;

	bool has_work = mr_before(tcb->snd_nxt, tcb->snd_push + mr_tcb_has(tcb, MR_FIN_QUEUED)) ||
			tcb->recovery;
	enum stop stop = has_work ? send_data(host, tcb) : SENT_ALL;

	if (likely(stop == SENT_ALL))
		tcb->flags &= ~MR_CWND_LIMITED;
	else
		wait_for(host, tcb, stop);
	if (unlikely(mr_tcb_has(tcb, MR_ACK_OWED | MR_ACK_NOW | MR_WINDOW_SHUT) || tcb->backlog))
		acknowledge(host, tcb);
	return stop == BY_BURST;
}

bool mr_output_one_new(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	uint32_t end = mr_earlier(tcb->snd_push, tcb->snd_nxt + tcb->mss);
	bool was_idle = !mr_tcb_flight(tcb);

	end = mr_earlier(end, tcb->snd_una + tcb->snd_wnd);
	if (!mr_after(end, tcb->snd_nxt) || !send_new(host, tcb, end - tcb->snd_nxt, 0))
		return false;
	note_new_data(host, tcb, was_idle);
	return true;
}

static void resend_fin(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	mr_count(host->counters, MR_TCP_RETRANSMITS);
	mr_emit_empty(host, tcb, tcb->snd_end, MR_FIN);
}

void mr_output_tail_probe(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	struct mr_recovery *recovery = mr_recovery_of(host, tcb);
	struct mr_piece *last = mr_tcb_last_sent(tcb);

	/* First, so that sending does not start another probe's timer. */
	mr_timer_back_off(host, tcb, MR_TIMER_RETRANSMIT);
	if (!recovery)
		return;
	mr_count(host->counters, MR_TCP_TAIL_PROBES);
	recovery->probe.was_resend = !mr_output_one_new(host, tcb);
	if (!last)
		resend_fin(host, tcb);
	else if (recovery->probe.was_resend && !(last->marks & MR_SACKED))
		resend(host, tcb, last, RTE_MIN(last->len, tcb->mss));
	recovery->probe.is_out = true;
	recovery->probe.end = tcb->snd_nxt;
}

void mr_output_after_timeout(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	struct mr_piece *lost = tcb->recovery ? tcb->recovery->board.lost : NULL;

	/* Whatever the peer's window: if it is shut, this is the probe. */
	if (!mr_tcb_first_sent(tcb))
		resend_fin(host, tcb);
	else if (lost)
		resend(host, tcb, lost, lost_run(tcb, lost));
}
