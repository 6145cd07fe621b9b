/* What the generator and the reflector share: the frame layout, port set-up and ARP. */
#ifndef MR_BENCH_WIRE_H
#define MR_BENCH_WIRE_H

#include <stdbool.h>

#include <rte_arp.h>
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "family.h"
#include "workload.h"

#define BURST 32

enum { FIN = 0x01, SYN = 0x02, RST = 0x04, PSH = 0x08, ACK = 0x10 };

struct frame {
	struct rte_ether_hdr eth;
	ip_header ip;
	union {
		struct rte_tcp_hdr tcp;
		struct rte_udp_hdr udp;
	};
} __attribute__((packed, aligned(2)));

struct arp_frame {
	struct rte_ether_hdr eth;
	struct rte_arp_hdr arp;
} __attribute__((packed, aligned(2)));

enum {
	TCP_PAYLOAD = sizeof(struct frame),
	UDP_PAYLOAD = offsetof(struct frame, udp) + sizeof(struct rte_udp_hdr),
};

extern struct rte_ether_addr own_mac;

struct rte_mempool *make_pool(const char *name);

/* Starts port 0 with one queue each way. Negative on failure. */
int start_port(struct rte_mempool *rx_pool);

/* Sends one ARP frame. The addresses are in network order. */
void send_arp(struct rte_mempool *pool, uint16_t op, uint32_t from, uint32_t to,
	      struct rte_ether_addr to_mac);

#endif
