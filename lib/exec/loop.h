/* The inside of a loop, shared by the files that make it up. */
#ifndef MR_EXEC_LOOP_H
#define MR_EXEC_LOOP_H

#include <millrace/loop.h>

#include "base/timer_heap.h"
#include "exec/group.h"
#include "exec/job.h"
#include "exec/launcher.h"
#include "exec/load.h"
#include "exec/loop_references.h"
#include "exec/spare_jobs.h"
#include "exec/task_queue.h"
#include "exec/wait_set.h"

struct mr_loop {
	/* Its lock is "the lock" below. */
	struct mr_task_queue tasks;

	/* Read by every submitter and seldom written. */
	MR_OWN_LINES struct mr_executor executor;
	/* Changed under the lock, so a submission is wholly before or after a change. */
	_Atomic(enum mr_loop_state) state;
	/* Under the lock. A sealed loop refuses even urgent tasks. */
	bool is_sealed, is_asleep, is_interrupted;
	_Atomic unsigned io_ratio;
	struct mr_loop_options options;

	/* Under the lock. */
	MR_OWN_LINES struct mr_task_list tail_tasks;
	struct mr_task_list timer_errands;
	/* What those errands will add to the count of timers. Changed without the lock too. */
	_Atomic int64_t timers_to_come;
	struct mr_task_list shutdown_hooks;

	/* The loop thread's own. */
	MR_OWN_LINES uint64_t now_ns;
	struct mr_timer_heap timers;
	/* How far a shutdown has got with cancelling them. */
	uint32_t timers_cursor;
	uint64_t last_task_ns;
	uint64_t last_fetch_ns, next_fetch_ns;
	unsigned close_fetches;
	struct mr_spare_jobs spare_jobs;
	/* References taken less those dropped on this thread, which need no atomic operation. */
	int64_t local_references;
	unsigned empty_wakeups;
	bool is_turning, has_closed, is_releasing;
	struct mr_gauge tasks_run, sleeps, wait_set_rebuilds;
	struct mr_clock stepped_clock;
	struct mr_load load;

	MR_OWN_LINES _Atomic int64_t shared_references;
	_Atomic uint64_t tasks_refused, timers_refused;
	/* Under the lock. */
	struct mr_gauge wakeups;
	/* Written before the state says SHUTTING_DOWN. */
	int64_t quiet_ns;
	uint64_t shutdown_requested_ns, shutdown_deadline_ns;

	/* Held while starting, so that only one thread is launched. */
	MR_OWN_LINES pthread_mutex_t start_mutex;
	bool has_thread, is_global;
	pthread_t thread;
	atomic_bool has_run;
	_Atomic(const struct mr_thread *) runner;
	_Atomic int lcore;
	struct mr_launcher launcher;
	struct mr_wait_set wait_set;
	struct mr_future *termination;
	_Atomic(struct mr_group *) parent;
	struct mr_group as_group;
	struct mr_loop *self;
	char name[MR_NAME_SIZE];
};

extern _Thread_local struct mr_loop *mr_current_loop;

/*
 * Lets a test rig or simulator act as a stepped loop between its turns. Returns the loop that was
 * current, to pass to mr_loop_leave.
 */
struct mr_loop *mr_loop_enter(struct mr_loop *loop);
void mr_loop_leave(struct mr_loop *previous);

static inline void mr_loop_lock(struct mr_loop *loop)
{
	mr_spin_lock(&loop->tasks.lock);
}

static inline void mr_loop_unlock(struct mr_loop *loop)
{
	mr_spin_unlock(&loop->tasks.lock);
}

/* NULL for real time. */
static inline const struct mr_clock *mr_loop_time_source(const struct mr_loop *loop)
{
	return loop->options.placement == MR_LOOP_STEPPED ? &loop->stepped_clock : NULL;
}

/* Whether the caller may use what is the loop thread's own: between turns, its driver may. */
static inline bool mr_loop_is_callers(const struct mr_loop *loop)
{
	return likely(loop == mr_current_loop) || loop->options.placement == MR_LOOP_STEPPED ||
	       (loop->options.placement == MR_LOOP_ON_CALLER && !atomic_load(&loop->has_run));
}

/* Loop thread. */
static inline void mr_loop_run_task(struct mr_loop *loop, struct mr_task *task)
{
	if (unlikely(loop->load.is_timed))
		mr_loop_run_timed(loop, task);
	else
		mr_task_run(task, loop->name);
}

/* Any thread. Runs task on loop; failing that on the global loop; failing that, here. */
void mr_loop_deliver(struct mr_loop *loop, struct mr_task *task);

/* loop_submit.c */
int mr_loop_lock_for_submission(struct mr_loop *loop);
void mr_loop_unlock_and_wake(struct mr_loop *loop);
size_t mr_loop_run_list(struct mr_loop *loop, struct mr_task_list *list);

/* loop_timers.c */
int mr_loop_schedule_job(struct mr_executor *executor, struct mr_job *job, int64_t delay_ns);
int mr_loop_repeat_job(struct mr_executor *executor, struct mr_job *job);
bool mr_loop_unschedule_job(struct mr_executor *executor, struct mr_job *job);
void mr_loop_cancel_timers(struct mr_loop *loop, bool survivors_too);
/* Does a turn's share of that. False once few enough are left to cancel at once. */
bool mr_loop_thin_out_timers(struct mr_loop *loop);

/* loop_turn.c. mr_loop_body runs a started loop on this thread until it has terminated. */
void mr_loop_body(struct mr_loop *loop);
size_t mr_loop_run_queued_tasks(struct mr_loop *loop);
void mr_loop_flush(struct mr_loop *loop);

/* loop_sleep.c. mr_loop_sleep returns whether it was woken early for no reason that it knows. */
bool mr_loop_sleep(struct mr_loop *loop);
void mr_loop_count_empty_wakeup(struct mr_loop *loop);
void mr_loop_end_empty_wakeups(struct mr_loop *loop);

/* loop_shutdown.c. mr_loop_may_end logs why not. */
bool mr_loop_may_end(const struct mr_loop *loop);
void mr_loop_close_once(struct mr_loop *loop);
uint64_t mr_loop_shutdown_check_ns(const struct mr_loop *loop);
bool mr_loop_advance_shutdown(struct mr_loop *loop);
void mr_loop_terminate(struct mr_loop *loop, int error);
bool mr_is_valid_shutdown(int64_t quiet_ns, int64_t timeout_ns);

#endif
