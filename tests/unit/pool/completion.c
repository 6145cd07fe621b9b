/* The completion service. */
#include <millrace/completion.h>

#include "unit/pool/suites.h"

enum { CALLS_EACH = 2000 };

struct stack {
	struct mr_completion_queue queue;
	struct mr_future *futures[2];
	size_t count;
};

static struct mr_completion_service *service;

static struct mr_future *hand_in(struct probe *task)
{
	assert_ok(mr_completion_submit(service, call_of(task), &task->future));
	return task->future;
}

static void assert_next(const struct mr_future *expected)
{
	struct mr_future *future;

	assert_ok(mr_completion_take(service, PATIENCE, &future));
	assert_ptr_equal(future, expected);
	mr_future_release(future);
}

static void futures_come_once_each_in_the_order_that_they_finish(void **state)
{
	struct mr_loop *loop = stepped_loop();
	struct mr_future *good, *bad, *cancelled;

	(void)state;
	assert_int_equal(mr_completion_create(&service, NULL, NULL), -EINVAL);
	assert_ok(mr_completion_create(&service, mr_loop_executor(loop), NULL));
	good = hand_in(probe(0));
	bad = hand_in(failing_probe(0, -EIO));
	cancelled = hand_in(probe(0));
	assert_null(mr_completion_poll(service));
	assert_true(mr_future_cancel(cancelled, false));
	settle(loop, 0);
	assert_next(cancelled);
	assert_next(good);
	assert_next(bad);
	assert_null(mr_completion_poll(service));
	mr_completion_destroy(service);
}

static void a_slow_call_hides_no_finished_one_and_outlives_the_service(void **state)
{
	struct probe *slow = gated_probe(0);
	struct mr_future *future;

	(void)state;
	assert_ok(mr_completion_create(&service, mr_pool_executor(pool_with(mr_pool_fixed(2))),
				       NULL));
	hand_in(slow);
	assert_next(hand_in(probe(0)));
	assert_int_equal(mr_completion_take(service, MS, &future), -ETIMEDOUT);
	assert_null(future);
	mr_completion_destroy(service);
	open_gate();
	assert_ok(mr_future_get(slow->future, PATIENCE, NULL));
}

static void push(struct mr_completion_queue *queue, struct mr_future *future)
{
	struct stack *stack = MR_CONTAINER_OF(queue, struct stack, queue);

	stack->futures[stack->count++] = future;
}

static struct mr_future *pop(struct mr_completion_queue *queue)
{
	struct stack *stack = MR_CONTAINER_OF(queue, struct stack, queue);

	return stack->count ? stack->futures[--stack->count] : NULL;
}

static void a_service_uses_the_queue_and_limit_that_it_is_given(void **state)
{
	struct stack stack = { .queue = { push, pop } };
	struct mr_loop *loop = stepped_loop();
	struct mr_future *second;

	(void)state;
	assert_ok(mr_completion_create(&service, mr_loop_executor(loop),
				       &(struct mr_completion_options){ &stack.queue, 2 }));
	hand_in(probe(0));
	second = hand_in(probe(0));
	settle(loop, 0);
	assert_int_equal(mr_completion_submit(service, call_of(probe(0)), NULL), -EAGAIN);
	assert_next(second);
	hand_in(probe(0));
	mr_completion_destroy(service);
	assert_int_equal(stack.count, 0);
}

static void produce(struct probe *task)
{
	for (int i = 0; i < CALLS_EACH && !task->result; i++)
		task->result = mr_completion_submit(service, call_of(task->other), NULL);
}

static void consume(struct probe *task)
{
	for (int i = 0; i < CALLS_EACH && !task->result; i++) {
		struct mr_future *future;

		task->result = mr_completion_take(service, PATIENCE, &future);
		mr_future_release(future);
	}
}

static void submitters_and_consumers_may_be_different_threads(void **state)
{
	struct mr_pool *workers = pool_with(mr_pool_fixed(2)), *users = pool_with(mr_pool_cached());
	struct probe *work = probe(0), *sides[4];

	(void)state;
	assert_ok(mr_completion_create(&service, mr_pool_executor(workers), NULL));
	for (size_t i = 0; i < 4; i++) {
		sides[i] = acting_probe(0, i % 2 ? produce : consume);
		sides[i]->other = work;
		submit_to(users, sides[i]);
	}
	for (size_t i = 0; i < 4; i++)
		assert_ok(mr_future_get(sides[i]->future, PATIENCE, NULL));
	assert_null(mr_completion_poll(service));
	assert_eventually(work->releases == 2 * CALLS_EACH);
	mr_completion_destroy(service);
}

int run_completion_tests(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(futures_come_once_each_in_the_order_that_they_finish),
		RIG_TEST(a_slow_call_hides_no_finished_one_and_outlives_the_service),
		RIG_TEST(a_service_uses_the_queue_and_limit_that_it_is_given),
		RIG_TEST(submitters_and_consumers_may_be_different_threads),
	};

	return cmocka_run_group_tests_name("completion", tests, NULL, NULL);
}
