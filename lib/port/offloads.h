/* Checksums and segmentation in the NIC. */
#ifndef MR_PORT_OFFLOADS_H
#define MR_PORT_OFFLOADS_H

#include "port/ethdev.h"
#include "wire/bytes.h"
#include "wire/ethernet.h"
#include "wire/ip_header.h"

/* Puts in dev->conf, and promises the stack, what the driver both offers and is trusted with. */
void mr_offloads_choose(struct mr_ethdev *dev, const struct rte_eth_dev_info *info, bool wanted);

/* For a described frame in one part: does what the NIC was to do. */
void mr_offloads_fill_in_software(struct rte_mbuf *m);

/* Tells the NIC where the headers of a frame with TX_TCP_CKSUM lie. May be done again. */
static inline void mr_offloads_describe(struct rte_mbuf *m)
{
	uint8_t *frame = rte_pktmbuf_mtod(m, uint8_t *);
	bool tagged = mr_get16(frame + 12) == RTE_ETHER_TYPE_VLAN;
	unsigned l2_len = tagged ? MR_ETHERNET_TAGGED_LEN : MR_ETHERNET_LEN;
	bool v6 = frame[l2_len] >> 4 == 6;

	m->l2_len = l2_len;
	m->l3_len = mr_ip_header_len(v6);
	m->ol_flags &= ~(RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IPV6 | RTE_MBUF_F_TX_IP_CKSUM);
	m->ol_flags |= v6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4;
	if (!v6 && (m->ol_flags & RTE_MBUF_F_TX_TCP_SEG)) {
		m->ol_flags |= RTE_MBUF_F_TX_IP_CKSUM;
		mr_store16(frame + l2_len + MR_IPV4_CHECKSUM, 0);
	}
}

#endif
