/* Work sent from a loop to a pool, and its result brought back. */
#include "unit/pool/suites.h"

static void note_outcome(void *arg, int error, void *result)
{
	struct probe *work = arg;

	work->other->seen = error;
	work->other->arg = result;
	work->other->task.run(&work->other->task);
}

/* Returns a probe that runs with the outcome. */
static struct probe *offload(struct mr_loop *loop, struct mr_pool *pool, struct probe *work)
{
	work->other = probe('d');
	assert_ok(mr_loop_offload(loop, mr_pool_executor(pool), call_of(work), note_outcome));
	return work->other;
}

static void the_result_comes_back_on_the_loop_even_through_a_full_ring(void **state)
{
	struct mr_loop *loop =
		stepped_loop_with((struct mr_loop_options){ .max_pending_tasks = 16 });
	struct mr_pool *pool = pool_with(mr_pool_single());
	struct probe *work = probe('w'), *filler = probe(0), *good, *bad;

	(void)state;
	while (mr_loop_execute(loop, &filler->task) == 0)
		continue;
	good = offload(loop, pool, work);
	bad = offload(loop, pool, failing_probe(0, -EIO));
	run_to_end(pool);
	assert_trace("w");
	settle(loop, 0);
	assert_trace("dd");
	assert_null(work->loop);
	assert_ptr_equal(good->loop, loop);
	assert_ptr_equal(good->arg, work);
	assert_ok(good->seen);
	assert_int_equal(bad->seen, -EIO);
	assert_int_equal(work->releases, 1);
}

static void dropped_work_is_reported_and_refused_work_is_not(void **state)
{
	struct mr_pool *pool = pool_with(mr_pool_single());
	struct mr_loop *loop = stepped_loop();
	struct probe *outcome;

	(void)state;
	occupy(pool);
	outcome = offload(loop, pool, probe('x'));
	assert_int_equal(mr_pool_shutdown_now(pool, NULL, NULL), 1);
	assert_int_equal(
		mr_loop_offload(loop, mr_pool_executor(pool), call_of(probe('y')), note_outcome),
		-ESHUTDOWN);
	settle(loop, 0);
	assert_trace("d");
	assert_int_equal(outcome->seen, -ECANCELED);
}

static void if_the_loop_has_gone_the_result_goes_to_the_global_loop(void **state)
{
	struct probe *work = gated_probe(0), *outcome;
	struct mr_loop *loop;

	(void)state;
	assert_ok(mr_loop_create(&loop, NULL));
	outcome = offload(loop, pool_with(mr_pool_single()), work);
	mr_loop_destroy(loop);
	open_gate();
	assert_eventually(work->releases);
	assert_ptr_equal(outcome->loop, mr_loop_global());
	assert_int_equal(outcome->seen, -ESHUTDOWN);
	assert_ptr_equal(outcome->arg, work);
}

static void work_that_ends_its_thread_is_reported(void **state)
{
	struct mr_pool *pool = pool_with(mr_pool_single());
	struct probe *work = acting_probe(0, exit_thread);
	struct mr_loop *loop = stepped_loop();
	struct probe *outcome = offload(loop, pool, work);

	(void)state;
	run_to_end(pool);
	settle(loop, 0);
	assert_int_equal(outcome->seen, -ECONNABORTED);
	assert_int_equal(work->releases, 1);
}

int run_offload_tests(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(the_result_comes_back_on_the_loop_even_through_a_full_ring),
		RIG_TEST(dropped_work_is_reported_and_refused_work_is_not),
		RIG_TEST(if_the_loop_has_gone_the_result_goes_to_the_global_loop),
		RIG_TEST(work_that_ends_its_thread_is_reported),
	};

	return cmocka_run_group_tests_name("offload", tests, NULL, NULL);
}
