/* Divide and conquer on a pool made from mr_pool_fork_join. */
#ifndef MILLRACE_FORK_JOIN_H
#define MILLRACE_FORK_JOIN_H

#include <millrace/pool.h>

MR_BEGIN_DECLS

/* Embed one, zeroed but for compute, beside the inputs and the result. The stack will do. */
struct mr_subtask {
	/* Returns 0 or a negative errno. It must not exit its thread. */
	int (*compute)(struct mr_subtask *subtask);
	/* Private. */
	const void *owner;
	int state;
	int error;
};

/*
 * A fork-join worker (else -EPERM). Offers subtask to idle workers, and borrows it until the same
 * task joins it, as it must. With 8,192 forked and waiting on this worker, it runs here and now.
 */
int mr_fork(struct mr_subtask *subtask);

/* The worker that forked subtask (else -EINVAL). Runs subtasks until it is done; gives its error.
 */
int mr_join(struct mr_subtask *subtask);

/*
 * Any thread but a loop's (-EDEADLK). Runs subtask on pool, borrowing it until it has finished or
 * been dropped (-ECANCELED), and gives its error. An interrupt does not end the wait.
 */
int mr_pool_invoke(struct mr_pool *pool, struct mr_subtask *subtask);

MR_END_DECLS

#endif
