/*
 * What loops, groups and pools have in common.
 *
 * Every function here may be called on any thread, and borrows the executor. One that fails has
 * changed nothing: -EINVAL, -EAGAIN (full), -ESHUTDOWN or -ENOMEM. Where a future is handed out,
 * the caller owns one reference; pass NULL for none, and a failure is logged instead.
 */
#ifndef MILLRACE_EXECUTOR_H
#define MILLRACE_EXECUTOR_H

#include <millrace/future.h>
#include <millrace/task.h>

MR_BEGIN_DECLS

/* To write your own, embed one and set execute. */
struct mr_executor {
	int (*execute)(struct mr_executor *executor, struct mr_task *task);
	/* Private. */
	const struct mr_executor_ops *ops;
};

/* Work that yields a result. */
struct mr_call {
	/* Returns 0, having set *result if there is one, or a negative errno. */
	int (*fn)(void *arg, void **result);
	void *arg;
	/* Optional. Called once for an accepted call, run or not, when its future is freed. */
	void (*release)(void *arg);
};

/* Queues task and makes no future. */
int mr_execute(struct mr_executor *executor, struct mr_task *task);

/* Queues call. The future yields its result or error. */
int mr_submit(struct mr_executor *executor, struct mr_call call, struct mr_future **future);

/* Queues task. The future yields preset or the task's error. If cancelled, task is discarded. */
int mr_submit_task(struct mr_executor *executor, struct mr_task *task, void *preset,
		   struct mr_future **future);

/* Runs a copy of call once, no sooner than delay_ns from now. -ENOTSUP without timers. */
int mr_schedule_call(struct mr_executor *executor, const struct mr_call *call, int64_t delay_ns,
		     struct mr_future **future);

/* The same, by value. Inline, because passing call on the stack would add an eighth to its cost. */
static inline int mr_schedule(struct mr_executor *executor, struct mr_call call, int64_t delay_ns,
			      struct mr_future **future)
{
	const struct mr_call copy = { call.fn, call.arg, call.release };

	return mr_schedule_call(executor, &copy, delay_ns, future);
}

/* Run n is due at initial_ns + n * period_ns. It repeats until it fails or is cancelled. */
int mr_schedule_at_fixed_rate(struct mr_executor *executor, struct mr_call call, int64_t initial_ns,
			      int64_t period_ns, struct mr_future **future);

/* Each run is due delay_ns after the last one ended. */
int mr_schedule_with_fixed_delay(struct mr_executor *executor, struct mr_call call,
				 int64_t initial_ns, int64_t delay_ns, struct mr_future **future);

/*
 * Not on a loop's thread (-EDEADLK). Runs calls, waits for them all, and returns 0 with futures[i]
 * for calls[i]. At the timeout it does mr_future_cancel, with an interrupt, on the rest. A refusal
 * or -EINTR cancels the calls that were accepted, and hands out no future.
 */
int mr_invoke_all(struct mr_executor *executor, const struct mr_call *calls, size_t count,
		  int64_t timeout_ns, struct mr_future **futures);

/*
 * Not on a loop's thread (-EDEADLK). Gives the first success, or else the last failure,
 * -ETIMEDOUT, -EINTR or a refusal. The other calls are cancelled, with an interrupt, and may still
 * be running when this returns: free their arguments in release.
 */
int mr_invoke_any(struct mr_executor *executor, const struct mr_call *calls, size_t count,
		  int64_t timeout_ns, void **result);

/* error is 0, the call's own, -ECANCELED if it was dropped, or -ECONNABORTED if its thread ended.
 */
typedef void (*mr_offload_done)(void *arg, int error, void *result);

/*
 * Runs call on executor, then done(call.arg, ...) on loop: exactly once, even if the ring is
 * full, and never inside this function. If loop has terminated by then, done runs on the global
 * loop with -ESHUTDOWN and the result, if any, so that it can free them. call.release follows.
 */
int mr_loop_offload(struct mr_loop *loop, struct mr_executor *executor, struct mr_call call,
		    mr_offload_done done);

MR_END_DECLS

#endif
