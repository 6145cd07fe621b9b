/*
 * Our links and our addresses on them. Neither ever moves, and each has one number on all loops.
 * An address that is removed keeps its slot, and has it again if it comes back.
 */
#ifndef MR_IP_ADDRESSES_H
#define MR_IP_ADDRESSES_H

#include "ip/ip.h"
#include "wire/ethernet.h"
#include "wire/ip_header.h"

#define MR_MAX_ADDRESSES 1024
#define MR_MAX_LINKS 256
#define MR_MAX_LOCALS (MR_MAX_ADDRESSES + MR_MAX_LINKS)
#define MR_NO_PORT UINT16_MAX

/* What the multicast routers of one link and family have asked of us. */
struct mr_querier {
	uint64_t v1_until_ns; /* IGMPv1 */
	uint64_t old_until_ns; /* IGMPv2 or MLDv1 */
	uint64_t answer_at_ns; /* to a general query; 0: none is due */
};

/* A port, or one VLAN on it. */
struct mr_link {
	struct mr_link *next_alike;
	struct mr_tx_queue *tx;
	uint64_t mac;
	uint16_t index, port, vlan, mtu;
	struct mr_local *first[2]; /* by family: the first address given for it */
	struct mr_local *link_local;
	bool heard; /* whether a neighbour has spoken, which shows that the link is up */
	struct mr_querier queriers[2];
};

struct mr_local {
	struct mr_ip_addr addr;
	uint64_t sum;
	uint64_t mac;
	struct mr_local *next_alike;
	uint16_t untagged_port; /* MR_NO_PORT if it is on a VLAN, or withdrawn */
	uint16_t slot;
	bool withdrawn; /* read by any thread */
	bool removed; /* and so withdrawn, on purpose; the same on all loops */
	struct mr_link *link;
	struct mr_ip_addr mask;
	uint8_t prefix_bits; /* of 128 */

	/* The master's claim to the address. */
	bool claimed, optimistic;
	uint8_t claim_steps_left;
	unsigned told_loops;
	uint64_t claim_at_ns;
	uint64_t defend_after_ns;
} __rte_cache_aligned;

struct mr_addresses {
	struct mr_local *locals;
	struct mr_link *links;
	unsigned local_count, link_count;
	/* By family and last byte. We chose these addresses, so the chains are short. */
	struct mr_local *by_last_byte[2][256];
	bool ends_a_broadcast[256];
	struct mr_link *by_vlan[256];
	struct mr_ip_port ports[MR_MAX_PORTS];
	unsigned port_count;
};

int mr_addresses_init(struct mr_addresses *addresses, const struct mr_ip_setup *setup);
void mr_addresses_free(struct mr_addresses *addresses);

/* Why the address cannot be added, or NULL. */
const char *mr_addresses_check(const struct mr_addresses *addresses,
			       const struct mr_net_address *address);
struct mr_local *mr_addresses_add(struct mr_addresses *addresses,
				  const struct mr_net_address *address);
/* Gives the link a link-local address, and returns it, if it needs one. */
struct mr_local *mr_addresses_complete_link(struct mr_addresses *addresses, struct mr_link *link);
void mr_addresses_remove(struct mr_addresses *addresses, struct mr_local *local);

/* The slot that the address has or had, or NULL. Its link matters only if it is link-local. */
struct mr_local *mr_local_slot_of(const struct mr_addresses *addresses,
				  const struct mr_net_address *address);

struct mr_link *mr_link_find(const struct mr_addresses *addresses, uint16_t port, uint16_t vlan);

/* These take NULL for any link, and pass over withdrawn addresses. */
struct mr_local *mr_local_find(const struct mr_addresses *addresses, const struct mr_link *link,
			       const struct mr_ip_addr *addr);
const struct mr_local *mr_local_of_broadcast(const struct mr_addresses *addresses,
					     const struct mr_link *link,
					     const struct mr_ip_addr *addr);
/* The best source for talking to remote through next_hop. */
const struct mr_local *mr_local_choose(const struct mr_addresses *addresses,
				       const struct mr_link *link, const struct mr_ip_addr *remote,
				       const struct mr_ip_addr *next_hop);

/* Whether addr can be one host's: unicast, and no broadcast address of our subnets. */
bool mr_addresses_is_host(const struct mr_addresses *addresses, const struct mr_ip_addr *addr);

void mr_local_withdraw(struct mr_local *local);

static inline bool mr_local_is_withdrawn(const struct mr_local *local)
{
	return __atomic_load_n(&local->withdrawn, __ATOMIC_ACQUIRE);
}

#endif
