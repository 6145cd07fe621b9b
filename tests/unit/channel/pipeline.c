/* The pipeline, and the embedded channel on which it is tested. */
#include "unit/channel/rig.h"
#include "unit/channel/suites.h"

static const uint8_t bulk[MR_EMBEDDED_HIGH_WATERMARK_BYTES + 1];
static uint8_t sink[4 * sizeof(bulk)];

static void c3_events_go_first_to_last_and_operations_last_to_first(void **state)
{
	struct mr_embedded *channel = *state;

	add_last(channel, &witness, "a");
	add_last(channel, &witness, "b");
	add_last(channel, &echo, NULL);
	feed_text(channel, "hi");
	expect_journal("a:open b:open a:read b:read b:write a:write b:flush a:flush ");
	expect_written(channel, "hi");
	mr_embedded_feed_eof(channel);
	expect_journal("a:eof b:eof b:close a:close a:closed b:closed ");
	assert_true(mr_embedded_has_sent_eof(channel));
}

static void handlers_join_at_either_end_or_beside_another(void **state)
{
	struct mr_ctx *c = add_last(*state, &witness, "c");

	assert_int_equal(mr_handler_add(c, MR_FIRST, &witness, "a", NULL), 0);
	assert_int_equal(mr_handler_add(c, MR_LAST, &witness, "e", NULL), 0);
	assert_int_equal(mr_handler_add(c, MR_BEFORE, &witness, "b", NULL), 0);
	assert_int_equal(mr_handler_add(c, MR_AFTER, &witness, "d", NULL), 0);
	clear_journal();
	feed_text(*state, "x");
	expect_journal("a:read b:read c:read d:read e:read ");
	expect_text(mr_embedded_take_read(*state), "x");
	assert_string_equal(mr_ctx_arg(mr_handler_find(c, &witness)), "a");
	assert_null(mr_handler_find(c, &echo));
}

static void a_pipeline_refuses_a_65th_handler_but_can_replace_one(void **state)
{
	struct mr_ctx *ctx = NULL;

	for (int i = 0; i < 64; i++)
		ctx = add_last(*state, &echo, NULL);
	assert_int_equal(mr_handler_add(ctx, MR_LAST, &echo, NULL, NULL), -ENOSPC);
	assert_int_equal(mr_handler_replace(ctx, NULL, NULL, NULL), -EINVAL);
	assert_int_equal(mr_handler_replace(ctx, &echo, NULL, NULL), 0);
	assert_int_equal(mr_handler_replace(ctx, &echo, NULL, NULL), -ENOENT);
}

static void give_way(struct mr_ctx *ctx, struct mr_buf *buf)
{
	mr_pause_reads(ctx);
	assert_int_equal(mr_handler_replace(ctx, &witness, "new", NULL), 0);
	mr_fire_read(ctx, buf);
}

static void note_closed(struct mr_ctx *ctx)
{
	note("old:closed%d ", *(int *)mr_ctx_state(ctx));
}

static void a_handler_replaces_itself_from_its_own_callback(void **state)
{
	static const struct mr_handler old = { .state_bytes = sizeof(int),
					       .on_read = give_way,
					       .on_closed = note_closed };

	add_last(*state, &old, NULL);
	add_last(*state, &witness, "z");
	feed_text(*state, "1");
	feed_text(*state, "2");
	expect_journal("z:open new:open new:read z:read old:closed0 new:read z:read ");
}

static void reads_and_the_end_of_stream_wait_while_any_handler_pauses(void **state)
{
	struct mr_ctx *a = add_last(*state, &witness, "a"), *b = add_last(*state, &echo, NULL);

	mr_pause_reads(a);
	mr_pause_reads(b);
	feed_text(*state, "held");
	mr_embedded_feed_eof(*state);
	mr_resume_reads(a);
	expect_written(*state, "");
	assert_true(mr_is_paused_after(a));
	mr_resume_reads(b);
	expect_written(*state, "held");
	assert_null(mr_embedded_ctx(*state));
}

static void writes_wait_for_a_flush_and_are_refused_after_shutdown(void **state)
{
	struct mr_ctx *ctx = mr_embedded_ctx(*state);

	assert_int_equal(mr_write_bytes(ctx, "one", 3), 0);
	assert_null(mr_embedded_take_written(*state));
	mr_shutdown_output(ctx);
	assert_int_equal(mr_write(ctx, text_buf("two")), -EPIPE);
	expect_text(mr_embedded_take_written(*state), "one");
	feed_text(*state, "still read");
	expect_text(mr_embedded_take_read(*state), "still read");
}

static void errors_and_events_reach_only_later_handlers(void **state)
{
	add_last(*state, &witness, "a");

	struct mr_ctx *b = add_last(*state, &witness, "b");

	add_last(*state, &witness, "c");
	clear_journal();
	mr_fire_event(b, "anything");
	mr_fire_error(b, -EPROTO);
	expect_journal("c:event c:EPROTO ");
	assert_int_equal(mr_embedded_take_error(*state), -EPROTO);
	assert_true(mr_embedded_is_open(*state));
}

static void a_failure_comes_once_and_then_every_handler_is_closed(void **state)
{
	add_last(*state, &witness, "a");
	add_last(*state, &witness, "b");
	mr_embedded_fail(*state, -ECONNRESET);
	mr_embedded_fail(*state, -ECONNRESET);
	expect_journal("a:open b:open a:ECONNRESET b:ECONNRESET a:closed b:closed ");
	assert_int_equal(mr_embedded_feed(*state, "x", 1), -EPIPE);
}

static void an_abort_passes_through_no_handler_and_drops_what_was_queued(void **state)
{
	add_last(*state, &witness, "a");
	assert_int_equal(mr_write_bytes(mr_embedded_ctx(*state), "lost", 4), 0);
	mr_abort(mr_embedded_ctx(*state));
	expect_written(*state, "");
	expect_journal("a:open a:write a:closed ");
	assert_true(mr_embedded_was_aborted(*state));
}

static void send_bulk(struct mr_ctx *ctx)
{
	int *rounds = mr_ctx_arg(ctx);

	note("( ");
	if ((*rounds)-- > 0)
		assert_int_equal(mr_write_bytes(ctx, bulk, sizeof(bulk)), 0);
	mr_flush(ctx);
	note(") ");
}

static void flush_and_note(struct mr_ctx *ctx)
{
	note("[ ");
	mr_flush(ctx);
	note("] ");
}

static void a_writability_callback_that_writes_is_not_reentered_and_loses_no_event(void **state)
{
	static const struct mr_handler sender = { .on_open = send_bulk,
						  .on_writable = send_bulk,
						  .on_unwritable = flush_and_note };
	int rounds = 3;

	add_last(*state, &sender, &rounds);
	assert_false(mr_is_writable(mr_embedded_ctx(*state)));
	for (int i = 0; i < 3; i++)
		assert_int_equal(mr_embedded_take_bytes(*state, sink, sizeof(sink)), sizeof(bulk));
	expect_journal("( ) [ ] ( ) [ ] ( ) [ ] ( ) ");
	assert_true(mr_is_writable(mr_embedded_ctx(*state)));
}

static int note_time(struct mr_task *task)
{
	(void)task;
	note("%llu ", (unsigned long long)mr_loop_now_ns(mr_loop_current()));
	return 0;
}

static void the_embedded_clock_stops_at_each_timer(void **state)
{
	struct mr_timer timers[] = { { .task.run = note_time }, { .task.run = note_time } };

	assert_int_equal(mr_timer_start(mr_embedded_loop(*state), &timers[0], 70), 0);
	assert_int_equal(mr_timer_start(mr_embedded_loop(*state), &timers[1], 100), 0);
	mr_embedded_advance(*state, 99);
	expect_journal("70 ");
	mr_embedded_advance(*state, 1);
	expect_journal("100 ");
}

static void hoard(struct mr_ctx *ctx, struct mr_buf *buf)
{
	*(struct mr_buf **)mr_ctx_arg(ctx) = buf;
}

static void the_embedded_channel_reports_a_leaked_buffer(void **state)
{
	static const struct mr_handler hoarder = { .on_read = hoard };
	struct mr_embedded *channel;
	struct mr_buf *kept;

	(void)state;
	assert_int_equal(mr_embedded_create(&channel, &hoarder, &kept), 0);
	feed_text(channel, "mine");
	assert_int_equal(mr_embedded_destroy(channel), -EBUSY);
	mr_buf_free(kept);
}

int run_pipeline_tests(void)
{
	const struct CMUnitTest tests[] = {
		EMBEDDED_TEST(c3_events_go_first_to_last_and_operations_last_to_first),
		EMBEDDED_TEST(handlers_join_at_either_end_or_beside_another),
		EMBEDDED_TEST(a_pipeline_refuses_a_65th_handler_but_can_replace_one),
		EMBEDDED_TEST(a_handler_replaces_itself_from_its_own_callback),
		EMBEDDED_TEST(reads_and_the_end_of_stream_wait_while_any_handler_pauses),
		EMBEDDED_TEST(writes_wait_for_a_flush_and_are_refused_after_shutdown),
		EMBEDDED_TEST(errors_and_events_reach_only_later_handlers),
		EMBEDDED_TEST(a_failure_comes_once_and_then_every_handler_is_closed),
		EMBEDDED_TEST(an_abort_passes_through_no_handler_and_drops_what_was_queued),
		EMBEDDED_TEST(
			a_writability_callback_that_writes_is_not_reentered_and_loses_no_event),
		EMBEDDED_TEST(the_embedded_clock_stops_at_each_timer),
		cmocka_unit_test(the_embedded_channel_reports_a_leaked_buffer),
	};

	return cmocka_run_group_tests_name("pipeline", tests, NULL, NULL);
}
