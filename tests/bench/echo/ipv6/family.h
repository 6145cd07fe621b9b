/* The IPv6 header of the generator's frames. An address is 2001:db8:: and then the IPv4 one. */
#ifndef MR_BENCH_FAMILY_H
#define MR_BENCH_FAMILY_H

#include <netinet/icmp6.h>

#include "addresses.h"

#define PREFIX 0x20010db8u

enum { ETHER_TYPE = RTE_ETHER_TYPE_IPV6, IP_LEN = 40 };

struct address {
	uint32_t prefix, zeros[2], host;
} __attribute__((packed));

typedef struct __attribute__((packed)) {
	uint32_t version;
	uint16_t payload_len;
	uint8_t next_header, hop_limit;
	struct address source, destination;
} ip_header;

struct neighbour_message {
	uint8_t type, code;
	uint16_t checksum;
	uint32_t flags;
	struct address target;
	uint8_t option, option_words;
	uint8_t mac[RTE_ETHER_ADDR_LEN];
} __attribute__((packed));

static inline void ip_prefill(ip_header *ip, uint8_t protocol)
{
	*ip = (ip_header){ .version = be32(6 << 28),
			   .next_header = protocol,
			   .hop_limit = 64,
			   .source = { .prefix = be32(PREFIX) },
			   .destination = { .prefix = be32(PREFIX), .host = be32(SERVER_ADDR) } };
}

static __rte_always_inline uint64_t ip_finish(ip_header *ip, uint32_t client, uint8_t protocol,
					      uint32_t l4_len)
{
	ip->payload_len = be16(l4_len);
	ip->source.host = be32(client);
	return 2ull * PREFIX + client + SERVER_ADDR + protocol + l4_len;
}

static inline uint8_t ip_protocol(const ip_header *ip)
{
	return ip->next_header;
}

static inline uint32_t ip_length(const ip_header *ip)
{
	return IP_LEN + be16(ip->payload_len);
}

static inline uint32_t ip_client(const ip_header *ip)
{
	return be32(ip->destination.host);
}

static inline bool has_prefix(const struct address *address)
{
	return address->prefix == be32(PREFIX) && !(address->zeros[0] | address->zeros[1]);
}

static inline bool ip_is_the_servers(const ip_header *ip)
{
	return be32(ip->version) >> 28 == 6 && ip->source.host == be32(SERVER_ADDR) &&
	       has_prefix(&ip->source) && has_prefix(&ip->destination);
}

/* The addresses and the payload lie side by side. */
static inline uint16_t payload_checksum(const ip_header *ip)
{
	uint32_t len = be16(ip->payload_len);
	uint16_t sum = rte_raw_cksum((const uint8_t *)ip + offsetof(ip_header, source),
				     2 * sizeof(struct address) + len);

	return checksum((uint64_t)be16(sum) + len + ip->next_header);
}

static inline bool ip_checksums_hold(const ip_header *ip)
{
	return !payload_checksum(ip);
}

/* One without a source MAC address is the server's own check for a duplicate. */
static inline bool ip_advertise(ip_header *ip, const struct rte_ether_addr *mac)
{
	struct neighbour_message *message = (struct neighbour_message *)(ip + 1);

	if (ip->next_header != IPPROTO_ICMPV6 || be16(ip->payload_len) != sizeof(*message) ||
	    message->type != ND_NEIGHBOR_SOLICIT || message->option != ND_OPT_SOURCE_LINKADDR)
		return false;
	ip->destination = ip->source;
	ip->source = message->target;
	message->type = ND_NEIGHBOR_ADVERT;
	message->flags = ND_NA_FLAG_SOLICITED | ND_NA_FLAG_OVERRIDE;
	message->option = ND_OPT_TARGET_LINKADDR;
	memcpy(message->mac, mac, sizeof(message->mac));
	message->checksum = 0;
	message->checksum = be16(payload_checksum(ip));
	return true;
}

#endif
