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

enum { MR_FETCHED_SLOTS = 4096, MR_TASKS_AHEAD = 6, MR_TASK_QUEUE_MAX = 1 << 30 };

/* Processors fetch cache lines in pairs, so what two threads write is kept this far apart. */
#define MR_OWN_LINES alignas(2 * MR_CACHE_LINE)

struct mr_task_segment;

struct mr_task_queue {
	/* The producers', under lock. */
	MR_OWN_LINES struct mr_spinlock lock;
	struct mr_gauge added;
	/* No more than removed, so the producers need not look at that for every task. */
	struct mr_gauge removed_seen;
	size_t limit;
	struct mr_task_segment *newest;
	bool is_overflowing;
	int node;

	/* The consumer's. A task that it adds itself counts as one fewer removed. */
	MR_OWN_LINES struct mr_gauge removed;
	MR_OWN_LINES struct mr_task_segment *oldest;
	/* Under lock: forced tasks that the ring had no room for. They follow all that it holds. */
	struct mr_task_list overflow;
	/* Tasks that come before all in the ring. The two positions wrap. */
	unsigned fetched_next, fetched_end;
	struct mr_task *fetched[MR_FETCHED_SLOTS];
};

/* Has room for reserved tasks from the start, and grows on demand to hold limit. */
int mr_task_queue_init(struct mr_task_queue *queue, size_t reserved, size_t limit, int node);
void mr_task_queue_free(struct mr_task_queue *queue);

/* Under lock. -EAGAIN at the limit, or -ENOMEM. */
int mr_task_queue_push(struct mr_task_queue *queue, struct mr_task *task);

/* Under lock. Ignores the limit. Only for a queue whose whole limit is reserved. */
void mr_task_queue_force(struct mr_task_queue *queue, struct mr_task *task);

/* Consumer, not under lock. With none fetched, fetches tasks; returns whether there were any. */
bool mr_task_queue_refill(struct mr_task_queue *queue);

/* Consumer, not under lock. Only for a queue whose whole limit is reserved. */
bool mr_task_queue_remove(struct mr_task_queue *queue, struct mr_task *task);

/* Consumer, under lock, after a push. Lets mr_task_queue_push_own use the room that is left. */
static inline void mr_task_queue_share_room(struct mr_task_queue *queue)
{
	mr_gauge_set(&queue->removed_seen, mr_gauge_get(&queue->added) - queue->limit);
}

/* Any thread. */
static inline size_t mr_task_queue_count(const struct mr_task_queue *queue)
{
	uint64_t removed = mr_gauge_get(&queue->removed);
	int64_t count = (int64_t)(mr_gauge_get(&queue->added) - removed);

	/* A task can be taken a moment before it is counted in. */
	return count > 0 ? (size_t)count : 0;
}

/* Consumer. */
static inline unsigned mr_task_queue_fetched(const struct mr_task_queue *queue)
{
	return queue->fetched_end - queue->fetched_next;
}

/*
 * Consumer, not under lock. Adds task with no atomic operation, if the ring is empty, so that it
 * overtakes nothing, and it takes no room that the producers are counting on.
 */
static inline bool mr_task_queue_push_own(struct mr_task_queue *queue, struct mr_task *task)
{
	uint64_t removed = mr_gauge_get(&queue->removed);
	unsigned fetched = mr_task_queue_fetched(queue);

	if (mr_gauge_get(&queue->added) - removed != fetched || fetched == MR_FETCHED_SLOTS ||
	    removed == mr_gauge_get(&queue->removed_seen) || fetched >= queue->limit)
		return false;
	queue->fetched[queue->fetched_end++ % MR_FETCHED_SLOTS] = task;
	mr_gauge_set(&queue->removed, removed - 1);
	return true;
}

/* Consumer, not under lock. NULL when empty. */
static inline struct mr_task *mr_task_queue_peek(struct mr_task_queue *queue)
{
	if (!mr_task_queue_fetched(queue) && !mr_task_queue_refill(queue))
		return NULL;
	return queue->fetched[queue->fetched_next % MR_FETCHED_SLOTS];
}

/* Consumer, not under lock. NULL when empty. */
static inline struct mr_task *mr_task_queue_pop(struct mr_task_queue *queue)
{
	struct mr_task *task = mr_task_queue_peek(queue);

	if (task) {
		queue->fetched_next++;
		mr_gauge_add(&queue->removed, 1);
	}
	if (mr_task_queue_fetched(queue) > MR_TASKS_AHEAD) {
		/* Another thread made it, and what it works on usually follows it. */
		const char *later =
			(const char *)queue->fetched[(queue->fetched_next + MR_TASKS_AHEAD) %
						     MR_FETCHED_SLOTS];

		__builtin_prefetch(later);
		__builtin_prefetch(later + MR_CACHE_LINE);
	}
	return task;
}

#endif
