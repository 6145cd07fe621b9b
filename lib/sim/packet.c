#include "sim/packet.h"

#include <netinet/in.h>

#include <rte_tcp.h>

#include "wire/checksum.h"

#define V4_HEADER 20
#define V6_HEADER 40
#define ICMP_HEADER 8
#define DONT_FRAGMENT 0x4000
#define MORE_FRAGMENTS 0x2000
#define FRAGMENT_OFFSET 0x1fff
/* How long an ICMP error may be: RFC 1812, 4.3.2.3 and RFC 4443, 2.4. */
#define V4_ERROR_BYTES 576U
#define V6_ERROR_BYTES 1280U

static unsigned get16(const uint8_t *at)
{
	return at[0] << 8 | at[1];
}

static void put16(uint8_t *at, unsigned value)
{
	at[0] = value >> 8;
	at[1] = value;
}

static void put_checksum(uint8_t *field, const uint8_t *bytes, size_t len, uint64_t pseudo_sum)
{
	put16(field, 0);

	uint16_t checksum = mr_checksum(mr_sum(bytes, len) + pseudo_sum);

	memcpy(field, &checksum, sizeof(checksum));
}

static void read_v4_addr(struct mr_ip_addr *addr, const uint8_t *bytes)
{
	memset(addr->bytes + 10, 0xff, 2);
	memcpy(addr->bytes + 12, bytes, 4);
}

static void parse_v4(struct mr_sim_packet *packet)
{
	const uint8_t *ip = packet->ip;

	packet->v4 = true;
	packet->header_len = (ip[0] & 15) * 4;
	packet->len = get16(ip + 2);
	packet->may_fragment = !(get16(ip + 6) & DONT_FRAGMENT);
	packet->is_fragment = get16(ip + 6) & (MORE_FRAGMENTS | FRAGMENT_OFFSET);
	packet->is_later_fragment = get16(ip + 6) & FRAGMENT_OFFSET;
	packet->protocol = ip[9];
	read_v4_addr(&packet->source, ip + 12);
	read_v4_addr(&packet->destination, ip + 16);
}

static void parse_v6(struct mr_sim_packet *packet, unsigned room)
{
	const uint8_t *ip = packet->ip;

	packet->header_len = V6_HEADER;
	packet->len = V6_HEADER + get16(ip + 4);
	packet->protocol = ip[6];
	packet->is_fragment = ip[6] == IPPROTO_FRAGMENT && room >= V6_HEADER + 8;
	packet->is_later_fragment = packet->is_fragment && get16(ip + V6_HEADER + 2) >> 3;
	memcpy(packet->source.bytes, ip + 8, 16);
	memcpy(packet->destination.bytes, ip + 24, 16);
}

bool mr_sim_packet_parse(struct mr_sim_packet *packet, struct mr_sim_frame *frame)
{
	unsigned link_len = RTE_ETHER_HDR_LEN;

	if (frame->len < link_len + RTE_VLAN_HLEN + V4_HEADER)
		return false;
	if (get16(frame->bytes + link_len - 2) == RTE_ETHER_TYPE_VLAN)
		link_len += RTE_VLAN_HLEN;

	unsigned type = get16(frame->bytes + link_len - 2), room = frame->len - link_len;

	*packet = (struct mr_sim_packet){ frame, frame->bytes + link_len, .link_len = link_len };
	if (type == RTE_ETHER_TYPE_IPV4)
		parse_v4(packet);
	else if (type == RTE_ETHER_TYPE_IPV6 && room >= V6_HEADER)
		parse_v6(packet, room);
	return packet->header_len >= V4_HEADER && packet->header_len <= packet->len &&
	       packet->len <= room;
}

void mr_sim_packet_mark(const struct mr_sim_packet *packet)
{
	uint8_t *ip = packet->ip, ecn_bits = packet->v4 ? 0x03 : 0x30;

	if (!(ip[1] & ecn_bits))
		return;
	ip[1] |= ecn_bits;
	if (packet->v4)
		put_checksum(ip + 10, ip, packet->header_len, 0);
}

static void finish_v4_error(uint8_t *ip, const struct mr_sim_packet *cause, unsigned icmp_len)
{
	uint8_t *icmp = ip + V4_HEADER;

	ip[0] = 0x45;
	put16(ip + 2, V4_HEADER + icmp_len);
	ip[8] = 64;
	ip[9] = IPPROTO_ICMP;
	memcpy(ip + 12, cause->ip + 16, 4);
	memcpy(ip + 16, cause->ip + 12, 4);
	put_checksum(ip + 10, ip, V4_HEADER, 0);
	icmp[0] = 3; /* unreachable: */
	icmp[1] = 4; /* fragmentation needed */
	put_checksum(icmp + 2, icmp, icmp_len, 0);
}

static void finish_v6_error(uint8_t *ip, const struct mr_sim_packet *cause, unsigned icmp_len)
{
	uint8_t *icmp = ip + V6_HEADER;

	ip[0] = 0x60;
	put16(ip + 4, icmp_len);
	ip[6] = IPPROTO_ICMPV6;
	ip[7] = 64;
	memcpy(ip + 8, cause->destination.bytes, 16);
	memcpy(ip + 24, cause->source.bytes, 16);
	icmp[0] = 2; /* packet too big */
	put_checksum(icmp + 2, icmp, icmp_len,
		     mr_sum(ip + 8, 32) + rte_cpu_to_be_16(icmp_len) + RTE_BE16(IPPROTO_ICMPV6));
}

/* The hop has no address, so it speaks with the destination's. */
struct mr_sim_frame *mr_sim_packet_too_big(const struct mr_sim_packet *packet, uint16_t mtu)
{
	unsigned header_len = packet->v4 ? V4_HEADER : V6_HEADER;
	unsigned room = (packet->v4 ? V4_ERROR_BYTES : V6_ERROR_BYTES) - header_len - ICMP_HEADER;
	unsigned quoted = RTE_MIN(packet->len, room);
	const uint8_t *cause = packet->frame->bytes;
	struct mr_sim_frame *error =
		mr_sim_frame_new(NULL, packet->link_len + header_len + ICMP_HEADER + quoted);

	if (!error)
		return NULL;

	uint8_t *ip = error->bytes + packet->link_len;

	memcpy(error->bytes, cause, packet->link_len);
	memcpy(error->bytes, cause + RTE_ETHER_ADDR_LEN, RTE_ETHER_ADDR_LEN);
	memcpy(error->bytes + RTE_ETHER_ADDR_LEN, cause, RTE_ETHER_ADDR_LEN);
	put16(ip + header_len + 6, mtu);
	memcpy(ip + header_len + ICMP_HEADER, packet->ip, quoted);
	(packet->v4 ? finish_v4_error : finish_v6_error)(ip, packet, ICMP_HEADER + quoted);
	return error;
}

void mr_sim_packet_fragment(const struct mr_sim_packet *packet, uint16_t mtu, struct mr_list *list)
{
	unsigned headers = packet->link_len + packet->header_len;
	unsigned payload = packet->len - packet->header_len;
	unsigned step = mtu >= packet->header_len + 8 ? (mtu - packet->header_len) & ~7U : 8;

	for (unsigned at = 0; at < payload; at += step) {
		unsigned len = RTE_MIN(step, payload - at);
		struct mr_sim_frame *part = mr_sim_frame_new(NULL, headers + len);

		if (!part)
			return;

		uint8_t *ip = part->bytes + packet->link_len;

		memcpy(part->bytes, packet->frame->bytes, headers);
		memcpy(part->bytes + headers, packet->frame->bytes + headers + at, len);
		put16(ip + 2, packet->header_len + len);
		put16(ip + 6, (get16(ip + 6) + at / 8) | (at + len < payload ? MORE_FRAGMENTS : 0));
		put_checksum(ip + 10, ip, packet->header_len, 0);
		part->sender = packet->frame->sender;
		mr_list_append(list, &part->link);
	}
}

void mr_sim_packet_fill_checksum(const struct mr_sim_packet *packet)
{
	struct rte_tcp_hdr *tcp = (struct rte_tcp_hdr *)(packet->ip + packet->header_len);

	tcp->cksum = mr_checksum(mr_sum(tcp, packet->len - packet->header_len));
}

void mr_sim_packet_segment(const struct mr_sim_packet *packet, uint16_t mss, struct mr_list *list)
{
	const uint8_t *whole = packet->ip + packet->header_len;
	unsigned tcp_len = (whole[12] >> 4) * 4,
		 headers = packet->link_len + packet->header_len + tcp_len;
	unsigned total = packet->len - packet->header_len - tcp_len;

	for (unsigned at = 0; at < total; at += mss) {
		unsigned len = RTE_MIN(total - at, (unsigned)mss);
		struct mr_sim_frame *frame = mr_sim_frame_new(NULL, headers + len);

		if (!frame)
			return;
		memcpy(frame->bytes, packet->frame->bytes, headers);
		memcpy(frame->bytes + headers, whole + tcp_len + at, len);

		uint8_t *ip = frame->bytes + packet->link_len;
		struct rte_tcp_hdr *tcp = (struct rte_tcp_hdr *)(ip + packet->header_len);

		put16(ip + (packet->v4 ? 2 : 4),
		      (packet->v4 ? packet->header_len : 0) + tcp_len + len);
		if (packet->v4)
			put_checksum(ip + 10, ip, packet->header_len, 0);
		tcp->sent_seq = rte_cpu_to_be_32(rte_be_to_cpu_32(tcp->sent_seq) + at);
		if (at)
			tcp->tcp_flags &= ~RTE_TCP_CWR_FLAG;
		if (at + len < total)
			tcp->tcp_flags &= ~(RTE_TCP_FIN_FLAG | RTE_TCP_PSH_FLAG);
		put_checksum((uint8_t *)&tcp->cksum, (uint8_t *)tcp, tcp_len + len,
			     mr_sum_addr(&packet->source) + mr_sum_addr(&packet->destination) +
				     RTE_BE16(IPPROTO_TCP) + rte_cpu_to_be_16(tcp_len + len));
		mr_list_append(list, &frame->link);
	}
}
