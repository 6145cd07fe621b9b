/* Handlers bound to another executor. */
#include <sched.h>
#include <stdatomic.h>

#include <millrace/framers.h>
#include <millrace/group.h>
#include <millrace/handlers.h>
#include <millrace/pool.h>

#include "unit/channel/rig.h"
#include "unit/handler/suites.h"

enum { WINDOW = 4096 };

static uint8_t bulk[1000], sink[1 << 20];
static struct by_hand far;

static void add_by_hand(struct mr_embedded *channel, const struct mr_handler *handler, void *arg)
{
	const struct mr_off_loop options = { handler, arg, start_by_hand(&far),
					     .window_bytes = WINDOW };

	assert_int_equal(mr_off_loop_add(mr_embedded_ctx(channel), MR_LAST, &options), 0);
}

static void run_both(struct mr_embedded *channel)
{
	do
		mr_embedded_run(channel);
	while (run_by_hand(&far));
}

static void finish(struct mr_embedded *channel)
{
	mr_embedded_fail(channel, -ECONNRESET);
	run_both(channel);
}

static void events_and_operations_pass_through_the_far_handler_in_order(void **state)
{
	add_by_hand(*state, &witness, "far");
	add_last(*state, &echo, NULL);
	feed_text(*state, "a");
	feed_text(*state, "b");
	mr_embedded_feed_eof(*state);
	expect_journal("");
	run_both(*state);
	expect_journal("far:open far:read far:read far:write far:flush far:write far:flush far:eof "
		       "far:close far:closed ");
	expect_written(*state, "ab");
	assert_true(mr_embedded_has_sent_eof(*state));
}

static void a_failure_reaches_both_sides_once_after_the_reads_before_it(void **state)
{
	add_by_hand(*state, &witness, "far");
	add_last(*state, &witness, "near");
	feed_text(*state, "a");
	finish(*state);
	expect_journal("near:open near:ECONNRESET near:closed far:open far:read far:ECONNRESET "
		       "far:closed ");
}

static void the_last_reads_come_back_before_a_half_closed_channel_ends(void **state)
{
	add_by_hand(*state, &witness, "far");
	mr_shutdown_output(mr_embedded_ctx(*state));
	run_both(*state);
	feed_text(*state, "last");
	mr_embedded_feed_eof(*state);
	run_both(*state);
	expect_text(mr_embedded_take_read(*state), "last");
	assert_null(mr_embedded_ctx(*state));
}

static void count_bytes(struct mr_ctx *ctx, struct mr_buf *buf)
{
	*(size_t *)mr_ctx_arg(ctx) += mr_buf_len(buf);
	mr_fire_read(ctx, buf);
}

static void a_slow_executor_or_a_slow_peer_stops_the_reading(void **state)
{
	static const struct mr_handler counter = { .on_read = count_bytes };
	static size_t read_bytes;
	size_t echoed = 0;

	add_last(*state, &counter, &read_bytes);
	add_by_hand(*state, &echo, NULL);
	for (int i = 0; i < 1000; i++)
		assert_int_equal(mr_embedded_feed(*state, bulk, sizeof(bulk)), 0);
	assert_in_range(read_bytes, 1, WINDOW + sizeof(bulk));
	run_both(*state);
	assert_in_range(read_bytes, MR_EMBEDDED_HIGH_WATERMARK_BYTES,
			MR_EMBEDDED_HIGH_WATERMARK_BYTES + 4 * WINDOW);
	for (size_t taken; (taken = mr_embedded_take_bytes(*state, sink, sizeof(sink)));) {
		echoed += taken;
		run_both(*state);
	}
	assert_int_equal(echoed, 1000 * sizeof(bulk));
	finish(*state);
}

static void writers_after_a_slow_executor_are_told_to_wait(void **state)
{
	struct mr_ctx *ctx = mr_embedded_ctx(*state);
	size_t written = 0;

	add_by_hand(*state, &echo, NULL);
	add_last(*state, &witness, "near");
	for (; mr_is_writable(ctx); written += sizeof(bulk))
		assert_int_equal(mr_write_bytes(ctx, bulk, sizeof(bulk)), 0);
	assert_in_range(written, 1, WINDOW + sizeof(bulk));
	mr_flush(ctx);
	clear_journal();
	run_both(*state);
	expect_journal("near:unwritable near:writable ");
	assert_int_equal(mr_embedded_take_bytes(*state, sink, sizeof(sink)), written);
	finish(*state);
}

static void a_full_executor_is_tried_again_and_a_dead_one_aborts_the_channel(void **state)
{
	add_by_hand(*state, &witness, "far");
	far.refusal = -EAGAIN;
	feed_text(*state, "a");
	mr_embedded_advance(*state, 10 * MR_NS_PER_MS);
	far.refusal = 0;
	mr_embedded_advance(*state, 10 * MR_NS_PER_MS);
	run_both(*state);
	expect_text(mr_embedded_take_read(*state), "a");
	far.refusal = -ESHUTDOWN;
	feed_text(*state, "b");
	assert_int_equal(mr_embedded_take_error(*state), -ESHUTDOWN);
	assert_true(mr_embedded_was_aborted(*state));
	expect_journal("far:open far:read far:ESHUTDOWN far:closed ");
}

static void a_discarded_task_aborts_the_channel(void **state)
{
	add_by_hand(*state, &witness, "far");
	mr_embedded_run(*state);
	mr_task_discard(far.tasks[--far.count]);
	assert_int_equal(mr_embedded_take_error(*state), -ECANCELED);
	expect_journal("far:ECANCELED far:closed ");
}

static void swallow_one(struct mr_ctx *ctx, struct mr_buf *buf)
{
	mr_buf_free(buf);
	mr_handler_remove(ctx);
}

static void once_the_far_handler_leaves_the_channel_needs_no_executor(void **state)
{
	static const struct mr_handler handler = { .on_read = swallow_one };

	add_by_hand(*state, &handler, NULL);
	add_last(*state, &echo, NULL);
	feed_text(*state, "a");
	feed_text(*state, "b");
	run_both(*state);
	feed_text(*state, "c");
	expect_written(*state, "bc");
	assert_int_equal(far.count, 0);
}

static void events_cross_only_when_asked_to(void **state)
{
	const struct mr_idle_times times = { .all_ns = MR_NS_PER_SEC };
	struct mr_off_loop options = { &witness, "skipped", .executor = start_by_hand(&far) };
	struct mr_ctx *ctx = mr_embedded_ctx(*state);

	assert_int_equal(mr_idle_events_add(ctx, MR_LAST, &times, NULL), 0);
	assert_int_equal(mr_off_loop_add(ctx, MR_LAST, &options), 0);
	options.arg = "told";
	options.carries_events = true;
	assert_int_equal(mr_off_loop_add(ctx, MR_LAST, &options), 0);
	add_last(*state, &witness, "near");
	run_both(*state);
	clear_journal();
	mr_embedded_advance(*state, MR_NS_PER_SEC);
	run_both(*state);
	expect_journal("told:event near:event ");
	finish(*state);
}

static void count_errors_by_hand(struct mr_ctx *ctx)
{
	const struct mr_off_loop options = { &peer_handler, mr_ctx_arg(ctx), start_by_hand(&far),
					     .window_bytes = 512 };

	assert_int_equal(mr_off_loop_add(ctx, MR_LAST, &options), 0);
}

static void icmp_errors_do_not_pile_up_before_a_slow_executor(void **state)
{
	static const struct mr_handler opener = { .on_open = count_errors_by_hand };
	struct world world = make_world(1, NULL);
	struct peer listener = { 0 }, caller = { &world, .loop = mr_net_loop(world.client, 0) };
	struct mr_connect_options options = to_server(&opener, &listener);

	(void)state;
	options.protocol = MR_UDP;
	assert_int_equal(mr_sim_connect(world.sim, world.client, &options, &caller.ctx), 0);
	for (unsigned i = 0; i < 40; i++) {
		peer_send(&caller, "?", 1);
		run_ms(&world, 1000);
	}
	peer_do(&caller, mr_abort);
	do
		run_ms(&world, 20);
	while (run_by_hand(&far));
	assert_int_equal(listener.error, -ECONNREFUSED);
	assert_in_range(listener.errors, 2, 5);
	assert_int_equal(listener.closes, 1);
	end_world(&world);
}

static atomic_uint opens, closes, runs_at_home;

static void open_frames(struct mr_ctx *ctx)
{
	opens++;
	runs_at_home += mr_loop_in_loop(mr_ctx_arg(ctx));
	mr_fixed_framer_add(ctx, MR_LAST, 100, NULL);
	mr_handler_add(ctx, MR_LAST, &echo, NULL, NULL);
}

static void count_close(struct mr_ctx *ctx)
{
	(void)ctx;
	closes++;
}

/* Echoes up to len random bytes, and then destroys the channel with the rest under way. */
static void echo_through(struct mr_off_loop options, struct mr_random *random, size_t len,
			 size_t awaited)
{
	static const struct mr_handler handler = { .on_open = open_frames,
						   .on_closed = count_close };
	uint8_t *bytes = random_bytes(random, len);
	struct mr_embedded *channel;
	size_t fed = 0, taken = 0;

	assert_int_equal(mr_embedded_create(&channel, NULL, NULL), 0);
	options.handler = &handler;
	options.arg = mr_embedded_loop(channel);
	assert_int_equal(mr_off_loop_add(mr_embedded_ctx(channel), MR_LAST, &options), 0);
	while (fed < len || taken < awaited) {
		size_t count = mr_random_below(random, 3000);

		count = count < len - fed ? count : len - fed;
		if (count)
			assert_int_equal(mr_embedded_feed(channel, bytes + fed, count), 0);
		else
			sched_yield();
		fed += count;
		taken += mr_embedded_take_bytes(channel, sink + taken,
						mr_random_below(random, 2000));
	}
	assert_memory_equal(sink, bytes, taken);
	assert_int_equal(mr_embedded_destroy(channel), 0);
	free(bytes);
}

static void real_threads_keep_the_order_and_every_handler_is_closed(void **state)
{
	struct mr_random random = test_random();
	struct mr_group *group;
	struct mr_pool *pool;

	/* This channel outlives the threads, so it is the one that checks for leaks. */
	assert_non_null(*state);
	assert_int_equal(mr_pool_create(&pool, mr_pool_fixed(3)), 0);
	assert_int_equal(mr_group_create(&group, &(struct mr_group_options){ .size = 2 }), 0);

	const struct mr_off_loop places[] = {
		{ .executor = mr_pool_executor(pool), .window_bytes = WINDOW }, { .group = group }
	};

	for (unsigned i = 0; i < 100; i++)
		echo_through(places[i % 2], &random, i < 2 ? 500000 : 5000,
			     i < 2 ? 500000 : mr_random_below(&random, 2) * 100);
	mr_pool_destroy(pool);
	mr_group_destroy(group);
	assert_int_equal(opens, 100);
	assert_int_equal(closes, 100);
	assert_int_equal(runs_at_home, 0);
}

int run_off_loop_tests(void)
{
	const struct CMUnitTest tests[] = {
		EMBEDDED_TEST(events_and_operations_pass_through_the_far_handler_in_order),
		EMBEDDED_TEST(a_failure_reaches_both_sides_once_after_the_reads_before_it),
		EMBEDDED_TEST(the_last_reads_come_back_before_a_half_closed_channel_ends),
		EMBEDDED_TEST(a_slow_executor_or_a_slow_peer_stops_the_reading),
		EMBEDDED_TEST(writers_after_a_slow_executor_are_told_to_wait),
		EMBEDDED_TEST(a_full_executor_is_tried_again_and_a_dead_one_aborts_the_channel),
		EMBEDDED_TEST(a_discarded_task_aborts_the_channel),
		EMBEDDED_TEST(once_the_far_handler_leaves_the_channel_needs_no_executor),
		EMBEDDED_TEST(events_cross_only_when_asked_to),
		cmocka_unit_test(icmp_errors_do_not_pile_up_before_a_slow_executor),
		EMBEDDED_TEST(real_threads_keep_the_order_and_every_handler_is_closed),
	};

	return cmocka_run_group_tests_name("off_loop", tests, NULL, NULL);
}
