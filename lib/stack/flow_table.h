/*
 * Finds a flow's key, and so the object around it: open addressing, in 8 bytes a slot. A lookup
 * comes in steps so that a burst's cache misses overlap. The keys all lie in one block of memory.
 */
#ifndef MR_STACK_FLOW_TABLE_H
#define MR_STACK_FLOW_TABLE_H

#include <rte_prefetch.h>

#include "wire/flow.h"

struct mr_flow_slot {
	uint32_t hash;
	uint32_t place; /* of the key, in words from the base; 0 when the slot is empty */
};

struct mr_flow_table {
	struct mr_flow_slot *slots; /* zeroed */
	uint32_t slot_count;
	uint64_t *base; /* below every key */
	uint64_t secret[4];
};

/* The caller keeps to this many flows. */
static inline uint32_t mr_flow_table_slots_for(uint32_t flows)
{
	return flows + flows / 3 + 1;
}

static inline uint64_t mr_fold_product(uint64_t a, uint64_t b)
{
	unsigned __int128 product = (unsigned __int128)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Every word meets the secret before it is multiplied, so tuples cannot be chosen to collide. */
static inline uint32_t mr_flow_hash(const struct mr_flow_table *table,
				    const struct mr_flow_key *key)
{
	const uint64_t *secret = table->secret;
	uint64_t addr =
		mr_fold_product(key->remote.words[0] ^ secret[0], key->remote.words[1] ^ secret[1]);
	uint64_t all = mr_fold_product(addr ^ secret[2], key->rest ^ secret[3]);

	/* One product leaves consecutive ports in a pattern, which some secrets make lumpy. */
	return mr_fold_product(all, 0x9e3779b97f4a7c15);
}

static inline uint32_t mr_flow_home(const struct mr_flow_table *table, uint32_t hash)
{
	return (uint64_t)hash * table->slot_count >> 32;
}

static inline uint32_t mr_flow_next(const struct mr_flow_table *table, uint32_t index)
{
	return index + 1 == table->slot_count ? 0 : index + 1;
}

static inline void mr_flow_prefetch(const struct mr_flow_table *table, uint32_t hash)
{
	rte_prefetch0(&table->slots[mr_flow_home(table, hash)]);
}

/* The first key with this hash, unread: nearly always the one that is wanted. NULL if none. */
static inline struct mr_flow_key *mr_flow_guess(const struct mr_flow_table *table, uint32_t hash)
{
	for (uint32_t i = mr_flow_home(table, hash); table->slots[i].place;
	     i = mr_flow_next(table, i))
		if (table->slots[i].hash == hash)
			return (struct mr_flow_key *)(table->base + table->slots[i].place);
	return NULL;
}

/* The stored key that equals key, or NULL. */
struct mr_flow_key *mr_flow_find(const struct mr_flow_table *table, const struct mr_flow_key *key,
				 uint32_t hash);

/* Borrows stored, which no other stored key equals, until it is removed. */
void mr_flow_insert(struct mr_flow_table *table, struct mr_flow_key *stored, uint32_t hash);

/* Clears stored's protocol too, so that a guess made earlier no longer matches anything. */
void mr_flow_remove(struct mr_flow_table *table, struct mr_flow_key *stored, uint32_t hash);

#endif
