/* The unit of work that every executor runs. */
#ifndef MILLRACE_TASK_H
#define MILLRACE_TASK_H

#include <millrace/base.h>

MR_BEGIN_DECLS

/*
 * Embed one in your own object, zeroed but for the callbacks, and get back to the object with
 * MR_CONTAINER_OF. An executor that accepts a task borrows it until it calls run or discard,
 * either of which may free it or submit it again. A refused task gets neither call.
 */
struct mr_task {
	/* A negative errno is logged. */
	int (*run)(struct mr_task *task);
	/* Optional. Called instead of run when a pool's policy or a shutdown drops the task. */
	void (*discard)(struct mr_task *task);
	/* Private. */
	struct mr_task *next;
};

/* Any thread. Tells task that it will never run. */
static inline void mr_task_discard(struct mr_task *task)
{
	if (task->discard)
		task->discard(task);
}

MR_END_DECLS

#endif
