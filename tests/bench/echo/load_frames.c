#include "load_frames.h"

#include <rte_cycles.h>

struct rte_ether_addr server_mac;
struct rte_mbuf *tx[BURST];
unsigned tx_len;
uint32_t pattern_sum;

static struct rte_mempool *tx_pool;

static void prefill(struct rte_mempool *pool __rte_unused, void *arg __rte_unused, void *mbuf,
		    unsigned index __rte_unused)
{
	struct frame *f = rte_pktmbuf_mtod((struct rte_mbuf *)mbuf, struct frame *);
	bool udp = work.mode == UDP;

	*f = (struct frame){
		.eth = { server_mac, own_mac, be16(ETHER_TYPE) },
		.tcp = { .dst_port = be16(SERVER_PORT), .rx_win = be16(OWN_WINDOW) },
	};
	ip_prefill(&f->ip, udp ? IPPROTO_UDP : IPPROTO_TCP);
	memcpy((uint8_t *)f + (udp ? UDP_PAYLOAD : TCP_PAYLOAD), pattern, work.size);
}

static void refill(unsigned n)
{
	if (rte_mempool_get_bulk(tx_pool, (void **)tx, n) < 0)
		fail("out of packet buffers");
	tx_len = 0;
}

void prepare_frames(void)
{
	for (uint32_t i = STAMP; i < work.size; i++)
		pattern_sum += pattern[i] << (i % 2 ? 0 : 8);
	tx_pool = make_pool("tx");
	rte_mempool_obj_iter(tx_pool, prefill, NULL);
	refill(BURST);
}

void flush_frames(void)
{
	unsigned sent = rte_eth_tx_burst(0, 0, tx, tx_len);

	if (unlikely(sent < tx_len)) {
		uint64_t give_up = rte_rdtsc() + rte_get_tsc_hz() / 50;

		while (sent < tx_len && rte_rdtsc() < give_up)
			sent += rte_eth_tx_burst(0, 0, tx + sent, tx_len - sent);
		rte_pktmbuf_free_bulk(tx + sent, tx_len - sent);
	}
	refill(tx_len);
}
