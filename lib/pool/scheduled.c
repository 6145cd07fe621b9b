/* The scheduled pool: one leader waits for the first deadline, and followers wait for a turn. */
#include <errno.h>

#include <rte_common.h>

#include "pool/pool.h"

struct sweep {
	const struct mr_pool_options *options;
	uint64_t now_ns;
};

/* Wakes a worker unless the leader will be up in time for the first timer. */
static void unlock_and_find_leader(struct mr_pool *pool)
{
	struct mr_worker *worker = NULL;

	if (pool->timers.first_deadline_ns < (pool->leader ? pool->leader_deadline_ns : MR_NEVER)) {
		worker = mr_pool_rouse(pool, pool->leader);
		pool->leader = NULL;
	}
	mr_pool_unlock_and_wake(pool, worker);
}

static int file_and_unlock(struct mr_pool *pool, struct mr_job *job)
{
	int error = mr_timer_heap_add(&pool->timers, &job->timer);

	unlock_and_find_leader(pool);
	return error;
}

/* Under mutex. A worker that is added may time out before the job is filed, hence the loop. */
static int add_worker_and_file(struct mr_pool *pool, struct mr_job *job)
{
	if (mr_pool_is_shutdown(pool))
		return -ESHUTDOWN;
	for (;;) {
		int error = mr_pool_is_short(pool) ? mr_pool_add_worker(pool, NULL) : 0;

		mr_pool_lock(pool);
		if (mr_pool_worker_count(pool) > 0)
			return file_and_unlock(pool, job);
		mr_pool_unlock(pool);
		if (error)
			return error;
	}
}

static int offer(struct mr_pool *pool, struct mr_task *task)
{
	struct mr_job *job = mr_job_of_task(task);
	int error;

	job->is_scheduled = true;
	mr_pool_lock(pool);
	if (likely(!mr_pool_is_shutdown(pool) && !mr_pool_is_short(pool))) {
		error = file_and_unlock(pool, job);
	} else {
		mr_pool_unlock(pool);
		pthread_mutex_lock(&pool->mutex);
		error = add_worker_and_file(pool, job);
		pthread_mutex_unlock(&pool->mutex);
	}
	/* A policy may keep the job for longer than this pool lasts. */
	if (error)
		mr_job_disown(job);
	return error;
}

static int schedule(struct mr_executor *executor, struct mr_job *job, int64_t delay_ns)
{
	struct mr_pool *pool = mr_pool_of(executor);
	int error;

	if (pool->options.decorate)
		job->wrapper = pool->options.decorate(job->wrapper, pool->options.arg);
	if (!job->wrapper.fn)
		return -EINVAL;
	mr_job_set_delay(job, pool->options.clock, delay_ns);
	error = offer(pool, &job->timer.task);
	return likely(!error) ? 0 : mr_pool_reject(pool, &job->timer.task, error, offer);
}

static int submit(struct mr_executor *executor, struct mr_job *job)
{
	return schedule(executor, job, 0);
}

static int execute(struct mr_executor *executor, struct mr_task *task)
{
	return mr_submit_task(executor, task, NULL, NULL);
}

static int repeat(struct mr_executor *executor, struct mr_job *job)
{
	struct mr_pool *pool = mr_pool_of(executor);
	enum mr_pool_state state;

	mr_pool_lock(pool);
	state = mr_pool_state(pool);
	if (mr_pool_worker_count(pool) > 0 &&
	    (state == MR_POOL_RUNNING ||
	     (state == MR_POOL_SHUTDOWN && pool->options.keep_periodic_on_shutdown)))
		return file_and_unlock(pool, job);
	mr_pool_unlock(pool);
	return -ESHUTDOWN;
}

static bool unschedule(struct mr_executor *executor, struct mr_job *job)
{
	struct mr_pool *pool = mr_pool_of(executor);
	struct mr_worker *worker = NULL;
	bool was_waiting;

	mr_pool_lock(pool);
	was_waiting = mr_timer_heap_holds(&pool->timers, &job->timer);
	if (was_waiting)
		mr_timer_heap_remove(&pool->timers, &job->timer);
	/* A worker that stayed only for this job can now exit. */
	if (!mr_pool_queued(pool) && (mr_pool_is_shutdown(pool) || mr_pool_can_spare_worker(pool)))
		worker = mr_pool_rouse(pool, pool->leader);
	mr_pool_unlock_and_wake(pool, worker);
	return was_waiting;
}

static struct mr_task *pop_first(struct mr_pool *pool)
{
	struct mr_timer *timer = mr_timer_heap_first(&pool->timers);

	if (!timer)
		return NULL;
	mr_timer_heap_remove(&pool->timers, timer);
	return &timer->task;
}

static struct mr_task *withdraw(struct mr_pool *pool)
{
	struct mr_task *task;

	mr_pool_lock(pool);
	task = pop_first(pool);
	mr_pool_unlock(pool);
	if (task)
		mr_job_disown(mr_job_of_task(task));
	return task;
}

/* A task that is due is no longer a delayed one. */
static bool is_doomed(const struct mr_timer *timer, const void *arg)
{
	const struct sweep *sweep = arg;

	if (mr_job_of_task(&timer->task)->repetition != MR_ONCE)
		return !sweep->options->keep_periodic_on_shutdown;
	return sweep->options->cancel_delayed_on_shutdown && timer->deadline_ns > sweep->now_ns;
}

static void take_doomed(struct mr_pool *pool, struct mr_task_list *doomed)
{
	const struct sweep sweep = { &pool->options, mr_clock_now_ns(pool->options.clock) };
	struct mr_timer *timer;

	mr_timer_heap_promote(&pool->timers, is_doomed, &sweep);
	while ((timer = mr_timer_heap_first(&pool->timers)) && is_doomed(timer, &sweep))
		mr_task_list_append(doomed, pop_first(pool));
}

/* Under the lock. Returns whether the worker's keep-alive has run out. */
static bool lead_or_follow(struct mr_worker *worker)
{
	struct mr_pool *pool = worker->pool;
	uint64_t keep_alive_ns = mr_pool_keep_alive_deadline_ns(pool);
	uint64_t first_ns = pool->timers.first_deadline_ns;
	bool timed_out;

	if (pool->leader || first_ns > keep_alive_ns)
		return mr_worker_idle(worker, keep_alive_ns);
	pool->leader = worker;
	pool->leader_deadline_ns = first_ns;
	timed_out = mr_worker_idle(worker, first_ns);
	if (pool->leader == worker)
		pool->leader = NULL;
	return timed_out && first_ns == keep_alive_ns;
}

static bool is_finished(const struct mr_pool *pool)
{
	return mr_pool_state(pool) >= MR_POOL_STOP ||
	       (mr_pool_is_shutdown(pool) && !mr_pool_queued(pool));
}

static struct mr_task *next_task(struct mr_worker *worker)
{
	struct mr_pool *pool = worker->pool;
	bool has_timed_out = false;
	struct mr_task *task;

	mr_pool_lock(pool);
	while (is_finished(pool) ||
	       pool->timers.first_deadline_ns > mr_clock_now_ns(pool->options.clock)) {
		if (is_finished(pool) || (has_timed_out && mr_pool_can_spare_worker(pool)))
			return mr_worker_retire(worker);
		has_timed_out = lead_or_follow(worker);
	}
	task = pop_first(pool);
	unlock_and_find_leader(pool);
	return task;
}

static const struct mr_executor_ops ops = {
	.submit = submit,
	.schedule = schedule,
	.repeat = repeat,
	.unschedule = unschedule,
};

const struct mr_pool_kind mr_scheduled_kind = {
	.execute = execute,
	.ops = &ops,
	.next_task = next_task,
	.withdraw = withdraw,
	.take_doomed = take_doomed,
};
