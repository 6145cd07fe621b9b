/* The multicast groups that we listen to. The master keeps them, and workers filter by a copy. */
#ifndef MR_IP_GROUPS_H
#define MR_IP_GROUPS_H

#include "ip/addresses.h"

#define MR_MAX_GROUPS 1024
#define MR_GROUP_BUCKETS 256

struct mr_note;

struct mr_group {
	struct mr_ip_addr addr;
	uint32_t joins; /* 0 or 1 on a worker */
	uint16_t next_in_bucket; /* while joined; counted from 1 */

	/* The master's. A slot that is left stays taken until its change has been reported. */
	uint8_t changes_left;
	unsigned told_loops;
	uint64_t answer_at_ns; /* to a query about this group; 0: none is due */
};

struct mr_groups {
	struct mr_group *slots; /* NULL until the first join */
	unsigned slot_count;
	uint16_t buckets[MR_GROUP_BUCKETS];

	/* The master's reports of changes. */
	uint8_t restates_left;
	uint64_t change_at_ns;
};

void mr_groups_free(struct mr_groups *groups);
void mr_groups_run(struct mr_ip *ip);
void mr_groups_take_note(struct mr_ip *ip, const struct mr_note *note);

/* A group that is joined now. */
struct mr_group *mr_group_find(const struct mr_ip *ip, const struct mr_ip_addr *addr);

/* The first address on the link whose solicited-node group this is. */
const struct mr_local *mr_groups_solicited(const struct mr_ip *ip, const struct mr_link *link,
					   const struct mr_ip_addr *addr);

/* Whether it is joined, or is one that every host, or each of our addresses, belongs to. */
bool mr_groups_has(const struct mr_ip *ip, const struct mr_link *link,
		   const struct mr_ip_addr *addr);

#endif
