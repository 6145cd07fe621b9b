/* A loop's timers, on a virtual clock. */
#include "unit/exec/suites.h"

static void every(struct mr_loop *loop, struct probe *timer, int64_t initial_ns, int64_t period_ns)
{
	assert_ok(mr_schedule_at_fixed_rate(mr_loop_executor(loop), call_of(timer), initial_ns,
					    period_ns, &timer->future));
}

static void a_timer_runs_once_on_the_loop_and_never_early(void **state)
{
	struct mr_loop *loop = stepped_loop();
	struct probe *timer = probe('a');

	(void)state;
	schedule(mr_loop_executor(loop), timer, SECOND);
	schedule(mr_loop_executor(loop), probe('n'), -SECOND);
	settle(loop, 0);
	assert_trace("n");
	settle(loop, SECOND - 1);
	assert_trace("");
	settle(loop, SECOND);
	settle(loop, 9 * SECOND);
	assert_trace("a");
	assert_ptr_equal(timer->loop, loop);
	assert_ok(mr_future_result(timer->future, NULL));
}

static void start_other(struct probe *task)
{
	assert_ok(mr_timer_start(task->loop, &task->other->timer, SECOND));
}

static void a_delay_counts_from_the_call_even_late_in_a_long_task(void **state)
{
	struct probe *task = acting_probe(0, start_other);
	struct mr_loop *loop = stepped_loop();

	(void)state;
	task->takes_ns = 5 * SECOND;
	task->other = probe(0);
	assert_ok(mr_loop_execute(loop, &task->task));
	settle(loop, 0);
	assert_int_equal(mr_loop_next_deadline_ns(loop), 6 * SECOND);
}

static void timers_fire_by_deadline_then_by_submission(void **state)
{
	struct mr_loop *loop = stepped_loop();

	(void)state;
	for (int i = 0; i < 26; i++)
		schedule(mr_loop_executor(loop), probe((char)('a' + i)), (2 - i % 2) * SECOND);
	settle(loop, 2 * SECOND);
	assert_trace("bdfhjlnprtvxzacegikmoqsuwy");
}

static void an_embedded_timer_can_be_moved_and_cancelled(void **state)
{
	struct probe *moved = probe('m'), *cancelled = probe('c');
	struct mr_loop *loop = stepped_loop(), *other = stepped_loop();

	(void)state;
	assert_ok(mr_timer_start(loop, &moved->timer, SECOND));
	assert_ok(mr_timer_start(loop, &cancelled->timer, SECOND));
	assert_ok(mr_timer_start_at(loop, &moved->timer, 2 * SECOND));
	assert_int_equal(mr_timer_start(other, &moved->timer, 0), -EBUSY);
	assert_false(mr_timer_cancel(other, &moved->timer));
	assert_true(mr_timer_cancel(loop, &cancelled->timer));
	assert_false(mr_timer_cancel(loop, &cancelled->timer));
	settle(loop, SECOND);
	assert_true(mr_timer_is_pending(&moved->timer));
	settle(loop, 2 * SECOND);
	assert_trace("m");
	assert_false(mr_timer_is_pending(&moved->timer));
}

static void a_fixed_rate_does_not_drift(void **state)
{
	struct mr_loop *loop = stepped_loop();
	struct probe *timer = probe(0);

	(void)state;
	timer->takes_ns = 100 * MS;
	every(loop, timer, 3 * SECOND, SECOND);
	for (int64_t n = 0; n < 10; n++) {
		assert_int_equal(mr_loop_next_deadline_ns(loop), (3 + n) * SECOND);
		settle(loop, (3 + n) * SECOND + 7 * MS);
		assert_int_equal(timer->runs, n + 1);
	}
}

static void a_fixed_delay_counts_from_the_end_of_each_run(void **state)
{
	struct mr_loop *loop = stepped_loop();
	struct probe *timer = probe(0);

	(void)state;
	timer->takes_ns = 300 * MS;
	assert_ok(mr_schedule_with_fixed_delay(mr_loop_executor(loop), call_of(timer), 2 * SECOND,
					       SECOND, NULL));
	for (int64_t n = 0; n < 5; n++) {
		assert_int_equal(mr_loop_next_deadline_ns(loop), 2 * SECOND + n * 1300 * MS);
		settle(loop, mr_loop_next_deadline_ns(loop));
	}
}

static void periods_must_be_positive_and_a_loops_initial_delay_not_negative(void **state)
{
	const int64_t bad[][2] = { { 0, 0 }, { 0, -1 }, { -1, 1 } };
	struct mr_loop *loop = stepped_loop();
	struct mr_executor *executor = mr_loop_executor(loop);
	struct mr_call call = call_of(probe(0));

	(void)state;
	for (size_t i = 0; i < 3; i++) {
		assert_int_equal(
			mr_schedule_at_fixed_rate(executor, call, bad[i][0], bad[i][1], NULL),
			-EINVAL);
		assert_int_equal(
			mr_schedule_with_fixed_delay(executor, call, bad[i][0], bad[i][1], NULL),
			-EINVAL);
	}
	assert_int_equal(mr_loop_next_deadline_ns(loop), MR_NEVER);
}

static void overdue_runs_follow_back_to_back(void **state)
{
	struct mr_loop *loop = stepped_loop();
	struct probe *timer = probe(0);

	(void)state;
	timer->takes_ns = 3 * SECOND;
	every(loop, timer, 0, SECOND);
	for (int64_t n = 0; n < 5; n++) {
		mr_loop_turn(loop, 0);
		assert_int_equal(timer->began_ns, n * 3 * SECOND);
	}
}

static void only_an_error_or_a_cancellation_ends_a_periodic_future(void **state)
{
	struct probe *failing = probe(0), *quitting = probe(0), *cancelled = probe(0);
	struct mr_loop *loop = stepped_loop();

	(void)state;
	every(loop, failing, 0, SECOND);
	every(loop, quitting, 0, SECOND);
	every(loop, cancelled, 0, SECOND);
	settle(loop, SECOND);
	assert_false(mr_future_is_done(failing->future));
	failing->result = -EIO;
	quitting->action = cancel_own_future;
	assert_true(mr_future_cancel(cancelled->future, false));
	settle(loop, 9 * SECOND);
	assert_int_equal(mr_future_result(failing->future, NULL), -EIO);
	assert_int_equal(mr_future_state(quitting->future), MR_FUTURE_CANCELLED);
	assert_int_equal(failing->runs, 3);
	assert_int_equal(quitting->runs, 3);
	assert_int_equal(cancelled->runs, 2);
	assert_int_equal(mr_loop_stats(loop).timers_pending, 0);
}

static void futures_and_loops_say_what_is_due_when(void **state)
{
	struct mr_loop *loop = stepped_loop();
	struct mr_future *future = schedule(mr_loop_executor(loop), probe(0), 5 * SECOND);

	(void)state;
	settle(loop, 2 * SECOND);
	assert_int_equal(mr_future_delay_ns(future), 3 * SECOND);
	assert_int_equal(mr_loop_next_deadline_ns(loop), 5 * SECOND);
	assert_false(mr_loop_has_due_timer(loop));
	mr_clock_advance(mr_loop_clock(loop), 4 * SECOND);
	assert_true(mr_loop_has_due_timer(loop));
	assert_int_equal(mr_future_delay_ns(future), 0);
}

static void due_timers_run_in_order_past_a_full_ring(void **state)
{
	struct mr_loop *loop =
		stepped_loop_with((struct mr_loop_options){ .max_pending_tasks = 1000 });
	struct probe *flood = acting_probe(0, execute_again);

	(void)state;
	while (mr_loop_execute(loop, &flood->task) == 0)
		continue;
	schedule(mr_loop_executor(loop), probe('b'), 2);
	schedule(mr_loop_executor(loop), probe('a'), 1);
	schedule(mr_loop_executor(loop), probe('c'), 2);
	mr_loop_turn(loop, 2);
	assert_trace("abc");
}

static void cancel_other(struct probe *task)
{
	assert_true(mr_future_cancel(task->other->future, false));
	task->seen = (int)mr_loop_stats(task->loop).timers_pending;
}

static void cancelling_frees_the_slot_at_once_or_from_outside_by_the_next_turn(void **state)
{
	struct probe *canceller = acting_probe(0, cancel_other), *outer = probe('o');
	struct mr_loop *loop = stepped_loop();

	(void)state;
	canceller->other = probe('i');
	schedule(mr_loop_executor(loop), canceller->other, SECOND);
	schedule(mr_loop_executor(loop), outer, SECOND);
	assert_true(mr_future_cancel(schedule(mr_loop_executor(loop), probe('u'), SECOND), false));
	assert_ok(mr_loop_execute(loop, &canceller->task));
	settle(loop, 0);
	assert_int_equal(canceller->seen, 1);
	assert_true(mr_future_cancel(outer->future, false));
	mr_loop_turn(loop, 0);
	assert_int_equal(mr_loop_stats(loop).timers_pending, 0);
	settle(loop, SECOND);
	assert_trace("");
}

static void huge_delays_and_periods_saturate(void **state)
{
	struct mr_loop *loop = stepped_loop();

	(void)state;
	settle(loop, UINT64_MAX - 10 * SECOND);
	schedule(mr_loop_executor(loop), probe('x'), INT64_MAX);
	schedule(mr_loop_executor(loop), probe('y'), INT64_MAX - 1);
	every(loop, probe('p'), 0, INT64_MAX - 1);
	schedule(mr_loop_executor(loop), probe('a'), SECOND);
	settle(loop, UINT64_MAX);
	assert_trace("pa");
}

static void timers_past_the_limit_are_refused(void **state)
{
	struct mr_loop *loop = stepped_loop_with((struct mr_loop_options){ .max_timers = 20 });

	(void)state;
	for (int i = 0; i < 20; i++)
		schedule(mr_loop_executor(loop), probe(0), SECOND);
	assert_int_equal(mr_schedule(mr_loop_executor(loop), call_of(probe(0)), 0, NULL), -EAGAIN);
	settle(loop, 0);
	assert_int_equal(mr_timer_start(loop, &probe(0)->timer, 0), -EAGAIN);
	settle(loop, SECOND);
	assert_ok(mr_timer_start(loop, &probe(0)->timer, 0));
	assert_int_equal(mr_loop_stats(loop).timers_refused, 2);
}

static int run_at_once(struct mr_executor *executor, struct mr_task *task)
{
	(void)executor;
	task->run(task);
	return 0;
}

static void executors_without_timers_say_so(void **state)
{
	struct mr_executor own = { .execute = run_at_once };
	struct mr_executor *executors[] = { &own, mr_pool_executor(pool_with(mr_pool_single())) };
	struct mr_call call = call_of(probe(0));

	(void)state;
	for (size_t i = 0; i < 2; i++) {
		assert_int_equal(mr_schedule(executors[i], call, 0, NULL), -ENOTSUP);
		assert_int_equal(mr_schedule_at_fixed_rate(executors[i], call, 0, 1, NULL),
				 -ENOTSUP);
		assert_int_equal(mr_schedule_with_fixed_delay(executors[i], call, 0, 1, NULL),
				 -ENOTSUP);
		assert_ok(mr_future_get(submit(executors[i], probe(0)), PATIENCE, NULL));
	}
}

static void a_timer_cancelled_from_outside_makes_room_at_once(void **state)
{
	struct mr_loop *loop = stepped_loop_with((struct mr_loop_options){ .max_timers = 2 });
	struct mr_executor *executor = mr_loop_executor(loop);
	struct mr_future *cancelled = schedule(executor, probe('x'), SECOND);

	(void)state;
	schedule(executor, probe('a'), SECOND);
	settle(loop, 0);
	assert_true(mr_future_cancel(cancelled, false));
	schedule(executor, probe('b'), SECOND);
	assert_int_equal(mr_schedule(executor, call_of(probe('y')), 0, NULL), -EAGAIN);
	settle(loop, SECOND);
	assert_trace("ab");
}

int run_timer_tests(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_timer_runs_once_on_the_loop_and_never_early),
		RIG_TEST(a_delay_counts_from_the_call_even_late_in_a_long_task),
		RIG_TEST(timers_fire_by_deadline_then_by_submission),
		RIG_TEST(an_embedded_timer_can_be_moved_and_cancelled),
		RIG_TEST(a_fixed_rate_does_not_drift),
		RIG_TEST(a_fixed_delay_counts_from_the_end_of_each_run),
		RIG_TEST(periods_must_be_positive_and_a_loops_initial_delay_not_negative),
		RIG_TEST(overdue_runs_follow_back_to_back),
		RIG_TEST(only_an_error_or_a_cancellation_ends_a_periodic_future),
		RIG_TEST(futures_and_loops_say_what_is_due_when),
		RIG_TEST(due_timers_run_in_order_past_a_full_ring),
		RIG_TEST(cancelling_frees_the_slot_at_once_or_from_outside_by_the_next_turn),
		RIG_TEST(huge_delays_and_periods_saturate),
		RIG_TEST(timers_past_the_limit_are_refused),
		RIG_TEST(executors_without_timers_say_so),
		RIG_TEST(a_timer_cancelled_from_outside_makes_room_at_once),
	};

	return cmocka_run_group_tests_name("timer", tests, NULL, NULL);
}
