#include "port/offloads.h"

#include <rte_tcp.h>

#include "wire/checksum.h"

#define RX_CHECKSUMS RTE_ETH_RX_OFFLOAD_CHECKSUM
#define SEGMENTATION (RTE_ETH_TX_OFFLOAD_TCP_TSO | RTE_ETH_TX_OFFLOAD_MULTI_SEGS)
#define ANY_NICS_LEAST_MSS 64

static void choose_segmentation(struct mr_ethdev *dev, const struct rte_eth_dev_info *info)
{
	uint16_t reported = info->tx_desc_lim.nb_seg_max;
	/* A chain that is longer than the free part of the ring could never be taken. */
	uint16_t parts = RTE_MIN(dev->quirks.tso_most_parts, dev->tx_descriptors / 8);

	if (reported)
		parts = RTE_MIN(parts, reported);
	if (parts < 2 || (info->tx_offload_capa & SEGMENTATION) != SEGMENTATION)
		return;
	dev->conf.txmode.offloads |=
		SEGMENTATION | (info->tx_offload_capa & RTE_ETH_TX_OFFLOAD_IPV4_CKSUM);
	dev->port.tso_most_parts = parts;
	dev->port.tso_least_mss = RTE_MAX(dev->quirks.tso_least_mss, ANY_NICS_LEAST_MSS);
}

void mr_offloads_choose(struct mr_ethdev *dev, const struct rte_eth_dev_info *info, bool wanted)
{
	/* Some NICs cut a long frame into several buffers, however large those are. */
	if (dev->port.mtu > RTE_ETHER_MTU && !dev->quirks.software)
		dev->conf.rxmode.offloads |= info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER;

	/* Many give a verdict without being asked for one. */
	if (wanted && dev->quirks.checks_checksums)
		dev->conf.rxmode.offloads |= info->rx_offload_capa & RX_CHECKSUMS;
	else
		dev->doubted_rx_flags = RTE_MBUF_F_RX_L4_CKSUM_MASK;

	if (!wanted || !dev->quirks.fills_checksums ||
	    !(info->tx_offload_capa & RTE_ETH_TX_OFFLOAD_TCP_CKSUM))
		return;
	dev->conf.txmode.offloads |= RTE_ETH_TX_OFFLOAD_TCP_CKSUM;
	dev->port.fills_checksums = true;
	choose_segmentation(dev, info);
}

void mr_offloads_fill_in_software(struct rte_mbuf *m)
{
	unsigned start = m->l2_len + m->l3_len;
	uint8_t *segment = rte_pktmbuf_mtod_offset(m, uint8_t *, start);

	mr_store16(segment + offsetof(struct rte_tcp_hdr, cksum),
		   mr_checksum(mr_sum(segment, m->data_len - start)));
	m->ol_flags &= ~RTE_MBUF_F_TX_OFFLOAD_MASK;
}
