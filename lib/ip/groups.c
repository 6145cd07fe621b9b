#include <stdlib.h>

#include "ip/membership.h"
#include "ip/notes.h"

static unsigned bucket_of(const struct mr_ip *ip, const struct mr_ip_addr *addr)
{
	return mr_ip_table_hash(ip, addr) % MR_GROUP_BUCKETS;
}

struct mr_group *mr_group_find(const struct mr_ip *ip, const struct mr_ip_addr *addr)
{
	for (uint16_t place = ip->groups.buckets[bucket_of(ip, addr)]; place;) {
		struct mr_group *group = &ip->groups.slots[place - 1];

		if (mr_ip_addr_equal(&group->addr, addr))
			return group;
		place = group->next_in_bucket;
	}
	return NULL;
}

const struct mr_local *mr_groups_solicited(const struct mr_ip *ip, const struct mr_link *link,
					   const struct mr_ip_addr *addr)
{
	const struct mr_local *local = ip->addresses.by_last_byte[true][addr->bytes[15]];

	for (; local; local = local->next_alike) {
		struct mr_ip_addr group = mr_addr_solicited_node(&local->addr);

		if (local->link == link && !mr_local_is_withdrawn(local) &&
		    mr_ip_addr_equal(&group, addr))
			break;
	}
	return local;
}

bool mr_groups_has(const struct mr_ip *ip, const struct mr_link *link,
		   const struct mr_ip_addr *addr)
{
	struct mr_ip_addr all_hosts = mr_addr_all_hosts(mr_addr_is_v6(addr));

	return mr_addr_is_multicast(addr) && !mr_addr_is_inner_group(addr) &&
	       (mr_group_find(ip, addr) || mr_ip_addr_equal(addr, &all_hosts) ||
		mr_groups_solicited(ip, link, addr));
}

static bool allocate(struct mr_groups *groups)
{
	if (!groups->slots)
		groups->slots = calloc(MR_MAX_GROUPS, sizeof(*groups->slots));
	return groups->slots;
}

static void insert(struct mr_ip *ip, struct mr_group *group, const struct mr_ip_addr *addr)
{
	uint16_t *bucket = &ip->groups.buckets[bucket_of(ip, addr)];

	*group = (struct mr_group){ .addr = *addr, .joins = 1, .next_in_bucket = *bucket };
	*bucket = group - ip->groups.slots + 1;
}

static void take_out(struct mr_ip *ip, struct mr_group *group)
{
	uint16_t *place = &ip->groups.buckets[bucket_of(ip, &group->addr)];

	while (&ip->groups.slots[*place - 1] != group)
		place = &ip->groups.slots[*place - 1].next_in_bucket;
	*place = group->next_in_bucket;
	group->joins = 0;
}

/* A note holds all that a worker keeps of a slot, so a later one makes up for an earlier. */
static void tell_workers(struct mr_ip *ip, struct mr_group *group)
{
	const struct mr_note note = {
		.kind = MR_NOTE_GROUP,
		.addr = group->addr,
		.index = group - ip->groups.slots,
		.flag = group->joins,
	};

	mr_note_post_to_workers(ip, &note, &group->told_loops, MR_TIMER_GROUPS);
}

void mr_groups_run(struct mr_ip *ip)
{
	for (unsigned i = 0; i < ip->groups.slot_count; i++)
		tell_workers(ip, &ip->groups.slots[i]);
}

void mr_groups_take_note(struct mr_ip *ip, const struct mr_note *note)
{
	if (!allocate(&ip->groups)) {
		mr_count(ip->counters, MR_DROP_MEMORY_PRESSURE);
		return;
	}

	struct mr_group *group = &ip->groups.slots[note->index];

	if (group->joins)
		take_out(ip, group);
	if (note->flag)
		insert(ip, group, &note->addr);
}

/* The slot that the group had, so that its leave is not repeated, or else one that owes least. */
static struct mr_group *slot_for(struct mr_groups *groups, const struct mr_ip_addr *addr)
{
	struct mr_group *best = NULL;

	for (unsigned i = 0; i < groups->slot_count; i++) {
		struct mr_group *group = &groups->slots[i];

		if (mr_ip_addr_equal(&group->addr, addr))
			return group;
		if (!group->joins && (!best || group->changes_left < best->changes_left))
			best = group;
	}
	if ((!best || best->changes_left) && groups->slot_count < MR_MAX_GROUPS)
		return &groups->slots[groups->slot_count++];
	return best;
}

static void publish(struct mr_ip *ip, struct mr_group *group)
{
	group->told_loops = 0;
	tell_workers(ip, group);
	mr_membership_changed(ip, group);
}

int mr_ip_join(struct mr_ip *ip, const struct mr_ip_addr *group)
{
	struct mr_group *slot = mr_group_find(ip, group);

	if (slot) {
		slot->joins++;
		return 0;
	}
	if (!mr_addr_is_multicast(group))
		return -EINVAL;
	if (!allocate(&ip->groups))
		return -ENOMEM;
	slot = slot_for(&ip->groups, group);
	if (!slot)
		return -ENOSPC;
	insert(ip, slot, group);
	publish(ip, slot);
	return 0;
}

void mr_ip_leave(struct mr_ip *ip, const struct mr_ip_addr *group)
{
	struct mr_group *slot = mr_group_find(ip, group);

	if (!slot || --slot->joins)
		return;
	take_out(ip, slot);
	publish(ip, slot);
}

void mr_groups_free(struct mr_groups *groups)
{
	free(groups->slots);
}
