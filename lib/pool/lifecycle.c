/* Takes a pool from RUNNING to TERMINATED. */
#include <errno.h>

#include "exec/wait.h"
#include "pool/pool.h"

enum mr_pool_state mr_pool_state(const struct mr_pool *pool)
{
	return atomic_load(&pool->control) >> MR_POOL_COUNT_BITS;
}

bool mr_pool_is_shutdown(const struct mr_pool *pool)
{
	return mr_pool_state(pool) != MR_POOL_RUNNING;
}

bool mr_pool_is_terminating(const struct mr_pool *pool)
{
	enum mr_pool_state state = mr_pool_state(pool);

	return state != MR_POOL_RUNNING && state != MR_POOL_TERMINATED;
}

bool mr_pool_is_terminated(const struct mr_pool *pool)
{
	return mr_pool_state(pool) == MR_POOL_TERMINATED;
}

struct mr_future *mr_pool_termination(struct mr_pool *pool)
{
	return pool->termination;
}

static void set_state(struct mr_pool *pool, enum mr_pool_state state)
{
	atomic_store(&pool->control,
		     (uint32_t)state << MR_POOL_COUNT_BITS | mr_pool_worker_count(pool));
}

/* One critical section, since another thread may terminate and free the pool right after it. */
static bool begin_tidying(struct mr_pool *pool, bool was_closing)
{
	struct mr_worker *worker = NULL;
	enum mr_pool_state state;
	bool is_finished;

	pthread_mutex_lock(&pool->mutex);
	mr_pool_lock(pool);
	if (was_closing) {
		pool->closers--;
		/* Each worker that exits wakes another. */
		worker = mr_pool_rouse(pool, NULL);
	}
	state = mr_pool_state(pool);
	is_finished = (state == MR_POOL_SHUTDOWN || state == MR_POOL_STOP) &&
		      mr_pool_worker_count(pool) == 0 && pool->closers == 0;
	if (is_finished)
		set_state(pool, MR_POOL_TIDYING);
	mr_pool_unlock_and_wake(pool, worker);
	pthread_mutex_unlock(&pool->mutex);
	return is_finished;
}

void mr_pool_try_to_terminate(struct mr_pool *pool, bool was_closing)
{
	struct mr_future *termination;

	if (!begin_tidying(pool, was_closing))
		return;
	if (pool->options.on_terminated)
		pool->options.on_terminated(pool, pool->options.arg);
	termination = mr_future_retain(pool->termination);
	set_state(pool, MR_POOL_TERMINATED);
	mr_future_complete(termination, 0, NULL);
	mr_future_release(termination);
	mr_wake(pool);
}

static void interrupt_workers(struct mr_pool *pool)
{
	for (struct mr_list *link = pool->workers.next; link != &pool->workers; link = link->next) {
		struct mr_thread *thread = MR_CONTAINER_OF(link, struct mr_worker, link)->thread;

		if (thread)
			mr_thread_interrupt(thread);
	}
}

/* If it returns true, termination waits for the caller's mr_pool_try_to_terminate. */
static bool begin_closing(struct mr_pool *pool, enum mr_pool_state state,
			  struct mr_task_list *doomed)
{
	bool is_news;

	pthread_mutex_lock(&pool->mutex);
	mr_pool_lock(pool);
	is_news = mr_pool_state(pool) < state;
	if (is_news) {
		set_state(pool, state);
		pool->closers++;
	}
	if (is_news && state == MR_POOL_STOP)
		interrupt_workers(pool);
	else if (is_news && pool->kind->take_doomed)
		pool->kind->take_doomed(pool, doomed);
	mr_pool_unlock(pool);
	pthread_mutex_unlock(&pool->mutex);
	return is_news;
}

void mr_pool_shutdown(struct mr_pool *pool)
{
	struct mr_task_list doomed = { 0 };

	if (!pool || !begin_closing(pool, MR_POOL_SHUTDOWN, &doomed))
		return;
	while (doomed.first)
		mr_task_discard(mr_task_list_pop(&doomed));
	mr_pool_try_to_terminate(pool, true);
}

static size_t drain(struct mr_pool *pool, void (*take)(struct mr_task *task, void *arg), void *arg)
{
	struct mr_task *task;
	size_t count = 0;

	for (; (task = pool->kind->withdraw(pool)); count++) {
		if (take)
			take(task, arg);
		else
			mr_task_discard(task);
	}
	return count;
}

size_t mr_pool_shutdown_now(struct mr_pool *pool,
			    void (*on_unstarted)(struct mr_task *task, void *arg), void *arg)
{
	size_t count;

	if (!pool || !begin_closing(pool, MR_POOL_STOP, NULL))
		return 0;
	count = drain(pool, on_unstarted, arg);
	mr_pool_try_to_terminate(pool, true);
	return count;
}

int mr_pool_await_termination(struct mr_pool *pool, int64_t timeout_ns)
{
	if (!pool)
		return -EINVAL;
	return mr_pool_runs_caller(pool) ? -EDEADLK : mr_future_wait(pool->termination, timeout_ns);
}
