/* The frames of clients that are played from memory. They reach the server through one gateway. */
#ifndef MR_BENCH_CLIENT_FRAMES_H
#define MR_BENCH_CLIENT_FRAMES_H

#include <rte_arp.h>
#include <rte_ip.h>
#include <rte_tcp.h>

#include "wire/checksum.h"

#define SERVER_PREFIX "10.0.0.1/24"
#define SERVER_ADDR RTE_IPV4(10, 0, 0, 1)
#define SERVER_PORT 7
#define GATEWAY "10.0.0.2"
#define GATEWAY_ADDR RTE_IPV4(10, 0, 0, 2)
#define FIRST_ADDR RTE_IPV4(11, 0, 0, 0)
#define CLIENT_PORT 40000

struct frame {
	struct rte_ether_hdr ether;
	struct rte_ipv4_hdr ip;
	struct rte_tcp_hdr tcp;
	uint8_t rest[];
} __attribute__((packed, aligned(2)));

struct client_segment {
	uint32_t addr, seq, ack;
	uint8_t flags;
	const uint8_t *options;
	size_t options_len, size;
	uint8_t fill; /* every byte of the payload */
};

static const struct rte_ether_addr server_mac = { { 2, 0, 0, 0, 0, 1 } };
static const struct rte_ether_addr gateway_mac = { { 2, 0, 0, 0, 0, 2 } };

static inline void write_gateway_arp(struct rte_mbuf *m, uint16_t operation)
{
	struct rte_ether_hdr *ether = rte_pktmbuf_mtod(m, struct rte_ether_hdr *);

	*ether = (struct rte_ether_hdr){ server_mac, gateway_mac, RTE_BE16(RTE_ETHER_TYPE_ARP) };
	*(struct rte_arp_hdr *)(ether + 1) = (struct rte_arp_hdr){
		RTE_BE16(RTE_ARP_HRD_ETHER),
		RTE_BE16(RTE_ETHER_TYPE_IPV4),
		6,
		4,
		rte_cpu_to_be_16(operation),
		{ gateway_mac, RTE_BE32(GATEWAY_ADDR), server_mac, RTE_BE32(SERVER_ADDR) },
	};
	m->pkt_len = m->data_len = sizeof(*ether) + sizeof(struct rte_arp_hdr);
}

static inline void write_client_segment(struct rte_mbuf *m, const struct client_segment *segment)
{
	struct frame *frame = rte_pktmbuf_mtod(m, struct frame *);
	size_t header_len = sizeof(frame->tcp) + segment->options_len;
	size_t tcp_len = header_len + segment->size;

	*frame = (struct frame){
		{ server_mac, gateway_mac, RTE_BE16(RTE_ETHER_TYPE_IPV4) },
		{ .version_ihl = 0x45,
		  .total_length = rte_cpu_to_be_16(sizeof(frame->ip) + tcp_len),
		  .time_to_live = 64,
		  .next_proto_id = IPPROTO_TCP,
		  .src_addr = rte_cpu_to_be_32(segment->addr),
		  .dst_addr = RTE_BE32(SERVER_ADDR) },
		{ .src_port = RTE_BE16(CLIENT_PORT),
		  .dst_port = RTE_BE16(SERVER_PORT),
		  .sent_seq = rte_cpu_to_be_32(segment->seq),
		  .recv_ack = rte_cpu_to_be_32(segment->ack),
		  .data_off = header_len << 2,
		  .tcp_flags = segment->flags,
		  .rx_win = UINT16_MAX },
	};
	if (segment->options_len)
		memcpy(frame->rest, segment->options, segment->options_len);
	memset(frame->rest + segment->options_len, segment->fill, segment->size);
	frame->ip.hdr_checksum = mr_checksum(mr_sum(&frame->ip, sizeof(frame->ip)));
	frame->tcp.cksum =
		mr_checksum(rte_ipv4_phdr_cksum(&frame->ip, 0) + mr_sum(&frame->tcp, tcp_len));
	m->pkt_len = m->data_len = offsetof(struct frame, tcp) + tcp_len;
}

#endif
