/* The ring then uses acquire and release, which ThreadSanitizer can follow, on every CPU. */
#undef RTE_USE_C11_MEM_MODEL
#define RTE_USE_C11_MEM_MODEL

#include "exec/task_queue.h"

#include <errno.h>
#include <string.h>

#include <rte_ring.h>

#include "base/compat.h"
#include "base/node_memory.h"

enum { PREFETCH_SLOTS = 128, SLOTS_PER_LINE = MR_CACHE_LINE / sizeof(void *) };

/* A queue grows by starting a larger ring. The consumer frees the old one once it is empty. */
struct mr_task_segment {
	_Atomic(struct mr_task_segment *) next;
	size_t bytes;
	/* Its slots follow. */
	MR_OWN_LINES struct rte_ring ring;
};

static struct mr_task_segment *create_segment(size_t capacity, int node)
{
	unsigned slots = rte_align32pow2((uint32_t)capacity + 1);
	size_t bytes = sizeof(struct mr_task_segment) + slots * sizeof(void *);
	struct mr_task_segment *segment = mr_node_alloc(bytes, node);

	if (!segment)
		return NULL;
	atomic_init(&segment->next, NULL);
	segment->bytes = bytes;
	if (rte_ring_init(&segment->ring, "tasks", slots, RING_F_SP_ENQ | RING_F_SC_DEQ) < 0) {
		mr_node_free(segment, bytes, node);
		return NULL;
	}
	return segment;
}

static void free_oldest(struct mr_task_queue *queue)
{
	struct mr_task_segment *segment = queue->oldest;

	queue->oldest = atomic_load(&segment->next);
	mr_node_free(segment, segment->bytes, queue->node);
}

int mr_task_queue_init(struct mr_task_queue *queue, size_t reserved, size_t limit, int node)
{
	memset(queue, 0, sizeof(*queue));
	queue->limit = limit;
	queue->node = node;
	queue->oldest = queue->newest = create_segment(reserved, node);
	return queue->oldest ? 0 : -ENOMEM;
}

void mr_task_queue_free(struct mr_task_queue *queue)
{
	while (queue->oldest)
		free_oldest(queue);
}

/*
 * The consumer read these slots last, and taking the lock waits for every line that is on its way.
 * Asking for many at once makes that one wait.
 */
static __rte_noinline void prefetch_slots(struct rte_ring *ring, uint32_t first)
{
	void **slots = (void **)(ring + 1);

	for (uint32_t i = 0; i < PREFETCH_SLOTS; i += SLOTS_PER_LINE)
		MR_PREFETCH_TO_WRITE(&slots[(first + i) & ring->mask]);
}

static inline bool enqueue(struct mr_task_queue *queue, struct mr_task *task)
{
	struct rte_ring *ring = &queue->newest->ring;

	if (unlikely(ring->prod.head % PREFETCH_SLOTS == 0))
		prefetch_slots(ring, ring->prod.head + PREFETCH_SLOTS);
	return rte_ring_sp_enqueue(ring, task) == 0;
}

static __rte_noinline int grow_and_enqueue(struct mr_task_queue *queue, struct mr_task *task)
{
	size_t capacity = (size_t)rte_ring_get_capacity(&queue->newest->ring) * 2;
	struct mr_task_segment *segment = create_segment(capacity, queue->node);

	if (!segment)
		return -ENOMEM;
	atomic_store(&queue->newest->next, segment);
	queue->newest = segment;
	return enqueue(queue, task) ? 0 : -ENOMEM;
}

/* Looks at the consumer's count only when the last look no longer proves that there is room. */
static bool is_full(struct mr_task_queue *queue)
{
	uint64_t added = mr_gauge_get(&queue->added);

	if (likely(added - mr_gauge_get(&queue->removed_seen) < queue->limit))
		return false;
	mr_gauge_set(&queue->removed_seen, mr_gauge_get(&queue->removed));
	return added - mr_gauge_get(&queue->removed_seen) >= queue->limit;
}

int mr_task_queue_push(struct mr_task_queue *queue, struct mr_task *task)
{
	if (unlikely(queue->is_overflowing || is_full(queue)))
		return -EAGAIN;
	if (unlikely(!enqueue(queue, task)) && grow_and_enqueue(queue, task) < 0)
		return -ENOMEM;
	mr_gauge_add(&queue->added, 1);
	return 0;
}

void mr_task_queue_force(struct mr_task_queue *queue, struct mr_task *task)
{
	if (mr_task_is_listed(task))
		return;
	if (queue->is_overflowing || !enqueue(queue, task)) {
		mr_task_list_append(&queue->overflow, task);
		queue->is_overflowing = true;
	}
	mr_gauge_add(&queue->added, 1);
}

static __rte_noinline void admit_overflow(struct mr_task_queue *queue)
{
	mr_spin_lock(&queue->lock);
	while (queue->overflow.first && enqueue(queue, queue->overflow.first))
		mr_task_list_pop(&queue->overflow);
	queue->is_overflowing = queue->overflow.first != NULL;
	mr_spin_unlock(&queue->lock);
}

static unsigned fetch(struct mr_task_queue *queue)
{
	return rte_ring_sc_dequeue_burst(&queue->oldest->ring, (void **)queue->fetched,
					 MR_FETCHED_SLOTS, NULL);
}

bool mr_task_queue_refill(struct mr_task_queue *queue)
{
	queue->fetched_next = 0;
	if (unlikely(mr_task_list_count(&queue->overflow)))
		admit_overflow(queue);
	for (;;) {
		/* Read first: a ring with a successor gets no more tasks, so empty is final. */
		bool is_retired = atomic_load(&queue->oldest->next) != NULL;

		queue->fetched_end = fetch(queue);
		if (likely(queue->fetched_end || !is_retired))
			return queue->fetched_end > 0;
		free_oldest(queue);
	}
}

static bool remove_from_fetched(struct mr_task_queue *queue, const struct mr_task *task)
{
	unsigned kept = queue->fetched_next;
	bool found = false;

	for (unsigned i = kept; i != queue->fetched_end; i++) {
		struct mr_task *next = queue->fetched[i % MR_FETCHED_SLOTS];

		if (!found && next == task)
			found = true;
		else
			queue->fetched[kept++ % MR_FETCHED_SLOTS] = next;
	}
	queue->fetched_end = kept;
	return found;
}

/* Sends every other task once round the ring, which keeps their order. */
static bool remove_from_ring(struct mr_task_queue *queue, const struct mr_task *task)
{
	struct rte_ring *ring = &queue->oldest->ring;
	bool found = false;
	void *next;

	for (unsigned left = rte_ring_count(ring); left && !rte_ring_sc_dequeue(ring, &next);
	     left--) {
		if (!found && next == task)
			found = true;
		else
			enqueue(queue, next);
	}
	return found;
}

bool mr_task_queue_remove(struct mr_task_queue *queue, struct mr_task *task)
{
	bool found;

	mr_spin_lock(&queue->lock);
	found = remove_from_fetched(queue, task) || remove_from_ring(queue, task) ||
		mr_task_list_remove(&queue->overflow, task);
	queue->is_overflowing = queue->overflow.first != NULL;
	if (found)
		mr_gauge_add(&queue->removed, 1);
	mr_spin_unlock(&queue->lock);
	return found;
}
