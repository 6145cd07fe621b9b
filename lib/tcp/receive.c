#include "tcp/receive.h"

#include "tcp/backlog.h"
#include "tcp/emit.h"
#include "tcp/tcp.h"
#include "tcp/timer.h"

/* The handshake's round trip says too little about a short path under load. */
#define LEAST_TUNING_RTT_US 1000
#define UNKNOWN_RTT_US 50000

uint32_t mr_tcp_unread_bytes(const struct mr_tcb *tcb)
{
	return tcb->backlog ? tcb->backlog->unread_bytes : 0;
}

static inline bool is_short_of_memory(const struct mr_tcp_host *host, const struct mr_tcb *tcb)
{
	if (likely(host->store->pressure == MR_RELAXED) || mr_tcb_has(tcb, MR_READER_GONE))
		return false;

	uint32_t unread = mr_tcp_unread_bytes(tcb);

	/* A peer whose window is shut may be waiting, like us, for its own queue to drain. */
	if (!tcb->snd_wnd && !unread && mr_store_can_hold(host->store, MR_STORE_PAGE_BYTES))
		return false;
	return host->store->pressure == MR_EXHAUSTED || mr_tcb_exceeds_share(host, tcb, unread);
}

static inline uint32_t offered_bytes(const struct mr_tcb *tcb)
{
	return mr_after(tcb->rcv_adv, tcb->rcv_nxt) ? tcb->rcv_adv - tcb->rcv_nxt : 0;
}

/* Moves the right edge only in useful steps: RFC 9293, 3.8.6.2.2. */
static uint32_t window_bytes(const struct mr_tcb *tcb)
{
	uint32_t unread = mr_tcp_unread_bytes(tcb), offered = offered_bytes(tcb);
	uint32_t room = tcb->rcv_buf > unread ? tcb->rcv_buf - unread : 0;

	if (!unread)
		return room;
	return room >= offered + RTE_MIN(tcb->rcv_buf / 2, (uint32_t)tcb->mss) ? room : offered;
}

inline uint16_t mr_receive_offer_window(const struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	if (unlikely(is_short_of_memory(host, tcb))) {
		tcb->flags |= MR_WINDOW_SHUT;
		return 0;
	}

	/* Rounding up would let a peer that sends single bytes push the edge along for ever. */
	uint32_t field =
		(likely(!tcb->backlog) ? tcb->rcv_buf : window_bytes(tcb)) >> tcb->rcv_shift;

	tcb->flags &= ~MR_WINDOW_SHUT;
	tcb->rcv_adv = mr_later(tcb->rcv_adv, tcb->rcv_nxt + (field << tcb->rcv_shift));
	return field;
}

bool mr_receive_should_update(const struct mr_tcp_host *host, const struct mr_tcb *tcb)
{
	if (mr_tcb_has(tcb, MR_FIN_RECEIVED) || is_short_of_memory(host, tcb))
		return false;

	uint32_t window = window_bytes(tcb) >> tcb->rcv_shift << tcb->rcv_shift;

	return mr_tcb_has(tcb, MR_WINDOW_SHUT) || window > 2 * offered_bytes(tcb);
}

/* Keeps the window at four round trips' worth: a sender may double, and then recover a loss. */
static __rte_noinline void tune_window(const struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	uint32_t rtt_us = tcb->srtt_us8 ? tcb->srtt_us8 / 8 : UNKNOWN_RTT_US;
	uint32_t elapsed_us = host->now_us - tcb->tune_at_us;

	rtt_us = RTE_MAX(rtt_us, (uint32_t)LEAST_TUNING_RTT_US);
	if (elapsed_us < rtt_us)
		return;

	uint64_t wanted = (uint64_t)(tcb->rcv_nxt - tcb->tune_seq) * 4 * rtt_us / elapsed_us;
	uint32_t most = RTE_MIN(tcb->options->receive_window_max_bytes,
				(uint32_t)UINT16_MAX << tcb->rcv_shift);

	wanted = RTE_MIN(wanted, (uint64_t)most);
	if (wanted > tcb->rcv_buf && host->store->pressure == MR_RELAXED)
		tcb->rcv_buf = wanted;
	tcb->tune_seq = tcb->rcv_nxt;
	tcb->tune_at_us = host->now_us;
}

static inline void note_read(const struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	if (unlikely(tcb->rcv_nxt - tcb->tune_seq > tcb->rcv_buf / 4))
		tune_window(host, tcb);
}

static inline void advance(struct mr_tcb *tcb, uint32_t len)
{
	tcb->rcv_nxt += len;
	/* Every second segment is acknowledged at the end of its burst: RFC 9293, 3.8.6.3. */
	tcb->flags |= mr_tcb_has(tcb, MR_ACK_OWED) ? MR_ACK_NOW : MR_ACK_OWED;
}

static void refuse(struct mr_tcp_host *host, struct mr_tcb *tcb, struct mr_segment *segment,
		   enum mr_counter reason)
{
	mr_count(host->counters, reason);
	segment->flags &= ~MR_FIN;
	tcb->flags |= MR_ACK_NOW;
}

static void take_out_of_order(struct mr_tcp_host *host, struct mr_tcb *tcb,
			      struct mr_segment *segment)
{
	struct mr_store *store = host->store;
	struct mr_backlog *backlog =
		store->pressure == MR_RELAXED ? mr_backlog_of(store, tcb) : NULL;

	mr_count(host->counters, MR_TCP_OUT_OF_ORDER);
	if (!backlog || !mr_store_can_hold(store, segment->len))
		refuse(host, tcb, segment, MR_DROP_MEMORY_PRESSURE);
	else if (segment->len &&
		 !mr_backlog_add_island(store, backlog, segment->seq, segment->data, segment->len))
		refuse(host, tcb, segment, MR_DROP_TCP_BACKLOG_FULL);
	else if (segment->flags & MR_FIN && !backlog->has_fin) {
		backlog->has_fin = true;
		backlog->fin_seq = segment->seq + segment->len;
	}
	segment->flags &= ~MR_FIN;
	tcb->quick_acks = MR_TCP_QUICK_ACKS;
	/* One for each segment, since a sender without SACK counts them. */
	mr_emit_ack(host, tcb);
}

/* After rcv_nxt has moved: takes in what was waiting beyond the gap, a FIN included. */
static void close_gap(struct mr_tcp_host *host, struct mr_tcb *tcb, struct mr_segment *segment)
{
	struct mr_backlog *backlog = tcb->backlog;

	if (backlog->island_count)
		tcb->flags |= MR_ACK_NOW;
	if (segment->flags & MR_FIN)
		return;
	tcb->rcv_nxt = mr_backlog_close_gap(host->store, backlog, tcb->rcv_nxt);
	if (backlog->has_fin && backlog->fin_seq == tcb->rcv_nxt)
		segment->flags |= MR_FIN;
	if (backlog->has_fin && !mr_after(backlog->fin_seq, tcb->rcv_nxt))
		backlog->has_fin = false;
}

static void take_unwanted(struct mr_tcp_host *host, struct mr_tcb *tcb, struct mr_segment *segment)
{
	/* The peer has all that we wrote, so a reset can now tell it that nobody is reading. */
	if (tcb->state == MR_FIN_WAIT_2 && segment->len) {
		mr_tcp_abort(host, tcb, 0);
		segment->flags &= ~MR_FIN;
	} else if (segment->seq != tcb->rcv_nxt) {
		segment->flags &= ~MR_FIN;
		mr_emit_ack(host, tcb);
	} else {
		advance(tcb, segment->len);
	}
}

static __rte_noinline bool take_with_care(struct mr_tcp_host *host, struct mr_tcb *tcb,
					  struct mr_segment *segment, bool is_reading)
{
	bool delivers = is_reading && segment->len && !mr_tcp_unread_bytes(tcb);

	if (mr_tcb_has(tcb, MR_READER_GONE)) {
		take_unwanted(host, tcb, segment);
		return false;
	}
	if (segment->seq != tcb->rcv_nxt) {
		take_out_of_order(host, tcb, segment);
		return false;
	}
	if (!segment->len)
		return false;
	if (is_short_of_memory(host, tcb) ||
	    !(delivers ||
	      (mr_backlog_of(host->store, tcb) && mr_store_can_hold(host->store, segment->len)))) {
		refuse(host, tcb, segment, MR_DROP_MEMORY_PRESSURE);
		return false;
	}
	if (!delivers)
		mr_backlog_add_next(host->store, tcb->backlog, segment->seq, segment->data,
				    segment->len);
	advance(tcb, segment->len);
	if (tcb->backlog)
		close_gap(host, tcb, segment);
	if (is_reading)
		note_read(host, tcb);
	return delivers;
}

inline bool mr_receive_data(struct mr_tcp_host *host, struct mr_tcb *tcb,
			    struct mr_segment *segment, bool is_reading)
{
	if (unlikely(segment->seq != tcb->rcv_nxt || !segment->len || tcb->backlog || !is_reading ||
		     host->store->pressure != MR_RELAXED))
		return take_with_care(host, tcb, segment, is_reading);
	advance(tcb, segment->len);
	note_read(host, tcb);
	return true;
}

void mr_receive_duplicate(struct mr_tcp_host *host, struct mr_tcb *tcb, uint32_t start,
			  uint32_t end)
{
	tcb->flags |= MR_ACK_NOW;
	if (mr_tcb_has(tcb, MR_USE_SACK) && mr_backlog_of(host->store, tcb))
		tcb->backlog->duplicate = (struct mr_seq_range){ start, end };
}

struct rte_mbuf *mr_tcp_read(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	struct mr_backlog *backlog = tcb->backlog;
	/* The reader is likely to write as much as it reads, and that write must not fail. */
	struct rte_mbuf *m = mr_store_can_hold(host->store, MR_STORE_PAGE_BYTES / 2)
				     ? mr_frame_new(host->frames)
				     : NULL;

	if (!m) {
		mr_timer_retry_soon(host, tcb);
		return NULL;
	}
	/* In whole segments, which can be sent on as they are. */
	size_t room = RTE_MIN(rte_pktmbuf_tailroom(m), RTE_MAX(tcb->mss, (uint16_t)1024));

	m->pkt_len = m->data_len = mr_pieces_move_out(host->store, &backlog->unread,
						      rte_pktmbuf_mtod(m, uint8_t *), room);
	backlog->unread_bytes -= m->data_len;
	mr_backlog_free_if_empty(host->store, tcb);
	if (mr_receive_should_update(host, tcb))
		tcb->flags |= MR_ACK_NOW;
	return m;
}
