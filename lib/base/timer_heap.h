/* Timers in order of deadline, then of arrival. Loops and scheduled pools each keep one. */
#ifndef MR_BASE_TIMER_HEAP_H
#define MR_BASE_TIMER_HEAP_H

#include <millrace/timer.h>

#include "base/gauge.h"

enum { MR_DEFAULT_MAX_TIMERS = 1 << 24 };

/* The deadline is repeated here so that sifting does not visit the timers. */
struct mr_timer_entry {
	uint64_t deadline_ns;
	struct mr_timer *timer;
};

struct mr_timer_heap {
	/* MR_NEVER when empty. */
	uint64_t first_deadline_ns;
	struct mr_timer_entry *entries;
	/* Stand-ins do not count. */
	struct mr_gauge count;
	uint64_t next_sequence;
	/* The first slot that is not in use. */
	uint32_t end;
	/* The array has room for reserved timers, but its memory past capacity is untouched. */
	uint32_t capacity, reserved, limit;
	int node;
	/*
	 * One of these keeps a removed timer's place for a later timer to take over, which then
	 * sifts once for both. They take turns, so that a place has time to reach the cache. The
	 * first slot never holds one.
	 */
	unsigned older_stand_in;
	struct mr_timer stand_ins[2];
};

int mr_timer_heap_init(struct mr_timer_heap *heap, uint32_t limit, int node);
void mr_timer_heap_free(struct mr_timer_heap *heap);

/* Files timer under its deadline_ns. -EAGAIN at the limit, or -ENOMEM. */
int mr_timer_heap_add(struct mr_timer_heap *heap, struct mr_timer *timer);

/* Files a timer that is in heap afresh, after its deadline_ns has changed. */
void mr_timer_heap_move(struct mr_timer_heap *heap, struct mr_timer *timer);

bool mr_timer_heap_holds(const struct mr_timer_heap *heap, const struct mr_timer *timer);
void mr_timer_heap_remove(struct mr_timer_heap *heap, struct mr_timer *timer);

/* NULL when empty. */
struct mr_timer *mr_timer_heap_first(const struct mr_timer_heap *heap);

/*
 * For a walk from the back, which may be spread over time: the next timer before *cursor, or NULL.
 * Begin with UINT32_MAX. It misses some timers if the heap changes meanwhile.
 */
struct mr_timer *mr_timer_heap_walk(const struct mr_timer_heap *heap, uint32_t *cursor);

/* Moves the timers that match to the front of order: they then come out first, and are due. */
void mr_timer_heap_promote(struct mr_timer_heap *heap,
			   bool (*matches)(const struct mr_timer *timer, const void *arg),
			   const void *arg);

#endif
