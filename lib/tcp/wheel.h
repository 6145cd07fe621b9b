/*
 * When to look at a connection again, to the millisecond. TCP moves its deadlines on nearly every
 * packet and they rarely pass, so an entry moves only for an earlier time; whoever takes it out
 * finds what is really due and puts it back.
 */
#ifndef MR_TCP_WHEEL_H
#define MR_TCP_WHEEL_H

#include <millrace/base.h>

#define MR_WHEEL_SLOTS 4096
/* A coarse tick is half a turn of the fine level, so what leaves one fits in the other. */
#define MR_WHEEL_COARSE_SHIFT 11

struct mr_wheel_entry {
	struct mr_wheel_entry *next, **from; /* from is NULL when out of the wheel */
	uint32_t at_ms;
};

struct mr_wheel_level {
	uint64_t tick; /* every earlier one is empty */
	uint64_t occupied[MR_WHEEL_SLOTS / 64]; /* may still be set for a slot that has emptied */
	struct mr_wheel_entry *slots[MR_WHEEL_SLOTS];
};

/* Zero is an empty wheel. */
struct mr_wheel {
	uint64_t now_ms;
	struct mr_wheel_level fine, coarse;
};

void mr_wheel_move(struct mr_wheel *wheel, struct mr_wheel_entry *entry, uint32_t at_ms);

/* Takes out an entry whose time has come, or a distant one that must be put back nearer. */
struct mr_wheel_entry *mr_wheel_take(struct mr_wheel *wheel);

/* No later than the first time that mr_wheel_take has something; UINT64_MAX if never. */
uint64_t mr_wheel_next_ms(const struct mr_wheel *wheel);

static inline bool mr_wheel_is_behind(const struct mr_wheel *wheel)
{
	return wheel->fine.tick <= wheel->now_ms ||
	       wheel->coarse.tick <= wheel->now_ms >> MR_WHEEL_COARSE_SHIFT;
}

static inline void mr_wheel_remove(struct mr_wheel_entry *entry)
{
	if (!entry->from)
		return;
	*entry->from = entry->next;
	if (entry->next)
		entry->next->from = entry->from;
	entry->from = NULL;
}

/* Has entry taken out no later than at_ms. */
static inline void mr_wheel_visit_by(struct mr_wheel *wheel, struct mr_wheel_entry *entry,
				     uint32_t at_ms)
{
	if (!entry->from || (int32_t)(at_ms - entry->at_ms) < 0)
		mr_wheel_move(wheel, entry, at_ms);
}

#endif
