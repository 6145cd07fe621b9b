/* One loop's mbufs: where it gets them, and where finished frames wait for the port. */
#ifndef MR_BUF_FRAMES_H
#define MR_BUF_FRAMES_H

#include <rte_mbuf.h>

#include "base/count.h"

#define MR_BURST 128
#define MR_TX_QUEUE_FRAMES 1024
#define MR_SPARE_FRAMES MR_BURST

/* Every pool that feeds a loop reserves this much after each mbuf, for a datagram's addresses. */
#define MR_MBUF_PRIVATE_BYTES 64

struct mr_frames {
	struct rte_mempool *pool;
	/* Mbufs whose bytes were just consumed: still in cache, and cheaper than the pool. */
	unsigned spare_count, most_spares;
	struct rte_mbuf *spares[MR_SPARE_FRAMES];
};

struct mr_tx_queue {
	unsigned count;
	struct rte_mbuf *frames[MR_TX_QUEUE_FRAMES];
};

/* The port cannot receive into a spare, so they must never be much of the pool. */
static inline void mr_frames_init(struct mr_frames *frames, struct rte_mempool *pool)
{
	frames->pool = pool;
	frames->spare_count = 0;
	frames->most_spares = RTE_MIN(pool->size / 8, (unsigned)MR_SPARE_FRAMES);
}

/* Whether nobody else can see m's bytes, so that they may be rewritten. */
static inline bool mr_frame_is_private(const struct rte_mbuf *m)
{
	return RTE_MBUF_DIRECT(m) && rte_mbuf_refcnt_read(m) == 1;
}

/* Whether the port has found a received frame's TCP or UDP checksum right. */
static inline bool mr_frame_is_verified(const struct rte_mbuf *m)
{
	return (m->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD;
}

/* An empty mbuf with the usual headroom, or NULL. */
static inline struct rte_mbuf *mr_frame_new(struct mr_frames *frames)
{
	if (!frames->spare_count)
		return rte_pktmbuf_alloc(frames->pool);

	struct rte_mbuf *m = frames->spares[--frames->spare_count];

	m->data_off = RTE_PKTMBUF_HEADROOM;
	m->ol_flags = 0;
	m->packet_type = 0;
	m->pkt_len = m->data_len = 0;
	return m;
}

static inline void mr_frame_free(struct mr_frames *frames, struct rte_mbuf *m)
{
	if (m->nb_segs == 1 && mr_frame_is_private(m) && frames->spare_count < frames->most_spares)
		frames->spares[frames->spare_count++] = m;
	else
		rte_pktmbuf_free(m);
}

static inline void mr_frames_return_spares(struct mr_frames *frames)
{
	if (frames->spare_count)
		rte_pktmbuf_free_bulk(frames->spares, frames->spare_count);
	frames->spare_count = 0;
}

/* Takes m, a whole frame. */
static inline void mr_tx_queue_push(struct mr_tx_queue *queue, struct rte_mbuf *m,
				    struct mr_counters *counters)
{
	if (likely(queue->count < MR_TX_QUEUE_FRAMES)) {
		queue->frames[queue->count++] = m;
		return;
	}
	mr_count(counters, MR_DROP_TX_FULL);
	rte_pktmbuf_free(m);
}

#endif
