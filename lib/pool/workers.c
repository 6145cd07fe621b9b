/* A worker's life: launched, running tasks, idle, retired or lost. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include <millrace/log.h>

#include "base/node_memory.h"
#include "exec/wait.h"
#include "pool/pool.h"

_Thread_local struct mr_worker *mr_current_worker;

struct mr_worker *mr_pool_rouse(struct mr_pool *pool, struct mr_worker *worker)
{
	if (!worker && !mr_list_is_empty(&pool->idle))
		worker = MR_CONTAINER_OF(pool->idle.prev, struct mr_worker, idle_link);
	if (!worker || !atomic_load(&worker->is_idle))
		return NULL;
	mr_list_remove(&worker->idle_link);
	mr_gauge_add(&pool->idle_count, -1);
	atomic_store(&worker->is_idle, false);
	return worker;
}

void mr_pool_unlock_and_wake(struct mr_pool *pool, const struct mr_worker *worker)
{
	mr_pool_unlock(pool);
	if (worker)
		mr_wake(worker);
}

static bool is_needed(void *arg)
{
	struct mr_worker *worker = arg;
	const struct mr_pool *pool = worker->pool;

	/* Loose work appears without the lock, so it may have come just too early to rouse us. */
	return !atomic_load(&worker->is_idle) ||
	       (pool->kind->has_loose_work && pool->kind->has_loose_work(pool));
}

bool mr_worker_idle(struct mr_worker *worker, uint64_t deadline_ns)
{
	struct mr_pool *pool = worker->pool;
	int error;

	mr_list_append(&pool->idle, &worker->idle_link);
	mr_gauge_add(&pool->idle_count, 1);
	atomic_store(&worker->is_idle, true);
	mr_pool_unlock(pool);
	error = mr_wait(&(struct mr_wait){ worker, is_needed, worker, pool->options.clock,
					   deadline_ns, .ignores_interrupts = true });
	mr_pool_lock(pool);
	return mr_pool_rouse(pool, worker) && error == -ETIMEDOUT;
}

bool mr_pool_can_spare_worker(const struct mr_pool *pool)
{
	unsigned count = mr_pool_worker_count(pool);

	return (pool->options.allow_core_timeout || count > pool->options.core_size) &&
	       (count > 1 || mr_pool_queued(pool) == 0);
}

uint64_t mr_pool_keep_alive_deadline_ns(const struct mr_pool *pool)
{
	if (!mr_pool_can_spare_worker(pool))
		return MR_NEVER;
	return mr_deadline_after(mr_clock_now_ns(pool->options.clock), pool->options.keep_alive_ns);
}

struct mr_task *mr_worker_retire(struct mr_worker *worker)
{
	struct mr_pool *pool = worker->pool;

	atomic_fetch_sub(&pool->control, 1);
	mr_list_remove(&worker->link);
	mr_worker_give_up_deque(worker);
	pool->completed_by_retired += mr_gauge_get(&worker->completed);
	/* Each joins the one before, so joining the last is enough to know that all have gone. */
	worker->has_retired = true;
	worker->has_predecessor = pool->has_retired_thread;
	worker->predecessor = pool->last_retired_thread;
	pool->has_retired_thread = true;
	pool->last_retired_thread = pthread_self();
	/* The next one must exit too, or take over the wait for a deadline. */
	if (mr_pool_is_shutdown(pool) || mr_pool_queued(pool))
		mr_pool_unlock_and_wake(pool, mr_pool_rouse(pool, NULL));
	else
		mr_pool_unlock(pool);
	return NULL;
}

bool mr_worker_clear_interrupt(const struct mr_worker *worker)
{
	/* In this order, an interrupt meant for the last task goes and shutdown_now's stays. */
	bool was_interrupted = mr_clear_interrupt();

	if (unlikely(mr_pool_state(worker->pool) >= MR_POOL_STOP))
		mr_thread_interrupt(mr_thread_self());
	return was_interrupted;
}

static void run_task(struct mr_worker *worker, struct mr_task *task)
{
	struct mr_pool *pool = worker->pool;
	const struct mr_pool_options *options = &pool->options;
	int error;

	mr_worker_clear_interrupt(worker);
	if (options->before_task)
		options->before_task(task, options->arg);
	error = mr_task_run(task, pool->name);
	if (options->after_task)
		options->after_task(task, error, options->arg);
	mr_gauge_add(&worker->completed, 1);
}

static __rte_noinline void run_until_retired(struct mr_worker *worker)
{
	struct mr_task *(*next_task)(struct mr_worker * worker) = worker->pool->kind->next_task;
	struct mr_task *task = worker->handed;

	worker->handed = NULL;
	if (task)
		run_task(worker, task);
	while ((task = next_task(worker)))
		run_task(worker, task);
}

/* With no worker and no way to make one, waiting tasks would never be heard of again. */
static void take_stranded(struct mr_pool *pool, struct mr_task_list *stranded)
{
	struct mr_task *task;

	while (mr_pool_worker_count(pool) == 0 && (task = pool->kind->withdraw(pool)))
		if (!mr_task_is_listed(task))
			mr_task_list_append(stranded, task);
}

static void replace_lost(struct mr_worker *worker)
{
	struct mr_pool *pool = worker->pool;
	struct mr_task_list stranded = { 0 };

	mr_log(MR_LOG_WARNING, "a task ended %s; return from tasks instead", mr_thread_name());
	mr_job_abandon_running();
	mr_gauge_add(&worker->completed, 1);
	pthread_mutex_lock(&pool->mutex);
	mr_pool_lock(pool);
	mr_worker_retire(worker);
	if (mr_pool_state(pool) < MR_POOL_STOP && mr_pool_add_worker(pool, NULL) < 0)
		take_stranded(pool, &stranded);
	pthread_mutex_unlock(&pool->mutex);
	while (stranded.first)
		mr_task_discard(mr_task_list_pop(&stranded));
}

/* Also runs if a task ends the thread. */
static void leave(void *arg)
{
	struct mr_worker *worker = arg;

	if (!worker->has_retired)
		replace_lost(worker);
	mr_clear_interrupt();
	mr_pool_try_to_terminate(worker->pool, false);
	if (worker->has_predecessor)
		pthread_join(worker->predecessor, NULL);
	mr_current_worker = NULL;
	mr_node_free(worker, sizeof(*worker), MR_ANY_NODE);
}

static void worker_main(void *arg)
{
	struct mr_worker *worker = arg;
	struct mr_pool *pool = worker->pool;

	/* Waits for the launcher to count this worker. */
	pthread_mutex_lock(&pool->mutex);
	worker->thread = mr_thread_self();
	pthread_mutex_unlock(&pool->mutex);
	mr_current_worker = worker;
	pthread_cleanup_push(leave, worker);
	run_until_retired(worker);
	pthread_cleanup_pop(true);
}

int mr_pool_add_worker(struct mr_pool *pool, struct mr_task *first)
{
	struct mr_worker *worker = mr_node_alloc(sizeof(*worker), MR_ANY_NODE);
	char name[2 * MR_NAME_SIZE];
	pthread_t thread;
	int error;

	if (!worker)
		return -ENOMEM;
	*worker = (struct mr_worker){ .pool = pool, .handed = first };
	snprintf(name, sizeof(name), "%s-thread-%u", pool->name, pool->threads_made + 1);
	error = mr_launch(&pool->launcher, name, worker_main, worker, &thread);
	if (error) {
		mr_node_free(worker, sizeof(*worker), MR_ANY_NODE);
		return error;
	}
	pool->threads_made++;
	mr_pool_lock(pool);
	atomic_fetch_add(&pool->control, 1);
	mr_list_append(&pool->workers, &worker->link);
	pool->most_workers = RTE_MAX(pool->most_workers, mr_pool_worker_count(pool));
	mr_pool_unlock(pool);
	return 0;
}
