/*
 * The MAC addresses of next hops, in both families, by the states of RFC 4861 section 7.3.2.
 * The master asks the wire. A worker runs the same states on a copy, but asks the master, and
 * asks again every few seconds while it sends: that repairs any note that was lost.
 */
#ifndef MR_IP_NEIGHBOURS_H
#define MR_IP_NEIGHBOURS_H

#include "base/list.h"
#include "base/rate_limit.h"
#include "ip/routes.h"
#include "ip/waiting.h"

#define MR_MAX_NEIGHBOURS 4096
#define MR_MAX_PERMANENT_NEIGHBOURS 1024
/* A ticket is a slot, counted from 1, and above it the slot's generation. */
#define MR_TICKET_SLOT_MASK (2 * MR_MAX_NEIGHBOURS - 1)
#define MR_IP_MAX_LOOPS 128

struct mr_note;

enum mr_neighbour_state {
	MR_FREE,
	MR_INCOMPLETE,
	MR_REACHABLE,
	MR_STALE,
	MR_DELAY,
	MR_PROBE,
	MR_PERMANENT
};

/* What a message about a neighbour may do. */
enum { MR_HEARD_CREATES = 1, MR_HEARD_OVERRIDES = 2, MR_HEARD_SOLICITED = 4 };

struct mr_neighbour {
	/* Equals ticket while senders may use the header without our noticing. */
	uint32_t open_ticket;
	struct mr_ethernet ethernet;
	struct mr_tx_queue *tx;

	struct mr_ip_addr addr;
	struct mr_link *link;
	uint32_t ticket;
	uint16_t next_in_bucket;
	uint8_t state, tries;
	uint64_t deadline_ns;
	uint64_t mac;
	bool used, confirmed, gateway;
	struct mr_list eviction;
	uint64_t askers[MR_IP_MAX_LOOPS / 64]; /* the workers that have a copy */
	struct mr_waiting_queue waiting;
} __rte_cache_aligned;

struct mr_neighbours {
	struct mr_neighbour *slots; /* untouched past slot_count */
	unsigned slot_count, permanent_count;
	/* In the order of eviction, each oldest first. Gateways and permanent ones are on none. */
	struct mr_list free, doubtful, plausible, busy;
	struct mr_rate_limit solicit_limit;
	uint16_t buckets[MR_MAX_NEIGHBOURS];
};

int mr_neighbours_init(struct mr_neighbours *neighbours);
void mr_neighbours_free(struct mr_ip *ip);
void mr_neighbours_run(struct mr_ip *ip);

/* The neighbour to send through, which may be MR_INCOMPLETE. NULL if the table is full. */
struct mr_neighbour *mr_neighbour_use(struct mr_ip *ip, struct mr_link *link,
				      const struct mr_ip_addr *addr);

/* The master. A mac of 0 means that the message had none. */
void mr_neighbour_heard(struct mr_ip *ip, struct mr_link *link, const struct mr_ip_addr *addr,
			uint64_t mac, unsigned powers);

struct mr_neighbour *mr_neighbour_find(const struct mr_ip *ip, const struct mr_link *link,
				       const struct mr_ip_addr *addr);
bool mr_neighbours_have_room(const struct mr_neighbours *neighbours);

/* The master, if the neighbour exists or there is room. Nothing from the wire then changes it. */
void mr_neighbour_pin(struct mr_ip *ip, struct mr_link *link, const struct mr_ip_addr *addr,
		      uint64_t mac);
/* A live change has made addr a gateway. */
void mr_neighbour_promote(struct mr_ip *ip, const struct mr_link *link,
			  const struct mr_ip_addr *addr);
/* Workers forget it too, and packets that wait for it fail. */
void mr_neighbour_delete(struct mr_ip *ip, struct mr_neighbour *neighbour);

void mr_neighbours_take_question(struct mr_ip *ip, unsigned from_loop, const struct mr_note *note);
void mr_neighbours_take_answer(struct mr_ip *ip, const struct mr_note *note);

/* Makes every flow look its route up again. */
void mr_neighbours_void_tickets(struct mr_ip *ip);

#endif
