/* Futures, promises, listeners, and batches of calls. */
#include <pthread.h>

#include "unit/exec/suites.h"

enum { CHAIN_LENGTH = 1000 };

static void a_future_completes_once_in_one_of_three_ways(void **state)
{
	struct mr_future *futures[] = { promise(NULL), promise(NULL), promise(NULL) };
	const enum mr_future_state states[] = { MR_FUTURE_SUCCEEDED, MR_FUTURE_FAILED,
						MR_FUTURE_CANCELLED };
	const int results[] = { 0, -EIO, -ECANCELED };
	void *value = NULL;

	(void)state;
	assert_int_equal(mr_future_result(futures[0], &value), -EINPROGRESS);
	assert_int_equal(mr_promise_set_failure(futures[0], 0), -EINVAL);
	assert_true(mr_promise_try_success(futures[0], futures));
	assert_true(mr_promise_try_failure(futures[1], -EIO));
	assert_true(mr_future_cancel(futures[2], false));
	for (size_t i = 0; i < 3; i++) {
		assert_int_equal(mr_promise_set_success(futures[i], NULL), -EALREADY);
		assert_int_equal(mr_promise_set_failure(futures[i], -EPIPE), -EALREADY);
		assert_false(mr_promise_try_success(futures[i], NULL));
		assert_false(mr_promise_try_failure(futures[i], -EPIPE));
		assert_false(mr_future_cancel(futures[i], true));
		assert_true(mr_future_is_done(futures[i]));
		assert_int_equal(mr_future_state(futures[i]), states[i]);
		assert_int_equal(mr_future_result(futures[i], &value), results[i]);
	}
	assert_ptr_equal(value, futures);
}

static void futures_can_be_made_done(void **state)
{
	struct probe *good = probe(0), *bad = probe(0);
	struct mr_loop *loop = stepped_loop();
	void *value;

	(void)state;
	assert_ok(mr_future_create_succeeded(&good->future, loop, good));
	assert_int_equal(mr_future_create_failed(&bad->future, loop, 1), -EINVAL);
	assert_ok(mr_future_create_failed(&bad->future, loop, -EIO));
	assert_ok(mr_future_get(good->future, 0, &value));
	assert_ptr_equal(value, good);
	assert_int_equal(mr_future_get(bad->future, 0, NULL), -EIO);
}

static void trace_progress(struct mr_future_listener *listener, struct mr_future *future,
			   int64_t progress, int64_t total)
{
	struct probe *self = MR_CONTAINER_OF(listener, struct probe, listener);

	trace(mr_loop_current() ? (char)('0' + progress) : '!');
	trace(total == -1 ? '?' : (char)('0' + total));
	if (self->other)
		mr_future_unlisten(future, &self->other->listener);
}

static void progress_reaches_listeners_on_the_loop_until_completion(void **state)
{
	struct probe *watcher = probe('d'), *removed = probe('x');
	struct mr_loop *loop = stepped_loop();
	struct mr_future *progressive;

	(void)state;
	assert_ok(mr_promise_create_progressive(&watcher->future, loop));
	progressive = watcher->future;
	watcher->listener.on_progress = removed->listener.on_progress = trace_progress;
	watcher->other = removed;
	assert_ok(mr_future_listen(progressive, &watcher->listener));
	assert_ok(mr_future_listen(progressive, &removed->listener));
	assert_ok(mr_promise_set_progress(progressive, 1, 4));
	assert_ok(mr_promise_set_progress(progressive, 7, -5));
	assert_int_equal(mr_promise_set_progress(progressive, 5, 4), -EINVAL);
	assert_int_equal(mr_promise_set_progress(progressive, -1, -1), -EINVAL);
	assert_int_equal(mr_promise_set_progress(promise(loop), 1, 4), -EINVAL);
	assert_ok(mr_promise_set_success(progressive, NULL));
	assert_int_equal(mr_promise_set_progress(progressive, 4, 4), -EALREADY);
	settle(loop, 0);
	assert_trace("147?d");
}

static void submit_yields_a_result_a_preset_or_an_error(void **state)
{
	struct probe *call = probe(0), *task = probe(0), *bare = probe(0),
		     *bad = failing_probe(0, -EIO);
	struct mr_loop *loop = stepped_loop();
	void *value;

	(void)state;
	submit(mr_loop_executor(loop), call);
	submit(mr_loop_executor(loop), bad);
	assert_ok(mr_submit_task(mr_loop_executor(loop), &task->task, loop, &task->future));
	assert_ok(mr_submit_task(mr_loop_executor(loop), &bare->task, NULL, &bare->future));
	assert_int_equal(mr_promise_set_success(call->future, NULL), -EINVAL);
	settle(loop, 0);
	assert_ok(mr_future_result(call->future, &value));
	assert_ptr_equal(value, call);
	assert_ok(mr_future_result(task->future, &value));
	assert_ptr_equal(value, loop);
	assert_ok(mr_future_result(bare->future, &value));
	assert_null(value);
	assert_int_equal(mr_future_result(bad->future, NULL), -EIO);
	assert_false(was_logged("failed"));
}

static void a_failure_that_no_future_carries_is_logged(void **state)
{
	struct probe *bad = failing_probe(0, -EPIPE);
	struct mr_loop *loop = stepped_loop();

	(void)state;
	assert_ok(mr_submit(mr_loop_executor(loop), call_of(bad), NULL));
	settle(loop, 0);
	assert_true(was_logged("Broken pipe"));
	assert_int_equal(bad->releases, 1);
}

static void a_call_is_released_once_if_accepted_and_never_if_refused(void **state)
{
	struct mr_loop *loop = stepped_loop();
	struct probe *call = probe(0);
	struct mr_future *future;

	(void)state;
	assert_ok(mr_submit(mr_loop_executor(loop), call_of(call), &future));
	assert_true(mr_future_cancel(future, false));
	mr_future_release(future);
	mr_loop_shutdown(loop);
	assert_int_equal(mr_submit(mr_loop_executor(loop), call_of(call), &future), -ESHUTDOWN);
	settle(loop, 0);
	assert_int_equal(call->releases, 1);
}

static void a_wait_that_times_out_or_is_interrupted_leaves_the_future_alone(void **state)
{
	struct probe *task = gated_probe(0);
	struct mr_future *future = submit(mr_loop_executor(threaded_loop()), task);
	void *value;

	(void)state;
	assert_int_equal(mr_future_get(future, MS, &value), -ETIMEDOUT);
	mr_thread_interrupt(mr_thread_self());
	assert_int_equal(mr_future_get(future, PATIENCE, &value), -EINTR);
	assert_true(mr_clear_interrupt());
	assert_int_equal(mr_future_state(future), MR_FUTURE_PENDING);
	open_gate();
	assert_ok(mr_future_get(future, MR_FOREVER, &value));
	assert_ptr_equal(value, task);
}

static void try_to_block(struct probe *task)
{
	struct mr_executor *other = mr_loop_executor(task->arg);
	struct mr_call call = call_of(task);
	struct mr_future *future;

	assert_int_equal(mr_future_wait(promise(task->arg), MR_FOREVER), -EDEADLK);
	assert_int_equal(mr_invoke_all(other, &call, 1, MR_FOREVER, &future), -EDEADLK);
	assert_int_equal(mr_invoke_any(other, &call, 1, MR_FOREVER, NULL), -EDEADLK);
	assert_int_equal(mr_sleep(SECOND), -EDEADLK);
	assert_ok(mr_future_get(task->future, MR_FOREVER, NULL));
}

static void no_loop_may_wait_for_an_incomplete_future(void **state)
{
	struct mr_loop *loop = stepped_loop(), *other = stepped_loop();
	struct probe *task = acting_probe('a', try_to_block);

	(void)state;
	task->arg = other;
	assert_ok(mr_future_create_succeeded(&task->future, loop, NULL));
	assert_ok(mr_loop_execute(loop, &task->task));
	settle(loop, 0);
	assert_trace("a");
	assert_false(mr_loop_has_tasks(other));
}

static void add_other_listener(struct probe *listener)
{
	assert_ok(mr_future_listen(listener->arg, &listener->other->listener));
	trace('.');
}

static void listeners_run_once_in_order_on_the_loop_unless_removed(void **state)
{
	struct probe *adder = acting_probe('b', add_other_listener), *removed = probe('x'),
		     *late = probe('e');
	struct mr_loop *loop = stepped_loop();
	struct mr_future *future = promise(loop);

	(void)state;
	adder->arg = future;
	adder->other = probe('d');
	assert_ok(mr_future_listen(future, &probe('a')->listener));
	assert_ok(mr_future_listen(future, &removed->listener));
	assert_ok(mr_future_listen(future, &adder->listener));
	assert_int_equal(mr_future_listen(future, &adder->listener), -EBUSY);
	assert_ok(mr_promise_set_failure(future, -EIO));
	assert_ok(mr_future_listen(future, &probe('c')->listener));
	assert_ok(mr_future_unlisten(future, &removed->listener));
	assert_trace("");
	settle(loop, 0);
	assert_ok(mr_future_listen(future, &late->listener));
	settle(loop, 0);
	assert_trace("ab.cde");
	assert_ptr_equal(late->loop, loop);
	assert_int_equal(late->seen, -EIO);
	assert_int_equal(mr_future_unlisten(future, &late->listener), -ENOENT);
}

static void release_future(struct probe *listener)
{
	mr_future_release(listener->arg);
}

static void *release_on_thread(void *listener)
{
	release_future(listener);
	return NULL;
}

static void release_from_outside(struct probe *listener)
{
	pthread_t thread;

	assert_ok(pthread_create(&thread, NULL, release_on_thread, listener));
	assert_ok(pthread_join(thread, NULL));
}

static void complete_arg(struct probe *task)
{
	assert_ok(mr_promise_set_success(task->arg, NULL));
}

static void the_last_reference_may_go_while_listeners_run(void **state)
{
	struct mr_loop *loop = stepped_loop();

	(void)state;
	for (int way = 0; way < 4; way++) {
		struct probe *releaser =
			acting_probe('a', way % 2 ? release_future : release_from_outside);
		struct probe *completer = acting_probe(0, complete_arg), *last = probe('b');
		struct mr_future *future;

		assert_ok(mr_promise_create(&future, way / 2 ? loop : NULL));
		releaser->arg = completer->arg = future;
		last->seen = 1;
		assert_ok(mr_future_listen(future, &releaser->listener));
		assert_ok(mr_future_listen(future, &last->listener));
		assert_ok(mr_loop_execute(loop, &completer->task));
		settle(loop, 0);
		assert_trace("ab");
		assert_ok(last->seen);
	}
}

static void a_future_outlives_its_loop(void **state)
{
	struct probe *listener = probe(0);
	struct mr_future *future;
	struct mr_loop *loop;

	(void)state;
	assert_ok(mr_loop_create(&loop, NULL));
	future = promise(loop);
	assert_ok(mr_future_listen(future, &listener->listener));
	mr_loop_destroy(loop);
	assert_ok(mr_promise_set_success(future, NULL));
	assert_eventually(listener->runs);
	assert_ptr_equal(listener->loop, mr_loop_global());
}

static unsigned depth, deepest;

static void complete_next(struct probe *link)
{
	if (++depth > deepest)
		deepest = depth;
	assert_ok(mr_promise_set_success(link->arg, NULL));
	depth--;
}

static void a_chain_of_listeners_nests_at_most_eight_deep(void **state)
{
	struct mr_loop *loop = stepped_loop();
	struct mr_loop *homes[] = { loop, NULL };

	(void)state;
	for (size_t home = 0; home < 2; home++) {
		struct mr_future *first = promise(homes[home]), *last = first;

		for (int i = 0; i < CHAIN_LENGTH; i++) {
			struct probe *link = acting_probe(0, complete_next);

			assert_ok(mr_future_listen(last, &link->listener));
			link->arg = last = promise(homes[home]);
		}
		deepest = 0;
		assert_ok(mr_promise_set_success(first, NULL));
		settle(loop, 0);
		assert_true(mr_future_is_done(last));
		assert_int_equal(deepest, 8);
	}
}

static void only_an_unstarted_cancellable_loop_task_can_be_cancelled(void **state)
{
	struct probe *running = acting_probe('b', cancel_own_future);
	struct mr_loop *loop = stepped_loop();
	struct mr_future *protected = promise(loop);

	(void)state;
	assert_true(mr_future_cancel(submit(mr_loop_executor(loop), probe('a')), false));
	submit(mr_loop_executor(loop), running);
	settle(loop, 0);
	assert_trace("b");
	assert_false(running->seen);
	assert_ok(mr_future_result(running->future, NULL));
	assert_true(mr_promise_set_uncancellable(protected));
	assert_false(mr_future_cancel(protected, true));
	assert_false(mr_future_cancel(mr_loop_termination(loop), true));
}

static void invoke_all_returns_every_future_in_input_order(void **state)
{
	struct probe *tasks[] = { probe(0), failing_probe(0, -EIO), probe(0) };
	const struct mr_call calls[] = { call_of(tasks[0]), call_of(tasks[1]), call_of(tasks[2]) };
	struct mr_executor *executors[] = { mr_loop_executor(threaded_loop()),
					    mr_pool_executor(pool_with(mr_pool_fixed(3))) };

	(void)state;
	for (size_t kind = 0; kind < 2; kind++) {
		struct mr_future *futures[3];

		assert_ok(mr_invoke_all(executors[kind], calls, 3, PATIENCE, futures));
		for (size_t i = 0; i < 3; i++) {
			void *value = tasks[1];

			assert_int_equal(mr_future_result(futures[i], &value), tasks[i]->result);
			assert_ptr_equal(value, tasks[i]);
			mr_future_release(futures[i]);
		}
		assert_ok(mr_invoke_all(executors[kind], NULL, 0, 0, NULL));
	}
}

static void invoke_all_cancels_what_is_unfinished_at_the_timeout(void **state)
{
	const struct mr_call calls[] = { call_of(gated_probe(0)), call_of(probe('b')) };
	struct mr_pool *pool = pool_with(mr_pool_single());
	struct mr_future *futures[2];

	(void)state;
	assert_ok(mr_invoke_all(mr_pool_executor(pool), calls, 2, 5 * MS, futures));
	for (size_t i = 0; i < 2; i++) {
		assert_int_equal(mr_future_state(futures[i]), MR_FUTURE_CANCELLED);
		mr_future_release(futures[i]);
	}
	mr_pool_shutdown(pool);
	assert_ok(mr_pool_await_termination(pool, PATIENCE));
	assert_trace("");
	assert_int_equal(mr_invoke_all(mr_pool_executor(pool), calls, 2, 0, futures), -ESHUTDOWN);
}

static void invoke_any_gives_the_first_success_and_cancels_the_rest(void **state)
{
	struct probe *slow = gated_probe(0), *good = probe(0);
	const struct mr_call calls[] = { call_of(slow), call_of(failing_probe(0, -EIO)),
					 call_of(good) };
	void *value;

	(void)state;
	assert_ok(mr_invoke_any(mr_pool_executor(pool_with(mr_pool_fixed(2))), calls, 3, PATIENCE,
				&value));
	assert_ptr_equal(value, good);
	assert_eventually(slow->releases);
	assert_true(!slow->starts || slow->gate_error == -EINTR);
}

static void invoke_any_gives_the_last_failure_or_times_out(void **state)
{
	struct mr_executor *executor = mr_pool_executor(pool_with(mr_pool_single()));
	struct probe *slow = gated_probe(0);
	const struct mr_call calls[] = { call_of(failing_probe(0, -EIO)),
					 call_of(failing_probe(0, -EPIPE)), call_of(slow) };

	(void)state;
	assert_int_equal(mr_invoke_any(executor, calls, 2, MR_FOREVER, NULL), -EPIPE);
	assert_int_equal(mr_invoke_any(executor, calls, 3, 5 * MS, NULL), -ETIMEDOUT);
	assert_eventually(slow->releases);
	assert_int_equal(mr_invoke_any(executor, calls, 0, 0, NULL), -EINVAL);
}

static void with_no_loop_a_late_listener_still_waits_its_turn(void **state)
{
	struct probe *listeners[] = { gated_probe('a'), probe('b'), probe('c') };
	struct probe *completer = acting_probe(0, complete_arg);

	(void)state;
	completer->arg = promise(NULL);
	assert_ok(mr_future_listen(completer->arg, &listeners[0]->listener));
	assert_ok(mr_future_listen(completer->arg, &listeners[1]->listener));
	submit(mr_pool_executor(pool_with(mr_pool_single())), completer);
	assert_eventually(listeners[0]->starts);
	assert_ok(mr_future_listen(completer->arg, &listeners[2]->listener));
	assert_trace("a");
	open_gate();
	assert_ok(mr_future_get(completer->future, PATIENCE, NULL));
	assert_trace("bc");
}

int run_future_tests(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_future_completes_once_in_one_of_three_ways),
		RIG_TEST(futures_can_be_made_done),
		RIG_TEST(progress_reaches_listeners_on_the_loop_until_completion),
		RIG_TEST(submit_yields_a_result_a_preset_or_an_error),
		RIG_TEST(a_failure_that_no_future_carries_is_logged),
		RIG_TEST(a_call_is_released_once_if_accepted_and_never_if_refused),
		RIG_TEST(a_wait_that_times_out_or_is_interrupted_leaves_the_future_alone),
		RIG_TEST(no_loop_may_wait_for_an_incomplete_future),
		RIG_TEST(listeners_run_once_in_order_on_the_loop_unless_removed),
		RIG_TEST(the_last_reference_may_go_while_listeners_run),
		RIG_TEST(a_future_outlives_its_loop),
		RIG_TEST(a_chain_of_listeners_nests_at_most_eight_deep),
		RIG_TEST(only_an_unstarted_cancellable_loop_task_can_be_cancelled),
		RIG_TEST(invoke_all_returns_every_future_in_input_order),
		RIG_TEST(invoke_all_cancels_what_is_unfinished_at_the_timeout),
		RIG_TEST(invoke_any_gives_the_first_success_and_cancels_the_rest),
		RIG_TEST(invoke_any_gives_the_last_failure_or_times_out),
		RIG_TEST(with_no_loop_a_late_listener_still_waits_its_turn),
	};

	return cmocka_run_group_tests_name("future", tests, NULL, NULL);
}
