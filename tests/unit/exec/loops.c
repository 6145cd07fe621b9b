/* A loop's threads, its task ring and its turn. */
#include <string.h>

#include "unit/exec/suites.h"

static void execute_many(struct mr_loop *loop, struct probe *task, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		assert_ok(mr_loop_execute(loop, &task->task));
}

static struct mr_loop *full_loop(struct mr_loop_options options)
{
	struct mr_loop *loop;

	options.max_pending_tasks = 16;
	loop = stepped_loop_with(options);
	execute_many(loop, probe(0), 16);
	return loop;
}

static void tasks_and_timers_run_one_at_a_time_on_one_thread(void **state)
{
	struct mr_loop *loop = threaded_loop();
	struct probe *first = gated_probe('a'), *second = probe(0), *timer = probe(0);

	(void)state;
	submit(mr_loop_executor(loop), first);
	assert_eventually(first->starts);
	submit(mr_loop_executor(loop), second);
	schedule(mr_loop_executor(loop), timer, 0);
	assert_int_equal(mr_future_wait(timer->future, 5 * MS), -ETIMEDOUT);
	assert_int_equal(second->starts, 0);
	open_gate();
	assert_eventually(second->runs && timer->runs);
	assert_ptr_not_equal(first->thread, mr_thread_self());
	assert_ptr_equal(second->thread, first->thread);
	assert_ptr_equal(timer->thread, first->thread);
}

static void check_identity(struct probe *task)
{
	task->seen = mr_loop_in_loop(task->arg) && strcmp(mr_thread_name(), "edge") == 0;
}

static void a_loop_knows_its_thread_and_name(void **state)
{
	struct mr_loop *loop = loop_with((struct mr_loop_options){ .name = "edge" });
	struct probe *task = acting_probe(0, check_identity);

	(void)state;
	task->arg = loop;
	assert_ok(mr_future_get(submit(mr_loop_executor(loop), task), PATIENCE, NULL));
	assert_true(task->seen);
	assert_ptr_equal(task->loop, loop);
	assert_true(mr_loop_runs_on(loop, task->thread));
	assert_false(mr_loop_runs_on(loop, mr_thread_self()));
	assert_false(mr_loop_in_loop(loop));
	assert_null(mr_loop_current());
	assert_string_equal(mr_loop_name(loop), "edge");
	assert_int_equal(mr_loop_lcore(loop), -1);
}

static void the_current_loop_follows_the_one_being_stepped(void **state)
{
	struct mr_loop *loops[] = { stepped_loop(), stepped_loop() };
	struct probe *task = probe(0);

	(void)state;
	for (size_t i = 0; i < 2; i++) {
		execute_many(loops[i], task, 1);
		assert_true(mr_loop_turn(loops[i], 7));
		assert_ptr_equal(task->loop, loops[i]);
		assert_int_equal(mr_loop_now_ns(loops[i]), 7);
		assert_null(mr_loop_current());
	}
}

static void shut_own_loop(struct probe *task)
{
	mr_loop_shutdown(task->loop);
}

static void a_caller_can_lend_its_thread_to_a_loop_once(void **state)
{
	struct mr_loop *loop =
		loop_with((struct mr_loop_options){ .placement = MR_LOOP_ON_CALLER });
	struct probe *task = acting_probe(0, shut_own_loop);

	(void)state;
	assert_ok(mr_timer_start(loop, &task->timer, MS));
	assert_ok(mr_loop_run(loop));
	assert_ptr_equal(task->thread, mr_thread_self());
	assert_true(mr_loop_is_terminated(loop));
	assert_int_equal(mr_loop_run(loop), -EBUSY);
	assert_int_equal(mr_loop_run(stepped_loop()), -EINVAL);
}

static void count_start(void *starts)
{
	++*(_Atomic int *)starts;
}

static void execute_other(struct probe *task)
{
	task->seen = mr_loop_execute(task->arg, &task->other->task);
}

static void racing_first_submissions_start_one_thread(void **state)
{
	_Atomic int *starts = rig_alloc(sizeof(*starts));
	struct mr_loop *loop = loop_with((struct mr_loop_options){
		.thread = { .start = count_start, .arg = (void *)starts } });
	struct mr_pool *pool = pool_with(mr_pool_fixed(4));
	struct probe *task = probe(0);

	(void)state;
	for (int i = 0; i < 4; i++) {
		struct probe *submitter = acting_probe(0, execute_other);

		submitter->waits_at_gate = true;
		submitter->arg = loop;
		submitter->other = task;
		submit(mr_pool_executor(pool), submitter);
	}
	assert_int_equal(mr_loop_state(loop), MR_LOOP_NOT_STARTED);
	assert_int_equal(*starts, 0);
	open_gate();
	assert_eventually(task->runs == 4);
	assert_int_equal(*starts, 1);
}

static void a_failed_launch_leaves_the_loop_unstarted(void **state)
{
	static _Atomic int error = -EMFILE;
	struct mr_loop *loop =
		loop_with((struct mr_loop_options){ .thread = failing_factory(&error) });
	struct probe *task = probe(0);

	(void)state;
	assert_int_equal(mr_loop_execute(loop, &task->task), -EMFILE);
	assert_int_equal(mr_loop_state(loop), MR_LOOP_NOT_STARTED);
	assert_false(mr_loop_has_tasks(loop));
	assert_true(was_logged("cannot start thread"));
	error = 0;
	assert_ok(mr_future_get(submit(mr_loop_executor(loop), task), PATIENCE, NULL));
	assert_int_equal(task->runs, 1);
}

static int traced_strategy(struct mr_loop *loop, void *choice)
{
	(void)loop;
	trace('s');
	return *(int *)choice;
}

static void a_turn_is_strategy_io_timers_tasks_tail_tasks_then_flush(void **state)
{
	static int choice = MR_SELECT_BUSY_WAIT;
	struct fake_io *io = fake_io();
	struct mr_loop *loop = stepped_loop_with((struct mr_loop_options){
		.io = &io->io, .strategy = traced_strategy, .arg = &choice });

	(void)state;
	io->traces_polls = true;
	assert_ok(mr_loop_execute_tail(loop, &probe('3')->task));
	assert_ok(mr_loop_execute(loop, &probe('2')->task));
	assert_ok(mr_timer_start(loop, &probe('1')->timer, 0));
	assert_true(mr_loop_turn(loop, 0));
	assert_trace("sp123f");
	assert_false(mr_loop_turn(loop, 0));
	assert_trace("sp");
	assert_ptr_equal(mr_loop_io(loop), &io->io);
}

static void a_strategy_can_restart_the_turn_but_not_hold_off_shutdown(void **state)
{
	static int choice = MR_SELECT_CONTINUE;
	struct mr_loop *loop = stepped_loop_with(
		(struct mr_loop_options){ .strategy = traced_strategy, .arg = &choice });

	(void)state;
	execute_many(loop, probe('a'), 1);
	assert_false(mr_loop_turn(loop, 0));
	assert_trace("s");
	assert_ok(mr_loop_shutdown_gracefully(loop, 0, 0, NULL));
	assert_true(mr_loop_turn(loop, 0));
	assert_trace("sa");
	assert_true(mr_loop_is_terminated(loop));
}

static void execute_other_then_trace(struct probe *task)
{
	execute_other(task);
	trace('.');
}

static void tasks_are_queued_in_order_and_never_run_inline(void **state)
{
	struct mr_loop *loop = stepped_loop();
	struct probe *first = acting_probe('a', execute_other_then_trace);

	(void)state;
	first->arg = loop;
	first->other = probe('c');
	execute_many(loop, first, 1);
	execute_many(loop, probe('b'), 1);
	assert_trace("");
	settle(loop, 0);
	assert_trace("a.bc");
}

static void the_ring_holds_max_pending_tasks_and_at_least_sixteen(void **state)
{
	const size_t asked[] = { 1, 16, 100 }, held[] = { 16, 16, 100 };

	(void)state;
	for (size_t i = 0; i < 3; i++) {
		struct mr_loop *loop = stepped_loop_with(
			(struct mr_loop_options){ .max_pending_tasks = asked[i] });
		struct probe *task = probe(0);

		execute_many(loop, task, held[i]);
		assert_int_equal(mr_loop_execute(loop, &task->task), -EAGAIN);
		assert_int_equal(mr_loop_stats(loop).tasks_refused, 1);
		settle(loop, 0);
		assert_int_equal(task->runs, held[i]);
		assert_int_equal(mr_loop_stats(loop).tasks_run, held[i]);
		execute_many(loop, task, held[i]);
	}
}

static int refuse_oddly(struct mr_loop *loop, struct mr_task *task, void *expected)
{
	return loop && task == expected ? -EXFULL : 0;
}

static void a_full_ring_asks_the_handler_but_offer_does_not(void **state)
{
	struct mr_task *task = &probe(0)->task;
	struct mr_loop *loop =
		full_loop((struct mr_loop_options){ .on_full = refuse_oddly, .arg = task });

	(void)state;
	assert_int_equal(mr_loop_execute(loop, task), -EXFULL);
	assert_int_equal(mr_loop_offer(loop, task), -EAGAIN);
}

static void back_off_waits_for_room_and_gives_up_in_the_end(void **state)
{
	struct mr_loop *patient =
		full_loop((struct mr_loop_options){ .backoff_retries = 60000, .backoff_ns = MS });
	struct mr_loop *hasty =
		full_loop((struct mr_loop_options){ .backoff_retries = 3, .backoff_ns = MS });
	struct probe *submitter = acting_probe(0, execute_other);
	uint64_t start_ns = mr_now_ns();

	(void)state;
	submitter->arg = patient;
	submitter->other = probe(0);
	submit(mr_pool_executor(pool_with(mr_pool_single())), submitter);
	assert_int_equal(mr_loop_execute(hasty, &probe(0)->task), -EAGAIN);
	assert_true(mr_now_ns() - start_ns >= 3 * MS);
	assert_int_equal(submitter->runs, 0);
	settle(patient, 0);
	assert_eventually(submitter->runs);
	assert_ok(submitter->seen);
}

static void a_loop_never_backs_off(void **state)
{
	struct probe *submitter = acting_probe(0, execute_other);

	(void)state;
	submitter->arg =
		full_loop((struct mr_loop_options){ .backoff_retries = 9, .backoff_ns = PATIENCE });
	submitter->other = probe(0);
	assert_ok(mr_future_wait(submit(mr_loop_executor(threaded_loop()), submitter), PATIENCE));
	assert_int_equal(submitter->seen, -EAGAIN);
}

static void a_full_ring_loses_no_completion_cancellation_or_close(void **state)
{
	struct mr_loop *loop =
		stepped_loop_with((struct mr_loop_options){ .max_pending_tasks = 16 });
	struct mr_future *timer = schedule(mr_loop_executor(loop), probe('t'), SECOND);
	struct mr_future *done = promise(loop);
	struct probe *close = probe(0);

	(void)state;
	settle(loop, 0);
	execute_many(loop, probe(0), 15);
	execute_many(loop, probe('a'), 1);
	for (int i = 0; i < 100; i++)
		assert_ok(mr_loop_post_urgent(loop, &probe(0)->task));
	assert_ok(mr_future_listen(done, &probe('b')->listener));
	assert_ok(mr_promise_set_success(done, NULL));
	close->name = 'c';
	assert_ok(mr_loop_post_urgent(loop, &close->task));
	assert_true(mr_future_cancel(timer, false));
	settle(loop, 0);
	assert_trace("abc");
	assert_int_equal(mr_loop_stats(loop).timers_pending, 0);
}

static void tail_tasks_are_counted_and_run_once_even_with_no_task(void **state)
{
	struct mr_loop *loop = stepped_loop();
	struct probe *tail = probe('t');

	(void)state;
	assert_ok(mr_loop_execute_tail(loop, &tail->task));
	assert_int_equal(mr_loop_execute_tail(loop, &tail->task), -EALREADY);
	assert_true(mr_loop_has_tasks(loop));
	assert_int_equal(mr_loop_pending_tasks(loop), 1);
	settle(loop, 0);
	assert_trace("t");
	assert_false(mr_loop_has_tasks(loop));
}

static void polled_and_removed_tasks_never_run(void **state)
{
	struct probe *a = probe('a'), *b = probe('b'), *tail = probe('t');
	struct mr_loop *loop = stepped_loop();

	(void)state;
	execute_many(loop, a, 1);
	execute_many(loop, b, 1);
	execute_many(loop, probe('c'), 1);
	assert_ok(mr_loop_execute_tail(loop, &tail->task));
	assert_ok(mr_loop_remove_task(loop, &b->task));
	assert_ok(mr_loop_remove_task(loop, &tail->task));
	assert_int_equal(mr_loop_remove_task(loop, &b->task), -ENOENT);
	assert_ptr_equal(mr_loop_peek_task(loop), &a->task);
	assert_ptr_equal(mr_loop_poll_task(loop), &a->task);
	settle(loop, 0);
	assert_trace("c");
	assert_int_equal(mr_loop_remove_task(threaded_loop(), &a->task), -EPERM);
}

static void the_task_budget_follows_io_time_and_a_live_io_ratio(void **state)
{
	const unsigned ratios[] = { 50, 20, 80 }, runs[] = { 256, 1024, 64 };
	struct fake_io *io = fake_io();
	struct mr_loop *loop = stepped_loop_with((struct mr_loop_options){ .io = &io->io });
	struct probe *task = probe(0);

	(void)state;
	assert_int_equal(mr_loop_io_ratio(loop), 50);
	assert_int_equal(mr_loop_set_io_ratio(loop, 0), -EINVAL);
	assert_int_equal(mr_loop_set_io_ratio(loop, 101), -EINVAL);
	io->poll_takes_ns = 256 * MS;
	task->takes_ns = MS;
	execute_many(loop, task, 2000);
	for (size_t i = 0; i < 3; i++) {
		task->runs = 0;
		assert_ok(mr_loop_set_io_ratio(loop, ratios[i]));
		mr_loop_turn(loop, 0);
		assert_int_equal(task->runs, runs[i]);
	}
}

static void a_turn_with_no_io_time_still_runs_sixty_four_tasks(void **state)
{
	struct mr_loop *loop = stepped_loop();
	struct probe *task = probe(0);

	(void)state;
	task->takes_ns = MS;
	execute_many(loop, task, 100);
	mr_loop_turn(loop, 0);
	assert_int_equal(task->runs, 64);
}

static void tail_again(struct probe *task)
{
	mr_loop_execute_tail(task->loop, &task->task);
}

static void start_again(struct probe *timer)
{
	mr_timer_start(timer->loop, &timer->timer, 0);
}

static void ratio_one_hundred_runs_what_was_queued_and_no_more(void **state)
{
	struct mr_loop *loop = stepped_loop_with((struct mr_loop_options){ .io_ratio = 100 });
	struct probe *task = acting_probe(0, execute_again);

	(void)state;
	task->takes_ns = MS;
	execute_many(loop, task, 1000);
	mr_loop_turn(loop, 0);
	assert_int_equal(task->runs, 1000);
}

static void work_that_renews_itself_never_starves_io(void **state)
{
	(void)state;
	for (unsigned ratio = 1; ratio <= 100; ratio += 33) {
		struct fake_io *io = fake_io();
		struct mr_loop *loop = stepped_loop_with((struct mr_loop_options){
			.io = &io->io, .io_ratio = ratio, .max_pending_tasks = 100 });
		struct probe *tail = acting_probe(0, tail_again);
		struct probe *timer = acting_probe(0, start_again);

		io->poll_takes_ns = MS;
		execute_many(loop, acting_probe(0, execute_again), 1);
		assert_ok(mr_loop_execute_tail(loop, &tail->task));
		assert_ok(mr_timer_start(loop, &timer->timer, 0));
		for (int i = 0; i < 3; i++)
			assert_true(mr_loop_turn(loop, 0));
		assert_int_equal(io->polls, 3);
		assert_int_equal(tail->runs, 3);
		assert_int_equal(timer->runs, 3);
	}
}

static void a_failing_task_is_logged_and_skips_nothing(void **state)
{
	struct mr_loop *loop = stepped_loop_with((struct mr_loop_options){ .name = "edge" });
	struct probe *last = acting_probe('b', shut_own_loop);

	(void)state;
	last->result = -EIO;
	execute_many(loop, failing_probe('a', -EPIPE), 1);
	execute_many(loop, last, 1);
	mr_loop_turn(loop, 0);
	assert_trace("ab");
	assert_true(was_logged("edge: a task failed: Broken pipe"));
	assert_true(mr_loop_is_terminated(loop));
}

static void misuse_is_refused_and_changes_nothing(void **state)
{
	const struct mr_loop_options bad[] = {
		{ .io_ratio = 101 },
		{ .max_pending_tasks = SIZE_MAX },
		{ .backoff_ns = -1 },
		{ .placement = MR_LOOP_ON_LCORE, .lcore = 1 },
		{ .io = &(struct mr_loop_io){ 0 } },
		{ .has_numa_node = true, .numa_node = 9999 },
		{ .thread = { .cpus = (unsigned[]){ 99999 }, .cpu_count = 1 } },
	};
	struct mr_loop *loop = threaded_loop(), *unmade = NULL;

	(void)state;
	for (size_t i = 0; i < sizeof(bad) / sizeof(bad[0]); i++)
		assert_int_equal(mr_loop_create(&unmade, &bad[i]), -EINVAL);
	assert_null(unmade);
	assert_true(was_logged("there is no NUMA node 9999"));
	assert_int_equal(mr_loop_execute(loop, NULL), -EINVAL);
	assert_int_equal(mr_loop_execute(loop, &(struct mr_task){ 0 }), -EINVAL);
	assert_int_equal(mr_loop_post_urgent(loop, NULL), -EINVAL);
	assert_int_equal(mr_loop_execute_tail(loop, NULL), -EINVAL);
	assert_int_equal(mr_execute(NULL, &probe(0)->task), -EINVAL);
	assert_int_equal(mr_submit(mr_loop_executor(loop), (struct mr_call){ 0 }, NULL), -EINVAL);
	assert_int_equal(mr_timer_start(loop, &probe(0)->timer, 0), -EPERM);
	assert_false(mr_loop_turn(loop, 0));
	assert_int_equal(mr_loop_state(loop), MR_LOOP_NOT_STARTED);
}

int run_loop_tests(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(tasks_and_timers_run_one_at_a_time_on_one_thread),
		RIG_TEST(a_loop_knows_its_thread_and_name),
		RIG_TEST(the_current_loop_follows_the_one_being_stepped),
		RIG_TEST(a_caller_can_lend_its_thread_to_a_loop_once),
		RIG_TEST(racing_first_submissions_start_one_thread),
		RIG_TEST(a_failed_launch_leaves_the_loop_unstarted),
		RIG_TEST(a_turn_is_strategy_io_timers_tasks_tail_tasks_then_flush),
		RIG_TEST(a_strategy_can_restart_the_turn_but_not_hold_off_shutdown),
		RIG_TEST(tasks_are_queued_in_order_and_never_run_inline),
		RIG_TEST(the_ring_holds_max_pending_tasks_and_at_least_sixteen),
		RIG_TEST(a_full_ring_asks_the_handler_but_offer_does_not),
		RIG_TEST(back_off_waits_for_room_and_gives_up_in_the_end),
		RIG_TEST(a_loop_never_backs_off),
		RIG_TEST(a_full_ring_loses_no_completion_cancellation_or_close),
		RIG_TEST(tail_tasks_are_counted_and_run_once_even_with_no_task),
		RIG_TEST(polled_and_removed_tasks_never_run),
		RIG_TEST(the_task_budget_follows_io_time_and_a_live_io_ratio),
		RIG_TEST(a_turn_with_no_io_time_still_runs_sixty_four_tasks),
		RIG_TEST(ratio_one_hundred_runs_what_was_queued_and_no_more),
		RIG_TEST(work_that_renews_itself_never_starves_io),
		RIG_TEST(a_failing_task_is_logged_and_skips_nothing),
		RIG_TEST(misuse_is_refused_and_changes_nothing),
	};

	return cmocka_run_group_tests_name("loop", tests, NULL, NULL);
}
