/* One loop's IP layer from the inside: its tables, and what its files share. */
#ifndef MR_IP_STATE_H
#define MR_IP_STATE_H

#include <errno.h>

#include "base/random.h"
#include "base/rate_limit.h"
#include "base/siphash.h"
#include "ip/addresses.h"
#include "ip/groups.h"
#include "ip/neighbours.h"
#include "ip/path_mtu.h"
#include "ip/reassembly.h"
#include "ip/routes.h"
#include "ip/waiting.h"

#define MR_NEVER UINT64_MAX
#define MR_HOP_LIMIT 64
#define MR_RECENT_PATHS 256
#define MR_ID_COUNTERS 256

enum mr_ip_timer {
	MR_TIMER_REPORTS, /* first, so that a probe's answer finds its way to us */
	MR_TIMER_CLAIMS,
	MR_TIMER_GROUPS,
	MR_TIMER_NEIGHBOURS,
	MR_TIMER_REASSEMBLY,
	MR_TIMER_PATH_MTU,
	MR_TIMER_COUNT,
};

/* Keeps the secret's uses apart. */
enum mr_ip_hash_use { MR_HASH_SEED = 0x1900, MR_HASH_FRAGMENTS, MR_HASH_IDS };

/* A ticket for senders that have none: new connections, and UDP that is not connected. */
struct mr_recent_path {
	struct mr_ip_addr remote;
	uint32_t ticket;
	uint16_t local;
};

struct mr_ip {
	uint64_t now_ns, deadline_ns;
	struct mr_counters *counters;
	struct mr_frames *frames;
	/* By family: UDP up to this long fits every link and every known path. */
	uint16_t safe_payload[2];
	struct mr_neighbours neighbours;
	struct mr_addresses addresses;
	struct mr_recent_path recent_paths[MR_RECENT_PATHS];

	unsigned loop, loop_count;
	struct mr_ip_hooks hooks;
	struct mr_secret secret;
	struct mr_random random;
	uint64_t table_key[3];
	uint64_t timers_ns[MR_TIMER_COUNT];
	struct mr_routes routes;
	struct mr_waiting waiting;
	struct mr_groups groups;
	struct mr_reassembly reassembly;
	struct mr_path_mtus path_mtus;
	struct mr_rate_limit icmp_limit;
	uint32_t id_counters[MR_ID_COUNTERS];
};

/* A received frame, as far as it has been understood. */
struct mr_arrival {
	struct rte_mbuf *m;
	struct mr_link *link;
	uint8_t *network; /* what follows the Ethernet header */
	uint32_t len; /* from there to the end of the first mbuf */
	bool to_our_mac;
	bool reassembled;

	struct mr_ip_header header;
	const struct mr_local *local; /* the destination, or an address to answer from */
	bool to_many;
};

static inline uint8_t *mr_arrival_payload(const struct mr_arrival *arrival)
{
	return arrival->network + arrival->header.len;
}

/* How far into the frame the payload starts. */
static inline size_t mr_arrival_payload_at(const struct mr_arrival *arrival)
{
	return mr_arrival_payload(arrival) - rte_pktmbuf_mtod(arrival->m, uint8_t *);
}

/* How much of the payload is in the first mbuf. */
static inline size_t mr_arrival_payload_here(const struct mr_arrival *arrival)
{
	return RTE_MIN(arrival->len - arrival->header.len, arrival->header.payload_len);
}

static inline bool mr_ip_is_master(const struct mr_ip *ip)
{
	return ip->loop == MR_MASTER;
}

static inline bool mr_ip_show_kernel(const struct mr_ip *ip, const struct rte_mbuf *m)
{
	return ip->hooks.show_kernel && ip->hooks.show_kernel(ip->hooks.arg, m);
}

static inline void mr_ip_drop(struct mr_ip *ip, struct rte_mbuf *m, enum mr_counter reason)
{
	mr_count(ip->counters, reason);
	mr_frame_free(ip->frames, m);
}

/* Runs the timer no later than at_ns. Its function asks again for whatever was not yet due. */
static inline void mr_ip_wake(struct mr_ip *ip, enum mr_ip_timer timer, uint64_t at_ns)
{
	ip->timers_ns[timer] = RTE_MIN(ip->timers_ns[timer], at_ns);
	ip->deadline_ns = RTE_MIN(ip->deadline_ns, at_ns);
}

static inline uint64_t mr_ip_random_ns(struct mr_ip *ip, uint64_t below_ns)
{
	return mr_random_below(&ip->random, below_ns / MR_NS_PER_MS) * MR_NS_PER_MS;
}

/* A keyed hash for tables, whose values never show on the wire. */
static inline uint32_t mr_ip_table_hash(const struct mr_ip *ip, const struct mr_ip_addr *addr)
{
	__uint128_t product = (__uint128_t)(addr->words[0] ^ ip->table_key[0]) *
			      (addr->words[1] ^ ip->table_key[1]);

	return ((uint64_t)product ^ (uint64_t)(product >> 64)) * (ip->table_key[2] | 1) >> 32;
}

static inline uint64_t mr_ip_secret_hash(const struct mr_ip *ip, enum mr_ip_hash_use use,
					 const struct mr_ip_addr *a, const struct mr_ip_addr *b,
					 uint64_t more)
{
	const uint64_t words[] = { use, a->words[0], a->words[1], b->words[0], b->words[1], more };

	return mr_siphash(&ip->secret, words, RTE_DIM(words));
}

#endif
