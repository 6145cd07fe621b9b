/* Sorts received frames. Plain TCP and UDP to one of our addresses is recognised at a glance. */
#include "ip/arp.h"
#include "ip/icmp.h"
#include "ip/membership.h"
#include "ip/output.h"

#define TCP_MIN_LEN 20
#define UDP_LEN 8

static __rte_always_inline bool is_whole_transport(uint8_t protocol, int len)
{
	return likely(protocol == IPPROTO_TCP) ? len >= TCP_MIN_LEN
					       : protocol == IPPROTO_UDP && len >= UDP_LEN;
}

static __rte_always_inline void describe(struct mr_packet *packet, struct rte_mbuf *m,
					 struct mr_ip_addr source, const struct mr_local *local,
					 uint8_t protocol, uint8_t *transport, uint16_t len)
{
	packet->key.rest =
		mr_load32(transport) | (uint64_t)local->slot << 32 | (uint64_t)protocol << 48;
	packet->key.remote.words[0] = source.words[0];
	packet->key.remote.words[1] = source.words[1];
	packet->m = m;
	packet->transport = transport;
	packet->transport_len = len;
}

static bool refuse(struct mr_ip *ip, const struct mr_arrival *arrival, enum mr_counter reason)
{
	mr_ip_drop(ip, arrival->m, reason);
	return false;
}

/* For a sound frame that is none of ours. */
static bool leave_to_kernel(struct mr_ip *ip, const struct mr_arrival *arrival)
{
	if (!mr_ip_show_kernel(ip, arrival->m))
		return false;
	mr_frame_free(ip->frames, arrival->m);
	return true;
}

static bool disown(struct mr_ip *ip, const struct mr_arrival *arrival, enum mr_counter reason)
{
	return !leave_to_kernel(ip, arrival) && refuse(ip, arrival, reason);
}

/* Returns the Ethernet type, or 0 if the frame is too short to have one. */
static uint16_t read_ethernet(const struct mr_ip *ip, struct mr_arrival *arrival,
			      struct rte_mbuf *m)
{
	uint8_t *frame = rte_pktmbuf_mtod(m, uint8_t *);
	bool tagged = m->data_len >= MR_ETHERNET_LEN && mr_get16(frame + 12) == RTE_ETHER_TYPE_VLAN;
	unsigned len = tagged ? MR_ETHERNET_TAGGED_LEN : MR_ETHERNET_LEN;

	arrival->m = m;
	arrival->network = NULL;
	if (m->data_len < len)
		return 0;
	arrival->link =
		mr_link_find(&ip->addresses, m->port, tagged ? mr_get16(frame + 14) & 0xfff : 0);
	arrival->network = frame + len;
	arrival->len = m->data_len - len;
	arrival->to_our_mac = arrival->link && mr_mac_load(frame) == arrival->link->mac;
	return mr_get16(arrival->network - 2);
}

static enum mr_parse_result read_header(struct mr_arrival *arrival, bool v6)
{
	const struct rte_mbuf *m = arrival->m;

	return mr_ip_header_parse(&arrival->header, v6, arrival->network, arrival->len,
				  arrival->len + (m->pkt_len - m->data_len));
}

/* An address counts only on its own link: the strong model of RFC 1122 section 3.3.4.2. */
static bool find_destination(const struct mr_ip *ip, struct mr_arrival *arrival)
{
	const struct mr_ip_addr *source = &arrival->header.source;
	const struct mr_ip_addr *destination = &arrival->header.destination;

	arrival->local = mr_local_find(&ip->addresses, arrival->link, destination);
	arrival->to_many = !arrival->local;
	if (arrival->local)
		return arrival->to_our_mac;
	if (mr_addr_is_limited_broadcast(destination) ||
	    mr_groups_has(ip, arrival->link, destination))
		arrival->local = mr_local_choose(&ip->addresses, arrival->link, source, source);
	else
		arrival->local = mr_local_of_broadcast(&ip->addresses, arrival->link, destination);
	return arrival->local;
}

static bool has_valid_source(const struct mr_ip *ip, const struct mr_arrival *arrival)
{
	const struct mr_ip_addr *source = &arrival->header.source;

	/* A host that has no address yet can only call out. */
	if (mr_addr_is_unspecified(source))
		return arrival->to_many;
	return mr_addresses_is_host(&ip->addresses, source) &&
	       !mr_ip_addr_equal(source, &arrival->header.destination);
}

static bool take_transport(struct mr_ip *ip, const struct mr_arrival *arrival,
			   struct mr_packet *packet)
{
	const struct mr_ip_header *header = &arrival->header;
	bool tcp = header->protocol == IPPROTO_TCP;

	if (tcp && arrival->to_many)
		return refuse(ip, arrival, MR_DROP_NOT_FOR_US);
	if (!is_whole_transport(header->protocol, mr_arrival_payload_here(arrival)))
		return refuse(ip, arrival, tcp ? MR_DROP_TCP_HEADER : MR_DROP_UDP_HEADER);
	/* Intel's NICs call a checksum good when they have not looked at it. */
	if (arrival->reassembled || header->len != mr_ip_header_len(header->v6))
		arrival->m->ol_flags &= ~RTE_MBUF_F_RX_L4_CKSUM_MASK;
	describe(packet, arrival->m, header->source, arrival->local, header->protocol,
		 mr_arrival_payload(arrival), header->payload_len);
	packet->pseudo_sum = mr_pseudo_sum(&header->source, &header->destination, header->protocol,
					   header->payload_len);
	packet->ecn = header->ecn;
	packet->to_many = arrival->to_many;
	return true;
}

static bool dispatch(struct mr_ip *ip, struct mr_arrival *arrival, struct mr_packet *packet)
{
	const struct mr_ip_header *header = &arrival->header;

	if (header->protocol == IPPROTO_TCP || header->protocol == IPPROTO_UDP)
		return take_transport(ip, arrival, packet);
	if (header->protocol == mr_icmp_protocol(header->v6)) {
		mr_icmp_receive(ip, arrival);
		return false;
	}
	if (!header->v6 && header->protocol == IPPROTO_IGMP) {
		mr_membership_receive(ip, arrival);
		return false;
	}
	if (leave_to_kernel(ip, arrival))
		return false;
	if (!header->v6 || header->protocol != IPPROTO_NONE)
		mr_icmp_complain(ip, arrival, MR_COMPLAINT_PROTOCOL);
	return refuse(ip, arrival, MR_DROP_IP_PROTOCOL);
}

static bool receive_frame(struct mr_ip *ip, struct rte_mbuf *m, bool reassembled,
			  struct mr_packet *packet);

static bool receive_ip(struct mr_ip *ip, struct mr_arrival *arrival, bool v6,
		       struct mr_packet *packet)
{
	static const enum mr_counter reasons[] = {
		[MR_PARSE_TRUNCATED] = MR_DROP_TRUNCATED,
		[MR_PARSE_MALFORMED] = MR_DROP_IP_HEADER,
		[MR_PARSE_CHECKSUM] = MR_DROP_IP_CHECKSUM,
	};
	enum mr_parse_result result = read_header(arrival, v6);

	if (result != MR_PARSED && result != MR_PARSE_PROBLEM)
		return refuse(ip, arrival, reasons[result]);
	if (!find_destination(ip, arrival))
		return disown(ip, arrival, MR_DROP_NOT_FOR_US);
	if (!has_valid_source(ip, arrival))
		return refuse(ip, arrival, MR_DROP_IP_SOURCE);
	if (result == MR_PARSE_PROBLEM) {
		mr_icmp_complain(ip, arrival, MR_COMPLAINT_HEADER);
		return refuse(ip, arrival, MR_DROP_IP_HEADER);
	}
	if (!mr_ip_header_is_fragment(&arrival->header))
		return dispatch(ip, arrival, packet);
	if (arrival->reassembled)
		return refuse(ip, arrival, MR_DROP_FRAGMENT);

	struct rte_mbuf *whole = mr_reassemble(ip, arrival);

	return whole && receive_frame(ip, whole, true, packet);
}

static __rte_noinline bool receive_frame(struct mr_ip *ip, struct rte_mbuf *m, bool reassembled,
					 struct mr_packet *packet)
{
	struct mr_arrival arrival;
	uint16_t type = read_ethernet(ip, &arrival, m);

	arrival.reassembled = reassembled;
	if (!arrival.network)
		return refuse(ip, &arrival, MR_DROP_TRUNCATED);
	if (!arrival.link || !(arrival.to_our_mac || (*rte_pktmbuf_mtod(m, uint8_t *) & 1)))
		return disown(ip, &arrival, MR_DROP_NOT_FOR_US);
	if (type == RTE_ETHER_TYPE_IPV4 || type == RTE_ETHER_TYPE_IPV6)
		return receive_ip(ip, &arrival, type == RTE_ETHER_TYPE_IPV6, packet);
	if (type != RTE_ETHER_TYPE_ARP)
		return disown(ip, &arrival, MR_DROP_ETHERTYPE);
	mr_arp_receive(ip, &arrival);
	return false;
}

static __rte_always_inline bool is_plainly_for(const struct mr_local *local,
					       const struct rte_mbuf *m, const uint8_t *frame)
{
	return local->untagged_port == m->port &&
	       (mr_load64(frame) & MR_MAC_BROADCAST) == local->mac;
}

/* The two glances drop nothing: what they do not accept is judged by receive_frame. */
static __rte_always_inline bool glance_v4(const struct mr_ip *ip, struct rte_mbuf *m,
					  uint8_t *frame, struct mr_packet *packet)
{
	uint8_t *header = frame + MR_ETHERNET_LEN;
	int len = mr_get16(header + MR_IPV4_TOTAL_LEN) - MR_IPV4_LEN;
	uint8_t protocol = header[MR_IPV4_PROTOCOL];
	uint32_t source = mr_load32(header + MR_IPV4_SOURCE);
	uint32_t destination = mr_load32(header + MR_IPV4_DESTINATION);
	const struct mr_local *local = ip->addresses.by_last_byte[false][destination >> 24];
	uint64_t address_sum = (uint64_t)source + destination;
	uint64_t sum =
		address_sum + mr_load32(header) + mr_load32(header + 4) + mr_load32(header + 8);

	while (unlikely(local && mr_addr_v4(&local->addr) != destination))
		local = local->next_alike;
	if (unlikely(!local || !is_plainly_for(local, m, frame) ||
		     MR_ETHERNET_LEN + MR_IPV4_LEN + len > m->data_len ||
		     !is_whole_transport(protocol, len) ||
		     (mr_load16(header + MR_IPV4_FRAGMENT) &
		      RTE_BE16(MR_IPV4_MORE_FRAGMENTS | MR_IPV4_OFFSET_MASK)) ||
		     mr_checksum(sum) || (uint8_t)(source - 1) >= 223 || (uint8_t)source == 127 ||
		     source == destination || ip->addresses.ends_a_broadcast[source >> 24]))
		return false;
	packet->ecn = header[1] & 3;
	describe(packet, m, mr_addr_from_v4(source), local, protocol, header + MR_IPV4_LEN, len);
	packet->pseudo_sum = address_sum + mr_pseudo_rest(protocol, len);
	packet->to_many = false;
	return true;
}

static __rte_always_inline bool glance_v6(const struct mr_ip *ip, struct rte_mbuf *m,
					  uint8_t *frame, struct mr_packet *packet)
{
	uint8_t *header = frame + MR_ETHERNET_LEN;
	int len = mr_get16(header + MR_IPV6_PAYLOAD_LEN);
	uint8_t protocol = header[MR_IPV6_NEXT];
	struct mr_ip_addr source = mr_addr_load(header + MR_IPV6_SOURCE, true);
	struct mr_ip_addr destination = mr_addr_load(header + MR_IPV6_DESTINATION, true);
	const struct mr_local *local = ip->addresses.by_last_byte[true][destination.words[1] >> 56];

	while (unlikely(local && !mr_ip_addr_equal(&local->addr, &destination)))
		local = local->next_alike;
	if (unlikely(!local || !is_plainly_for(local, m, frame) ||
		     MR_ETHERNET_LEN + MR_IPV6_LEN + len > m->data_len ||
		     !is_whole_transport(protocol, len) || (uint8_t)(source.words[0] - 1) >= 254 ||
		     mr_ip_addr_equal(&source, &destination)))
		return false;
	packet->ecn = header[1] >> 4 & 3;
	describe(packet, m, source, local, protocol, header + MR_IPV6_LEN, len);
	packet->pseudo_sum = local->sum + mr_sum_addr(&source) + mr_pseudo_rest(protocol, len);
	packet->to_many = false;
	return true;
}

bool mr_ip_receive(struct mr_ip *ip, struct rte_mbuf *m, struct mr_packet *packet)
{
	/* A glance may read past a short frame, but stays in its buffer and then checks the length.
	 */
	uint8_t *frame = rte_pktmbuf_mtod(m, uint8_t *);
	uint32_t type_and_version = mr_load32(frame + 12);

	if ((type_and_version & RTE_BE32(0xffffff00)) == RTE_BE32(0x08004500)) {
		if (likely(glance_v4(ip, m, frame, packet)))
			return true;
	} else if (likely((type_and_version & RTE_BE32(0xfffff000)) == RTE_BE32(0x86dd6000))) {
		if (likely(glance_v6(ip, m, frame, packet)))
			return true;
	}
	return receive_frame(ip, m, false, packet);
}

struct mr_ip_addr mr_ip_destination(const struct mr_packet *packet)
{
	const uint8_t *frame = rte_pktmbuf_mtod(packet->m, uint8_t *);
	bool tagged = mr_get16(frame + 12) == RTE_ETHER_TYPE_VLAN;
	const uint8_t *header = frame + (tagged ? MR_ETHERNET_TAGGED_LEN : MR_ETHERNET_LEN);
	bool v6 = mr_addr_is_v6(&packet->key.remote);

	return mr_addr_load(header + (v6 ? MR_IPV6_DESTINATION : MR_IPV4_DESTINATION), v6);
}

void mr_ip_refuse_port(struct mr_ip *ip, struct mr_packet *packet)
{
	struct mr_arrival arrival = {
		.local = &ip->addresses.locals[packet->key.local],
		.to_many = packet->to_many,
	};

	if (read_ethernet(ip, &arrival, packet->m) &&
	    read_header(&arrival, mr_addr_is_v6(&packet->key.remote)) == MR_PARSED)
		mr_icmp_complain(ip, &arrival, MR_COMPLAINT_PORT);
	mr_frame_free(ip->frames, packet->m);
}
