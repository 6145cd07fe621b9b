/* IPv4 (RFC 791) and IPv6 (RFC 8200) headers, read into and written from one form. */
#ifndef MR_WIRE_IP_HEADER_H
#define MR_WIRE_IP_HEADER_H

#include <netinet/in.h>

#include "wire/address_kinds.h"
#include "wire/checksum.h"

#define MR_IPV4_LEN 20
#define MR_IPV6_LEN 40
#define MR_IPV6_FRAGMENT_LEN 8
#define MR_IPV4_MIN_MTU 68
#define MR_IPV6_MIN_MTU 1280
#define MR_IPV4_DONT_FRAGMENT 0x4000
#define MR_IPV4_MORE_FRAGMENTS 0x2000
#define MR_IPV4_OFFSET_MASK 0x1fff
#define MR_MAX_EXTENSION_HEADERS 8
#define MR_MAX_IPV6_OPTIONS 16 /* in one header, padding included */

/* Where the fields are. */
enum { MR_IPV4_TOTAL_LEN = 2, MR_IPV4_ID = 4, MR_IPV4_FRAGMENT = 6, MR_IPV4_TTL = 8 };
enum { MR_IPV4_PROTOCOL = 9, MR_IPV4_CHECKSUM = 10, MR_IPV4_SOURCE = 12, MR_IPV4_DESTINATION = 16 };
enum { MR_IPV6_PAYLOAD_LEN = 4, MR_IPV6_NEXT = 6, MR_IPV6_HOP_LIMIT = 7 };
enum { MR_IPV6_SOURCE = 8, MR_IPV6_DESTINATION = 24 };

/* The codes of an ICMPv6 parameter problem. */
enum mr_problem { MR_BAD_FIELD, MR_BAD_NEXT_HEADER, MR_BAD_OPTION, MR_BAD_FIRST_FRAGMENT };

enum mr_parse_result {
	MR_PARSED,
	MR_PARSE_TRUNCATED,
	MR_PARSE_MALFORMED,
	MR_PARSE_CHECKSUM,
	MR_PARSE_PROBLEM, /* the addresses are valid, and the sender may be told */
};

struct mr_ip_header {
	struct mr_ip_addr source, destination;
	bool v6;
	uint8_t protocol, hop_limit, ecn;
	bool router_alert;
	uint32_t len; /* with options, and extension headers up to a fragment's data */
	uint32_t payload_len;
	uint32_t protocol_at; /* where the byte that named protocol is */

	bool fragmented; /* also by an IPv6 fragment header that holds a whole packet */
	bool more_fragments;
	uint16_t fragment_offset; /* in bytes */
	uint32_t id;
	uint32_t fragment_named_at; /* IPv6: where the byte that named the fragment header is */

	enum mr_problem problem;
	uint32_t problem_at;
	bool problem_even_to_many;
};

/* Reads a packet of at most total_len bytes, whose headers must be within the len at bytes. */
enum mr_parse_result mr_ip_header_parse(struct mr_ip_header *header, bool v6, const uint8_t *bytes,
					size_t len, size_t total_len);

/* Reads the start of a packet, as an ICMP error quotes it. */
bool mr_ip_header_parse_quote(struct mr_ip_header *header, bool v6, const uint8_t *bytes,
			      size_t len);

struct mr_upper_layer {
	uint8_t protocol; /* an extension header's, if the chain is too long or is cut short */
	size_t at; /* may be past the bytes */
};

/* Steps over the extension headers that parsing left unread, and does not judge them. */
struct mr_upper_layer mr_ip_header_find_upper(const struct mr_ip_header *header,
					      const uint8_t *bytes, size_t len);

/* Recomputes an IPv4 header's checksum, options included. */
void mr_ipv4_seal(uint8_t *at);

static inline bool mr_ip_header_is_fragment(const struct mr_ip_header *header)
{
	return header->more_fragments || header->fragment_offset;
}

static inline unsigned mr_ip_header_len(bool v6)
{
	return v6 ? MR_IPV6_LEN : MR_IPV4_LEN;
}

/* What a pseudo-header adds to the sum of its addresses. */
static inline uint64_t mr_pseudo_rest(uint8_t protocol, uint16_t len)
{
	/* Shifting by a byte swaps the two bytes, once the sum is folded. */
	return ((uint64_t)protocol + len) << 8;
}

static inline uint64_t mr_pseudo_sum(const struct mr_ip_addr *a, const struct mr_ip_addr *b,
				     uint8_t protocol, uint16_t len)
{
	return mr_sum_addr(a) + mr_sum_addr(b) + mr_pseudo_rest(protocol, len);
}

/* What changes between the packets that two addresses exchange. */
struct mr_ip_fields {
	uint16_t payload_len;
	uint8_t protocol, hop_limit, ecn;
	uint16_t id, fragment; /* IPv4 only */
};

static inline void mr_ipv4_write(uint8_t *at, rte_be32_t source, rte_be32_t destination,
				 struct mr_ip_fields fields)
{
	uint64_t first = 0x45 | (uint32_t)fields.ecn << 8 |
			 __builtin_bswap32((uint16_t)(fields.payload_len + MR_IPV4_LEN));
	uint64_t second = __builtin_bswap32((uint32_t)fields.id << 16 | fields.fragment);
	uint64_t third = fields.hop_limit | (uint32_t)fields.protocol << 8;
	uint64_t checksum = mr_checksum(first + second + third + source + destination);

	mr_store64(at, first | second << 32);
	mr_store64(at + 8, third | checksum << 16 | (uint64_t)source << 32);
	mr_store32(at + 16, destination);
}

static inline void mr_ipv6_write(uint8_t *at, const struct mr_ip_addr *source,
				 const struct mr_ip_addr *destination, struct mr_ip_fields fields)
{
	mr_store64(at, __builtin_bswap64(UINT64_C(6) << 60 | (uint64_t)fields.ecn << 52 |
					 (uint64_t)fields.payload_len << 16 |
					 (uint64_t)fields.protocol << 8 | fields.hop_limit));
	memcpy(at + MR_IPV6_SOURCE, source, sizeof(*source));
	/* As two words: a flow's key was often just stored that way, and a wider load would stall.
	 */
	mr_store64(at + MR_IPV6_DESTINATION, destination->words[0]);
	mr_store64(at + MR_IPV6_DESTINATION + 8, destination->words[1]);
}

#endif
