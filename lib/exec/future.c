#include "exec/future.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "base/compat.h"
#include "exec/job.h"
#include "exec/loop.h"
#include "exec/wait.h"

void mr_future_init(struct mr_future *future, enum mr_future_kind kind, struct mr_loop *loop)
{
	/* Piece by piece: to clear it whole, GCC picks a string instruction that is slow to start.
	 */
	memset(future, 0, offsetof(struct mr_future, notice));
	future->kind = kind;
	future->loop = loop;
	future->notice.next = NULL;
	mr_gauge_set(&future->references, 1);
	if (loop)
		mr_loop_retain(loop);
}

static int create(struct mr_future **future, enum mr_future_kind kind, struct mr_loop *loop)
{
	if (!future)
		return -EINVAL;
	*future = malloc(sizeof(**future));
	if (!*future)
		return -ENOMEM;
	mr_future_init(*future, kind, loop);
	return 0;
}

int mr_promise_create(struct mr_future **promise, struct mr_loop *loop)
{
	return create(promise, MR_PROMISE, loop);
}

int mr_promise_create_progressive(struct mr_future **promise, struct mr_loop *loop)
{
	return loop ? create(promise, MR_PROGRESSIVE_PROMISE, loop) : -EINVAL;
}

int mr_termination_create(struct mr_future **future)
{
	int error = create(future, MR_TERMINATION_FUTURE, NULL);

	if (!error)
		(*future)->is_uncancellable = true;
	return error;
}

int mr_future_create_succeeded(struct mr_future **future, struct mr_loop *loop, void *value)
{
	int error = mr_promise_create(future, loop);

	return error ? error : mr_promise_set_success(*future, value);
}

int mr_future_create_failed(struct mr_future **future, struct mr_loop *loop, int error)
{
	int result = error < 0 ? mr_promise_create(future, loop) : -EINVAL;

	return result ? result : mr_promise_set_failure(*future, error);
}

struct mr_future *mr_future_retain(struct mr_future *future)
{
	mr_spin_lock(&future->lock);
	mr_gauge_add(&future->references, 1);
	mr_spin_unlock(&future->lock);
	return future;
}

static bool is_pinned(const struct mr_future *future)
{
	return atomic_load_explicit(&future->is_pinned, memory_order_acquire);
}

/* The lock is read first for a pin that is beginning, and last for an owner that is leaving. */
static bool is_sole_user(const struct mr_future *future)
{
	return !mr_spinlock_is_held(&future->lock) && !is_pinned(future) &&
	       mr_gauge_get(&future->references) == 1 && !mr_spinlock_is_held(&future->lock);
}

static bool drop_reference(struct mr_future *future)
{
	bool was_last;

	if (is_sole_user(future))
		return true;
	mr_spin_lock(&future->lock);
	was_last = mr_gauge_get(&future->references) == 1;
	if (was_last && is_pinned(future)) {
		mr_future_leave_to_pin_and_unlock(future);
		return false;
	}
	mr_gauge_add(&future->references, -1);
	mr_spin_unlock(&future->lock);
	return was_last;
}

void mr_future_release(struct mr_future *future)
{
	struct mr_loop *loop;

	if (!future || !drop_reference(future))
		return;
	loop = future->loop;
	if (unlikely(future->last_listener))
		mr_future_drop_listeners(future);
	if (future->kind == MR_JOB_FUTURE)
		mr_job_free(mr_job_of(future));
	else
		free(future);
	if (loop)
		mr_loop_release(loop);
}

static __rte_noinline void tell_others_and_unlock(struct mr_future *future)
{
	struct mr_future_watch *watch = future->watch;
	bool has_sleepers = future->has_sleepers;

	future->watch = NULL;
	mr_gauge_add(&future->references, 1);
	mr_spin_unlock(&future->lock);
	if (has_sleepers)
		mr_wake(future);
	if (watch)
		watch->on_done(watch, future);
	mr_spin_lock(&future->lock);
	mr_future_notify_and_unlock(future);
	mr_future_release(future);
}

void mr_future_complete_and_unlock(struct mr_future *future, enum mr_future_state state, int error,
				   void *value)
{
	future->error = error;
	future->value = value;
	atomic_store_explicit(&future->state, state, memory_order_release);
	if (future->has_sleepers || future->watch)
		tell_others_and_unlock(future);
	else
		mr_future_notify_and_unlock(future);
}

/* Holds the lock if it returns true. */
static bool lock_if_pending(struct mr_future *future)
{
	mr_spin_lock(&future->lock);
	if (!mr_future_is_done(future))
		return true;
	mr_spin_unlock(&future->lock);
	return false;
}

bool mr_future_complete(struct mr_future *future, int error, void *value)
{
	if (!lock_if_pending(future))
		return false;
	mr_future_complete_and_unlock(future, error ? MR_FUTURE_FAILED : MR_FUTURE_SUCCEEDED, error,
				      value);
	return true;
}

static bool is_promise(const struct mr_future *future)
{
	return future && (future->kind == MR_PROMISE || future->kind == MR_PROGRESSIVE_PROMISE);
}

int mr_promise_set_success(struct mr_future *promise, void *value)
{
	if (!is_promise(promise))
		return -EINVAL;
	return mr_future_complete(promise, 0, value) ? 0 : -EALREADY;
}

int mr_promise_set_failure(struct mr_future *promise, int error)
{
	if (!is_promise(promise) || error >= 0)
		return -EINVAL;
	return mr_future_complete(promise, error, NULL) ? 0 : -EALREADY;
}

bool mr_promise_try_success(struct mr_future *promise, void *value)
{
	return mr_promise_set_success(promise, value) == 0;
}

bool mr_promise_try_failure(struct mr_future *promise, int error)
{
	return mr_promise_set_failure(promise, error) == 0;
}

bool mr_promise_set_uncancellable(struct mr_future *promise)
{
	if (!is_promise(promise))
		return false;
	if (!lock_if_pending(promise))
		return mr_future_state(promise) != MR_FUTURE_CANCELLED;
	promise->is_uncancellable = true;
	mr_spin_unlock(&promise->lock);
	return true;
}

bool mr_future_cancel(struct mr_future *future, bool interrupt)
{
	if (!future)
		return false;
	/* An old timer is out of the cache: fetch its lines together rather than one by one. */
	for (size_t at = MR_CACHE_LINE; at < sizeof(struct mr_job); at += MR_CACHE_LINE)
		MR_PREFETCH_TO_WRITE((void *)((uintptr_t)future + at));
	if (!lock_if_pending(future))
		return false;
	if (future->is_uncancellable) {
		mr_spin_unlock(&future->lock);
		return false;
	}
	if (future->kind == MR_JOB_FUTURE)
		mr_job_cancel_and_unlock(mr_job_of(future), interrupt);
	else
		mr_future_complete_and_unlock(future, MR_FUTURE_CANCELLED, -ECANCELED, NULL);
	return true;
}

void mr_future_watch(struct mr_future *future, struct mr_future_watch *watch)
{
	if (!lock_if_pending(future)) {
		watch->on_done(watch, future);
		return;
	}
	future->watch = watch;
	mr_spin_unlock(&future->lock);
}

bool mr_future_unwatch(struct mr_future *future)
{
	if (!lock_if_pending(future))
		return false;
	future->watch = NULL;
	mr_spin_unlock(&future->lock);
	return true;
}

enum mr_future_state mr_future_state(const struct mr_future *future)
{
	return atomic_load_explicit(&future->state, memory_order_acquire);
}

bool mr_future_is_done(const struct mr_future *future)
{
	return mr_future_state(future) != MR_FUTURE_PENDING;
}

int mr_future_result(const struct mr_future *future, void **value)
{
	if (!future)
		return -EINVAL;
	if (!mr_future_is_done(future))
		return -EINPROGRESS;
	if (value && !future->error)
		*value = future->value;
	return future->error;
}

static bool is_done(void *future)
{
	return mr_future_is_done(future);
}

int mr_future_sleep(struct mr_future *future, uint64_t deadline_ns)
{
	if (!lock_if_pending(future))
		return 0;
	future->has_sleepers = true;
	mr_spin_unlock(&future->lock);
	return mr_wait(&(struct mr_wait){ future, is_done, future, .deadline_ns = deadline_ns });
}

int mr_future_wait(struct mr_future *future, int64_t timeout_ns)
{
	uint64_t deadline_ns;

	if (!future)
		return -EINVAL;
	if (mr_future_is_done(future))
		return 0;
	if (mr_loop_current())
		return -EDEADLK;
	deadline_ns = mr_deadline_after(mr_now_ns(), timeout_ns);
	if (mr_spin_until(is_done, future, RTE_MIN(timeout_ns, (int64_t)MR_SPIN_NS)))
		return 0;
	return mr_future_sleep(future, deadline_ns);
}

int mr_future_get(struct mr_future *future, int64_t timeout_ns, void **value)
{
	int error = mr_future_wait(future, timeout_ns);

	return error ? error : mr_future_result(future, value);
}
