/* What an address is for (RFC 1122 section 3.2.1.3, RFC 4291), and its forms on the wire. */
#ifndef MR_WIRE_ADDRESS_KINDS_H
#define MR_WIRE_ADDRESS_KINDS_H

#include <millrace/address.h>

#include "wire/bytes.h"

#define MR_MAPPED_PREFIX_BITS 96

static inline struct mr_ip_addr mr_addr_from_v4(rte_be32_t v4)
{
	return (struct mr_ip_addr){ .words = { 0, (uint64_t)v4 << 32 | 0xffff0000 } };
}

static inline rte_be32_t mr_addr_v4(const struct mr_ip_addr *addr)
{
	return addr->words[1] >> 32;
}

static inline bool mr_addr_is_v6(const struct mr_ip_addr *addr)
{
	return addr->words[0] || (uint32_t)addr->words[1] != 0xffff0000;
}

static inline unsigned mr_addr_wire_len(bool v6)
{
	return v6 ? 16 : 4;
}

static inline struct mr_ip_addr mr_addr_load(const uint8_t *at, bool v6)
{
	if (!v6)
		return mr_addr_from_v4(mr_load32(at));
	return (struct mr_ip_addr){ .words = { mr_load64(at), mr_load64(at + 8) } };
}

static inline void mr_addr_store(uint8_t *at, const struct mr_ip_addr *addr)
{
	unsigned len = mr_addr_wire_len(mr_addr_is_v6(addr));

	memcpy(at, addr->bytes + 16 - len, len);
}

/* :: or 0.0.0.0 */
static inline bool mr_addr_is_unspecified(const struct mr_ip_addr *addr)
{
	return mr_addr_is_v6(addr) ? mr_ip_addr_is_any(addr) : !mr_addr_v4(addr);
}

static inline bool mr_addr_is_multicast(const struct mr_ip_addr *addr)
{
	return mr_addr_is_v6(addr) ? addr->bytes[0] == 0xff : addr->bytes[12] >> 4 == 0xe;
}

/* An IPv6 group whose scope is less than a link, and so is on no wire (RFC 4291 section 2.7). */
static inline bool mr_addr_is_inner_group(const struct mr_ip_addr *addr)
{
	return addr->bytes[0] == 0xff && (addr->bytes[1] & 0xf) < 2;
}

static inline bool mr_addr_is_limited_broadcast(const struct mr_ip_addr *addr)
{
	return !mr_addr_is_v6(addr) && mr_addr_v4(addr) == UINT32_MAX;
}

/* In fe80::/10. */
static inline bool mr_addr_is_link_local(const struct mr_ip_addr *addr)
{
	return addr->bytes[0] == 0xfe && (addr->bytes[1] & 0xc0) == 0x80;
}

/* Whether a single host on a wire can have it: no loopback, group or "this network" address. */
static inline bool mr_addr_is_unicast(const struct mr_ip_addr *addr)
{
	if (mr_addr_is_multicast(addr))
		return false;
	if (mr_addr_is_v6(addr))
		return addr->words[0];
	return addr->bytes[12] && addr->bytes[12] != 127 && !mr_addr_is_limited_broadcast(addr);
}

/* ff02::last, or 224.0.0.last. */
static inline struct mr_ip_addr mr_addr_link_group(bool v6, uint8_t last)
{
	if (!v6)
		return mr_addr_from_v4((uint32_t)last << 24 | 224);
	return (struct mr_ip_addr){ .bytes = { 0xff, 2, [15] = last } };
}

static inline struct mr_ip_addr mr_addr_all_hosts(bool v6)
{
	return mr_addr_link_group(v6, 1);
}

static inline struct mr_ip_addr mr_addr_solicited_node(const struct mr_ip_addr *addr)
{
	struct mr_ip_addr group = { .bytes = { 0xff, 2, [11] = 1, 0xff } };

	memcpy(group.bytes + 13, addr->bytes + 13, 3);
	return group;
}

/* The first bits of 128 set. */
static inline struct mr_ip_addr mr_addr_mask(unsigned bits)
{
	struct mr_ip_addr mask = { 0 };

	memset(mask.bytes, 0xff, bits / 8);
	if (bits % 8)
		mask.bytes[bits / 8] = 0xff00 >> bits % 8;
	return mask;
}

static inline bool mr_addr_same_prefix(const struct mr_ip_addr *a, const struct mr_ip_addr *b,
				       const struct mr_ip_addr *mask)
{
	return !(((a->words[0] ^ b->words[0]) & mask->words[0]) |
		 ((a->words[1] ^ b->words[1]) & mask->words[1]));
}

#endif
