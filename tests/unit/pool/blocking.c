/* How a blocking pool grows, queues, rejects and shrinks. */
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "unit/pool/suites.h"

static _Thread_local int thread_context;

static struct mr_pool_options bounded(unsigned core_size, unsigned max_size, size_t capacity)
{
	return (struct mr_pool_options){ .core_size = core_size,
					 .max_size = max_size,
					 .queue = MR_QUEUE_BOUNDED,
					 .queue_capacity = capacity };
}

/* One worker is busy, and the task named 'q' fills the queue. */
static struct mr_pool *saturated_pool(enum mr_pool_policy policy, struct probe **queued)
{
	struct mr_pool_options options = bounded(1, 1, 1);
	struct mr_pool *pool;

	options.policy = policy;
	pool = pool_with(options);
	occupy(pool);
	*queued = probe('q');
	submit_to(pool, *queued);
	return pool;
}

static int try_submit(struct mr_pool *pool, struct probe *task)
{
	return mr_submit(mr_pool_executor(pool), call_of(task), &task->future);
}

static void bad_parameters_are_refused(void **state)
{
	const struct mr_pool_options bad[] = {
		mr_pool_fixed(0),
		{ .core_size = 2, .max_size = 1 },
		{ .max_size = MR_POOL_MAX_SIZE + 1 },
		{ .max_size = 1, .keep_alive_ns = -1 },
		{ .max_size = 1, .allow_core_timeout = true },
		{ .max_size = 1, .queue = MR_QUEUE_BOUNDED },
		{ .max_size = 1, .queue_capacity = SIZE_MAX },
		{ .max_size = 2, .queue = MR_QUEUE_WORK_STEALING },
		{ .max_size = 1, .has_numa_node = true, .numa_node = 9999 },
	};
	struct mr_pool *pool = NULL;

	(void)state;
	for (size_t i = 0; i < sizeof(bad) / sizeof(bad[0]); i++)
		assert_int_equal(mr_pool_create(&pool, bad[i]), -EINVAL);
	assert_null(pool);
	assert_true(was_logged("set keep_alive_ns"));
	pool = pool_with((struct mr_pool_options){ .max_size = MR_POOL_MAX_SIZE });
	assert_int_equal(mr_execute(mr_pool_executor(pool), NULL), -EINVAL);
	assert_int_equal(mr_pool_stats(pool).workers, 0);
}

static void below_core_size_each_task_starts_a_worker_even_if_others_idle(void **state)
{
	struct mr_pool *pool = pool_with(mr_pool_fixed(3));

	(void)state;
	for (unsigned i = 0; i < 5; i++) {
		assert_int_equal(mr_pool_stats(pool).workers, i < 3 ? i : 3);
		assert_ok(mr_future_get(submit_to(pool, probe(0)), PATIENCE, NULL));
	}
	assert_int_equal(mr_pool_stats(pool).most_workers, 3);
}

static void a_pool_queues_then_grows_then_rejects(void **state)
{
	struct mr_pool *pool = pool_with(bounded(1, 2, 2));

	(void)state;
	occupy(pool);
	submit_to(pool, probe(0));
	submit_to(pool, probe(0));
	assert_int_equal(mr_pool_stats(pool).workers, 1);
	assert_int_equal(mr_pool_stats(pool).queued, 2);
	occupy(pool);
	assert_int_equal(mr_pool_stats(pool).workers, 2);
	assert_int_equal(try_submit(pool, probe('x')), -EAGAIN);
	assert_int_equal(mr_pool_stats(pool).rejected, 1);
	run_to_end(pool);
	assert_int_equal(mr_pool_stats(pool).completed, 4);
}

static void an_unbounded_queue_grows_to_its_ceiling_and_the_pool_to_one_worker(void **state)
{
	struct mr_pool *pool =
		pool_with((struct mr_pool_options){ .max_size = 8, .queue_capacity = 50000 });
	struct probe *task = probe(0);

	(void)state;
	occupy(pool);
	for (int i = 0; i < 50000; i++)
		assert_ok(mr_execute(mr_pool_executor(pool), &task->task));
	assert_int_equal(mr_execute(mr_pool_executor(pool), &task->task), -EAGAIN);
	run_to_end(pool);
	assert_int_equal(task->runs, 50000);
	assert_int_equal(mr_pool_stats(pool).most_workers, 1);
}

static void a_direct_hand_off_queues_nothing(void **state)
{
	struct mr_pool *pool =
		pool_with((struct mr_pool_options){ .max_size = 2, .queue = MR_QUEUE_HANDOFF });

	(void)state;
	occupy(pool);
	occupy(pool);
	assert_int_equal(try_submit(pool, probe(0)), -EAGAIN);
	assert_int_equal(mr_pool_stats(pool).queued, 0);
}

static void a_burst_wakes_as_many_idle_workers_as_it_needs(void **state)
{
	struct mr_pool *pool = pool_with(mr_pool_fixed(4));
	struct probe *blocker = gated_probe(0);

	(void)state;
	for (int i = 0; i < 4; i++)
		submit_to(pool, probe(0));
	await_idle(pool, 4);
	for (int i = 0; i < 4; i++)
		assert_ok(mr_execute(mr_pool_executor(pool), &blocker->task));
	assert_eventually(blocker->starts == 4);
}

static void idle_workers_exit_after_keep_alive_and_core_ones_only_if_allowed(void **state)
{
	(void)state;
	for (unsigned core_times_out = 0; core_times_out < 2; core_times_out++) {
		struct mr_clock *clock = rig_alloc(sizeof(*clock));
		struct mr_pool_options options = mr_pool_cached();
		struct probe *busy[3];
		struct mr_pool *pool;

		options.core_size = 1;
		options.allow_core_timeout = core_times_out;
		options.clock = clock;
		pool = pool_with(options);
		for (size_t i = 0; i < 3; i++)
			busy[i] = occupy(pool);
		for (size_t i = 0; i < 3; i++)
			mr_future_cancel(busy[i]->future, true);
		await_idle(pool, 3);
		mr_clock_advance(clock, 60 * SECOND - 1);
		assert_ok(mr_sleep(5 * MS));
		assert_int_equal(mr_pool_stats(pool).workers, 3);
		mr_clock_advance(clock, 1);
		assert_eventually(mr_pool_stats(pool).workers == !core_times_out);
		await_idle(pool, !core_times_out);
		assert_ok(mr_future_get(submit_to(pool, probe(0)), PATIENCE, NULL));
	}
}

static void discard_drops_the_new_task_and_cancels_its_future(void **state)
{
	struct probe *queued, *task = probe('x');
	struct mr_pool *pool = saturated_pool(MR_POLICY_DISCARD, &queued);

	(void)state;
	assert_int_equal(mr_future_state(submit_to(pool, task)), MR_FUTURE_CANCELLED);
	assert_ok(mr_execute(mr_pool_executor(pool), &task->task));
	assert_int_equal(task->discards, 1);
	run_to_end(pool);
	assert_trace("q");
}

static void discard_oldest_drops_the_head_of_the_queue(void **state)
{
	struct probe *queued;
	struct mr_pool *pool = saturated_pool(MR_POLICY_DISCARD_OLDEST, &queued);

	(void)state;
	submit_to(pool, probe('n'));
	assert_int_equal(mr_future_state(queued->future), MR_FUTURE_CANCELLED);
	run_to_end(pool);
	assert_trace("n");
}

static void submit_other(struct probe *task)
{
	task->seen = try_submit(task->arg, task->other);
}

static void caller_runs_runs_the_task_here_unless_this_is_a_loop(void **state)
{
	struct probe *queued, *task = probe('n'), *handler = acting_probe(0, submit_other);
	struct mr_pool *pool = saturated_pool(MR_POLICY_CALLER_RUNS, &queued);
	struct mr_loop *loop = stepped_loop();

	(void)state;
	assert_ok(mr_future_result(submit_to(pool, task), NULL));
	assert_ptr_equal(task->thread, mr_thread_self());
	handler->arg = pool;
	handler->other = probe('x');
	assert_ok(mr_loop_execute(loop, &handler->task));
	settle(loop, 0);
	assert_int_equal(handler->seen, -EAGAIN);
	assert_trace("n");
}

static void after_shutdown_every_policy_but_abort_discards(void **state)
{
	(void)state;
	for (enum mr_pool_policy policy = MR_POLICY_ABORT; policy <= MR_POLICY_CALLER_RUNS;
	     policy++) {
		struct probe *queued, *late = probe('x');
		struct mr_pool *pool = saturated_pool(policy, &queued);

		mr_pool_shutdown(pool);
		if (policy == MR_POLICY_ABORT)
			assert_int_equal(try_submit(pool, late), -ESHUTDOWN);
		else
			assert_int_equal(mr_future_state(submit_to(pool, late)),
					 MR_FUTURE_CANCELLED);
		assert_false(mr_future_is_done(queued->future));
	}
	assert_trace("");
}

static int pass_to_loop(struct mr_pool *pool, struct mr_task *task, int error, void *loop)
{
	return pool && error == -ESHUTDOWN ? mr_loop_execute(loop, task) : error;
}

static void a_custom_policy_takes_the_task(void **state)
{
	struct mr_loop *loop = stepped_loop();
	struct mr_pool *pool = pool_with(
		(struct mr_pool_options){ .max_size = 1, .on_reject = pass_to_loop, .arg = loop });
	struct probe *task = probe(0);

	(void)state;
	mr_pool_shutdown(pool);
	submit_to(pool, task);
	settle(loop, 0);
	assert_ok(mr_future_result(task->future, NULL));
	assert_ptr_equal(task->loop, loop);
}

static void trace_before(struct mr_task *task, void *arg)
{
	trace(task && arg && *mr_thread_name() ? '(' : '?');
}

static void trace_after(const struct mr_task *task, int error, void *arg)
{
	trace(task && error == *(int *)arg ? '!' : ')');
}

static void hooks_surround_each_task_and_failures_count_as_completed(void **state)
{
	static int failure = -EIO;
	struct mr_pool *pool = pool_with((struct mr_pool_options){ .core_size = 1,
								   .max_size = 1,
								   .before_task = trace_before,
								   .after_task = trace_after,
								   .arg = &failure });

	(void)state;
	submit_to(pool, failing_probe('a', failure));
	assert_ok(mr_execute(mr_pool_executor(pool), &failing_probe('b', failure)->task));
	submit_to(pool, probe('c'));
	run_to_end(pool);
	assert_trace("(a!(b!(c)");
	assert_int_equal(mr_pool_stats(pool).completed, 3);
	assert_int_equal(mr_pool_stats(pool).most_workers, 1);
}

static struct probe *lose_worker_at_gate(struct mr_pool *pool)
{
	struct probe *killer = acting_probe(0, exit_thread);

	killer->waits_at_gate = true;
	submit_to(pool, killer);
	return killer;
}

static void a_lost_worker_is_replaced(void **state)
{
	struct mr_pool *pool = pool_with(mr_pool_single());
	struct probe *killer = lose_worker_at_gate(pool);
	struct mr_future *next = submit_to(pool, probe(0));

	(void)state;
	open_gate();
	assert_ok(mr_future_get(next, PATIENCE, NULL));
	assert_int_equal(mr_future_result(killer->future, NULL), -ECONNABORTED);
	assert_int_equal(mr_pool_stats(pool).workers, 1);
}

static void with_no_replacement_for_the_last_worker_queued_tasks_are_cancelled(void **state)
{
	static _Atomic int error;
	struct mr_pool *pool = pool_with(
		(struct mr_pool_options){ .max_size = 1, .thread = failing_factory(&error) });
	struct mr_future *next;

	(void)state;
	lose_worker_at_gate(pool);
	next = submit_to(pool, probe(0));
	error = -EMFILE;
	open_gate();
	assert_int_equal(mr_future_get(next, PATIENCE, NULL), -ECANCELED);
}

static void a_failed_launch_is_not_counted_and_the_task_queues_if_it_can(void **state)
{
	static _Atomic int error = -EMFILE;
	struct mr_pool *pool = pool_with((struct mr_pool_options){
		.core_size = 2, .max_size = 2, .thread = failing_factory(&error) });

	(void)state;
	assert_int_equal(try_submit(pool, probe('x')), -EMFILE);
	assert_int_equal(mr_pool_stats(pool).workers, 0);
	error = 0;
	occupy(pool);
	error = -EMFILE;
	submit_to(pool, probe('a'));
	assert_int_equal(mr_pool_stats(pool).workers, 1);
	run_to_end(pool);
	assert_trace("a");
}

static int capture_context(void *arg, void **context)
{
	*(int *)arg = thread_context;
	*context = arg;
	return 0;
}

static void install_context(void *context)
{
	thread_context = *(int *)context;
}

static void describe_thread(struct probe *task)
{
	cpu_set_t cpus;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	snprintf(task->arg, 2 * MR_NAME_SIZE, "%s %d %d", mr_thread_name(), thread_context,
		 CPU_COUNT(&cpus));
	task->seen = sched_getcpu();
}

static struct probe *description_from(struct mr_pool *pool)
{
	struct probe *task = acting_probe(0, describe_thread);

	task->arg = rig_alloc(2 * MR_NAME_SIZE);
	assert_ok(mr_future_get(submit_to(pool, task), PATIENCE, NULL));
	return task;
}

static void a_factory_gives_names_affinity_and_the_creators_context(void **state)
{
	unsigned cpu = (unsigned)sched_getcpu();
	struct mr_pool *pool = pool_with((struct mr_pool_options){
		.name = "disk",
		.core_size = 2,
		.max_size = 2,
		.has_numa_node = true,
		.thread = { &cpu, 1, .capture = capture_context, .start = install_context,
			    .arg = rig_alloc(sizeof(int)) } });
	const char *name = description_from(pool_with(mr_pool_single()))->arg;

	(void)state;
	thread_context = 7;
	assert_string_equal(description_from(pool)->arg, "disk-thread-1 7 1");
	thread_context = 8;
	assert_string_equal(description_from(pool)->arg, "disk-thread-2 8 1");
	assert_int_equal(description_from(pool)->seen, cpu);
	assert_memory_equal(name, "pool-", 5);
	assert_non_null(strstr(name, "-thread-1 "));
}

static void note_interrupt(struct probe *task)
{
	task->seen = mr_is_interrupted();
}

static void cancelling_a_running_task_completes_its_future_at_once(void **state)
{
	struct mr_pool *pool = pool_with(mr_pool_single());
	struct probe *task = occupy(pool);

	(void)state;
	assert_true(mr_future_cancel(task->future, false));
	assert_int_equal(mr_future_get(task->future, 0, NULL), -ECANCELED);
	assert_int_equal(task->runs, 0);
	run_to_end(pool);
	assert_ok(task->gate_error);
	assert_int_equal(mr_future_state(task->future), MR_FUTURE_CANCELLED);
}

static void an_interrupt_ends_a_wait_and_does_not_reach_the_next_task(void **state)
{
	struct mr_pool *pool = pool_with(mr_pool_single());
	struct probe *task = occupy(pool), *next = acting_probe(0, note_interrupt);

	(void)state;
	submit_to(pool, next);
	assert_true(mr_future_cancel(task->future, true));
	assert_ok(mr_future_get(next->future, PATIENCE, NULL));
	assert_int_equal(task->gate_error, -EINTR);
	assert_false(next->seen);
}

static void a_single_pool_keeps_strict_order(void **state)
{
	struct mr_pool *pool = pool_with(mr_pool_single());

	(void)state;
	for (int i = 0; i < 26; i++)
		submit_to(pool, probe((char)('a' + i)));
	run_to_end(pool);
	assert_trace("abcdefghijklmnopqrstuvwxyz");
}

static void a_cached_pool_reuses_an_idle_thread_before_it_makes_another(void **state)
{
	struct mr_pool *pool = pool_with(mr_pool_cached());

	(void)state;
	for (int i = 0; i < 5; i++) {
		assert_ok(mr_future_get(submit_to(pool, probe(0)), PATIENCE, NULL));
		await_idle(pool, 1);
	}
	assert_int_equal(mr_pool_stats(pool).most_workers, 1);
	for (int i = 0; i < 20; i++)
		occupy(pool);
	assert_int_equal(mr_pool_stats(pool).workers, 20);
}

int run_blocking_tests(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(bad_parameters_are_refused),
		RIG_TEST(below_core_size_each_task_starts_a_worker_even_if_others_idle),
		RIG_TEST(a_pool_queues_then_grows_then_rejects),
		RIG_TEST(an_unbounded_queue_grows_to_its_ceiling_and_the_pool_to_one_worker),
		RIG_TEST(a_direct_hand_off_queues_nothing),
		RIG_TEST(a_burst_wakes_as_many_idle_workers_as_it_needs),
		RIG_TEST(idle_workers_exit_after_keep_alive_and_core_ones_only_if_allowed),
		RIG_TEST(discard_drops_the_new_task_and_cancels_its_future),
		RIG_TEST(discard_oldest_drops_the_head_of_the_queue),
		RIG_TEST(caller_runs_runs_the_task_here_unless_this_is_a_loop),
		RIG_TEST(after_shutdown_every_policy_but_abort_discards),
		RIG_TEST(a_custom_policy_takes_the_task),
		RIG_TEST(hooks_surround_each_task_and_failures_count_as_completed),
		RIG_TEST(a_lost_worker_is_replaced),
		RIG_TEST(with_no_replacement_for_the_last_worker_queued_tasks_are_cancelled),
		RIG_TEST(a_failed_launch_is_not_counted_and_the_task_queues_if_it_can),
		RIG_TEST(a_factory_gives_names_affinity_and_the_creators_context),
		RIG_TEST(cancelling_a_running_task_completes_its_future_at_once),
		RIG_TEST(an_interrupt_ends_a_wait_and_does_not_reach_the_next_task),
		RIG_TEST(a_single_pool_keeps_strict_order),
		RIG_TEST(a_cached_pool_reuses_an_idle_thread_before_it_makes_another),
	};

	return cmocka_run_group_tests_name("blocking", tests, NULL, NULL);
}
