/* Pools whose tasks wait first in, first out, or are handed straight to a worker. */
#include <errno.h>

#include <rte_common.h>

#include "exec/wait.h"
#include "pool/pool.h"

/* Each look at the queue takes its cache line from the submitter, so looks are spaced out. */
enum { SEARCH_INTERVAL_NS = 1000 };

static struct mr_worker *searcher_of(const struct mr_pool *pool)
{
	return atomic_load_explicit(&pool->searcher, memory_order_relaxed);
}

static void set_searcher(struct mr_pool *pool, struct mr_worker *worker)
{
	atomic_store(&pool->searcher, worker);
}

void mr_pool_unlock_and_alert(struct mr_pool *pool)
{
	struct mr_worker *worker = NULL;

	if (!mr_list_is_empty(&pool->idle) && !searcher_of(pool)) {
		worker = mr_pool_rouse(pool, NULL);
		set_searcher(pool, worker);
	}
	mr_pool_unlock_and_wake(pool, worker);
}

static int hand_off_and_unlock(struct mr_pool *pool, struct mr_task *task)
{
	struct mr_worker *worker = mr_pool_rouse(pool, NULL);

	if (worker)
		worker->handed = task;
	mr_pool_unlock_and_wake(pool, worker);
	return worker ? 0 : -EAGAIN;
}

/* Gives task to the workers that there are. -ESRCH if there are fewer than least_workers. */
static inline int enqueue(struct mr_pool *pool, struct mr_task *task, unsigned least_workers)
{
	int error;

	mr_pool_lock(pool);
	if (unlikely(mr_pool_is_shutdown(pool) || mr_pool_worker_count(pool) < least_workers)) {
		error = mr_pool_is_shutdown(pool) ? -ESHUTDOWN : -ESRCH;
		mr_pool_unlock(pool);
		return error;
	}
	if (pool->options.queue == MR_QUEUE_HANDOFF)
		return hand_off_and_unlock(pool, task);
	error = mr_task_queue_push(&pool->tasks, task);
	mr_pool_unlock_and_alert(pool);
	return error;
}

static unsigned least_workers(const struct mr_pool *pool)
{
	return RTE_MAX(pool->options.core_size, 1U);
}

static bool may_grow(const struct mr_pool *pool)
{
	return (pool->options.queue == MR_QUEUE_BOUNDED ||
		pool->options.queue == MR_QUEUE_HANDOFF) &&
	       mr_pool_worker_count(pool) < pool->options.max_size;
}

/* Under mutex. */
static int enqueue_or_add_worker(struct mr_pool *pool, struct mr_task *task)
{
	int error = enqueue(pool, task, least_workers(pool));

	if (error != -ESRCH && (error != -EAGAIN || !may_grow(pool)))
		return error;
	error = mr_pool_add_worker(pool, task);
	if (error)
		return enqueue(pool, task, 1) == 0 ? 0 : error;
	/* One task is enough to keep a whole fork-join pool busy. */
	while (pool->deques && mr_pool_is_short(pool) && !error)
		error = mr_pool_add_worker(pool, NULL);
	return 0;
}

static inline int offer(struct mr_pool *pool, struct mr_task *task)
{
	int error = enqueue(pool, task, least_workers(pool));

	if (likely(error != -ESRCH && (error != -EAGAIN || !may_grow(pool))))
		return error;
	pthread_mutex_lock(&pool->mutex);
	error = enqueue_or_add_worker(pool, task);
	pthread_mutex_unlock(&pool->mutex);
	return error;
}

int mr_queued_execute(struct mr_executor *executor, struct mr_task *task)
{
	struct mr_pool *pool = mr_pool_of(executor);
	int error = offer(pool, task);

	return likely(!error) ? 0 : mr_pool_reject(pool, task, error, offer);
}

struct mr_task *mr_queued_withdraw(struct mr_pool *pool)
{
	struct mr_task *task;

	mr_spin_lock(&pool->take_lock);
	task = mr_task_queue_pop(&pool->tasks);
	mr_spin_unlock(&pool->take_lock);
	return task;
}

static bool has_work(const struct mr_pool *pool)
{
	return (mr_pool_state(pool) < MR_POOL_STOP && mr_task_queue_count(&pool->tasks)) ||
	       (pool->kind->has_loose_work && pool->kind->has_loose_work(pool));
}

/* Stops searching, and passes the role on if there is work that this worker may not get to. */
static void hand_on_search(struct mr_pool *pool)
{
	mr_pool_lock(pool);
	set_searcher(pool, NULL);
	if (has_work(pool))
		mr_pool_unlock_and_alert(pool);
	else
		mr_pool_unlock(pool);
}

/* Polls for a while, unless another worker does, since sleeping and waking cost as much. */
static bool search(struct mr_worker *worker)
{
	struct mr_pool *pool = worker->pool;

	mr_pool_lock(pool);
	if (!searcher_of(pool))
		set_searcher(pool, worker);
	mr_pool_unlock(pool);
	if (searcher_of(pool) != worker)
		return false;
	for (int i = 0; i < MR_SPIN_NS / SEARCH_INTERVAL_NS; i++) {
		mr_spin_for(SEARCH_INTERVAL_NS);
		if (has_work(pool))
			return true;
	}
	return false;
}

/* A running fork-join task may yet fork, so those workers stay until all are out of work. */
static bool is_finished(const struct mr_pool *pool)
{
	return mr_pool_is_shutdown(pool) &&
	       (!pool->deques || mr_gauge_get(&pool->idle_count) + 1 == mr_pool_worker_count(pool));
}

/* Returns false if the worker has retired. */
static bool rest(struct mr_worker *worker)
{
	struct mr_pool *pool = worker->pool;
	bool should_retire;

	mr_pool_lock(pool);
	if (has_work(pool)) {
		mr_pool_unlock(pool);
		return true;
	}
	if (searcher_of(pool) == worker)
		set_searcher(pool, NULL);
	should_retire = is_finished(pool) ||
			(mr_worker_idle(worker, mr_pool_keep_alive_deadline_ns(pool)) &&
			 !has_work(pool) && mr_pool_can_spare_worker(pool));
	if (should_retire)
		mr_worker_retire(worker);
	else
		mr_pool_unlock(pool);
	return !should_retire;
}

static struct mr_task *take(struct mr_pool *pool)
{
	return likely(mr_pool_state(pool) < MR_POOL_STOP) ? mr_queued_withdraw(pool) : NULL;
}

static __rte_noinline struct mr_task *wait_for_task(struct mr_worker *worker)
{
	struct mr_pool *pool = worker->pool;
	struct mr_task *task = NULL;

	while (!task) {
		if (pool->kind->do_loose_work)
			pool->kind->do_loose_work(worker);
		if ((pool->options.queue == MR_QUEUE_HANDOFF || !search(worker)) && !rest(worker))
			return NULL;
		task = worker->handed ? worker->handed : take(pool);
		worker->handed = NULL;
		if (searcher_of(pool) == worker)
			hand_on_search(pool);
	}
	return task;
}

struct mr_task *mr_queued_next_task(struct mr_worker *worker)
{
	struct mr_task *task = take(worker->pool);

	return likely(task) ? task : wait_for_task(worker);
}

const struct mr_pool_kind mr_queued_kind = {
	.execute = mr_queued_execute,
	.next_task = mr_queued_next_task,
	.withdraw = mr_queued_withdraw,
};
