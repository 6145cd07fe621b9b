/* Each returns how many of its tests failed. None of them starts EAL. */
#ifndef MR_TESTS_POOL_SUITES_H
#define MR_TESTS_POOL_SUITES_H

#include "unit/exec/rig.h"

int run_blocking_tests(void);
int run_lifecycle_tests(void);
int run_scheduled_tests(void);
int run_completion_tests(void);
int run_fork_join_tests(void);
int run_offload_tests(void);

static inline struct mr_future *submit_to(struct mr_pool *pool, struct probe *task)
{
	return submit(mr_pool_executor(pool), task);
}

/* Ties up one worker until the gate opens or it is interrupted. */
static inline struct probe *occupy(struct mr_pool *pool)
{
	struct probe *task = gated_probe(0);

	submit_to(pool, task);
	assert_eventually(task->starts);
	return task;
}

static inline void run_to_end(struct mr_pool *pool)
{
	open_gate();
	mr_pool_shutdown(pool);
	assert_ok(mr_pool_await_termination(pool, PATIENCE));
}

static inline void await_idle(struct mr_pool *pool, unsigned workers)
{
	assert_eventually(mr_pool_stats(pool).idle_workers == workers);
}

#endif
