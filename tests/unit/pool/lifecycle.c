/* A pool's way from RUNNING to TERMINATED. */
#include "unit/pool/suites.h"

static void assert_state(const struct mr_pool *pool, enum mr_pool_state expected)
{
	assert_int_equal(mr_pool_state(pool), expected);
	assert_int_equal(mr_pool_is_shutdown(pool), expected != MR_POOL_RUNNING);
	assert_int_equal(mr_pool_is_terminating(pool),
			 expected != MR_POOL_RUNNING && expected != MR_POOL_TERMINATED);
	assert_int_equal(mr_pool_is_terminated(pool), expected == MR_POOL_TERMINATED);
}

static void trace_tidying(struct mr_pool *pool, void *arg)
{
	(void)arg;
	trace(mr_pool_state(pool) == MR_POOL_TIDYING && mr_pool_stats(pool).workers == 0 ? 't'
											 : '?');
}

static void ignore_interrupts_at_gate(struct probe *task)
{
	while (!task->seen)
		rig_pause(0);
}

static void states_only_advance_and_a_stubborn_task_delays_termination(void **state)
{
	struct mr_pool *pool = pool_with(
		(struct mr_pool_options){ .max_size = 1, .on_terminated = trace_tidying });
	struct probe *stubborn = acting_probe(0, ignore_interrupts_at_gate);

	(void)state;
	submit_to(pool, stubborn);
	assert_state(pool, MR_POOL_RUNNING);
	mr_pool_shutdown(pool);
	assert_state(pool, MR_POOL_SHUTDOWN);
	mr_pool_shutdown_now(pool, NULL, NULL);
	mr_pool_shutdown(pool);
	assert_int_equal(mr_pool_await_termination(pool, 5 * MS), -ETIMEDOUT);
	assert_state(pool, MR_POOL_STOP);
	stubborn->seen = true;
	assert_ok(mr_pool_await_termination(pool, PATIENCE));
	mr_pool_shutdown_now(pool, NULL, NULL);
	assert_state(pool, MR_POOL_TERMINATED);
	assert_trace("t");
}

static void a_pool_with_no_threads_terminates_at_once(void **state)
{
	struct mr_pool *pool = pool_with(
		(struct mr_pool_options){ .max_size = 1, .on_terminated = trace_tidying });
	struct probe *listener = probe(0);

	(void)state;
	assert_ok(mr_future_listen(mr_pool_termination(pool), &listener->listener));
	mr_pool_shutdown(pool);
	assert_state(pool, MR_POOL_TERMINATED);
	assert_trace("t");
	assert_eventually(listener->loop == mr_loop_global());
}

static void shutdown_ends_idle_workers_and_lets_tasks_finish_undisturbed(void **state)
{
	struct mr_pool *roomy = pool_with(mr_pool_fixed(3)), *single = pool_with(mr_pool_single());
	struct probe *running = occupy(roomy);

	(void)state;
	submit_to(roomy, probe(0));
	submit_to(roomy, probe(0));
	await_idle(roomy, 2);
	mr_pool_shutdown(roomy);
	assert_eventually(mr_pool_stats(roomy).workers == 1);
	occupy(single);
	submit_to(single, probe('q'));
	mr_pool_shutdown(single);
	assert_int_equal(mr_execute(mr_pool_executor(single), &probe('x')->task), -ESHUTDOWN);
	run_to_end(single);
	run_to_end(roomy);
	assert_ok(running->gate_error);
	assert_trace("q");
}

static void run_unstarted(struct mr_task *task, void *arg)
{
	trace(*(char *)arg);
	task->run(task);
}

static void shutdown_now_interrupts_workers_and_hands_back_unstarted_tasks(void **state)
{
	struct mr_pool *pool = pool_with(mr_pool_fixed(2));
	struct probe *running[] = { occupy(pool), occupy(pool) };

	(void)state;
	assert_ok(mr_execute(mr_pool_executor(pool), &probe('a')->task));
	submit_to(pool, probe('b'));
	assert_int_equal(mr_pool_shutdown_now(pool, run_unstarted, ">"), 2);
	assert_ok(mr_pool_await_termination(pool, PATIENCE));
	assert_trace(">a>b");
	assert_int_equal(running[0]->gate_error, -EINTR);
	assert_int_equal(running[1]->gate_error, -EINTR);
}

static void await_and_destroy_own_pool(struct probe *task)
{
	task->result = mr_pool_await_termination(task->arg, MR_FOREVER);
	mr_pool_destroy(task->arg);
}

static void a_worker_cannot_wait_for_or_destroy_its_own_pool(void **state)
{
	struct probe *task = acting_probe(0, await_and_destroy_own_pool);
	struct mr_pool *pool = pool_with(mr_pool_single());

	(void)state;
	task->arg = pool;
	assert_int_equal(mr_future_get(submit_to(pool, task), PATIENCE, NULL), -EDEADLK);
	assert_true(was_logged("cannot destroy itself"));
	assert_state(pool, MR_POOL_RUNNING);
}

int run_lifecycle_tests(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(states_only_advance_and_a_stubborn_task_delays_termination),
		RIG_TEST(a_pool_with_no_threads_terminates_at_once),
		RIG_TEST(shutdown_ends_idle_workers_and_lets_tasks_finish_undisturbed),
		RIG_TEST(shutdown_now_interrupts_workers_and_hands_back_unstarted_tasks),
		RIG_TEST(a_worker_cannot_wait_for_or_destroy_its_own_pool),
	};

	return cmocka_run_group_tests_name("lifecycle", tests, NULL, NULL);
}
