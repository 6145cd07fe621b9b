/* The inside of a future. */
#ifndef MR_EXEC_FUTURE_H
#define MR_EXEC_FUTURE_H

#include <millrace/future.h>
#include <millrace/task.h>

#include "base/gauge.h"
#include "base/spinlock.h"

enum mr_future_kind {
	MR_PROMISE,
	MR_PROGRESSIVE_PROMISE,
	/* The first member of an mr_job. */
	MR_JOB_FUTURE,
	/* Only the library completes it, and its listeners run on the global loop. */
	MR_TERMINATION_FUTURE,
};

/* Unlike a listener, this is told on the completing thread, at once. A future has one at most. */
struct mr_future_watch {
	void (*on_done)(struct mr_future_watch *watch, struct mr_future *future);
};

/* Written under lock. The outcome may be read without it once state says done. */
struct mr_future {
	struct mr_spinlock lock;
	_Atomic uint8_t state;
	uint8_t kind;
	bool is_uncancellable;
	bool has_sleepers;
	bool is_notice_posted;
	/* The loop's own: on_progress calls are under way. */
	bool is_reporting;
	/*
	 * Its loop is inside its listeners. This keeps it alive as a reference would, but ends
	 * without an atomic operation. If the listeners release the last reference, the pin takes
	 * it over.
	 */
	atomic_bool is_pinned;
	bool pin_has_reference;
	int error;
	struct mr_gauge references;
	void *value;
	struct mr_loop *loop;
	struct mr_future_watch *watch;
	_Atomic(struct mr_future_listener *) first_listener;
	struct mr_future_listener *last_listener;
	struct mr_future_listener *next_to_report_to;
	/* Carries the news to the thread where listeners run. */
	struct mr_task notice;
};

/* With one reference. */
void mr_future_init(struct mr_future *future, enum mr_future_kind kind, struct mr_loop *loop);

int mr_termination_create(struct mr_future **future);

/* Succeeds future if error is 0, and fails it otherwise. Returns false if it was done. */
bool mr_future_complete(struct mr_future *future, int error, void *value);

/* The caller has locked future and found it pending. */
void mr_future_complete_and_unlock(struct mr_future *future, enum mr_future_state state, int error,
				   void *value);

/* The caller has locked future, which is done. Gets its listeners run. */
void mr_future_notify_and_unlock(struct mr_future *future);

/* The caller has locked a pinned future. Takes its last reference, to release after the pin. */
void mr_future_leave_to_pin_and_unlock(struct mr_future *future);

/* Gives the listeners of a future that is being freed back to their owners. */
void mr_future_drop_listeners(struct mr_future *future);

/* Calls watch at once if future is done. */
void mr_future_watch(struct mr_future *future, struct mr_future_watch *watch);

/* Returns false if it is too late: the watch has been, or is about to be, called. */
bool mr_future_unwatch(struct mr_future *future);

/* mr_future_wait without the check for deadlock. */
int mr_future_sleep(struct mr_future *future, uint64_t deadline_ns);

#endif
