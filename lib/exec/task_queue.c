/* The ring then uses acquire and release, which ThreadSanitizer can follow, on every CPU. */
#undef RTE_USE_C11_MEM_MODEL
#define RTE_USE_C11_MEM_MODEL

#include "exec/task_queue.h"

#include <errno.h>
#include <string.h>

#include <rte_ring.h>

#include "base/node_memory.h"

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

static bool enqueue(struct mr_task_queue *queue, struct mr_task *task)
{
	return rte_ring_sp_enqueue(&queue->newest->ring, task) == 0;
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
	uint64_t added = mr_counter_get(&queue->added);

	if (likely(added - queue->removed_seen < queue->limit))
		return false;
	queue->removed_seen = mr_counter_get(&queue->removed);
	return added - queue->removed_seen >= queue->limit;
}

int mr_task_queue_push(struct mr_task_queue *queue, struct mr_task *task)
{
	if (unlikely(queue->is_overflowing || is_full(queue)))
		return -EAGAIN;
	if (unlikely(!enqueue(queue, task)) && grow_and_enqueue(queue, task) < 0)
		return -ENOMEM;
	mr_counter_add(&queue->added, 1);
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
	mr_counter_add(&queue->added, 1);
}

static __rte_noinline void admit_overflow(struct mr_task_queue *queue)
{
	mr_spin_lock(&queue->lock);
	while (queue->overflow.first && enqueue(queue, queue->overflow.first))
		mr_task_list_pop(&queue->overflow);
	queue->is_overflowing = queue->overflow.first != NULL;
	mr_spin_unlock(&queue->lock);
}

static unsigned dequeue_batch(struct mr_task_queue *queue)
{
	return rte_ring_sc_dequeue_burst(&queue->oldest->ring, (void **)queue->batch, MR_TASK_BATCH,
					 NULL);
}

bool mr_task_queue_refill(struct mr_task_queue *queue)
{
	queue->batch_next = 0;
	if (unlikely(mr_task_list_count(&queue->overflow)))
		admit_overflow(queue);
	for (;;) {
		/* Read first: a ring with a successor gets no more tasks, so empty is final. */
		bool is_retired = atomic_load(&queue->oldest->next) != NULL;

		queue->batch_end = dequeue_batch(queue);
		if (likely(queue->batch_end || !is_retired))
			return queue->batch_end > 0;
		free_oldest(queue);
	}
}

static bool remove_from_batch(struct mr_task_queue *queue, const struct mr_task *task)
{
	for (unsigned i = queue->batch_next; i < queue->batch_end; i++) {
		if (queue->batch[i] != task)
			continue;
		queue->batch_end--;
		for (; i < queue->batch_end; i++)
			queue->batch[i] = queue->batch[i + 1];
		return true;
	}
	return false;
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
	found = remove_from_batch(queue, task) || remove_from_ring(queue, task) ||
		mr_task_list_remove(&queue->overflow, task);
	queue->is_overflowing = queue->overflow.first != NULL;
	if (found)
		mr_counter_add(&queue->removed, 1);
	mr_spin_unlock(&queue->lock);
	return found;
}
