#include "exec/job.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <millrace/log.h>

#include "exec/loop.h"

static const struct mr_executor_ops no_ops;
static _Thread_local struct mr_job *running_job;

static const struct mr_executor_ops *ops_of(const struct mr_executor *executor)
{
	return executor->ops ? executor->ops : &no_ops;
}

void mr_log_task_failure(const char *executor_name, int error)
{
	mr_log(MR_LOG_WARNING, "%s: a task failed: %s", executor_name, strerror(-error));
}

static struct mr_spare_jobs *spares_here(void)
{
	return mr_current_loop ? &mr_current_loop->spare_jobs : NULL;
}

void mr_job_free(struct mr_job *job)
{
	if (job->wrapper.release)
		job->wrapper.release(job->wrapper.arg);
	if (job->call.release)
		job->call.release(job->call.arg);
	mr_spare_jobs_put(spares_here(), job);
}

/* Takes the lock, held, and the executor's reference. */
static void end(struct mr_job *job, enum mr_future_state state, int error, void *value)
{
	struct mr_future *future = &job->future;

	if (mr_future_is_done(future))
		mr_spin_unlock(&future->lock);
	else
		mr_future_complete_and_unlock(future, state, error, value);
	if (state == MR_FUTURE_FAILED && job->is_unobserved)
		mr_log_task_failure(mr_current_loop ? mr_current_loop->name : mr_thread_name(),
				    error);
	mr_future_release(future);
}

/* A shutdown cancels a job; any other reason that it cannot be kept is a failure. */
static void end_unkept(struct mr_job *job, int error)
{
	if (error == -ESHUTDOWN || error == -ECANCELED)
		end(job, MR_FUTURE_CANCELLED, -ECANCELED, NULL);
	else
		end(job, MR_FUTURE_FAILED, error, NULL);
}

void mr_job_abandon(struct mr_job *job, int error)
{
	mr_spin_lock(&job->future.lock);
	job->runner = NULL;
	end_unkept(job, error);
}

void mr_job_abandon_running(void)
{
	while (running_job) {
		struct mr_job *job = running_job;

		running_job = job->outer;
		mr_job_abandon(job, -ECONNABORTED);
	}
}

static void discard(struct mr_task *task)
{
	mr_job_abandon(mr_job_of_task(task), -ECANCELED);
}

static bool begin(struct mr_job *job)
{
	struct mr_future *future = &job->future;
	bool is_wanted;

	mr_spin_lock(&future->lock);
	is_wanted = !mr_future_is_done(future);
	if (is_wanted) {
		job->runner = mr_thread_self();
		future->is_uncancellable = future->loop && job->repetition == MR_ONCE;
	}
	mr_spin_unlock(&future->lock);
	return is_wanted;
}

/* Takes the lock, held: a cancellation finds the job either running or filed. */
static void repeat(struct mr_job *job)
{
	uint64_t from_ns = job->repetition == MR_FIXED_RATE ? job->timer.deadline_ns
							    : mr_clock_now_ns(job->clock);
	int error;

	job->timer.deadline_ns = mr_deadline_after(from_ns, job->period_ns);
	error = job->executor->ops->repeat(job->executor, job);
	if (error)
		end_unkept(job, error);
	else
		mr_spin_unlock(&job->future.lock);
}

int mr_job_run(struct mr_task *task)
{
	struct mr_job *job = mr_job_of_task(task);
	void *value = NULL;
	int result;

	if (!begin(job)) {
		mr_future_release(&job->future);
		return 0;
	}
	job->outer = running_job;
	running_job = job;
	result = job->wrapper.fn(job->wrapper.arg, &value);
	running_job = job->outer;
	mr_spin_lock(&job->future.lock);
	job->runner = NULL;
	if (result < 0)
		end(job, MR_FUTURE_FAILED, result, NULL);
	else if (job->repetition == MR_ONCE || mr_future_is_done(&job->future))
		end(job, MR_FUTURE_SUCCEEDED, 0, value);
	else if (job->is_scheduled)
		repeat(job);
	else
		end_unkept(job, -ECANCELED);
	return result;
}

void mr_job_cancel_and_unlock(struct mr_job *job, bool interrupt)
{
	bool was_removed = job->is_scheduled && !job->runner &&
			   job->executor->ops->unschedule(job->executor, job);

	if (interrupt && job->runner && !job->future.loop)
		mr_thread_interrupt(job->runner);
	/* The caller borrows a reference too, unless it is the executor's: then release decides. */
	if (was_removed && mr_gauge_get(&job->future.references) > 1) {
		mr_gauge_add(&job->future.references, -1);
		was_removed = false;
	}
	mr_future_complete_and_unlock(&job->future, MR_FUTURE_CANCELLED, -ECANCELED, NULL);
	if (was_removed)
		mr_future_release(&job->future);
}

static struct mr_job *create(struct mr_executor *executor, const struct mr_call *call,
			     bool is_observed)
{
	const struct mr_executor_ops *ops = ops_of(executor);
	struct mr_job *job = mr_spare_jobs_take(spares_here());
	struct mr_loop *loop;

	if (!job)
		return NULL;
	loop = ops->next_loop ? ops->next_loop(executor) : NULL;
	mr_future_init(&job->future, MR_JOB_FUTURE, loop);
	mr_gauge_set(&job->future.references, is_observed ? 2 : 1);
	job->call = (struct mr_call){ call->fn, call->arg, call->release };
	job->wrapper = (struct mr_call){ call->fn, call->arg, NULL };
	job->runner = NULL;
	job->executor = loop ? mr_loop_executor(loop) : executor;
	job->repetition = MR_ONCE;
	job->is_scheduled = false;
	job->is_unobserved = !is_observed;
	job->timer = (struct mr_timer){ .task = { .run = mr_job_run, .discard = discard } };
	job->errand.next = NULL;
	return job;
}

/* Gives the caller its future, or unmakes a job that was refused. */
static int conclude(struct mr_job *job, int error, struct mr_future **future)
{
	if (error < 0) {
		job->call.release = NULL;
		mr_gauge_set(&job->future.references, 1);
		mr_future_release(&job->future);
		return error;
	}
	if (future)
		*future = &job->future;
	return 0;
}

int mr_execute(struct mr_executor *executor, struct mr_task *task)
{
	return executor && mr_task_is_valid(task) ? executor->execute(executor, task) : -EINVAL;
}

int mr_submit_watched(struct mr_executor *executor, struct mr_call call,
		      struct mr_future_watch *watch, struct mr_future **future)
{
	struct mr_job *job;

	if (!executor || !call.fn)
		return -EINVAL;
	job = create(executor, &call, future != NULL);
	if (!job)
		return -ENOMEM;
	job->future.watch = watch;
	job->is_unobserved = !future && !watch;
	executor = job->executor;
	if (ops_of(executor)->submit)
		return conclude(job, executor->ops->submit(executor, job), future);
	return conclude(job, executor->execute(executor, &job->timer.task), future);
}

int mr_submit(struct mr_executor *executor, struct mr_call call, struct mr_future **future)
{
	return mr_submit_watched(executor, call, NULL, future);
}

/* A task dressed as a call. */
struct task_call {
	struct mr_task *unrun;
	void *preset;
};

static int run_task_call(void *arg, void **result)
{
	struct task_call *call = arg;
	struct mr_task *task = call->unrun;

	call->unrun = NULL;
	*result = call->preset;
	return task->run(task);
}

static void release_task_call(void *arg)
{
	struct task_call *call = arg;

	if (call->unrun)
		mr_task_discard(call->unrun);
	free(call);
}

int mr_submit_task(struct mr_executor *executor, struct mr_task *task, void *preset,
		   struct mr_future **future)
{
	struct task_call *call;
	int error;

	if (!mr_task_is_valid(task))
		return -EINVAL;
	call = malloc(sizeof(*call));
	if (!call)
		return -ENOMEM;
	*call = (struct task_call){ task, preset };
	error = mr_submit(executor, (struct mr_call){ run_task_call, call, release_task_call },
			  future);
	if (error)
		free(call);
	return error;
}

static int schedule(struct mr_executor *executor, const struct mr_call *call, int64_t delay_ns,
		    enum mr_repetition repetition, int64_t period_ns, struct mr_future **future)
{
	struct mr_job *job;

	if (!executor)
		return -EINVAL;
	if (!ops_of(executor)->schedule && !ops_of(executor)->next_loop)
		return -ENOTSUP;
	if (!call || !call->fn || (repetition != MR_ONCE && period_ns <= 0))
		return -EINVAL;
	if (repetition != MR_ONCE && delay_ns < 0 && executor->ops->next_loop)
		return -EINVAL;
	job = create(executor, call, future != NULL);
	if (!job)
		return -ENOMEM;
	job->repetition = repetition;
	job->period_ns = period_ns;
	return conclude(job, job->executor->ops->schedule(job->executor, job, delay_ns), future);
}

int mr_schedule_call(struct mr_executor *executor, const struct mr_call *call, int64_t delay_ns,
		     struct mr_future **future)
{
	return schedule(executor, call, delay_ns, MR_ONCE, 0, future);
}

int mr_schedule_at_fixed_rate(struct mr_executor *executor, struct mr_call call, int64_t initial_ns,
			      int64_t period_ns, struct mr_future **future)
{
	return schedule(executor, &call, initial_ns, MR_FIXED_RATE, period_ns, future);
}

int mr_schedule_with_fixed_delay(struct mr_executor *executor, struct mr_call call,
				 int64_t initial_ns, int64_t delay_ns, struct mr_future **future)
{
	return schedule(executor, &call, initial_ns, MR_FIXED_DELAY, delay_ns, future);
}

void mr_job_set_delay(struct mr_job *job, const struct mr_clock *clock, int64_t delay_ns)
{
	job->is_scheduled = true;
	job->clock = clock;
	job->timer.deadline_ns = mr_deadline_after(mr_clock_now_ns(clock), delay_ns);
}

void mr_job_disown(struct mr_job *job)
{
	mr_spin_lock(&job->future.lock);
	job->is_scheduled = false;
	mr_spin_unlock(&job->future.lock);
}

uint64_t mr_future_delay_ns(struct mr_future *future)
{
	uint64_t deadline_ns = 0, now_ns = 0;
	struct mr_job *job;

	if (!future || future->kind != MR_JOB_FUTURE)
		return 0;
	job = mr_job_of(future);
	mr_spin_lock(&future->lock);
	if (job->is_scheduled && !mr_future_is_done(future)) {
		deadline_ns = job->timer.deadline_ns;
		now_ns = mr_clock_now_ns(job->clock);
	}
	mr_spin_unlock(&future->lock);
	return deadline_ns > now_ns ? deadline_ns - now_ns : 0;
}
