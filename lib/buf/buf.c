/* What the two kinds of buffer have in common. */
#include "buf/buf.h"

#include <errno.h>

#include "buf/heap.h"

void mr_buf_free(struct mr_buf *buf)
{
	if (mr_buf_is_heap(buf))
		mr_heap_free(mr_heap_of(buf));
	else
		rte_pktmbuf_free(mr_mbuf_of(buf));
}

size_t mr_buf_len(const struct mr_buf *buf)
{
	return mr_buf_is_heap(buf) ? mr_heap_of(buf)->total : mr_mbuf_of(buf)->pkt_len;
}

void *mr_buf_data(const struct mr_buf *part)
{
	return mr_buf_is_heap(part) ? mr_heap_of(part)->data
				    : rte_pktmbuf_mtod(mr_mbuf_of(part), void *);
}

size_t mr_buf_part_len(const struct mr_buf *part)
{
	return mr_buf_is_heap(part) ? mr_heap_of(part)->len : mr_mbuf_of(part)->data_len;
}

struct mr_buf *mr_buf_next_part(const struct mr_buf *part)
{
	return mr_buf_is_heap(part) ? mr_buf_of_heap(mr_heap_of(part)->next)
				    : mr_buf_of(mr_mbuf_of(part)->next);
}

size_t mr_buf_copy_out(const struct mr_buf *buf, size_t offset, void *out, size_t len)
{
	struct mr_cursor cursor = mr_cursor_of(buf);

	if (!mr_cursor_skip(&cursor, offset))
		return 0;
	len = RTE_MIN(len, cursor.left);
	mr_cursor_read(&cursor, out, len);
	return len;
}

static size_t room_in(const struct rte_mbuf *part)
{
	return mr_frame_is_private(part) ? rte_pktmbuf_tailroom(part) : 0;
}

/* Links empty parts after last until len bytes fit. Returns how many, or -ENOBUFS. */
static int grow(struct rte_mbuf *last, size_t len, int most_parts)
{
	int count = 0;

	for (struct rte_mbuf *part = last; len > room_in(part); part = part->next) {
		len -= room_in(part);
		part->next = count++ < most_parts ? rte_pktmbuf_alloc(last->pool) : NULL;
		if (!part->next) {
			rte_pktmbuf_free(last->next);
			last->next = NULL;
			return -ENOBUFS;
		}
	}
	return count;
}

static __rte_noinline int append_to_chain(struct rte_mbuf *m, const void *bytes, size_t len)
{
	struct rte_mbuf *last = rte_pktmbuf_lastseg(m);
	int added = grow(last, len, RTE_MBUF_MAX_NB_SEGS - m->nb_segs);

	if (added < 0)
		return added;
	m->nb_segs += added;
	m->pkt_len += len;
	for (size_t done = 0; done < len; last = last->next) {
		size_t count = RTE_MIN(len - done, room_in(last));

		memcpy(rte_pktmbuf_mtod_offset(last, void *, last->data_len),
		       (const uint8_t *)bytes + done, count);
		last->data_len += count;
		done += count;
	}
	return 0;
}

inline int mr_buf_append(struct mr_buf *buf, const void *bytes, size_t len)
{
	if (mr_buf_is_heap(buf))
		return mr_heap_append(mr_heap_of(buf), bytes, len);

	struct rte_mbuf *m = mr_mbuf_of(buf);
	size_t old_len = m->data_len;

	if (unlikely(m->nb_segs > 1 || !len || len > room_in(m)))
		return append_to_chain(m, bytes, len);
	m->pkt_len = m->data_len = old_len + len;
	memcpy(rte_pktmbuf_mtod_offset(m, void *, old_len), bytes, len);
	return 0;
}

static const struct mr_datagram *datagram_of(const struct mr_buf *buf)
{
	if (!mr_buf_is_heap(buf))
		return mr_datagram_of(mr_mbuf_of(buf));
	return mr_heap_of(buf)->has_peer ? &mr_heap_of(buf)->datagram : NULL;
}

static struct mr_datagram *attach_datagram(struct mr_buf *buf)
{
	if (!mr_buf_is_heap(buf))
		return mr_datagram_attach(mr_mbuf_of(buf));
	mr_heap_of(buf)->has_peer = true;
	return &mr_heap_of(buf)->datagram;
}

int mr_buf_peer(const struct mr_buf *buf, struct mr_endpoint *peer)
{
	const struct mr_datagram *datagram = datagram_of(buf);

	if (!datagram)
		return -ENOTCONN;
	*peer = datagram->peer;
	return 0;
}

void mr_buf_set_peer(struct mr_buf *buf, const struct mr_endpoint *peer)
{
	*attach_datagram(buf) = (struct mr_datagram){ *peer, -1 };
}

void mr_buf_copy_peer(struct mr_buf *to, const struct mr_buf *from)
{
	const struct mr_datagram *datagram = datagram_of(from);

	if (datagram)
		*attach_datagram(to) = *datagram;
}

int mr_buf_append_parts(struct mr_buf *to, const struct mr_buf *from)
{
	int error = 0;

	for (; from && !error; from = mr_buf_next_part(from))
		error = mr_buf_append(to, mr_buf_data(from), mr_buf_part_len(from));
	return error;
}

struct mr_buf *mr_buf_copy_to_frames(const struct mr_buf *buf, struct mr_frames *frames)
{
	struct mr_buf *copy = mr_buf_of(mr_frame_new(frames));

	if (!copy || mr_buf_append_parts(copy, buf) < 0) {
		mr_buf_free(copy);
		return NULL;
	}
	mr_buf_copy_peer(copy, buf);
	return copy;
}
