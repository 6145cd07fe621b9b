#include "exec/group.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_launch.h>
#include <rte_lcore.h>

#include <millrace/log.h>

#include "exec/loop.h"

/* A group that was created, as opposed to a loop seen as one. */
struct made_group {
	struct mr_group group;
	struct mr_future_watch watch;
	bool owns_loops;
	_Atomic size_t live_loops;
	_Atomic int first_error;
	/* The owner's, and one for each loop that has yet to report its termination. */
	_Atomic size_t references;
	struct mr_loop *loops[];
};

struct mr_loop *mr_group_next(struct mr_group *group)
{
	uint64_t turn = atomic_fetch_add_explicit(&group->turns, 1, memory_order_relaxed);

	return group->loops[turn % group->size];
}

static struct mr_loop *next_loop(struct mr_executor *executor)
{
	return mr_group_next(MR_CONTAINER_OF(executor, struct mr_group, executor));
}

static int execute(struct mr_executor *executor, struct mr_task *task)
{
	return mr_loop_execute(next_loop(executor), task);
}

void mr_group_init(struct mr_group *group, struct mr_loop **loops, size_t size,
		   struct mr_future *termination)
{
	static const struct mr_executor_ops ops = { .next_loop = next_loop };

	*group = (struct mr_group){ { execute, &ops }, loops, size, .termination = termination };
}

static void release(struct made_group *made)
{
	if (atomic_fetch_sub(&made->references, 1) > 1)
		return;
	mr_future_release(made->group.termination);
	free(made);
}

static void note_termination(struct mr_future_watch *watch, struct mr_future *future)
{
	struct made_group *made = MR_CONTAINER_OF(watch, struct made_group, watch);
	int no_error = 0;

	atomic_compare_exchange_strong(&made->first_error, &no_error,
				       mr_future_result(future, NULL));
	if (atomic_fetch_sub(&made->live_loops, 1) == 1)
		mr_future_complete(made->group.termination, atomic_load(&made->first_error), NULL);
	release(made);
}

/* Starts empty: the size grows as loops join. */
static struct made_group *allocate(size_t size, bool owns_loops)
{
	struct made_group *made = calloc(1, sizeof(*made) + size * sizeof(struct mr_loop *));
	struct mr_future *termination;

	if (!made || mr_termination_create(&termination) < 0) {
		free(made);
		return NULL;
	}
	mr_group_init(&made->group, made->loops, 0, termination);
	made->watch.on_done = note_termination;
	made->owns_loops = owns_loops;
	made->live_loops = size;
	made->references = 1;
	return made;
}

static int join(struct made_group *made, struct mr_loop *loop)
{
	struct mr_group *none = NULL;

	if (!loop || !mr_loop_may_end(loop))
		return -EINVAL;
	if (!atomic_compare_exchange_strong(&loop->parent, &none, &made->group))
		return -EBUSY;
	mr_loop_retain(loop);
	made->loops[made->group.size++] = loop;
	atomic_fetch_add(&made->references, 1);
	mr_future_watch(loop->termination, &made->watch);
	return 0;
}

static int hand_over(struct made_group *made, int error, struct mr_group **group)
{
	if (error)
		mr_group_destroy(&made->group);
	else
		*group = &made->group;
	return error;
}

int mr_group_create_from(struct mr_group **group, struct mr_loop *const *loops, size_t count)
{
	struct made_group *made;
	int error = 0;

	if (!group || !loops || count == 0 || count > MR_GROUP_MAX_LOOPS)
		return -EINVAL;
	made = allocate(count, false);
	if (!made)
		return -ENOMEM;
	for (size_t i = 0; i < count && !error; i++)
		error = join(made, loops[i]);
	return hand_over(made, error, group);
}

/* Counts the idle worker lcores, and gives the first, or RTE_MAX_LCORE. */
static size_t find_idle_lcores(unsigned *first)
{
	size_t count = 0;
	unsigned lcore;

	*first = RTE_MAX_LCORE;
	if (rte_lcore_count() == 0)
		return 0;
	RTE_LCORE_FOREACH_WORKER(lcore)
		if (rte_eal_get_lcore_state(lcore) == WAIT && count++ == 0)
			*first = lcore;
	return count;
}

/* Zero, with a log line, if no such group can be made. */
static size_t choose_size(const char *name, const struct mr_group_options *options)
{
	const struct mr_loop_options *loop = &options->loop;
	struct mr_launcher launcher;
	unsigned first;
	size_t idle;

	if (options->size > MR_GROUP_MAX_LOOPS) {
		mr_log(MR_LOG_ERROR, "%s: %zu loops are too many; use at most %d", name,
		       options->size, MR_GROUP_MAX_LOOPS);
		return 0;
	}
	if (loop->placement != MR_LOOP_ON_LCORE) {
		if (mr_launcher_init(&launcher, name, &loop->thread, loop->has_numa_node,
				     loop->numa_node) < 0)
			return 0;
		return options->size ? options->size : mr_launcher_cpu_count(&launcher);
	}
	idle = find_idle_lcores(&first);
	if (idle > 0 && idle >= options->size)
		return options->size ? options->size : idle;
	mr_log(MR_LOG_ERROR, "%s: %zu idle worker lcores are too few; add more to EAL's -l", name,
	       idle);
	return 0;
}

static int add_new_loop(struct made_group *made, const char *group_name,
			const struct mr_group_options *options)
{
	struct mr_loop_options loop_options = options->loop;
	size_t index = made->group.size;
	char name[2 * MR_NAME_SIZE];
	struct mr_loop *loop;
	int error = 0;

	snprintf(name, sizeof(name), "%s-%zu", group_name, index);
	loop_options.name = name;
	if (loop_options.placement == MR_LOOP_ON_LCORE)
		find_idle_lcores(&loop_options.lcore);
	if (options->configure)
		error = options->configure(index, &loop_options, options->arg);
	if (error >= 0)
		error = mr_loop_create(&loop, &loop_options);
	return error < 0 ? error : join(made, loop);
}

int mr_group_create(struct mr_group **group, const struct mr_group_options *options)
{
	static const struct mr_group_options defaults;
	static _Atomic unsigned group_count;
	char name[MR_NAME_SIZE];
	struct made_group *made;
	int error = 0;
	size_t size;

	if (!options)
		options = &defaults;
	mr_choose_name(name, options->loop.name, "group", &group_count);
	size = choose_size(name, options);
	if (!group || size == 0)
		return -EINVAL;
	made = allocate(size, true);
	if (!made)
		return -ENOMEM;
	while (made->group.size < size && !error)
		error = add_new_loop(made, name, options);
	return hand_over(made, error, group);
}

static bool runs_caller(const struct mr_group *group)
{
	return mr_current_loop &&
	       (mr_loop_parent(mr_current_loop) == group || &mr_current_loop->as_group == group);
}

void mr_group_destroy(struct mr_group *group)
{
	struct made_group *made;

	if (!group || (group->size == 1 && group == &group->loops[0]->as_group))
		return;
	made = MR_CONTAINER_OF(group, struct made_group, group);
	if (made->owns_loops && runs_caller(group)) {
		mr_log(MR_LOG_ERROR, "%s cannot destroy its own group; do that from another thread",
		       mr_current_loop->name);
		return;
	}
	/* All stop before any is freed, since they may be handing each other work. */
	for (size_t i = 0; made->owns_loops && i < group->size; i++)
		if (!mr_loop_is_shutting_down(group->loops[i]))
			mr_loop_shutdown(group->loops[i]);
	for (size_t i = 0; made->owns_loops && i < group->size; i++)
		mr_loop_destroy(group->loops[i]);
	for (size_t i = 0; i < group->size; i++) {
		if (mr_future_unwatch(group->loops[i]->termination))
			atomic_fetch_sub(&made->references, 1);
		atomic_store(&group->loops[i]->parent, NULL);
		mr_loop_release(group->loops[i]);
	}
	release(made);
}

size_t mr_group_size(const struct mr_group *group)
{
	return group->size;
}

struct mr_loop *mr_group_loop(const struct mr_group *group, size_t index)
{
	return index < group->size ? group->loops[index] : NULL;
}

struct mr_executor *mr_group_executor(struct mr_group *group)
{
	return group ? &group->executor : NULL;
}

int mr_group_shutdown_gracefully(struct mr_group *group, int64_t quiet_ns, int64_t timeout_ns,
				 struct mr_future **termination)
{
	int error = 0;

	if (!group || !mr_is_valid_shutdown(quiet_ns, timeout_ns))
		return -EINVAL;
	if (termination)
		*termination = group->termination;
	for (size_t i = 0; i < group->size && !error; i++)
		error = mr_loop_shutdown_gracefully(group->loops[i], quiet_ns, timeout_ns, NULL);
	return error;
}

void mr_group_shutdown(struct mr_group *group)
{
	for (size_t i = 0; group && i < group->size; i++)
		mr_loop_shutdown(group->loops[i]);
}

struct mr_future *mr_group_termination(struct mr_group *group)
{
	return group->termination;
}

int mr_group_await_termination(struct mr_group *group, int64_t timeout_ns)
{
	return group ? mr_future_wait(group->termination, timeout_ns) : -EINVAL;
}

static bool all_have_reached(const struct mr_group *group, enum mr_loop_state state)
{
	for (size_t i = 0; i < group->size; i++)
		if (mr_loop_state(group->loops[i]) < state)
			return false;
	return true;
}

bool mr_group_is_shutting_down(const struct mr_group *group)
{
	return all_have_reached(group, MR_LOOP_SHUTTING_DOWN);
}

bool mr_group_is_shutdown(const struct mr_group *group)
{
	return all_have_reached(group, MR_LOOP_SHUTDOWN);
}

bool mr_group_is_terminated(const struct mr_group *group)
{
	return all_have_reached(group, MR_LOOP_TERMINATED);
}
