/* Handles and offloaded work, step by step. The test itself is off the loop. */
#include <millrace/handle.h>

#include "unit/channel/rig.h"
#include "unit/channel/suites.h"

static uint8_t bulk[MR_EMBEDDED_HIGH_WATERMARK_BYTES + 1];

static struct mr_channel *handle_of(struct mr_embedded *channel)
{
	struct mr_channel *handle = mr_channel_of(mr_embedded_ctx(channel));

	assert_non_null(handle);
	mr_embedded_run(channel);
	return handle;
}

static void send_from_the_loop(struct mr_ctx *ctx, void *handle)
{
	assert_non_null(ctx);
	note("( ");
	assert_int_equal(mr_channel_send(handle, text_buf("c"), NULL), 0);
	note(") ");
}

static void c4_operations_are_tasks_from_elsewhere_and_direct_on_the_loop(void **state)
{
	struct mr_channel *handle = handle_of(*state);

	add_last(*state, &witness, "w");
	assert_int_equal(mr_channel_write(handle, text_buf("ab"), NULL), 0);
	assert_int_equal(mr_channel_flush(handle), 0);
	assert_int_equal(mr_channel_call(handle, send_from_the_loop, handle), 0);
	assert_int_equal(mr_channel_shutdown_output(handle), 0);
	expect_journal("w:open ");
	expect_written(*state, "abc");
	expect_journal("w:write w:flush ( w:write w:flush ) w:shutdown ");
	mr_channel_release(handle);
}

static void l8_a_full_ring_refuses_writes_but_never_a_close(void **state)
{
	struct mr_channel *handle = handle_of(*state);
	size_t accepted = 0;
	int error;

	while ((error = mr_channel_write(handle, text_buf("x"), NULL)) == 0)
		accepted++;
	assert_int_equal(error, -EAGAIN);
	assert_int_equal(mr_channel_close(handle), 0);
	assert_int_equal(mr_channel_close(handle), 0);
	assert_int_equal(mr_embedded_take_bytes(*state, bulk, sizeof(bulk)), accepted);
	assert_int_equal(mr_future_result(mr_channel_closed(handle), NULL), 0);
	mr_channel_release(handle);
}

static void bytes_on_their_way_to_a_channel_are_bounded(void **state)
{
	struct mr_channel *handle = handle_of(*state);
	size_t queued = 0;

	while (mr_channel_send_bytes(handle, bulk, sizeof(bulk), NULL) == 0)
		queued += sizeof(bulk);
	assert_in_range(queued, MR_CHANNEL_MAX_QUEUED_BYTES,
			MR_CHANNEL_MAX_QUEUED_BYTES + sizeof(bulk));
	assert_false(mr_channel_is_writable(handle));
	mr_embedded_run(*state);
	assert_int_equal(mr_channel_send_bytes(handle, "x", 1, NULL), 0);
	mr_channel_release(handle);
}

static void bytes_that_have_arrived_count_against_no_bound(void **state)
{
	struct mr_channel *handle = handle_of(*state);

	for (size_t sent = 0; sent < 3 * MR_CHANNEL_MAX_QUEUED_BYTES; sent += sizeof(bulk)) {
		assert_true(mr_channel_is_writable(handle));
		assert_int_equal(mr_channel_send_bytes(handle, bulk, sizeof(bulk), NULL), 0);
		assert_int_equal(mr_embedded_take_bytes(*state, bulk, sizeof(bulk)), sizeof(bulk));
		mr_embedded_run(*state);
	}
	mr_channel_release(handle);
}

static void a_handle_outlives_its_channel_and_its_loop(void **state)
{
	struct mr_embedded *channel;

	(void)state;
	assert_int_equal(mr_embedded_create(&channel, NULL, NULL), 0);

	struct mr_channel *handle = handle_of(channel);

	assert_true(mr_channel_is_open(handle));
	mr_embedded_fail(channel, -ECONNRESET);
	assert_int_equal(mr_embedded_destroy(channel), 0);
	assert_false(mr_channel_is_open(handle));
	assert_int_equal(mr_channel_error(handle), -ECONNRESET);
	assert_int_equal(mr_channel_remote_endpoint(handle).port, 49152);
	assert_int_equal(mr_channel_send_bytes(handle, "x", 1, NULL), -EPIPE);
	assert_int_equal(mr_channel_pause_reads(handle), -EPIPE);
	assert_int_equal(mr_channel_abort(handle), 0);
	assert_int_equal(mr_future_get(mr_channel_closed(handle), 0, NULL), 0);
	mr_channel_release(handle);
}

static void handles_to_one_channel_share_their_data_and_can_pause_it(void **state)
{
	struct mr_channel *first = handle_of(*state), *second = handle_of(*state);

	mr_channel_set_data(first, bulk);
	assert_ptr_equal(mr_channel_data(second), bulk);
	assert_int_equal(mr_channel_pause_reads(first), 0);
	mr_embedded_run(*state);
	feed_text(*state, "late");
	assert_null(mr_embedded_take_read(*state));
	assert_int_equal(mr_channel_resume_reads(second), 0);
	expect_text(mr_embedded_take_read(*state), "late");
	mr_channel_release(first);
	mr_channel_release(second);
}

static void a_write_future_waits_for_writability_and_fails_with_the_channel(void **state)
{
	struct mr_channel *handle = handle_of(*state);
	struct mr_future *first, *second;

	assert_int_equal(mr_channel_send_bytes(handle, bulk, sizeof(bulk), &first), 0);
	mr_embedded_run(*state);
	assert_false(mr_future_is_done(first));
	mr_embedded_take_bytes(*state, bulk, sizeof(bulk));
	assert_int_equal(mr_future_result(first, NULL), 0);
	assert_int_equal(mr_channel_send_bytes(handle, bulk, sizeof(bulk), &second), 0);
	mr_embedded_run(*state);
	mr_embedded_fail(*state, -ETIMEDOUT);
	assert_int_equal(mr_future_result(second, NULL), -ETIMEDOUT);
	mr_future_release(first);
	mr_future_release(second);
	mr_channel_release(handle);
}

static int refuse_write(struct mr_ctx *ctx, struct mr_buf *buf)
{
	(void)ctx;
	mr_buf_free(buf);
	return -ENOBUFS;
}

static void a_failed_write_that_nobody_hears_of_aborts_the_stream(void **state)
{
	static const struct mr_handler refuser = { .write = refuse_write };
	struct mr_channel *handle = handle_of(*state);
	struct mr_future *future;

	add_last(*state, &refuser, NULL);
	assert_int_equal(mr_channel_send_bytes(handle, "x", 1, &future), 0);
	mr_embedded_run(*state);
	assert_int_equal(mr_future_result(future, NULL), -ENOBUFS);
	assert_true(mr_channel_is_open(handle));
	assert_int_equal(mr_channel_send_bytes(handle, "x", 1, NULL), 0);
	assert_int_equal(mr_embedded_take_error(*state), -ENOBUFS);
	assert_true(mr_embedded_was_aborted(*state));
	mr_future_release(future);
	mr_channel_release(handle);
}

struct follow_up {
	struct mr_future_listener listener;
	struct mr_channel *handle;
};

static void send_more(struct mr_future_listener *listener, struct mr_future *future)
{
	struct follow_up *follow_up = MR_CONTAINER_OF(listener, struct follow_up, listener);

	assert_int_equal(mr_future_result(future, NULL), 0);
	assert_int_equal(mr_channel_write(follow_up->handle, text_buf("more"), NULL), 0);
	assert_int_equal(mr_channel_flush(follow_up->handle), 0);
}

static void a_write_listener_that_writes_and_flushes_loses_no_flush(void **state)
{
	struct follow_up follow_up = { { .on_done = send_more }, handle_of(*state) };
	const size_t sizes[] = { 1, sizeof(bulk) };

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		struct mr_future *future;

		assert_int_equal(mr_channel_send_bytes(follow_up.handle, bulk, sizes[i], &future),
				 0);
		assert_int_equal(mr_future_listen(future, &follow_up.listener), 0);
		assert_int_equal(mr_embedded_take_bytes(*state, bulk, sizes[i]), sizes[i]);
		expect_written(*state, "more");
		mr_future_release(future);
	}
	mr_channel_release(follow_up.handle);
}

static void send_with_future(struct mr_future_listener *listener, struct mr_future *future)
{
	struct follow_up *follow_up = MR_CONTAINER_OF(listener, struct follow_up, listener);

	assert_int_equal(mr_channel_send_bytes(follow_up->handle, "x", 1, &future), 0);
	note("%d ", mr_future_result(future, NULL));
	mr_future_release(future);
}

static void a_listeners_write_does_not_wait_for_a_writability_that_has_come(void **state)
{
	struct follow_up follow_up = { { .on_done = send_with_future }, handle_of(*state) };
	struct mr_future *first, *second;

	assert_int_equal(mr_channel_send_bytes(follow_up.handle, bulk, sizeof(bulk), &first), 0);
	assert_int_equal(mr_channel_send_bytes(follow_up.handle, bulk, 1, &second), 0);
	assert_int_equal(mr_future_listen(first, &follow_up.listener), 0);
	mr_embedded_take_bytes(*state, bulk, sizeof(bulk));
	expect_journal("0 ");
	assert_true(mr_future_is_done(second));
	mr_future_release(first);
	mr_future_release(second);
	mr_channel_release(follow_up.handle);
}

static int make_answer(void *arg, void **result)
{
	*result = text_buf(arg);
	return 0;
}

static void send_answer(struct mr_ctx *ctx, void *arg, int error, void *result)
{
	note("%s:%d:%s ", (const char *)arg, error, ctx ? "here" : "gone");
	if (!ctx) {
		mr_buf_free(result);
		return;
	}
	assert_true(mr_loop_in_loop(mr_ctx_loop(ctx)));
	mr_write(ctx, result);
	mr_flush(ctx);
}

static int offload_answer(struct mr_ctx *ctx, struct by_hand *pool, char *answer)
{
	return mr_offload(ctx, &pool->executor,
			  (struct mr_call){ .fn = make_answer, .arg = answer }, send_answer);
}

static void offloaded_work_replies_on_the_loop_unless_refused(void **state)
{
	struct mr_ctx *ctx = add_last(*state, &echo, NULL);
	struct by_hand pool;

	start_by_hand(&pool);
	assert_int_equal(offload_answer(ctx, &pool, "42"), 0);
	pool.refusal = -EAGAIN;
	assert_int_equal(offload_answer(ctx, &pool, "no"), -EAGAIN);
	run_by_hand(&pool);
	expect_journal("");
	expect_written(*state, "42");
	expect_journal("42:0:here ");
}

static void offloaded_work_gets_no_ctx_once_its_handler_or_channel_is_gone(void **state)
{
	struct mr_ctx *leaves = add_last(*state, &echo, NULL),
		      *stays = add_last(*state, &echo, NULL);
	struct by_hand pool;

	start_by_hand(&pool);
	assert_int_equal(offload_answer(leaves, &pool, "a"), 0);
	assert_int_equal(offload_answer(stays, &pool, "b"), 0);
	mr_handler_remove(leaves);
	mr_embedded_run(*state);
	run_by_hand(&pool);
	expect_written(*state, "b");
	assert_int_equal(offload_answer(stays, &pool, "c"), 0);
	mr_embedded_fail(*state, -ECONNRESET);
	run_by_hand(&pool);
	mr_embedded_run(*state);
	expect_journal("a:0:gone b:0:here c:0:gone ");
}

int run_handle_tests(void)
{
	const struct CMUnitTest tests[] = {
		EMBEDDED_TEST(c4_operations_are_tasks_from_elsewhere_and_direct_on_the_loop),
		EMBEDDED_TEST(l8_a_full_ring_refuses_writes_but_never_a_close),
		EMBEDDED_TEST(bytes_on_their_way_to_a_channel_are_bounded),
		EMBEDDED_TEST(bytes_that_have_arrived_count_against_no_bound),
		cmocka_unit_test(a_handle_outlives_its_channel_and_its_loop),
		EMBEDDED_TEST(handles_to_one_channel_share_their_data_and_can_pause_it),
		EMBEDDED_TEST(a_write_future_waits_for_writability_and_fails_with_the_channel),
		EMBEDDED_TEST(a_failed_write_that_nobody_hears_of_aborts_the_stream),
		EMBEDDED_TEST(a_write_listener_that_writes_and_flushes_loses_no_flush),
		EMBEDDED_TEST(a_listeners_write_does_not_wait_for_a_writability_that_has_come),
		EMBEDDED_TEST(offloaded_work_replies_on_the_loop_unless_refused),
		EMBEDDED_TEST(offloaded_work_gets_no_ctx_once_its_handler_or_channel_is_gone),
	};

	return cmocka_run_group_tests_name("handles", tests, NULL, NULL);
}
