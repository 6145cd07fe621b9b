/* Tasks linked through their own memory, so that adding one cannot fail. The caller locks. */
#ifndef MR_EXEC_TASK_LIST_H
#define MR_EXEC_TASK_LIST_H

#include <millrace/task.h>

#include "base/gauge.h"

/* Zero is empty. The count may be read without the lock. */
struct mr_task_list {
	struct mr_task *first, *last;
	struct mr_gauge count;
};

/* The last task of a list points to itself. */
static inline bool mr_task_is_listed(const struct mr_task *task)
{
	return task->next != NULL;
}

static inline size_t mr_task_list_count(const struct mr_task_list *list)
{
	return mr_gauge_get(&list->count);
}

static inline void mr_task_list_append(struct mr_task_list *list, struct mr_task *task)
{
	task->next = task;
	if (list->last)
		list->last->next = task;
	else
		list->first = task;
	list->last = task;
	mr_gauge_add(&list->count, 1);
}

static inline bool mr_task_list_remove(struct mr_task_list *list, struct mr_task *task)
{
	struct mr_task *before = NULL;
	struct mr_task *at = list->first;

	while (at && at != task) {
		before = at;
		at = at == list->last ? NULL : at->next;
	}
	if (!at)
		return false;
	if (before)
		before->next = task == list->last ? before : task->next;
	else
		list->first = task == list->last ? NULL : task->next;
	if (task == list->last)
		list->last = before;
	task->next = NULL;
	mr_gauge_add(&list->count, -1);
	return true;
}

/* NULL when empty. */
static inline struct mr_task *mr_task_list_pop(struct mr_task_list *list)
{
	struct mr_task *task = list->first;

	mr_task_list_remove(list, task);
	return task;
}

#endif
