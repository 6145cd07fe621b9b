#include "support/check.h"

#include "exec/loop.h"

#define MS MR_NS_PER_MS

static struct mr_loop *loop;
static uint64_t io_ns;

static void spend(uint64_t ns)
{
	mr_clock_advance(mr_loop_clock(loop), ns);
}

static unsigned poll_io(struct mr_loop_io *io, uint64_t now_ns)
{
	(void)io;
	(void)now_ns;
	spend(io_ns);
	return io_ns > 0;
}

static int take_7_ms(struct mr_task *task)
{
	(void)task;
	spend(7 * MS);
	return 0;
}

static int take_9_ms(void *arg, void **result)
{
	(void)arg;
	(void)result;
	spend(9 * MS);
	return 0;
}

static int make_loop(void **state)
{
	static struct mr_loop_io io = { .poll = poll_io };

	(void)state;
	io_ns = 0;
	return mr_loop_create(&loop,
			      &(struct mr_loop_options){ .placement = MR_LOOP_STEPPED, .io = &io });
}

static int end_loop(void **state)
{
	(void)state;
	mr_loop_destroy(loop);
	return 0;
}

static void only_turns_that_work_are_busy_and_peaks_fade(void **state)
{
	struct mr_timer timer = { .task.run = take_7_ms };

	(void)state;
	assert_int_equal(mr_timer_start_at(loop, &timer, 100 * MS), 0);
	mr_loop_turn(loop, 50 * MS);
	assert_int_equal(mr_gauge_get(&loop->load.busy_ns), 0);
	mr_loop_turn(loop, 130 * MS);
	io_ns = 2 * MS;
	mr_loop_turn(loop, 500 * MS);
	assert_int_equal(mr_gauge_get(&loop->load.busy_ns), 9 * MS);

	struct mr_peaks peaks = mr_load_peaks(&loop->load, 130 * MS + MR_LOAD_WINDOW_NS * 3 / 2);

	assert_int_equal(peaks.turn_ns, 7 * MS);
	assert_int_equal(peaks.timer_lateness_ns, 30 * MS);
	assert_int_equal(peaks.callback_ns, 0);
	assert_int_equal(mr_load_peaks(&loop->load, 3 * MR_LOAD_WINDOW_NS).turn_ns, 0);
}

static void assert_longest(uint64_t now_ns, const void *callback, uint64_t ns)
{
	mr_loop_turn(loop, now_ns);

	struct mr_peaks peaks = mr_load_peaks(&loop->load, now_ns);

	assert_ptr_equal(peaks.callback, callback);
	assert_int_equal(peaks.callback_ns, ns);
}

static void the_longest_callback_is_named_for_as_long_as_asked(void **state)
{
	struct mr_task task = { .run = take_7_ms };

	(void)state;
	mr_load_time_callbacks(&loop->load, 350 * MS);
	assert_int_equal(mr_loop_execute(loop, &task), 0);
	assert_longest(100 * MS, take_7_ms, 7 * MS);
	assert_int_equal(
		mr_submit(mr_loop_executor(loop), (struct mr_call){ .fn = take_9_ms }, NULL), 0);
	assert_longest(200 * MS, take_9_ms, 9 * MS);
	io_ns = 11 * MS;
	assert_longest(400 * MS, NULL, 11 * MS);
	io_ns = 50 * MS;
	assert_longest(500 * MS, NULL, 11 * MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(only_turns_that_work_are_busy_and_peaks_fade,
						make_loop, end_loop),
		cmocka_unit_test_setup_teardown(the_longest_callback_is_named_for_as_long_as_asked,
						make_loop, end_loop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
