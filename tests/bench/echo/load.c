/*
 * Plays many minimal clients against an echo server at 10.0.0.1 port 7, and prints one line of
 * JSON. doc/testing.md describes the method. load6 is the same over IPv6, to 2001:db8::a00:1.
 *
 * usage: load EAL-ARGUMENTS -- [flood KIND TIMES] echo|bulk|churn|idle|udp|hold CONNS SIZE SECONDS
 * exit:  0 measured, 1 measured with errors, 2 could not measure, 3 no link (yet)
 */
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "load_flood.h"
#include "load_frames.h"

enum { NO_LINK = 3 };

struct conn *conns;
unsigned until_deep = 1;

static struct rte_mempool *rx_pool;
static uint64_t hz;

static void take_arp(const struct rte_arp_hdr *a)
{
	if (a->arp_data.arp_sip != be32(SERVER_ADDR))
		return;
	if (a->arp_opcode == be16(RTE_ARP_OP_REPLY))
		server_mac = a->arp_data.arp_sha;
	else if (a->arp_data.arp_tip != be32(SERVER_ADDR))
		send_arp(rx_pool, RTE_ARP_OP_REPLY, a->arp_data.arp_tip, be32(SERVER_ADDR),
			 a->arp_data.arp_sha);
}

static void answer_solicitation(struct rte_mbuf *m)
{
	struct frame *f = rte_pktmbuf_mtod(m, struct frame *);

	if (!ip_advertise(&f->ip, &own_mac))
		return;
	f->eth.dst_addr = f->eth.src_addr;
	f->eth.src_addr = own_mac;
	/* The caller frees it too. */
	rte_mbuf_refcnt_update(m, 1);
	if (!rte_eth_tx_burst(0, 0, &m, 1))
		rte_pktmbuf_free(m);
}

static __rte_always_inline void take_frame(struct rte_mbuf *m, bool udp)
{
	const struct frame *f = rte_pktmbuf_mtod(m, struct frame *);

	if (unlikely(m->nb_segs > 1) && rte_pktmbuf_linearize(m) < 0) {
		errors.protocol++;
		return;
	}
	if (unlikely(f->eth.ether_type != be16(ETHER_TYPE))) {
		if (f->eth.ether_type == be16(RTE_ETHER_TYPE_ARP))
			take_arp(&rte_pktmbuf_mtod(m, struct arp_frame *)->arp);
		return;
	}
	if (unlikely(ip_protocol(&f->ip) != (udp ? IPPROTO_UDP : IPPROTO_TCP) || !work.started)) {
		answer_solicitation(m);
		return;
	}

	uint32_t ip_len = ip_length(&f->ip);
	uint32_t offset = ip_client(&f->ip) - FIRST_ADDR, host = offset / ADDR_STEP;
	uint32_t port = be16(f->tcp.dst_port);

	if (unlikely(!ip_is_the_servers(&f->ip) || ip_len > 40 + MSS ||
		     ip_len + sizeof(f->eth) > m->data_len ||
		     f->tcp.src_port != be16(SERVER_PORT) || offset % ADDR_STEP ||
		     host >= MAX_CONNS / PORTS || port < PORTS))
		errors.protocol += !flooding || ip_client(&f->ip) - FLOOD_NET >= FLOOD_HOSTS;
	else if (udp)
		udp_take(host << PORT_BITS | (port - PORTS), f, ip_len);
	else
		tcp_take(host << PORT_BITS | (port - PORTS), f, ip_len);
}

static void sweep_one_ms(void)
{
	static uint64_t tick;
	uint64_t part = tick++ % SWEEP_MS;
	uint32_t end = work.started * (part + 1) / SWEEP_MS;

	for (uint32_t i = work.started * part / SWEEP_MS; i < end; i++) {
		if (work.mode == UDP)
			udp_check_timer(&conns[i]);
		else
			tcp_check_timer(&conns[i]);
	}
}

static inline void take_and_send(struct rte_mbuf **m, unsigned n)
{
	if (work.mode == UDP) {
		for (unsigned i = 0; i < n; i++)
			take_frame(m[i], true);
		udp_serve_line();
	} else {
		for (unsigned i = 0; i < n; i++)
			take_frame(m[i], false);
		tcp_serve_line();
	}
}

static double poll_for(double seconds)
{
	static uint64_t next_sweep;
	uint64_t start = rte_rdtsc(), end = start + seconds * hz, now = start;

	while (now < end) {
		struct rte_mbuf *m[BURST];
		unsigned n = rte_eth_rx_burst(0, 0, m, BURST);
		uint32_t old_head = line.head;
		uint64_t then = now;

		take_and_send(m, n);
		if (unlikely(now >= next_sweep)) {
			next_sweep = now + hz / 1000;
			sweep_one_ms();
		}
		if (tx_len)
			flush_frames();
		if (unlikely(flooding))
			flood_turn(now);
		if (n)
			rte_pktmbuf_free_bulk(m, n);

		now = rte_rdtsc();
		count.rx_frames += n;
		count.polls++;
		if (!n && old_head == line.head) {
			count.idle_polls++;
			count.idle_ticks += now - then;
		}
	}
	return (double)(now - start) / hz;
}

static void find_server(void)
{
	struct rte_eth_link link = { 0 };

	if (start_port(rx_pool) < 0)
		exit(NO_LINK);
	for (int ms = 0; rte_eth_link_get_nowait(0, &link) < 0 || !link.link_status; ms++) {
		if (ms == 500)
			exit(NO_LINK);
		rte_delay_us_sleep(1000);
	}
	for (int tries = 0; rte_is_zero_ether_addr(&server_mac); tries++) {
		if (tries == 400)
			fail("the server does not answer ARP");
		send_arp(rx_pool, RTE_ARP_OP_REQUEST, be32(FIRST_ADDR), be32(SERVER_ADDR),
			 (struct rte_ether_addr){ { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff } });
		poll_for(0.05);
	}
}

static void enqueue_id(uint32_t id)
{
	enqueue(&conns[id]);
}

int main(int argc, char **argv)
{
	int used = rte_eal_init(argc, argv);

	if (used < 0)
		fail("cannot start EAL");
	used += flood_parse(argc - used, argv + used);
	workload_parse(argc - used, argv + used);
	hz = rte_get_tsc_hz();
	conns = rte_calloc(NULL, line.mask + 1, sizeof(*conns), RTE_CACHE_LINE_SIZE);
	line.slots = rte_calloc(NULL, line.mask + 1, sizeof(*line.slots), RTE_CACHE_LINE_SIZE);
	if (!conns || !line.slots)
		fail("no memory for the connections");
	rx_pool = make_pool("rx");
	find_server();
	prepare_frames();
	return workload_run(&(struct generator){ .open = work.mode == UDP ? udp_open : tcp_open,
						 .poll_for = poll_for,
						 .enqueue = enqueue_id,
						 .ticks_per_second = hz });
}
