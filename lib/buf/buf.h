/* A public buffer is an mbuf, unless it is one of those in heap.h. Transports see only mbufs. */
#ifndef MR_BUF_BUF_H
#define MR_BUF_BUF_H

#include <millrace/buf.h>

#include "buf/frames.h"

/* Kept after the mbuf, and valid only while its packet type says UDP. */
struct mr_datagram {
	struct mr_endpoint peer;
	int local; /* the slot of the address to answer from; negative to let the network choose */
};

_Static_assert(sizeof(struct mr_datagram) <= MR_MBUF_PRIVATE_BYTES, "must fit after the mbuf");

static inline struct rte_mbuf *mr_mbuf_of(const struct mr_buf *buf)
{
	return (struct rte_mbuf *)buf;
}

static inline struct mr_buf *mr_buf_of(struct rte_mbuf *m)
{
	return (struct mr_buf *)m;
}

static inline struct mr_datagram *mr_datagram_of(struct rte_mbuf *m)
{
	return m->packet_type == RTE_PTYPE_L4_UDP ? rte_mbuf_to_priv(m) : NULL;
}

static inline struct mr_datagram *mr_datagram_attach(struct rte_mbuf *m)
{
	m->packet_type = RTE_PTYPE_L4_UDP;
	return rte_mbuf_to_priv(m);
}

/* Narrows a received frame that is not a chain to its payload. */
static inline struct mr_buf *mr_buf_of_payload(struct rte_mbuf *m, const uint8_t *payload,
					       uint16_t len)
{
	m->data_off = payload - (const uint8_t *)m->buf_addr;
	m->pkt_len = m->data_len = len;
	m->packet_type = 0;
	m->ol_flags &= RTE_MBUF_F_INDIRECT | RTE_MBUF_F_EXTERNAL;
	return mr_buf_of(m);
}

/* For buffers of either kind. A failure to append may leave some of the parts in place. */
void mr_buf_copy_peer(struct mr_buf *to, const struct mr_buf *from);
int mr_buf_append_parts(struct mr_buf *to, const struct mr_buf *from);

/* Borrows a buffer of either kind. Returns its bytes and peer in the loop's mbufs, or NULL. */
struct mr_buf *mr_buf_copy_to_frames(const struct mr_buf *buf, struct mr_frames *frames);

#endif
