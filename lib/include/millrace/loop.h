/*
 * An event loop: one thread that polls I/O and runs tasks and timers, each to completion.
 *
 * Every function borrows the loop, which must not have been destroyed.
 */
#ifndef MILLRACE_LOOP_H
#define MILLRACE_LOOP_H

#include <millrace/executor.h>
#include <millrace/thread.h>
#include <millrace/timer.h>

MR_BEGIN_DECLS

#define MR_DEFAULT_QUIET_NS INT64_C(2000000000)
#define MR_DEFAULT_SHUTDOWN_TIMEOUT_NS INT64_C(15000000000)

struct mr_group;
struct mr_loop;

/* What a loop polls, embedded in its provider. All run on the loop; only poll is required. */
struct mr_loop_io {
	/* Receives, dispatches and transmits; returns how much. Every turn, until SHUTDOWN. */
	unsigned (*poll)(struct mr_loop_io *io, uint64_t now_ns);
	/* After tasks or timers have run: sends what they queued. */
	void (*flush)(struct mr_loop_io *io);
	/* Once, when shutdown begins, after the tasks that were queued by then. */
	void (*close_channels)(struct mr_loop_io *io);
	/* SHUTDOWN waits for this as well as the quiet period, until the timeout. */
	bool (*is_drained)(struct mr_loop_io *io);
	/* Once, during termination. It may post tasks and complete futures. */
	void (*release)(struct mr_loop_io *io);
	/* The latest time to poll again, or MR_NEVER. Asked before each sleep. */
	uint64_t (*next_deadline_ns)(struct mr_loop_io *io);
};

enum mr_loop_placement {
	/* An ordinary thread, made by the first submission or mr_loop_start. */
	MR_LOOP_ON_THREAD,
	/* The EAL worker in .lcore, parked until then. Create and destroy it on the main lcore. */
	MR_LOOP_ON_LCORE,
	/* Whichever thread calls mr_loop_run. */
	MR_LOOP_ON_CALLER,
	/* Stepped by mr_loop_turn, on a virtual clock that starts at zero. */
	MR_LOOP_STEPPED,
};

enum mr_loop_state {
	MR_LOOP_NOT_STARTED,
	MR_LOOP_STARTED,
	MR_LOOP_SHUTTING_DOWN,
	MR_LOOP_SHUTDOWN,
	MR_LOOP_TERMINATED,
};

enum mr_select {
	/* Poll without sleeping. */
	MR_SELECT_BUSY_WAIT,
	/* Sleep until there is something to do. */
	MR_SELECT_SLEEP,
	/* Begin the turn again. */
	MR_SELECT_CONTINUE,
};

/* Runs on the loop as each turn begins. Returns an mr_select; anything else ends the loop. */
typedef int (*mr_select_strategy)(struct mr_loop *loop, void *arg);

/* Loop thread. The strategies that always give the same answer. */
int mr_select_busy_wait(struct mr_loop *loop, void *arg);
int mr_select_sleep(struct mr_loop *loop, void *arg);

/* Zero means defaults. */
struct mr_loop_options {
	/* Copied. By default "loop-N". */
	const char *name;
	/* Borrowed until the loop has terminated. NULL makes a task-only loop. */
	struct mr_loop_io *io;
	enum mr_loop_placement placement;
	unsigned lcore;
	struct mr_thread_factory thread;
	/* Where the loop's memory and thread go. By default its lcore's node, or anywhere. */
	bool has_numa_node;
	unsigned numa_node;
	/* The share of a busy turn that goes to I/O, 1 to 100. By default 50. */
	unsigned io_ratio;
	/* Calls sched_yield after an idle turn, for lcores that share a CPU. */
	bool yield_when_idle;
	/* 16 to 2^30, by default 65,535. */
	size_t max_pending_tasks;
	/* By default 2^24. */
	uint32_t max_timers;
	/* On a full ring, a caller that is not on a loop tries again this often, this far apart. */
	unsigned backoff_retries;
	int64_t backoff_ns;
	/* Then this runs, on the caller, and gives mr_loop_execute's result. By default -EAGAIN. */
	int (*on_full)(struct mr_loop *loop, struct mr_task *task, void *arg);
	/* By default a loop with I/O busy-waits, and a task-only loop sleeps when idle for 50 us.
	 */
	mr_select_strategy strategy;
	/* Empty wake-ups in a row that rebuild the wait set. By default 512; 1 or 2 means never. */
	unsigned rebuild_threshold;
	/* Passed to on_full and strategy. */
	void *arg;
};

struct mr_loop_stats {
	uint64_t tasks_run;
	uint64_t tasks_refused;
	uint64_t timers_pending;
	uint64_t timers_refused;
	uint64_t sleeps;
	uint64_t wakeups;
	uint64_t wait_set_rebuilds;
};

/* Any thread. options may be NULL. The caller owns the loop. Logs why it failed. */
int mr_loop_create(struct mr_loop **loop, const struct mr_loop_options *options);

/*
 * Any thread but the loop's. Takes loop: shuts it down at once, unless that has begun, and waits
 * for it to terminate. A loop that its caller drives terminates here. Its futures stay valid.
 */
void mr_loop_destroy(struct mr_loop *loop);

/* Any thread. Starts loop, as a submission would. If that fails it stays NOT_STARTED. */
int mr_loop_start(struct mr_loop *loop);

/* Runs an MR_LOOP_ON_CALLER loop on this thread until it terminates. -EBUSY if it has run. */
int mr_loop_run(struct mr_loop *loop);

/*
 * One thread at a time. One turn of an MR_LOOP_STEPPED loop, whose clock first moves up to now_ns.
 * Never blocks or reads a real clock. Returns whether anything was done.
 */
bool mr_loop_turn(struct mr_loop *loop, uint64_t now_ns);

/* Any thread. The loop that the caller is running in, or NULL. */
struct mr_loop *mr_loop_current(void);

/* Any thread. A task-only loop that cannot be shut down or destroyed; NULL if it cannot be made. */
struct mr_loop *mr_loop_global(void);

/* Any thread. Whether the caller, or the given thread, is running loop. */
bool mr_loop_in_loop(const struct mr_loop *loop);
bool mr_loop_runs_on(const struct mr_loop *loop, const struct mr_thread *thread);

/* Any thread. What they return is borrowed from loop. */
const char *mr_loop_name(const struct mr_loop *loop);
struct mr_loop_io *mr_loop_io(const struct mr_loop *loop);
struct mr_executor *mr_loop_executor(struct mr_loop *loop);
/* A stepped loop's clock, which a task may advance; otherwise NULL. */
struct mr_clock *mr_loop_clock(const struct mr_loop *loop);
/* The group that loop belongs to, or NULL. */
struct mr_group *mr_loop_parent(const struct mr_loop *loop);
/* loop, as a group of one. */
struct mr_group *mr_loop_as_group(struct mr_loop *loop);

/* Any thread. The lcore that runs loop, or -1. */
int mr_loop_lcore(const struct mr_loop *loop);

/* Loop thread. When the current phase of the turn began. Reads no clock. */
uint64_t mr_loop_now_ns(const struct mr_loop *loop);

/* Any thread. ratio is 1 to 100. */
int mr_loop_set_io_ratio(struct mr_loop *loop, unsigned ratio);
unsigned mr_loop_io_ratio(const struct mr_loop *loop);

/* Any thread. */
struct mr_loop_stats mr_loop_stats(const struct mr_loop *loop);

/* Any thread. Queues task, in order per caller. -EAGAIN if full, -ESHUTDOWN from SHUTDOWN on. */
int mr_loop_execute(struct mr_loop *loop, struct mr_task *task);

/* Any thread. As mr_loop_execute, but a sleeping loop is left asleep. */
int mr_loop_execute_lazily(struct mr_loop *loop, struct mr_task *task);

/* Any thread. As mr_loop_execute, but a full ring gives -EAGAIN with no back-off or on_full. */
int mr_loop_offer(struct mr_loop *loop, struct mr_task *task);

/*
 * Any thread. For completions and closes: queues task in order with the caller's other tasks,
 * however full the ring is. Do not post it again before it has begun to run. Once loop has
 * started, it fails only with -ESHUTDOWN, at the very end of termination.
 */
int mr_loop_post_urgent(struct mr_loop *loop, struct mr_task *task);

/* Any thread. Runs task once, after a turn's other tasks. -EALREADY if it is waiting to. */
int mr_loop_execute_tail(struct mr_loop *loop, struct mr_task *task);

/* Any thread. Tail tasks count. */
size_t mr_loop_pending_tasks(const struct mr_loop *loop);
bool mr_loop_has_tasks(const struct mr_loop *loop);

/* Loop thread. The next task, or NULL. Polling gives it to the caller, and it does not run. */
struct mr_task *mr_loop_peek_task(struct mr_loop *loop);
struct mr_task *mr_loop_poll_task(struct mr_loop *loop);

/* Loop thread. Gives a queued task or tail task back, unrun. -ENOENT if it is not queued. */
int mr_loop_remove_task(struct mr_loop *loop, struct mr_task *task);

/* Loop thread. When the first timer is due, or MR_NEVER. */
uint64_t mr_loop_next_deadline_ns(struct mr_loop *loop);
bool mr_loop_has_due_timer(struct mr_loop *loop);

/* Any thread. Ends the loop's current sleep, or else its next one. */
void mr_loop_interrupt(struct mr_loop *loop);

/* Loop thread. While watched, a readable fd ends sleeps. Borrows fd. At most 64 (-ENOSPC). */
int mr_loop_watch_fd(struct mr_loop *loop, int fd);
int mr_loop_unwatch_fd(struct mr_loop *loop, int fd);

/*
 * Any thread; returns at once. Closes channels and cancels timers, then goes on running tasks
 * until none has come for quiet_ns and the I/O has drained, or timeout_ns has passed. The first
 * call wins. termination, if not NULL, receives mr_loop_termination.
 */
int mr_loop_shutdown_gracefully(struct mr_loop *loop, int64_t quiet_ns, int64_t timeout_ns,
				struct mr_future **termination);

/* Any thread; returns at once. Refuses new tasks, runs the accepted ones, and terminates. */
void mr_loop_shutdown(struct mr_loop *loop);

/* Any thread. Borrowed from loop. Its listeners run on the global loop. */
struct mr_future *mr_loop_termination(struct mr_loop *loop);

/* Any thread. 0 once terminated; -ETIMEDOUT; -EINTR; -EDEADLK on any loop's thread. */
int mr_loop_await_termination(struct mr_loop *loop, int64_t timeout_ns);

/* Any thread. Borrows hook until it runs, once, on the loop, during shutdown. */
int mr_loop_add_shutdown_hook(struct mr_loop *loop, struct mr_task *hook);
int mr_loop_remove_shutdown_hook(struct mr_loop *loop, struct mr_task *hook);

/* Any thread. Each predicate means that state or a later one. */
enum mr_loop_state mr_loop_state(const struct mr_loop *loop);
bool mr_loop_is_shutting_down(const struct mr_loop *loop);
bool mr_loop_is_shutdown(const struct mr_loop *loop);
bool mr_loop_is_terminated(const struct mr_loop *loop);

MR_END_DECLS

#endif
