/* Files and cancels a loop's timers. Only its thread touches the heap; others send errands. */
#include <errno.h>

#include "exec/loop.h"

enum { CANCELS_PER_TURN = 1024 };

static int count_refusal(struct mr_loop *loop, int error)
{
	if (unlikely(error == -EAGAIN))
		atomic_fetch_add_explicit(&loop->timers_refused, 1, memory_order_relaxed);
	return error;
}

static int file_timer(struct mr_loop *loop, struct mr_timer *timer)
{
	return count_refusal(loop, mr_timer_heap_add(&loop->timers, timer));
}

int mr_timer_start_at(struct mr_loop *loop, struct mr_timer *timer, uint64_t deadline_ns)
{
	if (!loop || !timer || !timer->task.run)
		return -EINVAL;
	if (!mr_loop_is_callers(loop))
		return -EPERM;
	if (timer->survives_shutdown ? mr_loop_is_shutdown(loop) : mr_loop_is_shutting_down(loop))
		return -ESHUTDOWN;
	if (mr_timer_is_pending(timer) && !mr_timer_heap_holds(&loop->timers, timer))
		return -EBUSY;
	timer->deadline_ns = deadline_ns;
	if (!mr_timer_is_pending(timer))
		return file_timer(loop, timer);
	mr_timer_heap_move(&loop->timers, timer);
	return 0;
}

int mr_timer_start(struct mr_loop *loop, struct mr_timer *timer, int64_t delay_ns)
{
	if (!loop)
		return -EINVAL;
	/* The time cached for this phase is old, and would make the timer early. */
	return mr_timer_start_at(
		loop, timer,
		mr_deadline_after(mr_clock_now_ns(mr_loop_time_source(loop)), delay_ns));
}

bool mr_timer_cancel(struct mr_loop *loop, struct mr_timer *timer)
{
	if (!loop || !timer || !mr_loop_is_callers(loop) ||
	    !mr_timer_heap_holds(&loop->timers, timer))
		return false;
	mr_timer_heap_remove(&loop->timers, timer);
	return true;
}

static int file_job(struct mr_loop *loop, struct mr_job *job)
{
	if (mr_loop_is_shutting_down(loop))
		return -ESHUTDOWN;
	return file_timer(loop, &job->timer);
}

/* A job can be in no other heap, so this need not wait to read its slot in this one. */
static bool unfile_job(struct mr_loop *loop, struct mr_job *job)
{
	if (!mr_timer_is_pending(&job->timer))
		return false;
	mr_timer_heap_remove(&loop->timers, &job->timer);
	return true;
}

/* Has the executor's reference. */
static int file_errand(struct mr_task *errand)
{
	struct mr_job *job = MR_CONTAINER_OF(errand, struct mr_job, errand);
	int error;

	mr_spin_lock(&job->future.lock);
	error = mr_future_is_done(&job->future) ? -ECANCELED : file_job(job->future.loop, job);
	job->is_filed = !error;
	job->future.loop->timers_to_come--;
	mr_spin_unlock(&job->future.lock);
	if (error)
		mr_job_abandon(job, error);
	return 0;
}

/* Has a reference of its own, since the timer may have come due meanwhile. */
static int remove_errand(struct mr_task *errand)
{
	struct mr_job *job = MR_CONTAINER_OF(errand, struct mr_job, errand);

	job->future.loop->timers_to_come++;
	if (unfile_job(job->future.loop, job))
		mr_future_release(&job->future);
	mr_future_release(&job->future);
	return 0;
}

/* Counts the timers as they will be once the errands have run. */
static bool is_full(const struct mr_loop *loop)
{
	int64_t to_come = loop->timers_to_come;

	return to_come + (int64_t)mr_gauge_get(&loop->timers.count) >= loop->options.max_timers;
}

static int send_to_be_filed(struct mr_loop *loop, struct mr_job *job)
{
	int error = mr_loop_lock_for_submission(loop);

	if (error)
		return error;
	if (is_full(loop)) {
		error = count_refusal(loop, -EAGAIN);
	} else {
		job->errand.run = file_errand;
		loop->timers_to_come++;
		mr_task_list_append(&loop->timer_errands, &job->errand);
	}
	mr_loop_unlock_and_wake(loop);
	return error;
}

int mr_loop_schedule_job(struct mr_executor *executor, struct mr_job *job, int64_t delay_ns)
{
	struct mr_loop *loop = job->future.loop;

	(void)executor;
	mr_job_set_delay(job, mr_loop_time_source(loop), delay_ns);
	/* Going behind waiting errands keeps equal deadlines in order of submission. */
	job->is_filed = loop == mr_current_loop && !mr_loop_is_shutting_down(loop) &&
			!mr_task_list_count(&loop->timer_errands);
	return job->is_filed ? file_timer(loop, &job->timer) : send_to_be_filed(loop, job);
}

int mr_loop_repeat_job(struct mr_executor *executor, struct mr_job *job)
{
	(void)executor;
	return file_job(job->future.loop, job);
}

bool mr_loop_unschedule_job(struct mr_executor *executor, struct mr_job *job)
{
	struct mr_loop *loop = job->future.loop;

	(void)executor;
	if (!job->is_filed)
		return false;
	if (loop == mr_current_loop)
		return unfile_job(loop, job);
	mr_loop_lock(loop);
	if (!loop->is_sealed) {
		job->errand.run = remove_errand;
		mr_gauge_add(&job->future.references, 1);
		loop->timers_to_come--;
		mr_task_list_append(&loop->timer_errands, &job->errand);
	}
	mr_loop_unlock(loop);
	return false;
}

static bool is_users(const struct mr_timer *timer, const void *arg)
{
	(void)arg;
	return !timer->survives_shutdown;
}

static void discard_timer(struct mr_loop *loop, struct mr_timer *timer)
{
	mr_timer_heap_remove(&loop->timers, timer);
	mr_task_discard(&timer->task);
}

bool mr_loop_thin_out_timers(struct mr_loop *loop)
{
	if (mr_loop_is_shutdown(loop) || mr_gauge_get(&loop->timers.count) <= CANCELS_PER_TURN)
		return false;
	if (!loop->timers_cursor)
		loop->timers_cursor = UINT32_MAX;
	for (unsigned i = 0; i < CANCELS_PER_TURN; i++) {
		struct mr_timer *timer = mr_timer_heap_walk(&loop->timers, &loop->timers_cursor);

		if (!timer)
			return false;
		if (!timer->survives_shutdown)
			discard_timer(loop, timer);
	}
	return true;
}

void mr_loop_cancel_timers(struct mr_loop *loop, bool survivors_too)
{
	struct mr_timer *timer;

	mr_timer_heap_promote(&loop->timers, is_users, NULL);
	while ((timer = mr_timer_heap_first(&loop->timers)) &&
	       (survivors_too || !timer->survives_shutdown))
		discard_timer(loop, timer);
}

uint64_t mr_loop_next_deadline_ns(struct mr_loop *loop)
{
	struct mr_loop *previous;

	if (!mr_loop_is_callers(loop))
		return MR_NEVER;
	previous = mr_loop_enter(loop);
	mr_loop_run_list(loop, &loop->timer_errands);
	mr_loop_leave(previous);
	return loop->timers.first_deadline_ns;
}

bool mr_loop_has_due_timer(struct mr_loop *loop)
{
	return mr_loop_next_deadline_ns(loop) <= mr_clock_now_ns(mr_loop_time_source(loop));
}
