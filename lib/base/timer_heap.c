#include "base/timer_heap.h"

#include <errno.h>
#include <string.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "base/compat.h"
#include "base/node_memory.h"

/*
 * Eight children to a parent, so that most timers are leaves and come and go without moving any
 * other. With the root in slot 7, each set of siblings fills a pair of cache lines, and slot 0 is
 * free to mean "in no heap".
 */
enum { ARITY = 8, ROOT = ARITY - 1, INITIAL_CAPACITY = 11 };

/*
 * Copying a million entries would stall a loop for milliseconds. So past this many the array moves
 * once, to address space for all that it may hold, and memory comes and goes in steps of this many.
 */
enum { STEP = 4096 };

static size_t parent_of(size_t slot)
{
	return slot / ARITY + ROOT - 1;
}

static size_t first_child_of(size_t slot)
{
	return (slot - ROOT + 1) * ARITY;
}

static size_t bytes_for(size_t capacity)
{
	return (ROOT + capacity) * sizeof(struct mr_timer_entry);
}

static bool is_before(struct mr_timer_entry a, struct mr_timer_entry b)
{
	if (likely(a.deadline_ns != b.deadline_ns))
		return a.deadline_ns < b.deadline_ns;
	return a.timer->sequence < b.timer->sequence;
}

static void place(struct mr_timer_entry *entries, size_t slot, struct mr_timer_entry entry)
{
	entries[slot] = entry;
	entry.timer->slot = (uint32_t)slot;
}

static void sift_up(struct mr_timer_entry *entries, size_t slot, struct mr_timer_entry entry)
{
	while (slot > ROOT && is_before(entry, entries[parent_of(slot)])) {
		place(entries, slot, entries[parent_of(slot)]);
		slot = parent_of(slot);
	}
	place(entries, slot, entry);
}

/* Which child is earliest cannot be predicted, so only a tie, which is rare, takes a branch. */
static inline size_t earliest_of(const struct mr_timer_entry *entries, size_t first, size_t end)
{
	uint64_t least_ns = entries[first].deadline_ns;
	size_t least = first;
	bool has_tie = false;

	for (size_t slot = first + 1; slot < end; slot++) {
		uint64_t deadline_ns = entries[slot].deadline_ns;

		has_tie |= deadline_ns == least_ns;
		least = deadline_ns < least_ns ? slot : least;
		least_ns = RTE_MIN(least_ns, deadline_ns);
	}
	for (size_t slot = least + 1; unlikely(has_tie) && slot < end; slot++)
		least = is_before(entries[slot], entries[least]) ? slot : least;
	return least;
}

static void sift_down(struct mr_timer_heap *heap, size_t slot, struct mr_timer_entry entry)
{
	struct mr_timer_entry *entries = heap->entries;
	size_t end = heap->end;

	for (size_t first = first_child_of(slot); first < end; first = first_child_of(slot)) {
		size_t least = likely(first + ARITY <= end)
				       ? earliest_of(entries, first, first + ARITY)
				       : earliest_of(entries, first, end);

		if (!is_before(entries[least], entry))
			break;
		place(entries, slot, entries[least]);
		slot = least;
	}
	place(entries, slot, entry);
}

static inline void settle(struct mr_timer_heap *heap, size_t slot, struct mr_timer_entry entry)
{
	if (slot > ROOT && is_before(entry, heap->entries[parent_of(slot)]))
		sift_up(heap->entries, slot, entry);
	else if (first_child_of(slot) < heap->end)
		sift_down(heap, slot, entry);
	else
		place(heap->entries, slot, entry);
}

static int reserve(struct mr_timer_heap *heap, uint32_t wanted)
{
	uint32_t count = RTE_MIN(wanted, heap->limit);
	struct mr_timer_entry *entries = mr_node_alloc(bytes_for(count), heap->node);

	if (!entries)
		return -ENOMEM;
	if (heap->entries)
		memcpy(entries, heap->entries, heap->end * sizeof(*entries));
	mr_timer_heap_free(heap);
	heap->entries = entries;
	heap->reserved = count;
	return 0;
}

static int grow(struct mr_timer_heap *heap)
{
	uint32_t now = heap->capacity;
	uint32_t wanted = now ? now + RTE_MIN(now, (uint32_t)STEP) : INITIAL_CAPACITY;

	if (now == heap->reserved) {
		bool has_leapt = now >= STEP && now < MR_DEFAULT_MAX_TIMERS &&
				 reserve(heap, MR_DEFAULT_MAX_TIMERS) == 0;

		if (!has_leapt && reserve(heap, RTE_MAX(2 * now, wanted)) < 0)
			return -ENOMEM;
	}
	heap->capacity = RTE_MIN(wanted, heap->reserved);
	return 0;
}

static void shrink(struct mr_timer_heap *heap)
{
	uint32_t kept = heap->capacity - STEP;
	/* Twice the step, for the page that the last one ended in. */
	uint32_t end = RTE_MIN(heap->capacity + STEP, heap->reserved);

	mr_node_give_back(&heap->entries[ROOT + kept], (end - kept) * sizeof(*heap->entries));
	heap->capacity = kept;
}

int mr_timer_heap_init(struct mr_timer_heap *heap, uint32_t limit, int node)
{
	*heap = (struct mr_timer_heap){
		.first_deadline_ns = MR_NEVER,
		/* Zero is for promoted timers. */
		.next_sequence = 1,
		.end = ROOT,
		.limit = RTE_MIN(limit, (uint32_t)INT32_MAX),
		.node = node,
	};
	return grow(heap);
}

void mr_timer_heap_free(struct mr_timer_heap *heap)
{
	mr_node_free(heap->entries, bytes_for(heap->reserved), heap->node);
	heap->entries = NULL;
}

static struct mr_timer_entry new_entry(struct mr_timer_heap *heap, struct mr_timer *timer)
{
	timer->sequence = heap->next_sequence++;
	return (struct mr_timer_entry){ timer->deadline_ns, timer };
}

static __rte_noinline void erase(struct mr_timer_heap *heap, struct mr_timer *timer)
{
	size_t last = --heap->end;

	if (timer->slot != last)
		settle(heap, timer->slot, heap->entries[last]);
	timer->slot = 0;
	if (heap->capacity >= 2 * STEP + last)
		shrink(heap);
}

static void erase_stand_ins(struct mr_timer_heap *heap)
{
	for (size_t i = 0; i < RTE_DIM(heap->stand_ins); i++)
		if (mr_timer_is_pending(&heap->stand_ins[i]))
			erase(heap, &heap->stand_ins[i]);
}

static void note_first(struct mr_timer_heap *heap)
{
	if (heap->stand_ins[0].slot == ROOT || heap->stand_ins[1].slot == ROOT)
		erase_stand_ins(heap);
	heap->first_deadline_ns = heap->end > ROOT ? heap->entries[ROOT].deadline_ns : MR_NEVER;
}

static __rte_noinline int make_room(struct mr_timer_heap *heap)
{
	erase_stand_ins(heap);
	if (heap->end - ROOT < heap->capacity)
		return 0;
	if (heap->capacity == heap->limit)
		return -EAGAIN;
	return grow(heap);
}

int mr_timer_heap_add(struct mr_timer_heap *heap, struct mr_timer *timer)
{
	struct mr_timer *stand_in = &heap->stand_ins[heap->older_stand_in];

	if (mr_timer_is_pending(stand_in)) {
		settle(heap, stand_in->slot, new_entry(heap, timer));
		stand_in->slot = 0;
	} else {
		int error = heap->end - ROOT == heap->capacity ? make_room(heap) : 0;

		if (error)
			return error;
		sift_up(heap->entries, heap->end++, new_entry(heap, timer));
	}
	mr_gauge_add(&heap->count, 1);
	/* Only an earlier timer can have taken the first slot. */
	heap->first_deadline_ns = RTE_MIN(heap->first_deadline_ns, timer->deadline_ns);
	return 0;
}

void mr_timer_heap_move(struct mr_timer_heap *heap, struct mr_timer *timer)
{
	settle(heap, timer->slot, new_entry(heap, timer));
	note_first(heap);
}

bool mr_timer_heap_holds(const struct mr_timer_heap *heap, const struct mr_timer *timer)
{
	return timer->slot >= ROOT && timer->slot < heap->end &&
	       heap->entries[timer->slot].timer == timer;
}

/* Reads nothing from the heap, whose slot may be out of the cache. */
static void leave_stand_in(struct mr_timer_heap *heap, struct mr_timer *timer)
{
	struct mr_timer *stand_in = &heap->stand_ins[heap->older_stand_in];

	if (mr_timer_is_pending(stand_in))
		erase(heap, stand_in);
	heap->older_stand_in ^= 1;
	MR_PREFETCH_TO_WRITE(&heap->entries[parent_of(timer->slot)]);
	MR_PREFETCH_TO_WRITE(
		&heap->entries[RTE_MIN(first_child_of(timer->slot), (size_t)heap->end)]);
	heap->entries[timer->slot].timer = stand_in;
	stand_in->slot = timer->slot;
	stand_in->sequence = timer->sequence;
	timer->slot = 0;
}

void mr_timer_heap_remove(struct mr_timer_heap *heap, struct mr_timer *timer)
{
	mr_gauge_add(&heap->count, -1);
	if (timer->slot != ROOT) {
		leave_stand_in(heap, timer);
		return;
	}
	erase(heap, timer);
	note_first(heap);
}

struct mr_timer *mr_timer_heap_first(const struct mr_timer_heap *heap)
{
	return heap->end > ROOT ? heap->entries[ROOT].timer : NULL;
}

struct mr_timer *mr_timer_heap_walk(const struct mr_timer_heap *heap, uint32_t *cursor)
{
	for (*cursor = RTE_MIN(*cursor, heap->end); *cursor > ROOT;) {
		struct mr_timer *timer = heap->entries[--*cursor].timer;

		if (timer != &heap->stand_ins[0] && timer != &heap->stand_ins[1])
			return timer;
	}
	return NULL;
}

void mr_timer_heap_promote(struct mr_timer_heap *heap,
			   bool (*matches)(const struct mr_timer *timer, const void *arg),
			   const void *arg)
{
	erase_stand_ins(heap);
	/* Sifting up disturbs only slots that were visited already. */
	for (size_t slot = ROOT; slot < heap->end; slot++) {
		struct mr_timer_entry entry = heap->entries[slot];

		if (!matches(entry.timer, arg))
			continue;
		entry.deadline_ns = 0;
		entry.timer->sequence = 0;
		sift_up(heap->entries, slot, entry);
	}
	note_first(heap);
}
