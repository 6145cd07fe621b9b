/* A pool's policy for a task that it cannot take. */
#include <errno.h>

#include <millrace/loop.h>

#include "pool/pool.h"

static int discard(struct mr_task *task)
{
	mr_task_discard(task);
	return 0;
}

static int discard_oldest(struct mr_pool *pool, struct mr_task *task,
			  int (*offer)(struct mr_pool *pool, struct mr_task *task))
{
	for (;;) {
		struct mr_task *oldest = pool->kind->withdraw(pool);
		int error;

		if (oldest)
			mr_task_discard(oldest);
		error = offer(pool, task);
		if (!error)
			return 0;
		/* With nothing waiting, the new task is itself the oldest. */
		if (error != -EAGAIN || !oldest)
			return discard(task);
	}
}

/* That would block a loop, or run a timer early. */
static bool caller_must_not_run(const struct mr_pool *pool)
{
	return mr_loop_current() || pool->options.queue == MR_QUEUE_DEADLINES;
}

int mr_pool_reject(struct mr_pool *pool, struct mr_task *task, int error,
		   int (*offer)(struct mr_pool *pool, struct mr_task *task))
{
	const struct mr_pool_options *options = &pool->options;

	atomic_fetch_add(&pool->rejected, 1);
	if (options->on_reject)
		return options->on_reject(pool, task, error, options->arg);
	if (options->policy == MR_POLICY_ABORT)
		return error;
	if (options->policy == MR_POLICY_DISCARD || error == -ESHUTDOWN)
		return discard(task);
	if (options->policy == MR_POLICY_DISCARD_OLDEST)
		return discard_oldest(pool, task, offer);
	if (caller_must_not_run(pool))
		return error;
	mr_task_run(task, pool->name);
	return 0;
}
