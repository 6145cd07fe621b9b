/* Takes a loop from the request to shut down through to TERMINATED. */
#include <errno.h>

#include <rte_common.h>

#include <millrace/log.h>

#include "exec/loop.h"
#include "exec/wait.h"

enum {
	/* How often a sleeping loop asks whether its I/O has drained. */
	DRAIN_CHECK_NS = 1000000,
	/* Completions may cause completions, but one that posts itself for ever must be stopped. */
	MOST_FINAL_ROUNDS = 1024,
};

enum mr_loop_state mr_loop_state(const struct mr_loop *loop)
{
	return atomic_load_explicit(&loop->state, memory_order_acquire);
}

bool mr_loop_is_shutting_down(const struct mr_loop *loop)
{
	return mr_loop_state(loop) >= MR_LOOP_SHUTTING_DOWN;
}

bool mr_loop_is_shutdown(const struct mr_loop *loop)
{
	return mr_loop_state(loop) >= MR_LOOP_SHUTDOWN;
}

bool mr_loop_is_terminated(const struct mr_loop *loop)
{
	return mr_loop_state(loop) == MR_LOOP_TERMINATED;
}

struct mr_future *mr_loop_termination(struct mr_loop *loop)
{
	return loop->termination;
}

static void advance_state(struct mr_loop *loop, enum mr_loop_state state)
{
	mr_loop_lock(loop);
	if (mr_loop_state(loop) < state)
		loop->state = state;
	loop->is_interrupted = true;
	mr_loop_unlock_and_wake(loop);
}

/* A loop that cannot get a thread to shut down on does so on the caller's. */
static bool start_or_terminate(struct mr_loop *loop)
{
	int error = mr_loop_start(loop);
	struct mr_loop *previous;
	bool is_threadless;

	if (!error)
		return true;
	pthread_mutex_lock(&loop->start_mutex);
	is_threadless = mr_loop_state(loop) == MR_LOOP_NOT_STARTED;
	if (is_threadless) {
		atomic_store(&loop->runner, mr_thread_self());
		advance_state(loop, MR_LOOP_SHUTDOWN);
	}
	pthread_mutex_unlock(&loop->start_mutex);
	if (!is_threadless)
		return true;
	previous = mr_loop_enter(loop);
	mr_loop_terminate(loop, error);
	mr_loop_leave(previous);
	atomic_store(&loop->runner, NULL);
	mr_wake(loop);
	return false;
}

bool mr_loop_may_end(const struct mr_loop *loop)
{
	if (loop->is_global)
		mr_log(MR_LOG_ERROR, "%s lasts as long as the process; create a loop of your own",
		       loop->name);
	return !loop->is_global;
}

bool mr_is_valid_shutdown(int64_t quiet_ns, int64_t timeout_ns)
{
	return quiet_ns >= 0 && timeout_ns >= quiet_ns;
}

int mr_loop_shutdown_gracefully(struct mr_loop *loop, int64_t quiet_ns, int64_t timeout_ns,
				struct mr_future **termination)
{
	if (!loop || !mr_is_valid_shutdown(quiet_ns, timeout_ns) || !mr_loop_may_end(loop))
		return -EINVAL;
	if (termination)
		*termination = loop->termination;
	if (!start_or_terminate(loop))
		return 0;
	mr_loop_lock(loop);
	if (!mr_loop_is_shutting_down(loop)) {
		loop->quiet_ns = quiet_ns;
		loop->shutdown_requested_ns = mr_clock_now_ns(mr_loop_time_source(loop));
		loop->shutdown_deadline_ns =
			mr_deadline_after(loop->shutdown_requested_ns, timeout_ns);
		loop->state = MR_LOOP_SHUTTING_DOWN;
		loop->is_interrupted = true;
	}
	mr_loop_unlock_and_wake(loop);
	return 0;
}

void mr_loop_shutdown(struct mr_loop *loop)
{
	if (loop && mr_loop_may_end(loop) && start_or_terminate(loop))
		advance_state(loop, MR_LOOP_SHUTDOWN);
}

static bool is_terminated(void *loop)
{
	return mr_loop_is_terminated(loop);
}

int mr_loop_await_termination(struct mr_loop *loop, int64_t timeout_ns)
{
	if (!loop)
		return -EINVAL;
	if (mr_current_loop && !mr_loop_is_terminated(loop))
		return -EDEADLK;
	return mr_wait(
		&(struct mr_wait){ loop, is_terminated, loop,
				   .deadline_ns = mr_deadline_after(mr_now_ns(), timeout_ns) });
}

int mr_loop_add_shutdown_hook(struct mr_loop *loop, struct mr_task *hook)
{
	int error = 0;

	if (!loop || !mr_task_is_valid(hook))
		return -EINVAL;
	mr_loop_lock(loop);
	if (loop->is_sealed) {
		error = -ESHUTDOWN;
	} else if (mr_task_is_listed(hook)) {
		error = -EALREADY;
	} else {
		mr_task_list_append(&loop->shutdown_hooks, hook);
		loop->is_interrupted |= mr_loop_is_shutting_down(loop);
	}
	mr_loop_unlock_and_wake(loop);
	return error;
}

int mr_loop_remove_shutdown_hook(struct mr_loop *loop, struct mr_task *hook)
{
	bool found;

	if (!loop || !hook)
		return -EINVAL;
	mr_loop_lock(loop);
	found = mr_task_list_remove(&loop->shutdown_hooks, hook);
	mr_loop_unlock(loop);
	return found ? 0 : -ENOENT;
}

/* Tasks go first, so that a write requested before the shutdown reaches its channel. */
void mr_loop_close_once(struct mr_loop *loop)
{
	struct mr_loop_io *io = loop->options.io;

	if (loop->has_closed)
		return;
	loop->has_closed = true;
	mr_loop_cancel_timers(loop, false);
	mr_loop_run_queued_tasks(loop);
	if (io && io->close_channels)
		io->close_channels(io);
	mr_loop_flush(loop);
}

static uint64_t end_of_quiet_ns(const struct mr_loop *loop)
{
	return mr_deadline_after(RTE_MAX(loop->shutdown_requested_ns, loop->last_task_ns),
				 loop->quiet_ns);
}

/* When a sleeping loop must next look at its shutdown. */
uint64_t mr_loop_shutdown_check_ns(const struct mr_loop *loop)
{
	uint64_t quiet_until_ns;

	if (mr_loop_is_shutdown(loop) || !loop->has_closed)
		return 0;
	quiet_until_ns = end_of_quiet_ns(loop);
	if (quiet_until_ns <= loop->now_ns)
		quiet_until_ns = loop->now_ns + DRAIN_CHECK_NS;
	return RTE_MIN(quiet_until_ns, loop->shutdown_deadline_ns);
}

static bool may_stop(struct mr_loop *loop)
{
	struct mr_loop_io *io = loop->options.io;

	if (mr_loop_is_shutdown(loop) || loop->now_ns >= loop->shutdown_deadline_ns)
		return true;
	return loop->now_ns >= end_of_quiet_ns(loop) &&
	       (!io || !io->is_drained || io->is_drained(io));
}

/* Returns whether the loop has now terminated. */
bool mr_loop_advance_shutdown(struct mr_loop *loop)
{
	if (!may_stop(loop))
		return false;
	mr_loop_terminate(loop, 0);
	return true;
}

static size_t run_round(struct mr_loop *loop)
{
	size_t ran = mr_loop_run_list(loop, &loop->timer_errands);

	ran += mr_loop_run_queued_tasks(loop);
	ran += mr_loop_run_list(loop, &loop->tail_tasks);
	return ran + mr_loop_run_list(loop, &loop->shutdown_hooks);
}

static void drain(struct mr_loop *loop)
{
	for (int round = 0; round < MOST_FINAL_ROUNDS; round++)
		if (!run_round(loop))
			return;
}

static void release_io(struct mr_loop *loop)
{
	struct mr_loop_io *io = loop->options.io;

	mr_loop_flush(loop);
	loop->is_releasing = true;
	if (io && io->release)
		io->release(io);
	loop->is_releasing = false;
}

void mr_loop_terminate(struct mr_loop *loop, int error)
{
	advance_state(loop, MR_LOOP_SHUTDOWN);
	mr_loop_close_once(loop);
	drain(loop);
	mr_loop_cancel_timers(loop, true);
	release_io(loop);
	drain(loop);

	mr_loop_lock(loop);
	loop->is_sealed = true;
	mr_loop_unlock(loop);
	run_round(loop);

	advance_state(loop, MR_LOOP_TERMINATED);
	mr_wake(loop);
	mr_future_complete(loop->termination, error, NULL);
}
