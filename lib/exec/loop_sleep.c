/* Puts an idle loop to sleep without missing work, and guards against a wait set that spins. */
#include <errno.h>
#include <string.h>

#include <rte_common.h>

#include <millrace/log.h>

#include "exec/loop.h"

enum {
	LONGEST_SLEEP_NS = 1000000000,
	/* A nearer timer is polled for, since waking takes a good part of this. */
	SHORTEST_SLEEP_NS = 500000,
	/* Up to this many empty wake-ups in a row are ordinary. */
	HARMLESS_EMPTY_WAKEUPS = 3,
};

static uint64_t next_duty_ns(struct mr_loop *loop)
{
	struct mr_loop_io *io = loop->options.io;
	uint64_t deadline_ns = loop->timers.first_deadline_ns;

	if (io && io->next_deadline_ns)
		deadline_ns = RTE_MIN(deadline_ns, io->next_deadline_ns(io));
	if (mr_loop_is_shutting_down(loop))
		deadline_ns = RTE_MIN(deadline_ns, mr_loop_shutdown_check_ns(loop));
	return deadline_ns;
}

/* Zero means not at all. A task-only loop on its default strategy has nothing to poll for. */
static uint64_t sleep_length_ns(struct mr_loop *loop)
{
	uint64_t deadline_ns = next_duty_ns(loop);
	uint64_t now_ns = mr_now_ns();
	uint64_t left_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 0;

	if (!loop->options.io && !loop->options.strategy)
		return deadline_ns == MR_NEVER ? MR_NEVER : left_ns;
	return left_ns <= SHORTEST_SLEEP_NS ? 0 : RTE_MIN(left_ns, (uint64_t)LONGEST_SLEEP_NS);
}

static bool has_waiting_work(const struct mr_loop *loop)
{
	return mr_loop_has_tasks(loop) || mr_task_list_count(&loop->timer_errands);
}

/* Under the lock, a submission either comes first and is seen, or comes second and sees this. */
static bool fall_asleep(struct mr_loop *loop)
{
	bool is_asleep;

	mr_loop_lock(loop);
	is_asleep = !loop->is_interrupted && !has_waiting_work(loop);
	loop->is_asleep = is_asleep;
	loop->is_interrupted = false;
	mr_loop_unlock(loop);
	return is_asleep;
}

bool mr_loop_sleep(struct mr_loop *loop)
{
	uint64_t length_ns = has_waiting_work(loop) ? 0 : sleep_length_ns(loop);
	bool woke_early;

	if (!length_ns || !fall_asleep(loop))
		return false;
	mr_gauge_add(&loop->sleeps, 1);
	woke_early = mr_wait_set_wait(&loop->wait_set, length_ns);
	mr_loop_lock(loop);
	loop->is_asleep = false;
	loop->is_interrupted = false;
	mr_loop_unlock(loop);
	return woke_early;
}

void mr_loop_interrupt(struct mr_loop *loop)
{
	mr_loop_lock(loop);
	loop->is_interrupted = true;
	mr_loop_unlock_and_wake(loop);
}

void mr_loop_count_empty_wakeup(struct mr_loop *loop)
{
	unsigned threshold = loop->options.rebuild_threshold;
	int error;

	if (++loop->empty_wakeups < threshold || threshold < HARMLESS_EMPTY_WAKEUPS)
		return;
	loop->empty_wakeups = 0;
	error = mr_wait_set_rebuild(&loop->wait_set);
	if (!error)
		mr_gauge_add(&loop->wait_set_rebuilds, 1);
	mr_log(MR_LOG_WARNING,
	       "%s woke %u times in a row for nothing; rebuilding its wait set: %s; read or "
	       "unwatch descriptors that stay ready",
	       loop->name, threshold, error ? strerror(-error) : "done");
}

void mr_loop_end_empty_wakeups(struct mr_loop *loop)
{
	if (loop->empty_wakeups > HARMLESS_EMPTY_WAKEUPS)
		mr_log(MR_LOG_INFO, "%s woke %u times in a row for nothing", loop->name,
		       loop->empty_wakeups);
	loop->empty_wakeups = 0;
}

int mr_loop_watch_fd(struct mr_loop *loop, int fd)
{
	if (!loop)
		return -EINVAL;
	return mr_loop_is_callers(loop) ? mr_wait_set_add(&loop->wait_set, fd) : -EPERM;
}

int mr_loop_unwatch_fd(struct mr_loop *loop, int fd)
{
	if (!loop)
		return -EINVAL;
	return mr_loop_is_callers(loop) ? mr_wait_set_remove(&loop->wait_set, fd) : -EPERM;
}
