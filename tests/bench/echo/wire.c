#include "wire.h"

struct rte_ether_addr own_mac;

struct rte_mempool *make_pool(const char *name)
{
	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		name, 2047, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);

	if (!pool)
		rte_exit(1, "no memory for packet buffers\n");
	return pool;
}

int start_port(struct rte_mempool *rx_pool)
{
	static const struct rte_eth_conf conf;

	if (rte_eth_dev_configure(0, 1, 1, &conf) < 0 ||
	    rte_eth_rx_queue_setup(0, 0, 1024, SOCKET_ID_ANY, NULL, rx_pool) < 0 ||
	    rte_eth_tx_queue_setup(0, 0, 1024, SOCKET_ID_ANY, NULL) < 0 ||
	    rte_eth_macaddr_get(0, &own_mac) < 0)
		return -1;
	return rte_eth_dev_start(0);
}

void send_arp(struct rte_mempool *pool, uint16_t op, uint32_t from, uint32_t to,
	      struct rte_ether_addr to_mac)
{
	struct rte_mbuf *m = rte_pktmbuf_alloc(pool);

	if (!m)
		return;
	*rte_pktmbuf_mtod(m, struct arp_frame *) = (struct arp_frame){
		.eth = { to_mac, own_mac, be16(RTE_ETHER_TYPE_ARP) },
		.arp = { be16(RTE_ARP_HRD_ETHER),
			 be16(RTE_ETHER_TYPE_IPV4),
			 6,
			 4,
			 be16(op),
			 { own_mac, from, to_mac, to } },
	};
	m->pkt_len = m->data_len = sizeof(struct arp_frame);
	if (!rte_eth_tx_burst(0, 0, &m, 1))
		rte_pktmbuf_free(m);
}
