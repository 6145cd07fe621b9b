/* Makes, starts and frees loops, and answers questions about them. */
#include "exec/loop.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>

#include <rte_launch.h>
#include <rte_lcore.h>

#include <millrace/log.h>

#include "base/node_memory.h"
#include "exec/wait.h"

enum {
	DEFAULT_IO_RATIO = 50,
	/* A ring keeps one slot free, so this fills a power of two. */
	DEFAULT_MAX_PENDING_TASKS = 65535,
	LEAST_MAX_PENDING_TASKS = 16,
	DEFAULT_REBUILD_THRESHOLD = 512,
};

/* The owner's share of shared_references: no number of references taken locally can cancel it. */
static const int64_t owner_references = INT64_C(1) << 62;

_Thread_local struct mr_loop *mr_current_loop;

static struct mr_loop *loop_of(struct mr_executor *executor)
{
	return MR_CONTAINER_OF(executor, struct mr_loop, executor);
}

static int execute(struct mr_executor *executor, struct mr_task *task)
{
	return mr_loop_execute(loop_of(executor), task);
}

static const struct mr_executor_ops loop_ops = {
	.next_loop = loop_of,
	.schedule = mr_loop_schedule_job,
	.repeat = mr_loop_repeat_job,
	.unschedule = mr_loop_unschedule_job,
};

static const char *fault_in(const struct mr_loop_options *options)
{
	if (options->io && !options->io->poll)
		return "io has no poll function; give it one, or leave io NULL";
	if (options->io_ratio > 100)
		return "io_ratio is over 100; use 1 to 100";
	if (options->max_pending_tasks > MR_TASK_QUEUE_MAX)
		return "max_pending_tasks is too large; use at most 2^30";
	if (options->backoff_ns < 0)
		return "backoff_ns is negative; use 0 or more";
	if ((unsigned)options->placement > MR_LOOP_STEPPED)
		return "placement is unknown; use an mr_loop_placement";
	if (options->placement != MR_LOOP_ON_LCORE)
		return NULL;
	if (rte_lcore_count() == 0 || rte_lcore_id() != rte_get_main_lcore())
		return "only the main lcore can launch another; start EAL and create the loop "
		       "there";
	if (!rte_lcore_is_enabled(options->lcore) || options->lcore == rte_get_main_lcore())
		return "its lcore is not one of EAL's workers; add it to EAL's -l";
	return NULL;
}

static struct mr_loop_options with_defaults(struct mr_loop_options options)
{
	if (!options.io_ratio)
		options.io_ratio = DEFAULT_IO_RATIO;
	if (!options.max_pending_tasks)
		options.max_pending_tasks = DEFAULT_MAX_PENDING_TASKS;
	if (options.max_pending_tasks < LEAST_MAX_PENDING_TASKS)
		options.max_pending_tasks = LEAST_MAX_PENDING_TASKS;
	if (!options.max_timers)
		options.max_timers = MR_DEFAULT_MAX_TIMERS;
	if (!options.rebuild_threshold)
		options.rebuild_threshold = DEFAULT_REBUILD_THRESHOLD;
	if (!options.has_numa_node && options.placement == MR_LOOP_ON_LCORE) {
		options.has_numa_node = true;
		options.numa_node = rte_lcore_to_socket_id(options.lcore);
	}
	return options;
}

static void free_loop(struct mr_loop *loop)
{
	mr_task_queue_free(&loop->tasks);
	mr_timer_heap_free(&loop->timers);
	mr_spare_jobs_free(&loop->spare_jobs);
	mr_wait_set_close(&loop->wait_set);
	mr_future_release(loop->termination);
	pthread_mutex_destroy(&loop->start_mutex);
	mr_node_free(loop, sizeof(*loop), loop->launcher.node);
}

static bool has_started(void *loop)
{
	return mr_loop_state(loop) != MR_LOOP_NOT_STARTED;
}

/* Only the main lcore can launch another, so this is launched early and parks until needed. */
static int lcore_main(void *loop)
{
	mr_wait_until(loop, has_started, loop);
	mr_loop_body(loop);
	return 0;
}

static int acquire_resources(struct mr_loop *loop)
{
	const struct mr_loop_options *options = &loop->options;
	size_t limit = options->max_pending_tasks;
	int node = loop->launcher.node;
	int error;

	if (mr_task_queue_init(&loop->tasks, limit, limit, node) < 0 ||
	    mr_timer_heap_init(&loop->timers, options->max_timers, node) < 0 ||
	    mr_termination_create(&loop->termination) < 0)
		return -ENOMEM;
	mr_group_init(&loop->as_group, &loop->self, 1, loop->termination);
	if (options->placement == MR_LOOP_STEPPED)
		return 0;
	loop->now_ns = mr_now_ns();
	error = mr_wait_set_open(&loop->wait_set);
	if (error || options->placement != MR_LOOP_ON_LCORE)
		return error;
	return rte_eal_remote_launch(lcore_main, loop, options->lcore);
}

static struct mr_loop *allocate(const char *name, const struct mr_loop_options *options,
				const struct mr_launcher *launcher)
{
	struct mr_loop *loop = mr_node_alloc(sizeof(*loop), launcher->node);

	if (!loop)
		return NULL;
	memset(loop, 0, sizeof(*loop));
	memcpy(loop->name, name, sizeof(loop->name));
	loop->executor = (struct mr_executor){ execute, &loop_ops };
	loop->options = *options;
	loop->io_ratio = options->io_ratio;
	loop->shared_references = owner_references;
	loop->lcore = options->placement == MR_LOOP_ON_LCORE ? (int)options->lcore : -1;
	loop->launcher = *launcher;
	loop->self = loop;
	pthread_mutex_init(&loop->start_mutex, NULL);
	mr_wait_set_init(&loop->wait_set);
	return loop;
}

static const char *remedy_for(int error)
{
	if (error == -EBUSY)
		return "choose an idle lcore";
	return error == -ENOMEM ? "lower max_pending_tasks" : "raise the limit on open files";
}

int mr_loop_create(struct mr_loop **loop, const struct mr_loop_options *options)
{
	static _Atomic unsigned loop_count;
	struct mr_loop_options chosen = options ? *options : (struct mr_loop_options){ 0 };
	const char *fault = fault_in(&chosen);
	struct mr_launcher launcher;
	char name[MR_NAME_SIZE] = "";
	struct mr_loop *made;
	int error;

	if (!loop)
		return -EINVAL;
	mr_choose_name(name, chosen.name, "loop", &loop_count);
	if (fault) {
		mr_log(MR_LOG_ERROR, "%s: %s", name, fault);
		return -EINVAL;
	}
	chosen = with_defaults(chosen);
	if (mr_launcher_init(&launcher, name, &chosen.thread, chosen.has_numa_node,
			     chosen.numa_node) < 0)
		return -EINVAL;
	made = allocate(name, &chosen, &launcher);
	error = made ? acquire_resources(made) : -ENOMEM;
	if (error) {
		mr_log(MR_LOG_ERROR, "cannot create %s: %s; %s", name, strerror(-error),
		       remedy_for(error));
		if (made)
			free_loop(made);
		return error;
	}
	*loop = made;
	return 0;
}

static void thread_main(void *loop)
{
	/* By default the kernel may end each sleep 50 us late, to save power. */
	prctl(PR_SET_TIMERSLACK, 1UL);
	/* Waits for the starter, which sets the state once it knows that this thread exists. */
	mr_loop_start(loop);
	mr_loop_body(loop);
}

static int start_once(struct mr_loop *loop)
{
	if (has_started(loop))
		return 0;
	if (loop->options.placement == MR_LOOP_ON_THREAD) {
		int error =
			mr_launch(&loop->launcher, loop->name, thread_main, loop, &loop->thread);

		if (error)
			return error;
		loop->has_thread = true;
	}
	mr_loop_lock(loop);
	loop->state = MR_LOOP_STARTED;
	mr_loop_unlock(loop);
	mr_wake(loop);
	return 0;
}

int mr_loop_start(struct mr_loop *loop)
{
	int error;

	if (!loop)
		return -EINVAL;
	if (has_started(loop))
		return 0;
	pthread_mutex_lock(&loop->start_mutex);
	error = start_once(loop);
	pthread_mutex_unlock(&loop->start_mutex);
	return error;
}

int mr_loop_run(struct mr_loop *loop)
{
	if (!loop || loop->options.placement != MR_LOOP_ON_CALLER)
		return -EINVAL;
	if (mr_current_loop)
		return -EDEADLK;
	if (atomic_exchange(&loop->has_run, true))
		return -EBUSY;
	loop->lcore = rte_lcore_id() == LCORE_ID_ANY ? -1 : (int)rte_lcore_id();
	mr_loop_start(loop);
	mr_loop_body(loop);
	return 0;
}

static void drop_shared(struct mr_loop *loop, int64_t count)
{
	if (atomic_fetch_sub(&loop->shared_references, count) == count)
		free_loop(loop);
}

void mr_loop_retain(struct mr_loop *loop)
{
	if (loop == mr_current_loop)
		loop->local_references++;
	else
		atomic_fetch_add(&loop->shared_references, 1);
}

void mr_loop_release(struct mr_loop *loop)
{
	if (loop == mr_current_loop)
		loop->local_references--;
	else
		drop_shared(loop, 1);
}

static bool has_left(void *arg)
{
	struct mr_loop *loop = arg;

	return mr_loop_is_terminated(loop) && !atomic_load(&loop->runner);
}

static void terminate_here(struct mr_loop *loop)
{
	struct mr_loop *previous = mr_loop_enter(loop);

	if (!mr_loop_is_terminated(loop))
		mr_loop_terminate(loop, 0);
	mr_loop_leave(previous);
}

void mr_loop_destroy(struct mr_loop *loop)
{
	if (!loop || !mr_loop_may_end(loop))
		return;
	if (loop == mr_current_loop) {
		mr_log(MR_LOG_ERROR, "%s cannot destroy itself; do that from another thread",
		       loop->name);
		return;
	}
	if (!mr_loop_is_shutting_down(loop))
		mr_loop_shutdown(loop);
	if (mr_loop_is_callers(loop))
		terminate_here(loop);
	mr_wait_until(loop, has_left, loop);
	if (loop->has_thread)
		pthread_join(loop->thread, NULL);
	if (loop->options.placement == MR_LOOP_ON_LCORE)
		rte_eal_wait_lcore(loop->options.lcore);
	drop_shared(loop, owner_references - loop->local_references);
}

struct mr_loop *mr_loop_global(void)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static struct mr_loop *global;
	struct mr_loop *loop;

	pthread_mutex_lock(&mutex);
	if (!global && !mr_loop_create(&global, &(struct mr_loop_options){ .name = "global-loop" }))
		global->is_global = true;
	loop = global;
	pthread_mutex_unlock(&mutex);
	return loop;
}

struct mr_loop *mr_loop_enter(struct mr_loop *loop)
{
	struct mr_loop *previous = mr_current_loop;

	mr_current_loop = loop;
	return previous;
}

void mr_loop_leave(struct mr_loop *previous)
{
	mr_current_loop = previous;
}

struct mr_loop *mr_loop_current(void)
{
	return mr_current_loop;
}

bool mr_loop_in_loop(const struct mr_loop *loop)
{
	return loop && loop == mr_current_loop;
}

bool mr_loop_runs_on(const struct mr_loop *loop, const struct mr_thread *thread)
{
	if (thread == mr_thread_self())
		return mr_loop_in_loop(loop);
	return thread && thread == atomic_load(&loop->runner);
}

const char *mr_loop_name(const struct mr_loop *loop)
{
	return loop->name;
}

struct mr_loop_io *mr_loop_io(const struct mr_loop *loop)
{
	return loop->options.io;
}

struct mr_executor *mr_loop_executor(struct mr_loop *loop)
{
	return loop ? &loop->executor : NULL;
}

struct mr_clock *mr_loop_clock(const struct mr_loop *loop)
{
	return mr_loop_time_source(loop) ? &loop->self->stepped_clock : NULL;
}

struct mr_group *mr_loop_parent(const struct mr_loop *loop)
{
	return atomic_load(&loop->parent);
}

struct mr_group *mr_loop_as_group(struct mr_loop *loop)
{
	return &loop->as_group;
}

int mr_loop_lcore(const struct mr_loop *loop)
{
	return atomic_load(&loop->lcore);
}

uint64_t mr_loop_now_ns(const struct mr_loop *loop)
{
	return loop->now_ns;
}

int mr_loop_set_io_ratio(struct mr_loop *loop, unsigned ratio)
{
	if (!loop || ratio < 1 || ratio > 100)
		return -EINVAL;
	atomic_store(&loop->io_ratio, ratio);
	return 0;
}

unsigned mr_loop_io_ratio(const struct mr_loop *loop)
{
	return atomic_load_explicit(&loop->io_ratio, memory_order_relaxed);
}

struct mr_loop_stats mr_loop_stats(const struct mr_loop *loop)
{
	return (struct mr_loop_stats){
		.tasks_run = mr_gauge_get(&loop->tasks_run),
		.tasks_refused = atomic_load(&loop->tasks_refused),
		.timers_refused = atomic_load(&loop->timers_refused),
		.timers_pending = mr_gauge_get(&loop->timers.count),
		.sleeps = mr_gauge_get(&loop->sleeps),
		.wakeups = mr_gauge_get(&loop->wakeups),
		.wait_set_rebuilds = mr_gauge_get(&loop->wait_set_rebuilds),
	};
}
