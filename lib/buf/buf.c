#include "buf/buf.h"

#include <errno.h>

void mr_buf_free(struct mr_buf *buf)
{
	rte_pktmbuf_free(mr_mbuf_of(buf));
}

size_t mr_buf_len(const struct mr_buf *buf)
{
	return mr_mbuf_of(buf)->pkt_len;
}

void *mr_buf_data(const struct mr_buf *part)
{
	return rte_pktmbuf_mtod(mr_mbuf_of(part), void *);
}

size_t mr_buf_part_len(const struct mr_buf *part)
{
	return mr_mbuf_of(part)->data_len;
}

struct mr_buf *mr_buf_next_part(const struct mr_buf *part)
{
	return mr_buf_of(mr_mbuf_of(part)->next);
}

size_t mr_buf_copy_out(const struct mr_buf *buf, size_t offset, void *out, size_t len)
{
	const struct rte_mbuf *m = mr_mbuf_of(buf);

	if (offset >= m->pkt_len || !len)
		return 0;
	len = RTE_MIN(len, m->pkt_len - offset);

	const void *bytes = rte_pktmbuf_read(m, offset, len, out);

	if (bytes != out)
		memcpy(out, bytes, len);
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

int mr_buf_append(struct mr_buf *buf, const void *bytes, size_t len)
{
	struct rte_mbuf *m = mr_mbuf_of(buf), *last = rte_pktmbuf_lastseg(m);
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

int mr_buf_peer(const struct mr_buf *buf, struct mr_endpoint *peer)
{
	const struct mr_datagram *datagram = mr_datagram_of(mr_mbuf_of(buf));

	if (!datagram)
		return -ENOTCONN;
	*peer = datagram->peer;
	return 0;
}

void mr_buf_set_peer(struct mr_buf *buf, const struct mr_endpoint *peer)
{
	*mr_datagram_attach(mr_mbuf_of(buf)) = (struct mr_datagram){ *peer, -1 };
}
