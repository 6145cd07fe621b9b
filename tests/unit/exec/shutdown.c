/* A loop's way from the request to shut down to its termination. */
#include "unit/exec/suites.h"

static void shut_down(struct mr_loop *loop, int64_t quiet_ns, int64_t timeout_ns)
{
	assert_ok(mr_loop_shutdown_gracefully(loop, quiet_ns, timeout_ns, NULL));
}

static void assert_terminates_at(struct mr_loop *loop, uint64_t when_ns)
{
	mr_loop_turn(loop, when_ns - 1);
	assert_int_equal(mr_loop_state(loop), MR_LOOP_SHUTTING_DOWN);
	mr_loop_turn(loop, when_ns);
	assert_true(mr_loop_is_terminated(loop));
}

static void assert_state(const struct mr_loop *loop, enum mr_loop_state expected)
{
	assert_int_equal(mr_loop_state(loop), expected);
	assert_int_equal(mr_loop_is_shutting_down(loop), expected >= MR_LOOP_SHUTTING_DOWN);
	assert_int_equal(mr_loop_is_shutdown(loop), expected >= MR_LOOP_SHUTDOWN);
	assert_int_equal(mr_loop_is_terminated(loop), expected == MR_LOOP_TERMINATED);
}

static void a_loop_passes_through_five_states(void **state)
{
	struct mr_loop *loop = stepped_loop();

	(void)state;
	assert_state(loop, MR_LOOP_NOT_STARTED);
	assert_ok(mr_loop_start(loop));
	assert_state(loop, MR_LOOP_STARTED);
	shut_down(loop, SECOND, SECOND);
	assert_state(loop, MR_LOOP_SHUTTING_DOWN);
	mr_loop_shutdown(loop);
	assert_state(loop, MR_LOOP_SHUTDOWN);
	settle(loop, 0);
	assert_state(loop, MR_LOOP_TERMINATED);
}

static void a_request_wakes_the_loop_and_returns_at_once(void **state)
{
	struct mr_loop *loop = threaded_loop();
	struct mr_future *termination;

	(void)state;
	assert_ok(mr_loop_add_shutdown_hook(loop, &gated_probe(0)->task));
	assert_ok(mr_loop_start(loop));
	assert_eventually(mr_loop_stats(loop).sleeps);
	assert_ok(mr_loop_shutdown_gracefully(loop, 5 * MS, MR_FOREVER, &termination));
	assert_false(mr_future_is_done(termination));
	open_gate();
	assert_ok(mr_future_get(termination, PATIENCE, NULL));
}

static void bad_periods_change_nothing_and_the_default_is_two_quiet_seconds(void **state)
{
	struct mr_loop *loop = stepped_loop();

	(void)state;
	assert_int_equal(mr_loop_shutdown_gracefully(loop, -1, SECOND, NULL), -EINVAL);
	assert_int_equal(mr_loop_shutdown_gracefully(loop, 2, 1, NULL), -EINVAL);
	assert_state(loop, MR_LOOP_NOT_STARTED);
	shut_down(loop, MR_DEFAULT_QUIET_NS, MR_DEFAULT_SHUTDOWN_TIMEOUT_NS);
	assert_terminates_at(loop, 2 * SECOND);
}

static void the_first_request_wins(void **state)
{
	struct mr_loop *loop = stepped_loop();
	struct mr_future *first, *second;

	(void)state;
	settle(loop, 10 * SECOND);
	assert_ok(mr_loop_shutdown_gracefully(loop, SECOND, PATIENCE, &first));
	assert_ok(mr_loop_shutdown_gracefully(loop, 0, 0, &second));
	assert_ptr_equal(first, second);
	assert_terminates_at(loop, 11 * SECOND);
}

static void an_unstarted_loop_is_started_to_shut_down(void **state)
{
	struct mr_loop *loop = threaded_loop();
	struct probe *hook = probe(0);

	(void)state;
	assert_ok(mr_loop_add_shutdown_hook(loop, &hook->task));
	shut_down(loop, 0, SECOND);
	assert_ok(mr_future_get(mr_loop_termination(loop), PATIENCE, NULL));
	assert_ptr_equal(hook->loop, loop);
	assert_ptr_not_equal(hook->thread, mr_thread_self());
}

static void a_loop_that_cannot_be_launched_terminates_with_that_error(void **state)
{
	static _Atomic int error = -EMFILE;
	struct mr_loop *loop = loop_with((struct mr_loop_options){
		.io = &fake_io()->io, .thread = failing_factory(&error) });

	(void)state;
	shut_down(loop, SECOND, SECOND);
	assert_state(loop, MR_LOOP_TERMINATED);
	assert_int_equal(mr_future_result(mr_loop_termination(loop), NULL), -EMFILE);
	assert_trace("cr");
}

static void shutting_down_closes_channels_and_cancels_users_timers(void **state)
{
	struct mr_loop *loop = stepped_loop_with((struct mr_loop_options){ .io = &fake_io()->io });
	struct mr_future *before = schedule(mr_loop_executor(loop), probe('x'), MS), *meanwhile;
	struct probe *embedded = probe('y'), *transport = probe('t');

	(void)state;
	transport->timer.survives_shutdown = true;
	assert_ok(mr_timer_start(loop, &embedded->timer, MS));
	assert_ok(mr_timer_start(loop, &transport->timer, 2 * MS));
	settle(loop, 0);
	assert_ok(mr_loop_execute(loop, &probe('w')->task));
	shut_down(loop, SECOND, PATIENCE);
	settle(loop, MS);
	assert_trace("wc");
	meanwhile = schedule(mr_loop_executor(loop), probe('z'), 0);
	assert_int_equal(mr_timer_start(loop, &embedded->timer, 0), -ESHUTDOWN);
	settle(loop, 2 * MS);
	assert_trace("t");
	assert_int_equal(mr_future_state(before), MR_FUTURE_CANCELLED);
	assert_int_equal(mr_future_state(meanwhile), MR_FUTURE_CANCELLED);
	assert_int_equal(embedded->discards, 1);
	assert_ok(mr_timer_start(loop, &transport->timer, PATIENCE));
	assert_terminates_at(loop, SECOND + MS);
	assert_int_equal(transport->discards, 1);
}

static void many_timers_are_cancelled_over_several_turns_and_none_runs(void **state)
{
	enum { MANY = 5000, SURVIVES_ONE_IN = 3 };
	struct probe *probes = rig_alloc(MANY * sizeof(*probes));
	struct mr_random random = test_random();
	struct mr_loop *loop = stepped_loop();
	struct mr_task task = probe(0)->task;

	(void)state;
	for (unsigned i = 0; i < MANY; i++) {
		probes[i].task = task;
		probes[i].timer.survives_shutdown = i % SURVIVES_ONE_IN == 0;
		assert_ok(mr_timer_start(loop, &probes[i].timer, mr_random_below(&random, MS)));
	}
	shut_down(loop, SECOND, PATIENCE);
	mr_loop_turn(loop, MS);
	assert_in_range(mr_loop_stats(loop).timers_pending, MANY / 2, MANY - 1);
	settle(loop, MS);
	for (unsigned i = 0; i < MANY; i++) {
		assert_int_equal(probes[i].runs, i % SURVIVES_ONE_IN == 0);
		assert_int_equal(probes[i].discards, i % SURVIVES_ONE_IN != 0);
	}
}

static void polling_goes_on_until_the_io_drains_or_the_timeout_passes(void **state)
{
	(void)state;
	for (int drains = 0; drains < 2; drains++) {
		struct fake_io *io = fake_io();
		struct mr_loop *loop = stepped_loop_with((struct mr_loop_options){ .io = &io->io });

		io->is_drained = false;
		shut_down(loop, 0, 5 * SECOND);
		mr_loop_turn(loop, SECOND);
		mr_loop_turn(loop, 2 * SECOND);
		assert_int_equal(io->polls, 2);
		io->is_drained = drains;
		mr_loop_turn(loop, 3 * SECOND);
		assert_int_equal(mr_loop_is_terminated(loop), drains);
		if (!drains)
			assert_terminates_at(loop, 5 * SECOND);
	}
}

static void each_task_restarts_the_quiet_period_from_its_end(void **state)
{
	struct mr_loop *loop = stepped_loop();
	struct probe *task = probe('a');

	(void)state;
	task->takes_ns = 3 * SECOND;
	shut_down(loop, SECOND, PATIENCE);
	settle(loop, SECOND - 1);
	assert_ok(mr_loop_execute(loop, &task->task));
	settle(loop, SECOND - 1);
	assert_trace("a");
	assert_terminates_at(loop, 5 * SECOND - 1);
}

static void no_quiet_period_needs_one_drain(void **state)
{
	struct mr_loop *loop = stepped_loop();

	(void)state;
	assert_ok(mr_loop_execute(loop, &acting_probe(0, execute_again)->task));
	assert_ok(mr_loop_execute(loop, &probe('a')->task));
	shut_down(loop, 0, PATIENCE);
	mr_loop_turn(loop, 0);
	assert_trace("a");
	assert_state(loop, MR_LOOP_TERMINATED);
}

static void the_timeout_ends_a_loop_that_is_never_quiet(void **state)
{
	struct probe *task = acting_probe(0, execute_again);
	struct mr_loop *loop = stepped_loop();

	(void)state;
	assert_ok(mr_loop_execute(loop, &task->task));
	shut_down(loop, MR_DEFAULT_QUIET_NS, MR_DEFAULT_SHUTDOWN_TIMEOUT_NS);
	for (uint64_t now_ns = 0; now_ns < 15 * SECOND; now_ns += SECOND)
		mr_loop_turn(loop, now_ns);
	assert_terminates_at(loop, 15 * SECOND);
	assert_int_equal(task->seen, -ESHUTDOWN);
}

static void after_a_plain_shutdown_only_accepted_tasks_run(void **state)
{
	struct mr_loop *loop = stepped_loop();
	struct probe *late = probe('x');

	(void)state;
	assert_ok(mr_loop_execute(loop, &probe('a')->task));
	assert_ok(mr_loop_execute_tail(loop, &probe('t')->task));
	mr_loop_shutdown(loop);
	assert_int_equal(mr_loop_execute(loop, &late->task), -ESHUTDOWN);
	assert_int_equal(mr_loop_execute_tail(loop, &late->task), -ESHUTDOWN);
	assert_int_equal(mr_schedule(mr_loop_executor(loop), call_of(late), 0, NULL), -ESHUTDOWN);
	mr_loop_turn(loop, 0);
	assert_trace("at");
	assert_state(loop, MR_LOOP_TERMINATED);
	assert_int_equal(mr_loop_post_urgent(loop, &late->task), -ESHUTDOWN);
	assert_int_equal(mr_loop_add_shutdown_hook(loop, &late->task), -ESHUTDOWN);
}

static void swap_hooks(struct probe *hook)
{
	assert_ok(mr_loop_remove_shutdown_hook(hook->loop, &hook->other->task));
	assert_ok(mr_loop_add_shutdown_hook(hook->loop, &probe('d')->task));
}

static void hooks_run_once_in_order_and_may_add_or_remove_hooks(void **state)
{
	struct probe *swapper = acting_probe('b', swap_hooks);
	struct probe *hooks[] = { failing_probe('a', -EPIPE), swapper, probe('x'), probe('c') };
	struct mr_loop *loop = stepped_loop();

	(void)state;
	swapper->other = hooks[2];
	for (size_t i = 0; i < 4; i++)
		assert_ok(mr_loop_add_shutdown_hook(loop, &hooks[i]->task));
	settle(loop, 0);
	assert_trace("");
	shut_down(loop, 0, 0);
	settle(loop, 0);
	assert_trace("abcd");
	assert_true(was_logged("Broken pipe"));
}

static void post_again(struct probe *task)
{
	task->seen = mr_loop_post_urgent(task->loop, &task->task);
}

static void note_not_terminated(struct probe *task)
{
	task->seen = !mr_loop_is_terminated(task->loop) &&
		     !mr_future_is_done(mr_loop_termination(task->loop));
}

static void termination_drains_releases_drains_again_and_only_then_completes(void **state)
{
	struct probe *endless = acting_probe(0, post_again);
	struct fake_io *io = fake_io();
	struct mr_loop *loop = stepped_loop_with((struct mr_loop_options){ .io = &io->io });

	(void)state;
	io->posted_on_release = acting_probe('z', note_not_terminated);
	assert_ok(mr_loop_add_shutdown_hook(loop, &probe('h')->task));
	assert_ok(mr_loop_execute(loop, &probe('a')->task));
	assert_ok(mr_loop_execute(loop, &endless->task));
	mr_loop_shutdown(loop);
	mr_loop_turn(loop, 0);
	assert_trace("achrz");
	assert_int_equal(io->posted_on_release->seen, true);
	assert_int_equal(endless->seen, -ESHUTDOWN);
	assert_ok(mr_future_result(mr_loop_termination(loop), NULL));
}

static void termination_listeners_run_on_the_global_loop(void **state)
{
	struct probe *listener = probe(0);
	struct mr_loop *loop;

	(void)state;
	assert_ok(mr_loop_create(&loop, NULL));
	assert_ok(mr_future_listen(mr_loop_termination(loop), &listener->listener));
	mr_loop_destroy(loop);
	assert_eventually(listener->runs);
	assert_ptr_equal(listener->loop, mr_loop_global());
}

static void a_loop_whose_thread_exits_still_terminates(void **state)
{
	struct mr_loop *loop = loop_with((struct mr_loop_options){ .io = &fake_io()->io });
	struct probe *killer = acting_probe('k', exit_thread);

	(void)state;
	killer->waits_at_gate = true;
	submit(mr_loop_executor(loop), killer);
	assert_ok(mr_loop_execute(loop, &probe('a')->task));
	open_gate();
	assert_int_equal(mr_future_get(mr_loop_termination(loop), PATIENCE, NULL), -ECONNABORTED);
	assert_int_equal(mr_future_result(killer->future, NULL), -ECONNABORTED);
	assert_trace("kacr");
	assert_true(was_logged("ended unexpectedly"));
}

static int broken_strategy(struct mr_loop *loop, void *arg)
{
	(void)loop;
	(void)arg;
	return -EIO;
}

static void a_broken_strategy_ends_the_loop_in_good_order(void **state)
{
	struct mr_loop *loop =
		stepped_loop_with((struct mr_loop_options){ .strategy = broken_strategy });

	(void)state;
	assert_ok(mr_loop_execute(loop, &probe('a')->task));
	settle(loop, 0);
	assert_trace("a");
	assert_int_equal(mr_future_result(mr_loop_termination(loop), NULL), -ECONNABORTED);
}

static void await_loop(struct probe *task)
{
	task->result = mr_loop_await_termination(task->arg, PATIENCE);
}

static void await_termination_serves_many_waiters_but_not_the_loop_itself(void **state)
{
	struct mr_executor *pool = mr_pool_executor(pool_with(mr_pool_cached()));
	struct mr_loop *loop = threaded_loop();
	struct probe *waiters[4];

	(void)state;
	for (size_t i = 0; i < 4; i++) {
		waiters[i] = acting_probe(0, await_loop);
		waiters[i]->arg = loop;
		submit(i ? pool : mr_loop_executor(loop), waiters[i]);
	}
	assert_int_equal(mr_future_get(waiters[0]->future, PATIENCE, NULL), -EDEADLK);
	assert_int_equal(mr_loop_await_termination(loop, 5 * MS), -ETIMEDOUT);
	mr_loop_shutdown(loop);
	for (size_t i = 1; i < 4; i++)
		assert_ok(mr_future_get(waiters[i]->future, PATIENCE, NULL));
}

static void await_loop_and_its_group(struct probe *task)
{
	task->seen = mr_loop_await_termination(task->arg, MS);
	assert_int_equal(mr_group_await_termination(mr_loop_as_group(task->arg), MS), task->seen);
}

static void no_loop_may_wait_for_another_to_terminate(void **state)
{
	struct probe *waiter = acting_probe(0, await_loop_and_its_group);
	struct mr_loop *loop = stepped_loop();

	(void)state;
	waiter->arg = threaded_loop();
	assert_ok(mr_loop_execute(loop, &waiter->task));
	settle(loop, 0);
	assert_int_equal(waiter->seen, -EDEADLK);
	mr_loop_shutdown(waiter->arg);
	assert_ok(mr_future_wait(mr_loop_termination(waiter->arg), PATIENCE));
	assert_ok(mr_loop_execute(loop, &waiter->task));
	settle(loop, 0);
	assert_ok(waiter->seen);
}

static void the_global_loop_cannot_be_ended(void **state)
{
	struct mr_loop *global = mr_loop_global();
	struct mr_group *group;

	(void)state;
	capture_log();
	assert_int_equal(mr_loop_shutdown_gracefully(global, 0, 0, NULL), -EINVAL);
	assert_int_equal(mr_group_shutdown_gracefully(mr_loop_as_group(global), 0, 0, NULL),
			 -EINVAL);
	assert_int_equal(mr_group_create_from(&group, &global, 1), -EINVAL);
	mr_loop_shutdown(global);
	mr_loop_destroy(global);
	assert_true(was_logged("lasts as long as the process"));
	assert_false(mr_loop_is_shutting_down(global));
	assert_ok(mr_future_get(submit(mr_loop_executor(global), probe(0)), PATIENCE, NULL));
}

int run_shutdown_tests(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_loop_passes_through_five_states),
		RIG_TEST(a_request_wakes_the_loop_and_returns_at_once),
		RIG_TEST(bad_periods_change_nothing_and_the_default_is_two_quiet_seconds),
		RIG_TEST(the_first_request_wins),
		RIG_TEST(an_unstarted_loop_is_started_to_shut_down),
		RIG_TEST(a_loop_that_cannot_be_launched_terminates_with_that_error),
		RIG_TEST(shutting_down_closes_channels_and_cancels_users_timers),
		RIG_TEST(many_timers_are_cancelled_over_several_turns_and_none_runs),
		RIG_TEST(polling_goes_on_until_the_io_drains_or_the_timeout_passes),
		RIG_TEST(each_task_restarts_the_quiet_period_from_its_end),
		RIG_TEST(no_quiet_period_needs_one_drain),
		RIG_TEST(the_timeout_ends_a_loop_that_is_never_quiet),
		RIG_TEST(after_a_plain_shutdown_only_accepted_tasks_run),
		RIG_TEST(hooks_run_once_in_order_and_may_add_or_remove_hooks),
		RIG_TEST(termination_drains_releases_drains_again_and_only_then_completes),
		RIG_TEST(termination_listeners_run_on_the_global_loop),
		RIG_TEST(a_loop_whose_thread_exits_still_terminates),
		RIG_TEST(a_broken_strategy_ends_the_loop_in_good_order),
		RIG_TEST(await_termination_serves_many_waiters_but_not_the_loop_itself),
		RIG_TEST(no_loop_may_wait_for_another_to_terminate),
		RIG_TEST(the_global_loop_cannot_be_ended),
	};

	return cmocka_run_group_tests_name("shutdown", tests, NULL, NULL);
}
