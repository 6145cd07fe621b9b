/* Handles under real threads. This thread turns the loop. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include <millrace/handle.h>
#include <millrace/pool.h>

#include "unit/channel/rig.h"
#include "unit/channel/suites.h"

enum { WRITERS = 3, MESSAGES = 5000, RACES = 100 };

struct writer {
	pthread_t thread;
	struct mr_channel *handle;
	uint32_t index;
	atomic_uint accepted;
	int error;
};

static void start_writers(struct writer *writers, struct mr_embedded *channel, void *(*run)(void *))
{
	for (uint32_t i = 0; i < WRITERS; i++) {
		writers[i] = (struct writer){ .handle = mr_channel_of(mr_embedded_ctx(channel)),
					      .index = i };
		assert_int_equal(pthread_create(&writers[i].thread, NULL, run, &writers[i]), 0);
	}
}

static void *send_numbers(void *arg)
{
	struct writer *writer = arg;

	while (writer->accepted < MESSAGES && !writer->error) {
		const uint32_t message[] = { writer->index, writer->accepted };
		int error = mr_channel_send_bytes(writer->handle, message, sizeof(message), NULL);

		if (error == -EAGAIN)
			sched_yield();
		else if (error)
			writer->error = error;
		else
			writer->accepted++;
	}
	mr_channel_release(writer->handle);
	return NULL;
}

static void a_connection_used_from_other_threads_keeps_each_callers_order(void **state)
{
	struct writer writers[WRITERS];
	uint32_t next[WRITERS] = { 0 }, message[2];

	start_writers(writers, *state, send_numbers);
	for (unsigned seen = 0; seen < WRITERS * MESSAGES;) {
		if (!mr_embedded_take_bytes(*state, message, sizeof(message))) {
			sched_yield();
			continue;
		}
		assert_int_equal(message[1], next[message[0]]++);
		seen++;
	}
	for (unsigned i = 0; i < WRITERS; i++)
		pthread_join(writers[i].thread, NULL);
}

/* Every future that is handed out must complete, or this never returns. */
static void *send_until_refused(void *arg)
{
	struct writer *writer = arg;
	struct mr_future *future;

	while ((writer->error = mr_channel_send_bytes(writer->handle, "x", 1, &future)) == 0) {
		writer->accepted++;
		mr_future_wait(future, MR_FOREVER);
		mr_future_release(future);
	}
	mr_channel_close(writer->handle);
	mr_future_wait(mr_channel_closed(writer->handle), MR_FOREVER);
	mr_channel_release(writer->handle);
	return NULL;
}

static void writes_that_race_the_end_of_the_loop_complete_or_are_refused(void **state)
{
	struct mr_random random = test_random();

	for (unsigned race = 0; race < RACES; race++) {
		unsigned head_start = mr_random_below(&random, 4);
		struct writer writers[WRITERS];
		struct mr_embedded *channel;

		(void)state;
		assert_int_equal(mr_embedded_create(&channel, NULL, NULL), 0);
		start_writers(writers, channel, send_until_refused);
		while (writers[0].accepted < head_start) {
			mr_embedded_run(channel);
			sched_yield();
		}
		assert_int_equal(mr_embedded_destroy(channel), 0);
		for (unsigned i = 0; i < WRITERS; i++) {
			pthread_join(writers[i].thread, NULL);
			assert_true(writers[i].error == -EPIPE || writers[i].error == -ESHUTDOWN);
		}
	}
}

static int wait_for_gate(void *gate, void **result)
{
	*result = text_buf("late");
	return mr_future_wait(gate, MR_FOREVER);
}

static struct mr_future *replied;

static void drop_result(struct mr_ctx *ctx, void *arg, int error, void *result)
{
	(void)arg;
	mr_buf_free(result);
	mr_promise_set_failure(replied, ctx ? -EEXIST : error);
}

static void work_that_outlasts_the_loop_is_still_cleaned_up(void **state)
{
	struct mr_embedded *channel;
	struct mr_future *gate;
	struct mr_pool *pool;

	(void)state;
	assert_int_equal(mr_pool_create(&pool, mr_pool_single()), 0);
	assert_int_equal(mr_promise_create(&gate, NULL), 0);
	assert_int_equal(mr_promise_create(&replied, NULL), 0);
	assert_int_equal(mr_embedded_create(&channel, NULL, NULL), 0);
	assert_int_equal(mr_offload(add_last(channel, &echo, NULL), mr_pool_executor(pool),
				    (struct mr_call){ .fn = wait_for_gate, .arg = gate },
				    drop_result),
			 0);
	assert_int_equal(mr_embedded_destroy(channel), 0);
	mr_promise_set_success(gate, NULL);
	assert_int_equal(mr_future_get(replied, MR_FOREVER, NULL), -ESHUTDOWN);
	mr_pool_destroy(pool);
	mr_future_release(gate);
	mr_future_release(replied);
}

int run_thread_tests(void)
{
	/* The fixture's channel outlives the threads, so it is the one that checks for leaks. */
	const struct CMUnitTest tests[] = {
		EMBEDDED_TEST(a_connection_used_from_other_threads_keeps_each_callers_order),
		EMBEDDED_TEST(writes_that_race_the_end_of_the_loop_complete_or_are_refused),
		EMBEDDED_TEST(work_that_outlasts_the_loop_is_still_cleaned_up),
	};

	return cmocka_run_group_tests_name("threads", tests, NULL, NULL);
}
