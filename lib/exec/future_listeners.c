/* Tells a future's listeners of its progress and outcome: in order, on the right thread. */
#include <errno.h>
#include <stdlib.h>

#include "exec/future.h"
#include "exec/loop.h"

enum { MAX_NESTING = 8 };

/* The futures whose listeners this thread is inside, and notices left for it to deliver after. */
static _Thread_local struct {
	unsigned depth;
	struct mr_future *futures[MAX_NESTING];
	struct mr_task_list deferred;
} nesting;

struct progress_report {
	struct mr_task task;
	struct mr_future *promise;
	int64_t progress, total;
};

static struct mr_future_listener *first_listener(const struct mr_future *future)
{
	return atomic_load_explicit(&future->first_listener, memory_order_relaxed);
}

static void link_after(struct mr_future *future, struct mr_future_listener *before,
		       struct mr_future_listener *listener)
{
	if (before)
		before->next = listener;
	else
		atomic_store_explicit(&future->first_listener, listener, memory_order_relaxed);
}

static void unlink_listener(struct mr_future *future, struct mr_future_listener *listener)
{
	link_after(future, listener->prev, listener->next);
	if (listener->next)
		listener->next->prev = listener->prev;
	else
		future->last_listener = listener->prev;
	if (future->next_to_report_to == listener)
		future->next_to_report_to = listener->next;
	listener->future = NULL;
}

void mr_future_drop_listeners(struct mr_future *future)
{
	while (future->last_listener)
		unlink_listener(future, future->last_listener);
}

/* Takes the lock, held. The caller keeps future alive. */
static void run_listeners(struct mr_future *future)
{
	nesting.futures[nesting.depth++] = future;
	for (;;) {
		struct mr_future_listener *listener = first_listener(future);

		if (listener)
			unlink_listener(future, listener);
		mr_spin_unlock(&future->lock);
		if (listener)
			listener->on_done(listener, future);
		/* One that another thread adds unseen is that thread's to announce. */
		if (!first_listener(future))
			break;
		mr_spin_lock(&future->lock);
	}
	nesting.depth--;
}

/* Takes the lock, held. */
static void run_listeners_pinned(struct mr_future *future)
{
	bool has_reference;

	atomic_store_explicit(&future->is_pinned, true, memory_order_relaxed);
	run_listeners(future);
	has_reference = future->pin_has_reference;
	future->pin_has_reference = false;
	atomic_store_explicit(&future->is_pinned, false, memory_order_release);
	if (has_reference)
		mr_future_release(future);
}

static void run_noticed_listeners(struct mr_task *notice)
{
	struct mr_future *future = MR_CONTAINER_OF(notice, struct mr_future, notice);

	mr_spin_lock(&future->lock);
	/* The notice stands until the last has returned, or another thread would run the next. */
	while (first_listener(future)) {
		run_listeners(future);
		mr_spin_lock(&future->lock);
	}
	future->is_notice_posted = false;
	mr_spin_unlock(&future->lock);
	mr_future_release(future);
}

static void deliver_deferred(void)
{
	while (nesting.depth == 0 && nesting.deferred.first)
		run_noticed_listeners(mr_task_list_pop(&nesting.deferred));
}

/* A listener may step another loop, so even a task can begin at the full depth. */
static int deliver_notice(struct mr_task *notice)
{
	if (nesting.depth < MAX_NESTING)
		run_noticed_listeners(notice);
	else
		mr_task_list_append(&nesting.deferred, notice);
	deliver_deferred();
	return 0;
}

static bool belongs_elsewhere(const struct mr_future *future)
{
	if (!future->loop)
		return future->kind == MR_TERMINATION_FUTURE;
	return future->loop != mr_current_loop || nesting.depth == MAX_NESTING;
}

/* Takes one reference. */
static void post_notice_and_unlock(struct mr_future *future)
{
	future->is_notice_posted = true;
	future->notice.run = deliver_notice;
	mr_spin_unlock(&future->lock);
	if (belongs_elsewhere(future))
		mr_loop_deliver(future->loop, &future->notice);
	else
		deliver_notice(&future->notice);
}

void mr_future_leave_to_pin_and_unlock(struct mr_future *future)
{
	if (future->loop != mr_current_loop) {
		post_notice_and_unlock(future);
		return;
	}
	future->pin_has_reference = true;
	mr_spin_unlock(&future->lock);
}

static bool is_being_notified_here(const struct mr_future *future)
{
	for (unsigned i = 0; i < nesting.depth; i++)
		if (nesting.futures[i] == future)
			return true;
	return false;
}

/* A loop that is shut down may soon refuse the notice that ends a pin from outside. */
static bool can_pin_here(const struct mr_future *future)
{
	return future->loop && future->loop == mr_current_loop &&
	       !mr_loop_is_shutdown(future->loop);
}

void mr_future_notify_and_unlock(struct mr_future *future)
{
	if (!first_listener(future) || future->is_notice_posted || is_being_notified_here(future)) {
		mr_spin_unlock(&future->lock);
	} else if (nesting.depth < MAX_NESTING && can_pin_here(future)) {
		run_listeners_pinned(future);
		deliver_deferred();
	} else {
		mr_gauge_add(&future->references, 1);
		post_notice_and_unlock(future);
	}
}

int mr_future_listen(struct mr_future *future, struct mr_future_listener *listener)
{
	if (!future || !listener || !listener->on_done)
		return -EINVAL;
	mr_spin_lock(&future->lock);
	if (listener->future) {
		mr_spin_unlock(&future->lock);
		return -EBUSY;
	}
	listener->future = future;
	listener->next = NULL;
	listener->prev = future->last_listener;
	link_after(future, future->last_listener, listener);
	future->last_listener = listener;
	if (mr_future_is_done(future))
		mr_future_notify_and_unlock(future);
	else
		mr_spin_unlock(&future->lock);
	return 0;
}

int mr_future_unlisten(struct mr_future *future, struct mr_future_listener *listener)
{
	bool found;

	if (!future || !listener)
		return -EINVAL;
	mr_spin_lock(&future->lock);
	found = listener->future == future;
	if (found)
		unlink_listener(future, listener);
	mr_spin_unlock(&future->lock);
	return found ? 0 : -ENOENT;
}

/* Loop thread. Takes one reference. */
static void report_progress(struct mr_future *promise, int64_t progress, int64_t total)
{
	struct mr_future_listener *listener;

	promise->is_reporting = true;
	mr_spin_lock(&promise->lock);
	for (listener = first_listener(promise); listener; listener = promise->next_to_report_to) {
		promise->next_to_report_to = listener->next;
		if (!listener->on_progress)
			continue;
		mr_spin_unlock(&promise->lock);
		listener->on_progress(listener, promise, progress, total);
		mr_spin_lock(&promise->lock);
	}
	mr_spin_unlock(&promise->lock);
	promise->is_reporting = false;
	mr_future_release(promise);
}

static int deliver_report(struct mr_task *task)
{
	struct progress_report *report = MR_CONTAINER_OF(task, struct progress_report, task);

	report_progress(report->promise, report->progress, report->total);
	free(report);
	return 0;
}

static int post_report(struct mr_future *promise, int64_t progress, int64_t total)
{
	struct progress_report *report = malloc(sizeof(*report));
	int error;

	if (!report)
		return -ENOMEM;
	*report = (struct progress_report){
		{ .run = deliver_report }, mr_future_retain(promise), progress, total
	};
	error = mr_loop_offer(promise->loop, &report->task);
	if (error) {
		mr_future_release(promise);
		free(report);
	}
	return error;
}

int mr_promise_set_progress(struct mr_future *promise, int64_t progress, int64_t total)
{
	if (!promise || promise->kind != MR_PROGRESSIVE_PROMISE || progress < 0 ||
	    (total >= 0 && progress > total))
		return -EINVAL;
	if (mr_future_is_done(promise))
		return -EALREADY;
	if (total < 0)
		total = -1;
	if (promise->loop != mr_current_loop || promise->is_reporting)
		return post_report(promise, progress, total);
	report_progress(mr_future_retain(promise), progress, total);
	return 0;
}
