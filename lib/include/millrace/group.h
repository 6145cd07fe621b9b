/* A fixed set of loops that share out work. Every function but destroy borrows the group. */
#ifndef MILLRACE_GROUP_H
#define MILLRACE_GROUP_H

#include <millrace/loop.h>

MR_BEGIN_DECLS

#define MR_GROUP_MAX_LOOPS 4096

/* Zero means defaults. */
struct mr_group_options {
	/*
	 * With MR_LOOP_ON_LCORE, loops go on the idle worker lcores, by default on all of them.
	 * Otherwise the default is one loop for each CPU that their threads may use.
	 */
	size_t size;
	/* For every loop. Its name, by default "group-N", gains "-INDEX". */
	struct mr_loop_options loop;
	/* Optional. Adjusts one loop's options, to give it its I/O, say. May fail the creation. */
	int (*configure)(size_t index, struct mr_loop_options *options, void *arg);
	void *arg;
};

/* As mr_loop_create, for each loop. The caller owns the group, and the group owns its loops. */
int mr_group_create(struct mr_group **group, const struct mr_group_options *options);

/* Any thread. Copies the array and borrows the loops. -EBUSY if one is in a group already. */
int mr_group_create_from(struct mr_group **group, struct mr_loop *const *loops, size_t count);

/* Takes group, and does mr_loop_destroy on the loops that it owns. */
void mr_group_destroy(struct mr_group *group);

/* Any thread. Loops are borrowed; an index past the end gives NULL. */
size_t mr_group_size(const struct mr_group *group);
struct mr_loop *mr_group_loop(const struct mr_group *group, size_t index);

/* Any thread. Each loop in turn. */
struct mr_loop *mr_group_next(struct mr_group *group);

/* Any thread. Borrowed. It hands each task to mr_group_next. */
struct mr_executor *mr_group_executor(struct mr_group *group);

/* Any thread. As for a loop, done to every loop, and true or complete when it is of all. */
int mr_group_shutdown_gracefully(struct mr_group *group, int64_t quiet_ns, int64_t timeout_ns,
				 struct mr_future **termination);
void mr_group_shutdown(struct mr_group *group);
struct mr_future *mr_group_termination(struct mr_group *group);
int mr_group_await_termination(struct mr_group *group, int64_t timeout_ns);
bool mr_group_is_shutting_down(const struct mr_group *group);
bool mr_group_is_shutdown(const struct mr_group *group);
bool mr_group_is_terminated(const struct mr_group *group);

MR_END_DECLS

#endif
