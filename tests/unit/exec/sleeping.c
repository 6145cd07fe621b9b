/* When a loop sleeps, and what wakes it. These need real time. */
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "unit/exec/suites.h"

static uint64_t sleeps(const struct mr_loop *loop)
{
	return mr_loop_stats(loop).sleeps;
}

static struct mr_loop *sleeping_io_loop(struct fake_io *io, unsigned rebuild_threshold)
{
	struct mr_loop *loop =
		loop_with((struct mr_loop_options){ .io = &io->io,
						    .strategy = mr_select_sleep,
						    .rebuild_threshold = rebuild_threshold });

	assert_ok(mr_loop_start(loop));
	assert_eventually(sleeps(loop) > 0);
	return loop;
}

/* Only a wake-up ends this loop's sleep. */
static struct mr_loop *sleeping_task_loop(void)
{
	struct mr_loop *loop = threaded_loop();

	assert_ok(mr_loop_start(loop));
	assert_eventually(sleeps(loop) == 1);
	return loop;
}

static void run_on(struct mr_loop *loop, struct probe *task)
{
	assert_ok(mr_future_get(submit(mr_loop_executor(loop), task), PATIENCE, NULL));
}

static void a_loop_with_io_busy_waits_by_default(void **state)
{
	struct fake_io *io = fake_io();
	struct mr_loop *loop = loop_with((struct mr_loop_options){ .io = &io->io });

	(void)state;
	assert_ok(mr_loop_start(loop));
	assert_eventually(io->polls > 100000);
	assert_int_equal(sleeps(loop), 0);
}

static void with_no_timer_an_io_loop_sleeps_a_second_and_a_task_only_loop_blocks(void **state)
{
	uint64_t start_ns = mr_now_ns();
	struct mr_loop *task_only = sleeping_task_loop();
	struct fake_io *io = fake_io();

	(void)state;
	sleeping_io_loop(io, 0);
	assert_eventually(io->polls > 0);
	assert_true(mr_now_ns() - start_ns >= SECOND * 99 / 100);
	assert_ok(mr_sleep(20 * MS));
	assert_int_equal(sleeps(task_only), 1);
	run_on(task_only, probe(0));
}

static void a_timer_ends_a_sleep(void **state)
{
	struct mr_loop *loop = sleeping_task_loop();
	uint64_t start_ns = mr_now_ns();
	struct probe *timer = probe(0);

	(void)state;
	assert_ok(mr_future_get(schedule(mr_loop_executor(loop), timer, 20 * MS), PATIENCE, NULL));
	assert_true(timer->began_ns - start_ns >= 20 * MS);
	assert_in_range(sleeps(loop), 1, 6);
}

static uint64_t soon(struct mr_loop_io *io)
{
	(void)io;
	return mr_now_ns() + 400 * MR_NS_PER_US;
}

static void a_deadline_within_half_a_millisecond_is_polled_for(void **state)
{
	struct fake_io *io = fake_io();
	struct mr_loop *loop =
		loop_with((struct mr_loop_options){ .io = &io->io, .strategy = mr_select_sleep });

	(void)state;
	io->io.next_deadline_ns = soon;
	assert_ok(mr_loop_start(loop));
	assert_eventually(io->polls > 1000);
	assert_int_equal(sleeps(loop), 0);
}

static void a_loop_with_pending_tasks_or_a_near_timer_does_not_sleep(void **state)
{
	struct mr_loop *busy = loop_with((struct mr_loop_options){ .strategy = mr_select_sleep });
	struct mr_loop *ticking =
		loop_with((struct mr_loop_options){ .strategy = mr_select_sleep });
	struct probe *task = acting_probe(0, execute_again), *tick = probe(0);
	uint64_t busy_sleeps, ticking_sleeps;

	(void)state;
	assert_ok(mr_loop_execute(busy, &task->task));
	assert_ok(mr_schedule_at_fixed_rate(mr_loop_executor(ticking), call_of(tick), 0, MS / 4,
					    NULL));
	assert_eventually(task->runs && tick->runs);
	busy_sleeps = sleeps(busy);
	ticking_sleeps = sleeps(ticking);
	assert_eventually(task->runs > 1000 && tick->runs > 40);
	assert_int_equal(sleeps(busy), busy_sleeps);
	assert_int_equal(sleeps(ticking), ticking_sleeps);
}

static void wake_ups_coalesce_and_are_not_tasks(void **state)
{
	struct mr_loop *loop = sleeping_task_loop();
	struct probe *task = gated_probe(0);

	(void)state;
	for (int i = 0; i < 100; i++)
		assert_ok(mr_loop_execute(loop, &task->task));
	open_gate();
	assert_eventually(mr_loop_stats(loop).tasks_run == 100);
	assert_int_equal(task->runs, 100);
	assert_int_equal(mr_loop_stats(loop).wakeups, 1);
}

static void lazy_and_in_loop_submissions_wake_nothing(void **state)
{
	struct mr_loop *loop = sleeping_task_loop();
	struct probe *task = acting_probe(0, execute_again);

	(void)state;
	assert_ok(mr_loop_execute_lazily(loop, &task->task));
	assert_ok(mr_sleep(10 * MS));
	assert_int_equal(task->runs, 0);
	assert_int_equal(mr_loop_stats(loop).wakeups, 0);
	run_on(loop, probe(0));
	assert_eventually(task->runs > 100);
	assert_int_equal(mr_loop_stats(loop).wakeups, 1);
}

static void an_interrupt_ends_one_sleep_and_no_more(void **state)
{
	struct mr_loop *loop = sleeping_task_loop();

	(void)state;
	mr_loop_interrupt(loop);
	assert_eventually(sleeps(loop) == 2);
	assert_ok(mr_sleep(10 * MS));
	assert_int_equal(sleeps(loop), 2);
	assert_int_equal(mr_loop_state(loop), MR_LOOP_STARTED);
}

static void an_interrupt_before_the_start_skips_the_first_sleep(void **state)
{
	struct fake_io *io = fake_io();
	struct mr_loop *loop =
		loop_with((struct mr_loop_options){ .io = &io->io, .strategy = mr_select_sleep });

	(void)state;
	mr_loop_interrupt(loop);
	assert_int_equal(mr_loop_state(loop), MR_LOOP_NOT_STARTED);
	assert_ok(mr_loop_start(loop));
	assert_eventually(sleeps(loop) > 0);
	assert_in_range(io->polls, 1, sleeps(loop) + 1);
}

static void toggle_watch(struct probe *task)
{
	if (mr_loop_unwatch_fd(task->loop, task->seen) == -ENOENT)
		task->result = mr_loop_watch_fd(task->loop, task->seen);
}

static void toggle_watch_on(struct mr_loop *loop, int fd)
{
	struct probe *task = acting_probe(0, toggle_watch);

	task->seen = fd;
	run_on(loop, task);
}

static void empty_wake_ups_rebuild_the_wait_set_which_keeps_its_descriptors(void **state)
{
	struct mr_loop *loop = sleeping_io_loop(fake_io(), 0);
	int always_ready = eventfd(1, 0);

	(void)state;
	toggle_watch_on(loop, always_ready);
	assert_eventually(mr_loop_stats(loop).wait_set_rebuilds >= 2);
	toggle_watch_on(loop, always_ready);
	assert_true(was_logged("woke 512 times in a row"));
	assert_true(mr_loop_stats(loop).wait_set_rebuilds <= sleeps(loop) / 512);
	close(always_ready);
}

static void with_rebuilding_off_a_run_of_empty_wake_ups_is_only_logged(void **state)
{
	struct mr_loop *loop = sleeping_io_loop(fake_io(), 2);
	int always_ready = eventfd(1, 0);

	(void)state;
	toggle_watch_on(loop, always_ready);
	assert_eventually(sleeps(loop) > 2000);
	toggle_watch_on(loop, always_ready);
	assert_eventually(was_logged("times in a row for nothing"));
	assert_int_equal(mr_loop_stats(loop).wait_set_rebuilds, 0);
	close(always_ready);
}

static void ignore_signal(int number)
{
	(void)number;
}

static void note_pthread(struct probe *task)
{
	*(pthread_t *)task->arg = pthread_self();
}

static void signals_neither_hasten_nor_put_off_a_timer(void **state)
{
	struct mr_executor *executors[] = { mr_loop_executor(threaded_loop()),
					    mr_pool_executor(pool_with(mr_pool_scheduled(1))) };

	(void)state;
	assert_ok(
		sigaction(SIGRTMIN + 1, &(struct sigaction){ .sa_handler = ignore_signal }, NULL));
	for (size_t i = 0; i < 2; i++) {
		struct probe *finder = acting_probe(0, note_pthread), *timer = probe(0);
		uint64_t start_ns;

		finder->arg = rig_alloc(sizeof(pthread_t));
		assert_ok(mr_future_wait(submit(executors[i], finder), PATIENCE));
		start_ns = mr_now_ns();
		schedule(executors[i], timer, 100 * MS);
		/* A sleep that began afresh after each of these would never end. */
		assert_eventually(pthread_kill(*(pthread_t *)finder->arg, SIGRTMIN + 1) == 0 &&
				  timer->runs);
		assert_true(timer->began_ns - start_ns >= 100 * MS);
	}
	assert_false(was_logged("in a row"));
}

int run_sleep_tests(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_loop_with_io_busy_waits_by_default),
		RIG_TEST(with_no_timer_an_io_loop_sleeps_a_second_and_a_task_only_loop_blocks),
		RIG_TEST(a_timer_ends_a_sleep),
		RIG_TEST(a_deadline_within_half_a_millisecond_is_polled_for),
		RIG_TEST(a_loop_with_pending_tasks_or_a_near_timer_does_not_sleep),
		RIG_TEST(wake_ups_coalesce_and_are_not_tasks),
		RIG_TEST(lazy_and_in_loop_submissions_wake_nothing),
		RIG_TEST(an_interrupt_ends_one_sleep_and_no_more),
		RIG_TEST(an_interrupt_before_the_start_skips_the_first_sleep),
		RIG_TEST(empty_wake_ups_rebuild_the_wait_set_which_keeps_its_descriptors),
		RIG_TEST(with_rebuilding_off_a_run_of_empty_wake_ups_is_only_logged),
		RIG_TEST(signals_neither_hasten_nor_put_off_a_timer),
	};

	return cmocka_run_group_tests_name("sleep", tests, NULL, NULL);
}
