/*
 * The bounded FIFO of loops and pools: an rte_ring with one producer and one consumer at a time.
 *
 * Producers take turns by a lock rather than by the ring's own multi-producer mode. It costs the
 * same one atomic operation, and its holder can also see, with no race, whether the executor has
 * shut down or is asleep.
 */
#ifndef MR_EXEC_TASK_QUEUE_H
#define MR_EXEC_TASK_QUEUE_H

#include <stdalign.h>

#include "base/spinlock.h"
#include "exec/task_list.h"

enum { MR_TASK_BATCH = 64, MR_TASK_QUEUE_MAX = 1 << 30 };

/* Processors fetch cache lines in pairs, so what two threads write is kept this far apart. */
#define MR_OWN_LINES alignas(2 * MR_CACHE_LINE)

struct mr_task_segment;

struct mr_task_queue {
	/* The producers', under lock. */
	MR_OWN_LINES struct mr_spinlock lock;
	struct mr_counter added;
	uint64_t removed_seen;
	size_t limit;
	struct mr_task_segment *newest;
	bool is_overflowing;
	int node;

	/* The consumer's. */
	MR_OWN_LINES struct mr_counter removed;
	MR_OWN_LINES struct mr_task_segment *oldest;
	/* Under lock: forced tasks that the ring had no room for. They follow all that it holds. */
	struct mr_task_list overflow;
	unsigned batch_next, batch_end;
	struct mr_task *batch[MR_TASK_BATCH];
};

/* Has room for reserved tasks from the start, and grows on demand to hold limit. */
int mr_task_queue_init(struct mr_task_queue *queue, size_t reserved, size_t limit, int node);
void mr_task_queue_free(struct mr_task_queue *queue);

/* Under lock. -EAGAIN at the limit, or -ENOMEM. */
int mr_task_queue_push(struct mr_task_queue *queue, struct mr_task *task);

/* Under lock. Ignores the limit. Only for a queue whose whole limit is reserved. */
void mr_task_queue_force(struct mr_task_queue *queue, struct mr_task *task);

/* Consumer, not under lock. Fetches the next batch, and returns whether there was one. */
bool mr_task_queue_refill(struct mr_task_queue *queue);

/* Consumer, not under lock. Only for a queue whose whole limit is reserved. */
bool mr_task_queue_remove(struct mr_task_queue *queue, struct mr_task *task);

/* Any thread. */
static inline size_t mr_task_queue_count(const struct mr_task_queue *queue)
{
	uint64_t removed = mr_counter_get(&queue->removed);
	uint64_t added = mr_counter_get(&queue->added);

	/* A task can be taken a moment before it is counted in. */
	return added > removed ? added - removed : 0;
}

/* Consumer, not under lock. NULL when empty. */
static inline struct mr_task *mr_task_queue_peek(struct mr_task_queue *queue)
{
	if (queue->batch_next == queue->batch_end && !mr_task_queue_refill(queue))
		return NULL;
	return queue->batch[queue->batch_next];
}

/* Consumer, not under lock. NULL when empty. */
static inline struct mr_task *mr_task_queue_pop(struct mr_task_queue *queue)
{
	struct mr_task *task = mr_task_queue_peek(queue);

	if (task) {
		queue->batch_next++;
		mr_counter_add(&queue->removed, 1);
	}
	return task;
}

#endif
