/* The ways that tasks get into a loop, and out again unrun. */
#include <errno.h>

#include <rte_common.h>

#include "exec/loop.h"

static __rte_noinline void unlock_and_wake_sleeper(struct mr_loop *loop)
{
	loop->is_asleep = false;
	mr_gauge_add(&loop->wakeups, 1);
	/* The task may run, and its owner destroy the loop, as soon as the lock is free. */
	mr_loop_retain(loop);
	mr_loop_unlock(loop);
	mr_wait_set_wake(&loop->wait_set);
	mr_loop_release(loop);
}

void mr_loop_unlock_and_wake(struct mr_loop *loop)
{
	if (unlikely(loop->is_asleep))
		unlock_and_wake_sleeper(loop);
	else
		mr_loop_unlock(loop);
}

static int start_and_lock(struct mr_loop *loop)
{
	int error = likely(mr_loop_state(loop) != MR_LOOP_NOT_STARTED) ? 0 : mr_loop_start(loop);

	if (!error)
		mr_loop_lock(loop);
	return error;
}

/* Holds the lock if it returns 0. */
int mr_loop_lock_for_submission(struct mr_loop *loop)
{
	int error = start_and_lock(loop);

	if (error || likely(!mr_loop_is_shutdown(loop)))
		return error;
	if (loop == mr_current_loop && loop->is_releasing)
		return 0;
	mr_loop_unlock(loop);
	return -ESHUTDOWN;
}

static inline int enqueue_under_lock(struct mr_loop *loop, struct mr_task *task, bool wakes)
{
	int error = mr_loop_lock_for_submission(loop);

	if (error)
		return error;
	error = mr_task_queue_push(&loop->tasks, task);
	if (!error && loop == mr_current_loop)
		mr_task_queue_share_room(&loop->tasks);
	/* A ring full of lazy tasks needs the loop too. */
	if (wakes || error)
		mr_loop_unlock_and_wake(loop);
	else
		mr_loop_unlock(loop);
	return error;
}

static inline int enqueue(struct mr_loop *loop, struct mr_task *task, bool wakes)
{
	if (loop == mr_current_loop && mr_loop_state(loop) == MR_LOOP_STARTED &&
	    mr_task_queue_push_own(&loop->tasks, task))
		return 0;
	return enqueue_under_lock(loop, task, wakes);
}

static int counted(struct mr_loop *loop, int error)
{
	if (unlikely(error))
		atomic_fetch_add_explicit(&loop->tasks_refused, 1, memory_order_relaxed);
	return error;
}

static __rte_noinline int reject(struct mr_loop *loop, struct mr_task *task, int error)
{
	const struct mr_loop_options *options = &loop->options;

	for (unsigned i = 0; error == -EAGAIN && i < options->backoff_retries; i++) {
		if (mr_sleep(options->backoff_ns) < 0)
			break;
		error = enqueue(loop, task, true);
	}
	if (error == -EAGAIN && options->on_full)
		error = options->on_full(loop, task, options->arg);
	return counted(loop, error);
}

static inline int execute(struct mr_loop *loop, struct mr_task *task, bool wakes)
{
	int error;

	if (!loop || !mr_task_is_valid(task))
		return -EINVAL;
	error = enqueue(loop, task, wakes);
	return likely(!error) ? 0 : reject(loop, task, error);
}

int mr_loop_execute(struct mr_loop *loop, struct mr_task *task)
{
	return execute(loop, task, true);
}

int mr_loop_execute_lazily(struct mr_loop *loop, struct mr_task *task)
{
	return execute(loop, task, false);
}

int mr_loop_offer(struct mr_loop *loop, struct mr_task *task)
{
	if (!loop || !mr_task_is_valid(task))
		return -EINVAL;
	return counted(loop, enqueue(loop, task, true));
}

int mr_loop_post_urgent(struct mr_loop *loop, struct mr_task *task)
{
	int error = loop && mr_task_is_valid(task) ? start_and_lock(loop) : -EINVAL;

	if (error)
		return error;
	if (loop->is_sealed)
		error = -ESHUTDOWN;
	else
		mr_task_queue_force(&loop->tasks, task);
	mr_loop_unlock_and_wake(loop);
	return error;
}

void mr_loop_deliver(struct mr_loop *loop, struct mr_task *task)
{
	if (mr_loop_post_urgent(loop, task) < 0 && mr_loop_post_urgent(mr_loop_global(), task) < 0)
		mr_task_run(task, mr_thread_name());
}

int mr_loop_execute_tail(struct mr_loop *loop, struct mr_task *task)
{
	int error = loop && mr_task_is_valid(task) ? mr_loop_lock_for_submission(loop) : -EINVAL;

	if (error)
		return error;
	if (mr_task_is_listed(task))
		error = -EALREADY;
	else if (mr_task_list_count(&loop->tail_tasks) >= loop->options.max_pending_tasks)
		error = counted(loop, -EAGAIN);
	else
		mr_task_list_append(&loop->tail_tasks, task);
	mr_loop_unlock_and_wake(loop);
	return error;
}

/* Runs no more than are listed now, so that a task which lists itself again waits a turn. */
size_t mr_loop_run_list(struct mr_loop *loop, struct mr_task_list *list)
{
	size_t count = mr_task_list_count(list);

	for (size_t ran = 0; ran < count; ran++) {
		struct mr_task *task;

		mr_loop_lock(loop);
		task = mr_task_list_pop(list);
		mr_loop_unlock(loop);
		if (!task)
			return ran;
		mr_loop_run_task(loop, task);
	}
	return count;
}

size_t mr_loop_pending_tasks(const struct mr_loop *loop)
{
	return mr_task_queue_count(&loop->tasks) + mr_task_list_count(&loop->tail_tasks);
}

bool mr_loop_has_tasks(const struct mr_loop *loop)
{
	return mr_loop_pending_tasks(loop) > 0;
}

struct mr_task *mr_loop_peek_task(struct mr_loop *loop)
{
	return mr_loop_is_callers(loop) ? mr_task_queue_peek(&loop->tasks) : NULL;
}

struct mr_task *mr_loop_poll_task(struct mr_loop *loop)
{
	return mr_loop_is_callers(loop) ? mr_task_queue_pop(&loop->tasks) : NULL;
}

int mr_loop_remove_task(struct mr_loop *loop, struct mr_task *task)
{
	bool was_tail;

	if (!loop || !task)
		return -EINVAL;
	if (!mr_loop_is_callers(loop))
		return -EPERM;
	mr_loop_lock(loop);
	was_tail = mr_task_list_remove(&loop->tail_tasks, task);
	mr_loop_unlock(loop);
	return was_tail || mr_task_queue_remove(&loop->tasks, task) ? 0 : -ENOENT;
}
