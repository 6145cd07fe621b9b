/* Queueing the user's bytes. A large buffer is kept, to be sent as it is; a small one is copied. */
#include <errno.h>

#include "tcp/tcp.h"

/* Below this, an mbuf would be mostly waste, and the copy costs less than holding it. */
#define LEAST_KEPT_BYTES 512

static inline int check(const struct mr_tcp_host *host, const struct mr_tcb *tcb, size_t len)
{
	if (unlikely(mr_tcb_has(tcb, MR_FIN_QUEUED) || tcb->state == MR_CLOSED))
		return -EPIPE;
	if (unlikely(!mr_store_can_hold(host->store, len) ||
		     len + (tcb->snd_end - tcb->snd_nxt) > tcb->options->write_limit_bytes))
		return -ENOBUFS;
	return 0;
}

static __rte_noinline void copy_any(struct mr_store *store, struct mr_tcb *tcb,
				    const uint8_t *bytes, size_t len)
{
	/* A piece that has been sent is never added to. */
	struct mr_piece *piece =
		mr_pieces_copy_in(store, &tcb->queue, tcb->snd_end, bytes, len, tcb->unsent);

	if (!tcb->unsent)
		tcb->unsent = piece;
	tcb->snd_end += len;
}

static __rte_always_inline void copy_in(struct mr_store *store, struct mr_tcb *tcb,
					const uint8_t *bytes, size_t len)
{
	uint32_t seq = tcb->snd_end;

	if (unlikely(tcb->unsent || !len || len > MR_PIECE_MAX_BYTES)) {
		copy_any(store, tcb, bytes, len);
		return;
	}
	tcb->snd_end += len;
	tcb->unsent = mr_pieces_add_copy(store, &tcb->queue, seq, bytes, len, len);
}

static void keep(struct mr_store *store, struct mr_tcb *tcb, struct rte_mbuf *m)
{
	struct mr_piece *piece = mr_piece_keep(store, tcb->snd_end, m);

	mr_pieces_append(&tcb->queue, piece, MR_STREAM);
	if (!tcb->unsent)
		tcb->unsent = piece;
	tcb->snd_end += piece->len;
}

static inline void add_part(struct mr_tcp_host *host, struct mr_tcb *tcb, struct rte_mbuf *m)
{
	if (m->data_len >= LEAST_KEPT_BYTES && host->store->keepable_mbufs) {
		keep(host->store, tcb, m);
		return;
	}
	copy_in(host->store, tcb, rte_pktmbuf_mtod(m, const uint8_t *), m->data_len);
	mr_frame_free(host->frames, m);
}

static __rte_noinline int write_chain(struct mr_tcp_host *host, struct mr_tcb *tcb,
				      struct rte_mbuf *m)
{
	/* Its parts may open a page of every size. */
	if (!mr_store_can_hold(host->store,
			       m->pkt_len + (size_t)RTE_MIN(m->nb_segs, MR_CELL_CLASSES) *
						    MR_STORE_PAGE_BYTES / 2)) {
		rte_pktmbuf_free(m);
		return -ENOBUFS;
	}
	while (m) {
		struct rte_mbuf *next = m->next;

		m->next = NULL;
		m->nb_segs = 1;
		m->pkt_len = m->data_len;
		add_part(host, tcb, m);
		m = next;
	}
	return 0;
}

inline int mr_tcp_write(struct mr_tcp_host *host, struct mr_tcb *tcb, struct rte_mbuf *m)
{
	int error = check(host, tcb, m->pkt_len);

	if (unlikely(error)) {
		rte_pktmbuf_free(m);
		return error;
	}
	if (unlikely(m->nb_segs > 1))
		return write_chain(host, tcb, m);
	add_part(host, tcb, m);
	return 0;
}

/* Copies as many of the bytes as fit in the last piece, if that is unsent. Returns how many. */
static inline size_t top_up(struct mr_tcb *tcb, const uint8_t *bytes, size_t len)
{
	if (!tcb->unsent)
		return 0;

	struct mr_piece *last = mr_piece_prev(tcb->queue, MR_STREAM);
	size_t end = last->start + last->len, most_end = end;

	if (!last->keeps_mbuf)
		most_end = mr_cell_bytes[last->size_class] - sizeof(*last);
	else if (last->len < tcb->mss && mr_frame_is_private(mr_piece_mbuf(last)))
		most_end = RTE_MIN(last->start + tcb->mss, mr_piece_mbuf(last)->buf_len);
	/* A cell is not filled to the brim here, since a segment may have to end before that. */
	if (len > most_end - end)
		len = last->keeps_mbuf ? most_end - end : 0;
	mr_copy(mr_piece_data(last) + last->len, bytes, len);
	last->len += len;
	tcb->snd_end += len;
	return len;
}

/*
 * Cuts the bytes into mbufs that can go to the port as they are. The last may be short, for later
 * writes to fill. Returns the bytes taken.
 */
static size_t write_segments(struct mr_tcp_host *host, struct mr_tcb *tcb, const uint8_t *bytes,
			     size_t len)
{
	size_t mss = tcb->mss, done = 0;

	/* A segment that began in cells ends in them. */
	if (tcb->unsent && !mr_piece_prev(tcb->queue, MR_STREAM)->keeps_mbuf) {
		done = RTE_MIN(len, (mss - mr_tcb_unsent_bytes(tcb) % mss) % mss);
		copy_in(host->store, tcb, bytes, done);
	}
	while (done < len && host->store->keepable_mbufs) {
		struct rte_mbuf *m = mr_frame_new(host->frames);

		if (!m)
			break;
		m->pkt_len = m->data_len = RTE_MIN(len - done, mss);
		memcpy(rte_pktmbuf_mtod(m, void *), bytes + done, m->data_len);
		done += m->data_len;
		keep(host->store, tcb, m);
	}
	return done;
}

static inline bool is_worth_segments(const struct mr_tcp_host *host, const struct mr_tcb *tcb,
				     size_t len)
{
	return len + mr_tcb_unsent_bytes(tcb) >= LEAST_KEPT_BYTES && tcb->mss >= LEAST_KEPT_BYTES &&
	       tcb->state >= MR_ESTABLISHED && host->store->pressure == MR_RELAXED &&
	       mr_store_can_hold(host->store, len + MR_STORE_PAGE_BYTES);
}

static __rte_noinline void add_pieces(struct mr_tcp_host *host, struct mr_tcb *tcb,
				      const uint8_t *bytes, size_t len)
{
	size_t done = is_worth_segments(host, tcb, len) ? write_segments(host, tcb, bytes, len) : 0;

	if (done < len)
		copy_in(host->store, tcb, bytes + done, len - done);
}

/* Writes that add up to len may open a page of every size, and each asks for spare pages. */
static int check_parts(const struct mr_store *store, size_t len)
{
	return mr_store_can_hold(store, len + (size_t)MR_CELL_CLASSES * MR_STORE_PAGE_BYTES)
		       ? 0
		       : -ENOBUFS;
}

/* With no bytes, it queues nothing and says whether writes that add up to len would all succeed. */
inline int mr_tcp_write_bytes(struct mr_tcp_host *host, struct mr_tcb *tcb, const uint8_t *bytes,
			      size_t len)
{
	int error = check(host, tcb, len);

	if (unlikely(error))
		return error;
	if (unlikely(!bytes))
		return len ? check_parts(host->store, len) : 0;

	size_t done = top_up(tcb, bytes, len);

	if (done < len)
		add_pieces(host, tcb, bytes + done, len - done);
	return 0;
}
