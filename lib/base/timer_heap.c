#include "base/timer_heap.h"

#include <errno.h>
#include <string.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "base/node_memory.h"

/*
 * Four children to a parent. With the root in slot 3, each set of siblings fills one cache line,
 * and slot 0 is free to mean "in no heap".
 */
enum { ARITY = 4, ROOT = ARITY - 1, INITIAL_CAPACITY = 11, LEAST_CAPACITY_TO_SHRINK = 4096 };

static size_t parent_of(size_t slot)
{
	return slot / ARITY + ROOT - 1;
}

static size_t first_child_of(size_t slot)
{
	return (slot - ROOT + 1) * ARITY;
}

static size_t end_of(const struct mr_timer_heap *heap)
{
	return ROOT + mr_counter_get(&heap->count);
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

static void sift_down(struct mr_timer_heap *heap, size_t slot, struct mr_timer_entry entry)
{
	struct mr_timer_entry *entries = heap->entries;
	size_t end = end_of(heap);

	for (size_t first = first_child_of(slot); first < end; first = first_child_of(slot)) {
		size_t least = first;

		for (size_t child = first + 1; child < RTE_MIN(first + ARITY, end); child++)
			least = is_before(entries[child], entries[least]) ? child : least;
		if (!is_before(entries[least], entry))
			break;
		place(entries, slot, entries[least]);
		slot = least;
	}
	place(entries, slot, entry);
}

static void settle(struct mr_timer_heap *heap, size_t slot, struct mr_timer_entry entry)
{
	if (slot > ROOT && is_before(entry, heap->entries[parent_of(slot)]))
		sift_up(heap->entries, slot, entry);
	else
		sift_down(heap, slot, entry);
}

static void note_first(struct mr_timer_heap *heap)
{
	heap->first_deadline_ns = end_of(heap) > ROOT ? heap->entries[ROOT].deadline_ns : MR_NEVER;
}

static int resize(struct mr_timer_heap *heap, uint32_t capacity)
{
	struct mr_timer_entry *entries = mr_node_alloc(bytes_for(capacity), heap->node);

	if (!entries)
		return -ENOMEM;
	if (heap->entries)
		memcpy(entries, heap->entries, bytes_for(mr_counter_get(&heap->count)));
	mr_timer_heap_free(heap);
	heap->entries = entries;
	heap->capacity = capacity;
	return 0;
}

int mr_timer_heap_init(struct mr_timer_heap *heap, uint32_t limit, int node)
{
	*heap = (struct mr_timer_heap){
		.first_deadline_ns = MR_NEVER,
		/* Zero is for promoted timers. */
		.next_sequence = 1,
		.limit = RTE_MIN(limit, (uint32_t)INT32_MAX),
		.node = node,
	};
	return resize(heap, RTE_MIN(limit, (uint32_t)INITIAL_CAPACITY));
}

void mr_timer_heap_free(struct mr_timer_heap *heap)
{
	mr_node_free(heap->entries, bytes_for(heap->capacity), heap->node);
	heap->entries = NULL;
}

static struct mr_timer_entry new_entry(struct mr_timer_heap *heap, struct mr_timer *timer)
{
	timer->sequence = heap->next_sequence++;
	return (struct mr_timer_entry){ timer->deadline_ns, timer };
}

int mr_timer_heap_add(struct mr_timer_heap *heap, struct mr_timer *timer)
{
	size_t slot = end_of(heap);

	if (slot - ROOT == heap->capacity) {
		if (heap->capacity == heap->limit)
			return -EAGAIN;
		if (resize(heap, RTE_MIN(heap->capacity * 2, heap->limit)) < 0)
			return -ENOMEM;
	}
	mr_counter_add(&heap->count, 1);
	sift_up(heap->entries, slot, new_entry(heap, timer));
	note_first(heap);
	return 0;
}

void mr_timer_heap_move(struct mr_timer_heap *heap, struct mr_timer *timer)
{
	settle(heap, timer->slot, new_entry(heap, timer));
	note_first(heap);
}

bool mr_timer_heap_holds(const struct mr_timer_heap *heap, const struct mr_timer *timer)
{
	return timer->slot >= ROOT && timer->slot < end_of(heap) &&
	       heap->entries[timer->slot].timer == timer;
}

void mr_timer_heap_remove(struct mr_timer_heap *heap, struct mr_timer *timer)
{
	size_t last = end_of(heap) - 1;

	mr_counter_add(&heap->count, -1);
	if (timer->slot != last)
		settle(heap, timer->slot, heap->entries[last]);
	timer->slot = 0;
	note_first(heap);
	/* If there is no memory for the smaller array, the larger one serves. */
	if (heap->capacity >= LEAST_CAPACITY_TO_SHRINK && last < heap->capacity / 8)
		(void)resize(heap, heap->capacity / 2);
}

struct mr_timer *mr_timer_heap_first(const struct mr_timer_heap *heap)
{
	return end_of(heap) > ROOT ? heap->entries[ROOT].timer : NULL;
}

void mr_timer_heap_promote(struct mr_timer_heap *heap,
			   bool (*matches)(const struct mr_timer *timer, const void *arg),
			   const void *arg)
{
	/* Sifting up disturbs only slots that were visited already. */
	for (size_t slot = ROOT; slot < end_of(heap); slot++) {
		struct mr_timer_entry entry = heap->entries[slot];

		if (!matches(entry.timer, arg))
			continue;
		entry.deadline_ns = 0;
		entry.timer->sequence = 0;
		sift_up(heap->entries, slot, entry);
	}
	note_first(heap);
}
