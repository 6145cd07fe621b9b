/*
 * The outcome of work that may not have finished. A promise is a future that you complete.
 *
 * Every function here may be called on any thread, and borrows the future unless it says
 * otherwise. Whoever is given a future owns one reference to it. A value is only a pointer:
 * the future never frees it.
 */
#ifndef MILLRACE_FUTURE_H
#define MILLRACE_FUTURE_H

#include <millrace/clock.h>

MR_BEGIN_DECLS

struct mr_future;
struct mr_loop;

enum mr_future_state {
	MR_FUTURE_PENDING,
	MR_FUTURE_SUCCEEDED,
	MR_FUTURE_FAILED,
	MR_FUTURE_CANCELLED,
};

/* Embed one in your own object, zeroed but for the callbacks, which borrow the future. */
struct mr_future_listener {
	void (*on_done)(struct mr_future_listener *listener, struct mr_future *future);
	/* Optional. A total of -1 means unknown. */
	void (*on_progress)(struct mr_future_listener *listener, struct mr_future *future,
			    int64_t progress, int64_t total);
	/* Private. */
	struct mr_future *future;
	struct mr_future_listener *next, *prev;
};

/*
 * Listeners run on loop. With none, they run one at a time on the thread that completes it, or
 * that adds one after the others have returned.
 */
int mr_promise_create(struct mr_future **promise, struct mr_loop *loop);

/* A promise that also takes mr_promise_set_progress. It needs a loop. */
int mr_promise_create_progressive(struct mr_future **promise, struct mr_loop *loop);

/* Futures that are done already. error is a negative errno. */
int mr_future_create_succeeded(struct mr_future **future, struct mr_loop *loop, void *value);
int mr_future_create_failed(struct mr_future **future, struct mr_loop *loop, int error);

/* Adds a reference, which the caller owns, and returns future. */
struct mr_future *mr_future_retain(struct mr_future *future);

/* Takes one reference. NULL is ignored. Releasing a task's future does not cancel the task. */
void mr_future_release(struct mr_future *future);

/* -EALREADY if done already; -EINVAL for a future that is no promise, or an error >= 0. */
int mr_promise_set_success(struct mr_future *promise, void *value);
int mr_promise_set_failure(struct mr_future *promise, int error);

/* The same, returning whether this call completed the promise. */
bool mr_promise_try_success(struct mr_future *promise, void *value);
bool mr_promise_try_failure(struct mr_future *promise, int error);

/* Makes mr_future_cancel fail from now on. Returns false if it is cancelled already. */
bool mr_promise_set_uncancellable(struct mr_future *promise);

/*
 * progress is 0 to total; a negative total means unknown. -EALREADY once done. From another
 * thread the report is a task on the loop, and -EAGAIN says that the ring had no room for it.
 */
int mr_promise_set_progress(struct mr_future *promise, int64_t progress, int64_t total);

/*
 * Returns whether this call cancelled future. A task that has not begun never will. One that is
 * running on a pool goes on, interrupted if you ask; one that is running on a loop cannot be
 * cancelled unless it is periodic.
 */
bool mr_future_cancel(struct mr_future *future, bool interrupt);

enum mr_future_state mr_future_state(const struct mr_future *future);
bool mr_future_is_done(const struct mr_future *future);

/* Never waits. 0 and the value (value may be NULL), the failure, -ECANCELED or -EINPROGRESS. */
int mr_future_result(const struct mr_future *future, void **value);

/* 0 once done, whatever the outcome; -ETIMEDOUT; -EINTR; -EDEADLK on any loop's thread. */
int mr_future_wait(struct mr_future *future, int64_t timeout_ns);

/* mr_future_wait, then mr_future_result. */
int mr_future_get(struct mr_future *future, int64_t timeout_ns, void **value);

/*
 * Borrows listener until on_done is called, which may be before this returns if future is done.
 * Listeners run once, in the order added, on the future's loop, or on the global loop if that has
 * terminated. -EBUSY if listener is in use. A promise that is freed while pending drops them.
 */
int mr_future_listen(struct mr_future *future, struct mr_future_listener *listener);

/* Gives listener back. -ENOENT if it was not added, or its on_done has been reached. */
int mr_future_unlisten(struct mr_future *future, struct mr_future_listener *listener);

/* Time left until a scheduled task's next run: 0 if that is due, or future is not scheduled. */
uint64_t mr_future_delay_ns(struct mr_future *future);

MR_END_DECLS

#endif
