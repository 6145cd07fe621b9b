/* A call joined to its future: what submit and schedule hand to an executor. */
#ifndef MR_EXEC_JOB_H
#define MR_EXEC_JOB_H

#include <millrace/executor.h>
#include <millrace/thread.h>
#include <millrace/timer.h>

#include "exec/future.h"

enum mr_repetition { MR_ONCE, MR_FIXED_RATE, MR_FIXED_DELAY };

/* The executor owns one reference, which running or discarding timer.task gives up. */
struct mr_job {
	struct mr_future future;
	struct mr_call call;
	/* What runs: call, or a decoration of it. It is released even if the job is refused. */
	struct mr_call wrapper;
	/* Under the future's lock. The thread that is in the call. */
	struct mr_thread *runner;
	/* The job that runner was already inside, if any. */
	struct mr_job *outer;
	struct mr_executor *executor;
	uint8_t repetition;
	bool is_scheduled;
	/* Under the future's lock. Its loop has put it in the heap. */
	bool is_filed;
	/* Nobody was given the future, so a failure is logged. */
	bool is_unobserved;
	struct mr_timer timer;
	int64_t period_ns;
	const struct mr_clock *clock;
	/* Asks a loop to file or remove a scheduled job, or links a finished one in a list. */
	struct mr_task errand;
};

/* What the library's executors can do besides execute. Each is optional. */
struct mr_executor_ops {
	/* The loop that is to run the next job, and its listeners. */
	struct mr_loop *(*next_loop)(struct mr_executor *executor);
	/* Used in place of execute. */
	int (*submit)(struct mr_executor *executor, struct mr_job *job);
	/* Sets the job's clock and first deadline, and files it. */
	int (*schedule)(struct mr_executor *executor, struct mr_job *job, int64_t delay_ns);
	/* Under the future's lock. Files a periodic job again, after a run. */
	int (*repeat)(struct mr_executor *executor, struct mr_job *job);
	/* Under the future's lock. Returns true if it gave the executor's reference to the caller.
	 */
	bool (*unschedule)(struct mr_executor *executor, struct mr_job *job);
};

static inline struct mr_job *mr_job_of(struct mr_future *future)
{
	return MR_CONTAINER_OF(future, struct mr_job, future);
}

static inline struct mr_job *mr_job_of_task(const struct mr_task *task)
{
	return MR_CONTAINER_OF(task, struct mr_job, timer.task);
}

void mr_job_set_delay(struct mr_job *job, const struct mr_clock *clock, int64_t delay_ns);

/* For a scheduled job that may outlive its executor. If periodic, it has one run left. */
void mr_job_disown(struct mr_job *job);

/* Every job's timer.task.run. */
int mr_job_run(struct mr_task *task);

/* Ends a job that its executor cannot keep, taking the executor's reference. */
void mr_job_abandon(struct mr_job *job, int error);

/* For a thread that a call has ended: fails the jobs that it was inside. */
void mr_job_abandon_running(void);

/* The caller has locked the future, and found it pending and cancellable. */
void mr_job_cancel_and_unlock(struct mr_job *job, bool interrupt);

/* For a job whose future has no reference left. Releases its call too. */
void mr_job_free(struct mr_job *job);

/* mr_submit, with a watch that is in place before the call can finish. */
int mr_submit_watched(struct mr_executor *executor, struct mr_call call,
		      struct mr_future_watch *watch, struct mr_future **future);

void mr_log_task_failure(const char *executor_name, int error);

/* Runs task and returns its error, which is logged unless a future carries it. */
static inline int mr_task_run(struct mr_task *task, const char *executor_name)
{
	int (*run)(struct mr_task * task) = task->run;
	int result = run(task);

	if (likely(result >= 0))
		return 0;
	if (run != mr_job_run)
		mr_log_task_failure(executor_name, result);
	return result;
}

static inline bool mr_task_is_valid(const struct mr_task *task)
{
	return task && task->run;
}

#endif
