/* The scheduled pool, on a virtual clock. */
#include "unit/pool/suites.h"

static struct mr_clock *virtual_clock;

static struct mr_pool *on_virtual_clock(struct mr_pool_options options)
{
	options.clock = virtual_clock = rig_alloc(sizeof(*virtual_clock));
	return pool_with(options);
}

static struct mr_future *after(struct mr_pool *pool, struct probe *task, int64_t delay_ns)
{
	return schedule(mr_pool_executor(pool), task, delay_ns);
}

static struct mr_future *every(struct mr_pool *pool, struct probe *task, int64_t initial_ns,
			       int64_t period_ns)
{
	assert_ok(mr_schedule_at_fixed_rate(mr_pool_executor(pool), call_of(task), initial_ns,
					    period_ns, &task->future));
	return task->future;
}

/* Gives the workers time to do something wrong. */
static void advance_and_linger(uint64_t ns)
{
	mr_clock_advance(virtual_clock, ns);
	assert_ok(mr_sleep(5 * MS));
}

static void take_three_seconds(struct probe *task)
{
	(void)task;
	mr_clock_advance(virtual_clock, 3 * SECOND);
}

static void the_preset_has_no_limit_on_size_and_a_short_keep_alive(void **state)
{
	struct mr_pool_options options = mr_pool_scheduled(2);

	(void)state;
	assert_int_equal(options.core_size, 2);
	assert_int_equal(options.max_size, MR_POOL_UNLIMITED_SIZE);
	assert_int_equal(options.keep_alive_ns, 10 * MS);
}

static void tasks_run_by_deadline_then_submission_and_never_early(void **state)
{
	struct mr_pool *pool = on_virtual_clock(mr_pool_scheduled(1));
	struct mr_future *last = after(pool, probe('d'), 2 * SECOND);

	(void)state;
	after(pool, probe('x'), INT64_MAX - 1);
	after(pool, probe('b'), SECOND);
	after(pool, probe('c'), SECOND);
	assert_ok(mr_future_get(after(pool, probe('a'), -SECOND), PATIENCE, NULL));
	advance_and_linger(SECOND - 1);
	assert_trace("a");
	assert_int_equal(mr_future_delay_ns(last), SECOND + 1);
	mr_clock_advance(virtual_clock, SECOND + 1);
	assert_ok(mr_future_get(last, PATIENCE, NULL));
	assert_trace("bcd");
}

static void a_fixed_rate_does_not_drift_and_may_start_in_the_past(void **state)
{
	struct mr_pool *pool = on_virtual_clock(mr_pool_scheduled(2));
	struct probe *task = probe(0);

	(void)state;
	assert_int_equal(
		mr_schedule_at_fixed_rate(mr_pool_executor(pool), call_of(task), 0, 0, NULL),
		-EINVAL);
	every(pool, task, -SECOND, SECOND);
	assert_eventually(mr_future_delay_ns(task->future) == SECOND);
	mr_clock_advance(virtual_clock, 3 * SECOND + MS);
	assert_eventually(mr_future_delay_ns(task->future) == SECOND - MS);
	assert_int_equal(task->runs, 4);
	task->result = -EIO;
	mr_clock_advance(virtual_clock, 9 * SECOND);
	assert_int_equal(mr_future_get(task->future, PATIENCE, NULL), -EIO);
	assert_int_equal(task->runs, 5);
}

static void a_fixed_delay_counts_from_the_end_of_the_run(void **state)
{
	struct mr_pool *pool = on_virtual_clock(mr_pool_scheduled(1));
	struct probe *task = acting_probe(0, take_three_seconds);

	(void)state;
	assert_ok(mr_schedule_with_fixed_delay(mr_pool_executor(pool), call_of(task), 0, SECOND,
					       &task->future));
	assert_eventually(mr_future_delay_ns(task->future) == SECOND);
	assert_int_equal(mr_clock_now_ns(virtual_clock), 3 * SECOND);
	assert_int_equal(task->runs, 1);
}

static void a_blocked_task_does_not_overlap_itself_or_hold_up_others(void **state)
{
	struct mr_pool *pool = on_virtual_clock(mr_pool_scheduled(2));
	struct mr_future *other = after(pool, probe(0), 5 * SECOND);
	struct probe *blocked = gated_probe(0);

	(void)state;
	every(pool, blocked, 0, SECOND);
	assert_eventually(blocked->starts);
	advance_and_linger(5 * SECOND);
	assert_ok(mr_future_get(other, PATIENCE, NULL));
	assert_int_equal(blocked->starts, 1);
	open_gate();
	assert_eventually(blocked->runs == 6);
}

static void execute_and_submit_are_due_at_once(void **state)
{
	struct mr_pool *pool = on_virtual_clock(mr_pool_scheduled(1));

	(void)state;
	after(pool, probe('x'), 1);
	assert_ok(mr_execute(mr_pool_executor(pool), &probe('a')->task));
	assert_ok(mr_future_get(submit_to(pool, probe('b')), PATIENCE, NULL));
	assert_trace("ab");
}

static void scheduling_starts_workers_up_to_core_size_and_never_more(void **state)
{
	struct mr_pool *pool = on_virtual_clock(mr_pool_scheduled(2));

	(void)state;
	for (unsigned i = 0; i < 5; i++) {
		assert_int_equal(mr_pool_stats(pool).workers, i < 2 ? i : 2);
		after(pool, probe(0), SECOND);
	}
	assert_int_equal(mr_pool_stats(pool).queued, 5);
}

static void with_no_core_one_worker_stays_for_as_long_as_there_are_tasks(void **state)
{
	struct mr_pool *pool = on_virtual_clock(mr_pool_scheduled(0));
	struct mr_future *future = after(pool, probe(0), 2 * SECOND);

	(void)state;
	after(pool, probe(0), SECOND);
	advance_and_linger(SECOND / 2);
	assert_int_equal(mr_pool_stats(pool).workers, 1);
	mr_clock_advance(virtual_clock, 2 * SECOND);
	assert_ok(mr_future_get(future, PATIENCE, NULL));
	await_idle(pool, 1);
	mr_clock_advance(virtual_clock, 10 * MS);
	assert_eventually(mr_pool_stats(pool).workers == 0);
}

static void each_leader_wakes_a_successor(void **state)
{
	struct mr_pool *pool = on_virtual_clock(mr_pool_scheduled(4));
	struct probe *blocker = gated_probe(0);

	(void)state;
	for (int i = 0; i < 4; i++)
		assert_ok(mr_schedule(mr_pool_executor(pool), call_of(blocker), SECOND, NULL));
	await_idle(pool, 4);
	mr_clock_advance(virtual_clock, SECOND);
	assert_eventually(blocker->starts == 4);
}

static void a_new_earliest_task_runs_on_time(void **state)
{
	struct mr_pool *pool = on_virtual_clock(mr_pool_scheduled(2));
	struct mr_future *soon;

	(void)state;
	after(pool, probe('x'), 100 * SECOND);
	after(pool, probe('y'), 100 * SECOND);
	await_idle(pool, 2);
	soon = after(pool, probe('a'), SECOND);
	advance_and_linger(0);
	mr_clock_advance(virtual_clock, SECOND);
	assert_ok(mr_future_get(soon, PATIENCE, NULL));
	assert_trace("a");
}

static int run_decorated(void *inner, void **result)
{
	const struct mr_call *call = inner;

	trace('*');
	return call->fn(call->arg, result);
}

static void trace_release(void *arg)
{
	(void)arg;
	trace('~');
}

static struct mr_call decorate(struct mr_call call, void *inner)
{
	*(struct mr_call *)inner = call;
	return (struct mr_call){ run_decorated, inner, trace_release };
}

static void a_decoration_wraps_every_run_and_is_always_released(void **state)
{
	struct mr_pool_options options = mr_pool_scheduled(1);
	struct probe *task = probe('a');
	struct mr_pool *pool;

	(void)state;
	options.decorate = decorate;
	options.arg = rig_alloc(sizeof(struct mr_call));
	pool = on_virtual_clock(options);
	assert_ok(
		mr_schedule_at_fixed_rate(mr_pool_executor(pool), call_of(task), 0, SECOND, NULL));
	mr_clock_advance(virtual_clock, SECOND);
	assert_eventually(task->runs == 2);
	run_to_end(pool);
	assert_int_equal(mr_submit(mr_pool_executor(pool), call_of(task), NULL), -ESHUTDOWN);
	assert_trace("*a*a~~");
	assert_int_equal(task->releases, 1);
}

static void cancelling_removes_the_task_at_once_and_can_end_a_shutdown(void **state)
{
	struct mr_pool *pool = on_virtual_clock(mr_pool_scheduled(2));
	struct mr_future *first = after(pool, probe(0), SECOND),
			 *last = after(pool, probe(0), SECOND);

	(void)state;
	assert_true(mr_future_cancel(first, false));
	assert_int_equal(mr_pool_stats(pool).queued, 1);
	mr_pool_shutdown(pool);
	assert_int_equal(mr_pool_await_termination(pool, 5 * MS), -ETIMEDOUT);
	assert_true(mr_future_cancel(last, false));
	assert_ok(mr_pool_await_termination(pool, PATIENCE));
}

static void shutdown_keeps_delayed_tasks_and_cancels_periodic_ones(void **state)
{
	struct mr_pool *pool = on_virtual_clock(mr_pool_scheduled(2));
	struct mr_future *periodic = every(pool, probe('p'), SECOND, SECOND);
	struct probe *running = gated_probe(0);

	(void)state;
	every(pool, running, 0, SECOND);
	after(pool, probe('d'), 2 * SECOND);
	assert_eventually(running->starts);
	mr_pool_shutdown(pool);
	assert_int_equal(mr_future_state(periodic), MR_FUTURE_CANCELLED);
	assert_int_equal(mr_schedule(mr_pool_executor(pool), call_of(probe('x')), 0, NULL),
			 -ESHUTDOWN);
	mr_clock_advance(virtual_clock, 2 * SECOND);
	run_to_end(pool);
	assert_trace("d");
	assert_int_equal(mr_future_state(running->future), MR_FUTURE_CANCELLED);
}

static void two_flags_invert_that_and_stop_runs_neither(void **state)
{
	struct mr_pool_options options = mr_pool_scheduled(1);
	struct mr_future *delayed;
	struct probe *periodic = probe(0);
	struct mr_pool *pool;

	(void)state;
	options.cancel_delayed_on_shutdown = options.keep_periodic_on_shutdown = true;
	pool = on_virtual_clock(options);
	occupy(pool);
	every(pool, periodic, SECOND, SECOND);
	delayed = after(pool, probe('x'), SECOND);
	submit_to(pool, probe('a'));
	mr_pool_shutdown(pool);
	assert_int_equal(mr_future_state(delayed), MR_FUTURE_CANCELLED);
	open_gate();
	mr_clock_advance(virtual_clock, 2 * SECOND);
	assert_eventually(periodic->runs == 2);
	mr_pool_shutdown_now(pool, NULL, NULL);
	assert_ok(mr_pool_await_termination(pool, PATIENCE));
	assert_int_equal(mr_future_state(periodic->future), MR_FUTURE_CANCELLED);
	assert_trace("a");
}

static void a_full_heap_never_makes_the_caller_run_a_timer_early(void **state)
{
	struct mr_pool_options options = mr_pool_scheduled(1);
	struct mr_pool *pool;

	(void)state;
	options.queue_capacity = 1;
	options.policy = MR_POLICY_CALLER_RUNS;
	pool = on_virtual_clock(options);
	after(pool, probe('x'), SECOND);
	assert_int_equal(mr_schedule(mr_pool_executor(pool), call_of(probe('y')), SECOND, NULL),
			 -EAGAIN);
	assert_trace("");
}

struct kept {
	struct mr_task *tasks[3];
	size_t count;
};

static void keep(struct mr_task *task, void *arg)
{
	struct kept *kept = arg;

	kept->tasks[kept->count++] = task;
}

static int keep_rejected(struct mr_pool *pool, struct mr_task *task, int error, void *arg)
{
	(void)pool;
	(void)error;
	keep(task, arg);
	return 0;
}

static void tasks_that_are_handed_back_or_rejected_outlive_the_pool(void **state)
{
	struct probe *cancelled = probe('x'), *periodic = probe('p'), *rejected = probe('r');
	struct mr_pool_options options = mr_pool_scheduled(1);
	struct kept kept = { 0 };
	struct mr_pool *pool;

	(void)state;
	options.on_reject = keep_rejected;
	options.arg = &kept;
	assert_ok(mr_pool_create(&pool, options));
	after(pool, cancelled, 1000 * SECOND);
	every(pool, periodic, 2000 * SECOND, SECOND);
	assert_int_equal(mr_pool_shutdown_now(pool, keep, &kept), 2);
	every(pool, rejected, 0, SECOND);
	mr_pool_destroy(pool);
	assert_true(mr_future_cancel(cancelled->future, false));
	for (size_t i = 0; i < kept.count; i++)
		kept.tasks[i]->run(kept.tasks[i]);
	assert_trace("pr");
	assert_int_equal(mr_future_state(periodic->future), MR_FUTURE_CANCELLED);
	assert_int_equal(mr_future_state(rejected->future), MR_FUTURE_CANCELLED);
}

int run_scheduled_tests(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(the_preset_has_no_limit_on_size_and_a_short_keep_alive),
		RIG_TEST(tasks_run_by_deadline_then_submission_and_never_early),
		RIG_TEST(a_fixed_rate_does_not_drift_and_may_start_in_the_past),
		RIG_TEST(a_fixed_delay_counts_from_the_end_of_the_run),
		RIG_TEST(a_blocked_task_does_not_overlap_itself_or_hold_up_others),
		RIG_TEST(execute_and_submit_are_due_at_once),
		RIG_TEST(scheduling_starts_workers_up_to_core_size_and_never_more),
		RIG_TEST(with_no_core_one_worker_stays_for_as_long_as_there_are_tasks),
		RIG_TEST(each_leader_wakes_a_successor),
		RIG_TEST(a_new_earliest_task_runs_on_time),
		RIG_TEST(a_decoration_wraps_every_run_and_is_always_released),
		RIG_TEST(cancelling_removes_the_task_at_once_and_can_end_a_shutdown),
		RIG_TEST(shutdown_keeps_delayed_tasks_and_cancels_periodic_ones),
		RIG_TEST(two_flags_invert_that_and_stop_runs_neither),
		RIG_TEST(a_full_heap_never_makes_the_caller_run_a_timer_early),
		RIG_TEST(tasks_that_are_handed_back_or_rejected_outlive_the_pool),
	};

	return cmocka_run_group_tests_name("scheduled", tests, NULL, NULL);
}
