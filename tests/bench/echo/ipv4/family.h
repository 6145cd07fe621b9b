/* The IPv4 header of the generator's frames. ipv6/family.h has the same names. */
#ifndef MR_BENCH_FAMILY_H
#define MR_BENCH_FAMILY_H

#include "addresses.h"

enum { ETHER_TYPE = RTE_ETHER_TYPE_IPV4, IP_LEN = 20 };

typedef struct rte_ipv4_hdr ip_header;

static inline void ip_prefill(ip_header *ip, uint8_t protocol)
{
	*ip = (ip_header){ .version_ihl = 0x45,
			   .fragment_offset = be16(RTE_IPV4_HDR_DF_FLAG),
			   .time_to_live = 64,
			   .next_proto_id = protocol,
			   .dst_addr = be32(SERVER_ADDR) };
}

/* Fills in the rest. Gives the sum of the pseudo-header. */
static __rte_always_inline uint64_t ip_finish(ip_header *ip, uint32_t client, uint8_t protocol,
					      uint32_t l4_len)
{
	uint64_t sum = (uint64_t)client + SERVER_ADDR + protocol + l4_len;

	ip->total_length = be16(IP_LEN + l4_len);
	ip->hdr_checksum = be16(checksum(sum + 0x4500 + IP_LEN + RTE_IPV4_HDR_DF_FLAG + (64 << 8)));
	ip->src_addr = be32(client);
	return sum;
}

static inline uint8_t ip_protocol(const ip_header *ip)
{
	return ip->next_proto_id;
}

static inline uint32_t ip_length(const ip_header *ip)
{
	return be16(ip->total_length);
}

static inline uint32_t ip_client(const ip_header *ip)
{
	return be32(ip->dst_addr);
}

static inline bool ip_is_the_servers(const ip_header *ip)
{
	return ip->version_ihl == 0x45 && ip->src_addr == be32(SERVER_ADDR);
}

static inline bool ip_checksums_hold(const ip_header *ip)
{
	return rte_raw_cksum(ip, IP_LEN) == 0xffff && !rte_ipv4_udptcp_cksum_verify(ip, ip + 1);
}

/* Turns a neighbour solicitation into its answer. IPv4 has none. */
static inline bool ip_advertise(ip_header *ip __rte_unused,
				const struct rte_ether_addr *mac __rte_unused)
{
	return false;
}

#endif
