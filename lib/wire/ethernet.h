/* Ethernet II headers, with or without an 802.1Q tag. A MAC address is the low 48 bits of a word.
 */
#ifndef MR_WIRE_ETHERNET_H
#define MR_WIRE_ETHERNET_H

#include <rte_ether.h>

#include "wire/address_kinds.h"

#define MR_MAC_BROADCAST UINT64_C(0xffffffffffff)
#define MR_ETHERNET_LEN 14
#define MR_ETHERNET_TAGGED_LEN 18
#define MR_MAX_VLAN 4094

/* A header made once and written often: all of it but the type. */
struct mr_ethernet {
	uint8_t bytes[16];
	uint8_t len;
};

static inline uint64_t mr_mac_load(const void *at)
{
	return mr_load32(at) | (uint64_t)mr_load16((const uint8_t *)at + 4) << 32;
}

static inline void mr_mac_store(void *at, uint64_t mac)
{
	memcpy(at, &mac, RTE_ETHER_ADDR_LEN);
}

static inline bool mr_mac_is_unicast(uint64_t mac)
{
	return mac && !(mac & 1);
}

/* For a multicast address (RFC 1112 section 6.4, RFC 2464 section 7), or else broadcast. */
static inline uint64_t mr_mac_of_many(const struct mr_ip_addr *addr)
{
	uint64_t last = mr_load32(addr->bytes + 12);

	if (!mr_addr_is_multicast(addr))
		return MR_MAC_BROADCAST;
	return mr_addr_is_v6(addr) ? last << 16 | 0x3333 : (last & 0xffff7f00) << 16 | 0x5e0001;
}

static inline struct mr_ethernet mr_ethernet_make(uint64_t to, uint64_t from, uint16_t vlan)
{
	struct mr_ethernet header = { .len = vlan ? MR_ETHERNET_TAGGED_LEN : MR_ETHERNET_LEN };

	mr_mac_store(header.bytes, to);
	mr_mac_store(header.bytes + 6, from);
	mr_put16(header.bytes + 12, RTE_ETHER_TYPE_VLAN);
	mr_put16(header.bytes + 14, vlan);
	return header;
}

/* Writes the header in front of payload. The payload's first two bytes are overwritten too. */
static inline void mr_ethernet_write(uint8_t *payload, const struct mr_ethernet *header,
				     uint16_t type)
{
	memcpy(payload - header->len, header->bytes, sizeof(header->bytes));
	mr_put16(payload - 2, type);
}

#endif
