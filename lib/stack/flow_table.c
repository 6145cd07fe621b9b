#include "stack/flow_table.h"

static uint32_t place_of(const struct mr_flow_table *table, const struct mr_flow_key *stored)
{
	return (const uint64_t *)stored - table->base;
}

struct mr_flow_key *mr_flow_find(const struct mr_flow_table *table, const struct mr_flow_key *key,
				 uint32_t hash)
{
	for (uint32_t i = mr_flow_home(table, hash); table->slots[i].place;
	     i = mr_flow_next(table, i)) {
		struct mr_flow_key *stored =
			(struct mr_flow_key *)(table->base + table->slots[i].place);

		if (table->slots[i].hash == hash && mr_flow_key_equal(stored, key))
			return stored;
	}
	return NULL;
}

void mr_flow_insert(struct mr_flow_table *table, struct mr_flow_key *stored, uint32_t hash)
{
	uint32_t i = mr_flow_home(table, hash);

	while (table->slots[i].place)
		i = mr_flow_next(table, i);
	table->slots[i] = (struct mr_flow_slot){ hash, place_of(table, stored) };
}

static uint32_t distance(const struct mr_flow_table *table, uint32_t from, uint32_t to)
{
	return to >= from ? to - from : to + table->slot_count - from;
}

void mr_flow_remove(struct mr_flow_table *table, struct mr_flow_key *stored, uint32_t hash)
{
	struct mr_flow_slot *slots = table->slots;
	uint32_t gap = mr_flow_home(table, hash);

	while (slots[gap].place != place_of(table, stored))
		gap = mr_flow_next(table, gap);
	/* Later entries move back, so there are no tombstones for churn to pile up. */
	for (uint32_t i = mr_flow_next(table, gap); slots[i].place; i = mr_flow_next(table, i)) {
		if (distance(table, mr_flow_home(table, slots[i].hash), i) >=
		    distance(table, gap, i)) {
			slots[gap] = slots[i];
			gap = i;
		}
	}
	slots[gap].place = 0;
	stored->protocol = 0;
}
