/* A loop's turn: strategy, I/O, timers, tasks, tail tasks, shutdown. */
#include <errno.h>

#include <rte_common.h>

#include <millrace/log.h>

#include "exec/loop.h"
#include "exec/wait.h"

enum {
	/* Reading the clock costs several small tasks. */
	RUNS_PER_BUDGET_CHECK = 64,
	/* A task-only loop polls this long after a task, since an answer often brings another. */
	LINGER_NS = 50000,
	/* Tasks are streaming in if this many come at once, or this many fetches come this close.
	 */
	STREAM_BURST = 16,
	STREAM_FETCHES = 256,
	STREAM_GAP_NS = 1000,
	/* The faster the stream, the longer it is left. */
	SHORTEST_PAUSE_NS = 2000,
	PAUSE_PER_TASK_NS = 32,
	LONGEST_PAUSE_NS = 8000,
};

int mr_select_busy_wait(struct mr_loop *loop, void *arg)
{
	(void)loop;
	(void)arg;
	return MR_SELECT_BUSY_WAIT;
}

int mr_select_sleep(struct mr_loop *loop, void *arg)
{
	(void)loop;
	(void)arg;
	return MR_SELECT_SLEEP;
}

static inline int consult_strategy(struct mr_loop *loop)
{
	if (loop->options.strategy)
		return loop->options.strategy(loop, loop->options.arg);
	if (loop->options.io || loop->now_ns < loop->last_task_ns + LINGER_NS)
		return MR_SELECT_BUSY_WAIT;
	return MR_SELECT_SLEEP;
}

static inline uint64_t read_clock(struct mr_loop *loop)
{
	loop->now_ns = mr_clock_now_ns(mr_loop_time_source(loop));
	return loop->now_ns;
}

static bool is_out_of_time(struct mr_loop *loop, size_t ran, uint64_t stop_ns)
{
	return ran % RUNS_PER_BUDGET_CHECK == 0 && stop_ns != MR_NEVER &&
	       read_clock(loop) >= stop_ns;
}

/* Timers started from here on wait for the next turn, even if due. */
static size_t run_due_timers(struct mr_loop *loop, uint64_t stop_ns)
{
	struct mr_timer_heap *timers = &loop->timers;
	uint64_t first_new_sequence = timers->next_sequence;
	uint64_t now_ns = RTE_MIN(loop->now_ns, MR_NEVER - 1);
	size_t ran = 0;

	if (timers->first_deadline_ns <= now_ns)
		mr_load_note_timer(&loop->load, timers->first_deadline_ns, now_ns);
	while (timers->first_deadline_ns <= now_ns) {
		struct mr_timer *timer = mr_timer_heap_first(timers);

		if (timer->sequence >= first_new_sequence)
			break;
		mr_timer_heap_remove(timers, timer);
		mr_loop_run_task(loop, &timer->task);
		if (is_out_of_time(loop, ++ran, stop_ns))
			break;
	}
	return ran;
}

/*
 * Each look at the ring takes cache lines from the thread that is filling it, and costs that
 * thread ten tasks' time. So a stream is left to gather between looks; a lone task is not.
 */
static void pace_fetching(struct mr_loop *loop)
{
	unsigned fetched = mr_task_queue_fetched(&loop->tasks);
	unsigned pause_ns = SHORTEST_PAUSE_NS + fetched * PAUSE_PER_TASK_NS;
	bool is_close = loop->now_ns - loop->last_fetch_ns < STREAM_GAP_NS;

	loop->close_fetches = is_close ? loop->close_fetches + 1 : 0;
	loop->last_fetch_ns = loop->now_ns;
	if (!mr_loop_time_source(loop) &&
	    (fetched >= STREAM_BURST || loop->close_fetches >= STREAM_FETCHES))
		loop->next_fetch_ns = loop->now_ns + RTE_MIN(pause_ns, (unsigned)LONGEST_PAUSE_NS);
}

static inline bool has_task_at_hand(struct mr_loop *loop)
{
	if (mr_task_queue_fetched(&loop->tasks))
		return true;
	if (loop->now_ns < loop->next_fetch_ns || !mr_task_queue_refill(&loop->tasks))
		return false;
	pace_fetching(loop);
	return true;
}

static size_t run_tasks(struct mr_loop *loop, size_t most, uint64_t stop_ns)
{
	size_t ran = 0;

	while (ran < most && (stop_ns == MR_NEVER ? mr_task_queue_peek(&loop->tasks) != NULL
						  : has_task_at_hand(loop))) {
		mr_loop_run_task(loop, mr_task_queue_pop(&loop->tasks));
		if (is_out_of_time(loop, ++ran, stop_ns))
			break;
	}
	mr_gauge_add(&loop->tasks_run, (int64_t)ran);
	return ran;
}

size_t mr_loop_run_queued_tasks(struct mr_loop *loop)
{
	return run_tasks(loop, mr_task_queue_count(&loop->tasks), MR_NEVER);
}

void mr_loop_flush(struct mr_loop *loop)
{
	struct mr_loop_io *io = loop->options.io;

	if (io && io->flush)
		io->flush(io);
}

/* When timers and tasks must give way to I/O again. The I/O phase began at now_ns. */
static uint64_t end_of_budget(struct mr_loop *loop, unsigned ratio)
{
	uint64_t io_start_ns = loop->now_ns;

	if (!loop->options.io || read_clock(loop) <= io_start_ns)
		return loop->now_ns;
	return loop->now_ns + (loop->now_ns - io_start_ns) * (100 - ratio) / ratio;
}

static bool run_timers_and_tasks(struct mr_loop *loop)
{
	unsigned ratio = mr_loop_io_ratio(loop);
	uint64_t stop_ns = end_of_budget(loop, ratio);
	size_t most_tasks = RTE_MAX(loop->options.max_pending_tasks, (size_t)RUNS_PER_BUDGET_CHECK);
	size_t errands, timers, tasks;

	if (ratio == 100) {
		stop_ns = MR_NEVER;
		most_tasks = mr_task_queue_count(&loop->tasks);
	}
	errands = mr_loop_run_list(loop, &loop->timer_errands);
	timers = run_due_timers(loop, stop_ns);
	tasks = run_tasks(loop, most_tasks, stop_ns);
	tasks += mr_loop_run_list(loop, &loop->tail_tasks);
	if (tasks)
		loop->last_task_ns = loop->now_ns;
	if (timers || tasks)
		mr_loop_flush(loop);
	return errands || timers || tasks;
}

static __rte_noinline bool finish_turn_in_shutdown(struct mr_loop *loop)
{
	uint64_t tasks_run = mr_gauge_get(&loop->tasks_run);
	bool worked = !loop->has_closed;

	if (!loop->has_closed && mr_loop_thin_out_timers(loop))
		return true;
	mr_loop_close_once(loop);
	worked |= run_timers_and_tasks(loop);
	if (mr_loop_run_list(loop, &loop->shutdown_hooks)) {
		worked = true;
		loop->last_task_ns = loop->now_ns;
		mr_loop_flush(loop);
	}
	/* The quiet period counts from the end of the last task, however long that took. */
	if (loop->last_task_ns == loop->now_ns || tasks_run != mr_gauge_get(&loop->tasks_run))
		loop->last_task_ns = read_clock(loop);
	return mr_loop_advance_shutdown(loop) || worked;
}

static inline bool has_more_than_io(struct mr_loop *loop)
{
	return has_task_at_hand(loop) || loop->timers.first_deadline_ns <= loop->now_ns ||
	       mr_task_list_count(&loop->tail_tasks) || mr_task_list_count(&loop->timer_errands);
}

static inline bool run_phases_at(struct mr_loop *loop, uint64_t now_ns)
{
	struct mr_loop_io *io = loop->options.io;
	bool worked = unlikely(loop->load.is_timed) ? mr_loop_poll_timed(loop) > 0
						    : io && io->poll(io, now_ns) > 0;

	if (unlikely(mr_loop_is_shutting_down(loop)))
		return finish_turn_in_shutdown(loop) || worked;
	if (!has_more_than_io(loop))
		return worked;
	worked |= run_timers_and_tasks(loop);
	if (unlikely(mr_loop_is_shutting_down(loop)))
		return finish_turn_in_shutdown(loop) || worked;
	return worked;
}

static inline bool run_phases(struct mr_loop *loop)
{
	struct mr_load *load = &loop->load;
	uint64_t now_ns = read_clock(loop);

	if (load->is_turn_open)
		mr_load_close_turn(load, now_ns);
	load->turn_began_ns = now_ns;
	load->is_turn_open = run_phases_at(loop, now_ns);
	return load->is_turn_open;
}

/* What follows is a wait, and no part of the last turn. */
static void close_turn(struct mr_loop *loop)
{
	if (loop->load.is_turn_open)
		mr_load_close_turn(&loop->load, mr_clock_now_ns(mr_loop_time_source(loop)));
}

static bool sleep_then_run_phases(struct mr_loop *loop)
{
	close_turn(loop);

	bool woke_early = mr_loop_sleep(loop);
	bool worked = run_phases(loop);

	if (woke_early && !worked)
		mr_loop_count_empty_wakeup(loop);
	else
		mr_loop_end_empty_wakeups(loop);
	return worked;
}

static void end_unexpectedly(void *arg)
{
	struct mr_loop *loop = arg;

	mr_log(MR_LOG_ERROR,
	       "%s ended unexpectedly; a task must not exit its thread, and a strategy must "
	       "return an mr_select",
	       loop->name);
	mr_loop_terminate(loop, -ECONNABORTED);
}

static __rte_noinline bool turn_without_busy_wait(struct mr_loop *loop, int choice)
{
	if (choice == MR_SELECT_SLEEP)
		return mr_loop_time_source(loop) ? run_phases(loop) : sleep_then_run_phases(loop);
	/* A strategy cannot hold off a shutdown. */
	if (choice == MR_SELECT_CONTINUE)
		return mr_loop_is_shutting_down(loop) && run_phases(loop);
	end_unexpectedly(loop);
	return true;
}

static inline bool turn(struct mr_loop *loop)
{
	int choice = consult_strategy(loop);

	if (likely(choice == MR_SELECT_BUSY_WAIT))
		return run_phases(loop);
	return turn_without_busy_wait(loop, choice);
}

bool mr_loop_turn(struct mr_loop *loop, uint64_t now_ns)
{
	struct mr_loop *previous;
	bool worked;

	if (!loop || !mr_loop_time_source(loop) || loop->is_turning || mr_loop_is_terminated(loop))
		return false;
	mr_loop_start(loop);
	if (now_ns > mr_clock_now_ns(&loop->stepped_clock))
		__atomic_store_n(&loop->stepped_clock.now_ns, now_ns, __ATOMIC_RELEASE);
	previous = mr_loop_enter(loop);
	loop->is_turning = true;
	worked = turn(loop);
	close_turn(loop);
	loop->is_turning = false;
	mr_loop_leave(previous);
	return worked;
}

static __rte_noinline void turn_until_terminated(struct mr_loop *loop)
{
	while (!mr_loop_is_terminated(loop))
		if (!turn(loop) && loop->options.yield_when_idle)
			sched_yield();
}

/* Also runs if a task ends the thread. */
static void leave_body(void *arg)
{
	struct mr_loop *loop = arg;

	mr_job_abandon_running();
	if (!mr_loop_is_terminated(loop))
		end_unexpectedly(loop);
	mr_loop_leave(NULL);
	atomic_store(&loop->runner, NULL);
	mr_wake(loop);
}

void mr_loop_body(struct mr_loop *loop)
{
	atomic_store(&loop->runner, mr_thread_self());
	mr_loop_enter(loop);
	pthread_cleanup_push(leave_body, loop);
	turn_until_terminated(loop);
	pthread_cleanup_pop(true);
}
