#include "tcp/wheel.h"

#include <rte_common.h>

static void insert(struct mr_wheel_level *level, struct mr_wheel_entry *entry, uint64_t tick)
{
	unsigned index = RTE_MIN(tick, level->tick + MR_WHEEL_SLOTS - 1) % MR_WHEEL_SLOTS;

	entry->from = &level->slots[index];
	entry->next = *entry->from;
	if (entry->next)
		entry->next->from = &entry->next;
	*entry->from = entry;
	level->occupied[index / 64] |= UINT64_C(1) << index % 64;
}

void mr_wheel_move(struct mr_wheel *wheel, struct mr_wheel_entry *entry, uint32_t at_ms)
{
	int32_t wait_ms = (int32_t)(at_ms - (uint32_t)wheel->now_ms);
	uint64_t due_ms = wheel->now_ms + RTE_MAX(wait_ms, 1);

	mr_wheel_remove(entry);
	entry->at_ms = at_ms;
	if (wait_ms < MR_WHEEL_SLOTS)
		insert(&wheel->fine, entry, due_ms);
	else
		insert(&wheel->coarse, entry, due_ms >> MR_WHEEL_COARSE_SHIFT);
}

/* The first tick before limit that may have entries, or else limit. */
static uint64_t first_occupied(const struct mr_wheel_level *level, uint64_t limit)
{
	uint64_t end = RTE_MIN(limit, level->tick + MR_WHEEL_SLOTS);

	for (uint64_t tick = level->tick; tick < end; tick = (tick | 63) + 1) {
		uint64_t bits = level->occupied[tick % MR_WHEEL_SLOTS / 64] >> tick % 64;

		if (bits)
			return RTE_MIN(tick + __builtin_ctzll(bits), limit);
	}
	return limit;
}

static struct mr_wheel_entry *take(struct mr_wheel_level *level, uint64_t now)
{
	while (level->tick <= now) {
		unsigned index = level->tick % MR_WHEEL_SLOTS;
		struct mr_wheel_entry *entry = level->slots[index];

		if (entry) {
			mr_wheel_remove(entry);
			return entry;
		}
		level->occupied[index / 64] &= ~(UINT64_C(1) << index % 64);
		level->tick = first_occupied(level, now + 1);
	}
	return NULL;
}

struct mr_wheel_entry *mr_wheel_take(struct mr_wheel *wheel)
{
	struct mr_wheel_entry *entry = take(&wheel->fine, wheel->now_ms);

	return entry ? entry : take(&wheel->coarse, wheel->now_ms >> MR_WHEEL_COARSE_SHIFT);
}

uint64_t mr_wheel_next_ms(const struct mr_wheel *wheel)
{
	uint64_t fine = first_occupied(&wheel->fine, UINT64_MAX);
	uint64_t coarse = first_occupied(&wheel->coarse, UINT64_MAX);

	return coarse == UINT64_MAX ? fine : RTE_MIN(fine, coarse << MR_WHEEL_COARSE_SHIFT);
}
