/*
 * What a router or a NIC does with a frame. It reads bytes for itself, so that it cannot share a
 * mistake with the parser under test.
 */
#ifndef MR_SIM_PACKET_H
#define MR_SIM_PACKET_H

#include <millrace/address.h>

#include "sim/frame.h"

struct mr_sim_packet {
	struct mr_sim_frame *frame;
	uint8_t *ip;
	unsigned link_len, header_len, len; /* len is the IP packet's */
	bool v4, may_fragment, is_fragment, is_later_fragment;
	uint8_t protocol;
	struct mr_ip_addr source, destination;
};

/* False if the frame holds no whole IP packet. */
bool mr_sim_packet_parse(struct mr_sim_packet *packet, struct mr_sim_frame *frame);

/* Says "congestion experienced", if the packet is ECN-capable. */
void mr_sim_packet_mark(const struct mr_sim_packet *packet);

/* The ICMP error for a packet past mtu, as a frame back to its sender. NULL if out of memory. */
struct mr_sim_frame *mr_sim_packet_too_big(const struct mr_sim_packet *packet, uint16_t mtu);

/* Appends the fragments of an IPv4 packet to a list. */
void mr_sim_packet_fragment(const struct mr_sim_packet *packet, uint16_t mtu, struct mr_list *list);

/* Completes a TCP checksum that holds the pseudo-header's sum. */
void mr_sim_packet_fill_checksum(const struct mr_sim_packet *packet);

/* Appends the segments of such a TCP packet, each with up to mss bytes, to a list. */
void mr_sim_packet_segment(const struct mr_sim_packet *packet, uint16_t mss, struct mr_list *list);

#endif
