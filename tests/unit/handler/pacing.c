/* Timeouts, idle events, the rate limit and the hex logger. */
#include <millrace/handlers.h>
#include <millrace/log.h>

#include "unit/channel/rig.h"
#include "unit/handler/suites.h"

#define SECOND MR_NS_PER_SEC

static uint8_t bulk[200000];

static struct mr_ctx *add_timeouts(struct mr_embedded *channel, struct mr_timeouts timeouts)
{
	struct mr_ctx *ctx;

	assert_int_equal(mr_timeouts_add(mr_embedded_ctx(channel), MR_LAST, &timeouts, &ctx), 0);
	return ctx;
}

static void expect_timeout_in(struct mr_embedded *channel, uint64_t ns)
{
	mr_embedded_advance(channel, ns - 1);
	assert_true(mr_embedded_is_open(channel));
	mr_embedded_advance(channel, 1);
	assert_false(mr_embedded_is_open(channel));
	assert_int_equal(mr_embedded_take_error(channel), -ETIMEDOUT);
}

static void a_read_or_a_write_postpones_the_idle_close(void **state)
{
	add_timeouts(*state, (struct mr_timeouts){ .idle_ns = 30 * SECOND });
	mr_embedded_advance(*state, 20 * SECOND);
	feed_text(*state, "ping");
	mr_embedded_advance(*state, 20 * SECOND);
	assert_int_equal(mr_write_bytes(mr_embedded_ctx(*state), "pong", 4), 0);
	expect_timeout_in(*state, 30 * SECOND);
	expect_written(*state, "pong");
}

static void the_read_timeout_ignores_writes_and_time_spent_paused(void **state)
{
	add_timeouts(*state, (struct mr_timeouts){ .read_ns = 10 * SECOND });
	mr_pause_reads(mr_embedded_ctx(*state));
	mr_embedded_advance(*state, 95 * SECOND);
	mr_resume_reads(mr_embedded_ctx(*state));
	mr_embedded_advance(*state, 9 * SECOND);
	assert_int_equal(mr_write_bytes(mr_embedded_ctx(*state), "x", 1), 0);
	expect_timeout_in(*state, SECOND);
}

static void the_write_timeout_aborts_a_channel_that_stays_unwritable(void **state)
{
	add_timeouts(*state, (struct mr_timeouts){ .write_ns = 5 * SECOND });
	for (int round = 0; round < 2; round++) {
		mr_embedded_take_bytes(*state, bulk, sizeof(bulk));
		mr_embedded_advance(*state, 60 * SECOND);
		assert_int_equal(mr_write_bytes(mr_embedded_ctx(*state), bulk, sizeof(bulk)), 0);
		mr_flush(mr_embedded_ctx(*state));
		mr_embedded_advance(*state, 4 * SECOND);
	}
	expect_timeout_in(*state, SECOND);
	assert_true(mr_embedded_was_aborted(*state));
}

static void never_close(struct mr_ctx *ctx)
{
	(void)ctx;
}

static const struct mr_handler lingerer = { .close = never_close };

static void expect_abort_in(struct mr_embedded *channel, uint64_t ns)
{
	mr_embedded_advance(channel, ns - 1);
	assert_false(mr_embedded_was_aborted(channel));
	mr_embedded_advance(channel, 1);
	assert_true(mr_embedded_was_aborted(channel));
}

static void the_write_timeout_bounds_the_close_that_another_timeout_began(void **state)
{
	add_last(*state, &lingerer, NULL);
	add_timeouts(*state, (struct mr_timeouts){ .idle_ns = SECOND, .write_ns = 5 * SECOND });
	expect_abort_in(*state, 6 * SECOND);
}

static void the_write_timeout_bounds_a_close_that_outlasts_the_draining(void **state)
{
	struct mr_ctx *ctx = mr_embedded_ctx(*state);

	add_last(*state, &lingerer, NULL);
	add_timeouts(*state, (struct mr_timeouts){ .write_ns = 5 * SECOND });
	assert_int_equal(mr_write_bytes(ctx, bulk, sizeof(bulk)), 0);
	mr_flush(ctx);
	mr_close(ctx);
	mr_embedded_advance(*state, SECOND);
	mr_embedded_take_bytes(*state, bulk, sizeof(bulk));
	expect_abort_in(*state, 5 * SECOND);
}

static void a_removed_or_endless_timeout_never_fires(void **state)
{
	mr_handler_remove(add_timeouts(*state, (struct mr_timeouts){ .idle_ns = SECOND }));
	mr_embedded_advance(*state, SECOND);
	add_timeouts(*state, (struct mr_timeouts){ .idle_ns = UINT64_MAX });
	mr_embedded_advance(*state, 1000000 * SECOND);
	assert_true(mr_embedded_is_open(*state));
}

static void note_idleness(struct mr_ctx *ctx, const void *event)
{
	note("%s@%d ", ((const struct mr_idle_event *)event)->name,
	     (int)(mr_loop_now_ns(mr_ctx_loop(ctx)) / SECOND));
}

static void idle_events_repeat_while_their_lull_lasts(void **state)
{
	static const struct mr_handler handler = { .on_event = note_idleness };
	const struct mr_idle_times times = { 7 * SECOND, 4 * SECOND, 5 * SECOND };

	assert_int_equal(mr_idle_events_add(mr_embedded_ctx(*state), MR_LAST, &times, NULL), 0);
	add_last(*state, &handler, NULL);
	mr_embedded_advance(*state, 2 * SECOND);
	feed_text(*state, "x");
	mr_embedded_advance(*state, 8 * SECOND);
	expect_journal("write idle@5 read idle@6 all idle@9 read idle@10 write idle@10 ");
	assert_true(mr_embedded_is_open(*state));
}

static struct mr_ctx *add_limit(struct mr_embedded *channel, struct mr_rates rates)
{
	assert_int_equal(mr_rate_limit_add(mr_embedded_ctx(channel), MR_LAST, &rates), 0);
	return mr_embedded_ctx(channel);
}

static void reads_are_slowed_to_the_rate(void **state)
{
	add_limit(*state, (struct mr_rates){ .read_bytes_per_second = 1000 });
	add_last(*state, &echo, NULL);
	for (int i = 0; i < 100; i++)
		assert_int_equal(mr_embedded_feed(*state, bulk, 100), 0);
	mr_embedded_advance(*state, 5 * SECOND);
	assert_in_range(mr_embedded_take_bytes(*state, bulk, sizeof(bulk)), 5000, 5200);
}

static void writes_leave_at_the_rate_in_order_and_a_close_waits_behind_them(void **state)
{
	struct mr_random random = test_random();
	uint8_t *bytes = random_bytes(&random, sizeof(bulk));
	struct mr_ctx *ctx =
		add_limit(*state, (struct mr_rates){ .write_bytes_per_second = 10000 });
	size_t taken = 0;

	add_last(*state, &witness, "w");
	assert_int_equal(mr_write_bytes(ctx, bytes, 150000), 0);
	assert_int_equal(mr_write_bytes(ctx, bytes + 150000, 50000), 0);
	assert_false(mr_is_writable(ctx));
	mr_close(ctx);
	assert_int_equal(mr_write_bytes(ctx, "late", 4), -EPIPE);
	clear_journal();
	for (size_t second = 1; second <= 20; second++) {
		assert_false(mr_embedded_has_sent_eof(*state));
		mr_embedded_advance(*state, SECOND);
		taken += mr_embedded_take_bytes(*state, bulk + taken, sizeof(bulk) - taken);
		assert_in_range(taken, second * 10000, second * 10000 + 1000);
	}
	assert_memory_equal(bulk, bytes, sizeof(bulk));
	expect_journal("w:unwritable w:writable w:closed ");
	free(bytes);
}

static void a_shutdown_sends_what_the_limit_was_holding(void **state)
{
	struct mr_ctx *ctx = add_limit(*state, (struct mr_rates){ .write_bytes_per_second = 1 });

	assert_int_equal(mr_write_bytes(ctx, "goodbye", 7), 0);
	expect_written(*state, "go");
	assert_int_equal(mr_loop_shutdown_gracefully(mr_embedded_loop(*state), 0, SECOND, NULL), 0);
	expect_written(*state, "odbye");
	assert_true(mr_embedded_has_sent_eof(*state));
}

static void note_line(enum mr_log_level level, const char *line)
{
	(void)level;
	note("%s\n", line);
}

static void the_hex_logger_shows_bytes_up_to_its_limit_and_changes_nothing(void **state)
{
	mr_log_set_sink(note_line);
	assert_int_equal(mr_hex_logger_add(mr_embedded_ctx(*state), MR_LAST, "in", 18, NULL), 0);
	feed_text(*state, "GET / HTTP/1.0\r\n\033[2J");
	mr_embedded_fail(*state, -ECONNRESET);
	mr_log_set_sink(NULL);
	expect_journal(
		"in 192.0.2.1:49152 open\n"
		"in 192.0.2.1:49152 read 20 bytes\n"
		"in 192.0.2.1:49152 0000  47 45 54 20 2f 20 48 54 54 50 2f 31 2e 30 0d 0a  |GET / "
		"HTTP/1.0..|\n"
		"in 192.0.2.1:49152 0010  1b 5b                                            |.[|\n"
		"in 192.0.2.1:49152 read complete\n"
		"in 192.0.2.1:49152 error: Connection reset by peer\n"
		"in 192.0.2.1:49152 closed\n");
	expect_text(mr_embedded_take_read(*state), "GET / HTTP/1.0\r\n\033[2J");
}

int run_pacing_tests(void)
{
	const struct CMUnitTest tests[] = {
		EMBEDDED_TEST(a_read_or_a_write_postpones_the_idle_close),
		EMBEDDED_TEST(the_read_timeout_ignores_writes_and_time_spent_paused),
		EMBEDDED_TEST(the_write_timeout_aborts_a_channel_that_stays_unwritable),
		EMBEDDED_TEST(the_write_timeout_bounds_the_close_that_another_timeout_began),
		EMBEDDED_TEST(the_write_timeout_bounds_a_close_that_outlasts_the_draining),
		EMBEDDED_TEST(a_removed_or_endless_timeout_never_fires),
		EMBEDDED_TEST(idle_events_repeat_while_their_lull_lasts),
		EMBEDDED_TEST(reads_are_slowed_to_the_rate),
		EMBEDDED_TEST(writes_leave_at_the_rate_in_order_and_a_close_waits_behind_them),
		EMBEDDED_TEST(a_shutdown_sends_what_the_limit_was_holding),
		EMBEDDED_TEST(the_hex_logger_shows_bytes_up_to_its_limit_and_changes_nothing),
	};

	return cmocka_run_group_tests_name("pacing", tests, NULL, NULL);
}
