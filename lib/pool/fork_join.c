/* The fork-join pool: a queued pool whose workers also share out subtasks. */
#include <errno.h>

#include <rte_common.h>

#include <millrace/loop.h>

#include "base/node_memory.h"
#include "exec/wait.h"
#include "pool/deque.h"
#include "pool/pool.h"

enum subtask_state { FORKED, AWAITED, DONE };

/* A joiner that waits for a thief looks for other work at growing intervals. */
enum { FIRST_NAP_NS = 50000, LONGEST_NAP_NS = 10000000 };

struct invocation {
	struct mr_task task;
	struct mr_subtask *subtask;
};

static size_t deques_bytes(const struct mr_pool *pool)
{
	return pool->options.max_size * sizeof(struct mr_deque);
}

int mr_pool_create_deques(struct mr_pool *pool)
{
	if (pool->kind != &mr_fork_join_kind)
		return 0;
	pool->deques = mr_node_alloc(deques_bytes(pool), pool->launcher.node);
	if (!pool->deques)
		return -ENOMEM;
	for (unsigned i = 0; i < pool->options.max_size; i++) {
		atomic_init(&pool->deques[i].top, 0);
		atomic_init(&pool->deques[i].bottom, 0);
		pool->deques[i].has_owner = false;
	}
	return 0;
}

void mr_pool_free_deques(struct mr_pool *pool)
{
	mr_node_free(pool->deques, deques_bytes(pool), pool->launcher.node);
}

/* There are as many as there can be workers. */
static __rte_noinline void claim_deque(struct mr_worker *worker)
{
	struct mr_deque *deque = worker->pool->deques;

	mr_pool_lock(worker->pool);
	while (deque->has_owner)
		deque++;
	deque->has_owner = true;
	mr_pool_unlock(worker->pool);
	worker->deque = deque;
}

void mr_worker_give_up_deque(struct mr_worker *worker)
{
	if (worker->deque)
		worker->deque->has_owner = false;
}

static int state_of(const struct mr_subtask *subtask)
{
	return __atomic_load_n(&subtask->state, __ATOMIC_ACQUIRE);
}

static bool is_done(void *subtask)
{
	return state_of(subtask) == DONE;
}

static int compute(struct mr_subtask *subtask)
{
	int result = subtask->compute(subtask);

	return result < 0 ? result : 0;
}

/* On the thread that will join it, which is therefore not waiting. */
static void run_own(struct mr_subtask *subtask)
{
	subtask->error = compute(subtask);
	__atomic_store_n(&subtask->state, DONE, __ATOMIC_RELAXED);
}

static void finish_for_other(struct mr_subtask *subtask, int error)
{
	subtask->error = error;
	if (__atomic_exchange_n(&subtask->state, DONE, __ATOMIC_ACQ_REL) == AWAITED)
		mr_wake(subtask);
}

static void abort_for_other(void *subtask)
{
	finish_for_other(subtask, -ECONNABORTED);
}

/* Its owner is waiting, and must hear even if it ends this thread. */
static void run_for_other(struct mr_subtask *subtask)
{
	pthread_cleanup_push(abort_for_other, subtask);
	finish_for_other(subtask, compute(subtask));
	pthread_cleanup_pop(false);
}

/* The thief's interrupt was meant for its own task, not for this one. */
static void run_stolen(struct mr_worker *worker, struct mr_subtask *subtask)
{
	bool was_interrupted = mr_worker_clear_interrupt(worker);

	run_for_other(subtask);
	if (was_interrupted)
		mr_thread_interrupt(mr_thread_self());
}

static bool has_subtasks(const struct mr_pool *pool)
{
	for (unsigned i = 0; i < pool->options.max_size; i++)
		if (mr_deque_count(&pool->deques[i]) > 0)
			return true;
	return false;
}

static inline void alert_if_idle(struct mr_pool *pool)
{
	if (likely(!atomic_load(&pool->idle_count.value)) || atomic_load(&pool->searcher))
		return;
	mr_pool_lock(pool);
	mr_pool_unlock_and_alert(pool);
}

/* Starts after the last victim, so that thieves spread out. */
static bool steal_and_run(struct mr_worker *worker)
{
	struct mr_pool *pool = worker->pool;

	for (unsigned i = 0; i < pool->options.max_size; i++) {
		struct mr_deque *victim = &pool->deques[worker->steals++ % pool->options.max_size];
		struct mr_subtask *subtask = mr_deque_steal(victim);

		if (!subtask)
			continue;
		if (mr_deque_count(victim) > 0)
			alert_if_idle(pool);
		run_stolen(worker, subtask);
		return true;
	}
	return false;
}

static void steal_until_none(struct mr_worker *worker)
{
	while (steal_and_run(worker))
		continue;
}

int mr_fork(struct mr_subtask *subtask)
{
	struct mr_worker *worker = mr_current_worker;
	int64_t count;

	if (unlikely(!subtask || !subtask->compute))
		return -EINVAL;
	if (unlikely(!worker || !worker->deque)) {
		if (!worker || !worker->pool->deques || worker->has_retired)
			return -EPERM;
		claim_deque(worker);
	}
	if (unlikely(subtask->owner))
		return -EBUSY;
	subtask->owner = worker;
	subtask->state = FORKED;
	count = mr_deque_count(worker->deque);
	if (unlikely(count >= MR_DEQUE_SLOTS)) {
		run_own(subtask);
		return 0;
	}
	mr_deque_push(worker->deque, subtask, count == 0);
	alert_if_idle(worker->pool);
	return 0;
}

static void sleep_on(struct mr_subtask *subtask, int64_t timeout_ns)
{
	int expected = FORKED;

	__atomic_compare_exchange_n(&subtask->state, &expected, AWAITED, false, __ATOMIC_ACQ_REL,
				    __ATOMIC_ACQUIRE);
	mr_wait(&(struct mr_wait){ subtask, is_done, subtask,
				   .deadline_ns = mr_deadline_after(mr_now_ns(), timeout_ns),
				   .ignores_interrupts = true });
}

static bool is_done_or_can_help(void *subtask)
{
	return is_done(subtask) || has_subtasks(mr_current_worker->pool);
}

static __rte_noinline void help_until_done(struct mr_worker *worker, struct mr_subtask *subtask)
{
	int64_t nap_ns = FIRST_NAP_NS;

	while (!is_done(subtask)) {
		if (steal_and_run(worker) ||
		    mr_spin_until(is_done_or_can_help, subtask, MR_SPIN_NS))
			continue;
		sleep_on(subtask, nap_ns);
		nap_ns = RTE_MIN(nap_ns * 2, (int64_t)LONGEST_NAP_NS);
	}
}

int mr_join(struct mr_subtask *subtask)
{
	struct mr_worker *worker = mr_current_worker;

	if (unlikely(!subtask || !worker || subtask->owner != worker))
		return -EINVAL;
	while (!is_done(subtask)) {
		struct mr_subtask *newest = mr_deque_pop(worker->deque);

		if (likely(newest))
			run_own(newest);
		else
			help_until_done(worker, subtask);
	}
	subtask->owner = NULL;
	return subtask->error;
}

static struct mr_subtask *subtask_of(struct mr_task *task)
{
	return MR_CONTAINER_OF(task, struct invocation, task)->subtask;
}

static int run_invocation(struct mr_task *task)
{
	run_for_other(subtask_of(task));
	return 0;
}

static void drop_invocation(struct mr_task *task)
{
	finish_for_other(subtask_of(task), -ECANCELED);
}

int mr_pool_invoke(struct mr_pool *pool, struct mr_subtask *subtask)
{
	struct invocation invocation = { { .run = run_invocation, .discard = drop_invocation },
					 subtask };
	int error;

	if (!pool || !subtask || !subtask->compute)
		return -EINVAL;
	if (mr_loop_current())
		return -EDEADLK;
	if (subtask->owner)
		return -EBUSY;
	if (mr_pool_runs_caller(pool))
		return compute(subtask);
	subtask->state = FORKED;
	error = mr_execute(&pool->executor, &invocation.task);
	if (error)
		return error;
	sleep_on(subtask, MR_FOREVER);
	return subtask->error;
}

const struct mr_pool_kind mr_fork_join_kind = {
	.execute = mr_queued_execute,
	.next_task = mr_queued_next_task,
	.withdraw = mr_queued_withdraw,
	.has_loose_work = has_subtasks,
	.do_loose_work = steal_until_none,
};
