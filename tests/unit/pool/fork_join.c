/* The fork-join pool. */
#include <sched.h>

#include <millrace/fork_join.h>

#include "unit/pool/suites.h"

struct part {
	struct mr_subtask subtask;
	struct probe *probe;
};

/* Forks its parts, waits until thieves have run so many of them, and joins them, first first. */
struct whole {
	struct mr_subtask subtask;
	struct part *parts;
	size_t count, left_to_thieves;
	struct mr_pool *shut_first;
};

struct sum {
	struct mr_subtask subtask;
	uint64_t from, to, total;
};

static int run_part(struct mr_subtask *subtask)
{
	struct mr_task *task = &MR_CONTAINER_OF(subtask, struct part, subtask)->probe->task;

	return task->run(task);
}

static int run_whole(struct mr_subtask *subtask)
{
	struct whole *whole = MR_CONTAINER_OF(subtask, struct whole, subtask);
	uint64_t start_ns = mr_now_ns();
	int error = 0;

	mr_pool_shutdown(whole->shut_first);
	for (size_t i = 0; i < whole->count; i++)
		error |= mr_fork(&whole->parts[i].subtask);
	for (size_t i = 0; i < whole->left_to_thieves; i++)
		while (!whole->parts[i].probe->runs && !error)
			error = rig_pause(start_ns) ? 0 : -ETIMEDOUT;
	for (size_t i = 0; i < whole->count; i++)
		error |= mr_join(&whole->parts[i].subtask);
	return error;
}

static struct whole whole_of(size_t count, struct probe *shared)
{
	struct whole whole = { { .compute = run_whole },
			       rig_alloc(count * sizeof(struct part)),
			       .count = count };

	for (size_t i = 0; i < count; i++)
		whole.parts[i] = (struct part){ { .compute = run_part },
						shared ? shared : probe((char)('a' + i)) };
	return whole;
}

static int add_up(struct mr_subtask *subtask)
{
	struct sum *sum = MR_CONTAINER_OF(subtask, struct sum, subtask);
	uint64_t middle = (sum->from + sum->to) / 2;
	struct sum low = { { .compute = add_up }, sum->from, middle, 0 };
	struct sum high = { { .compute = add_up }, middle + 1, sum->to, 0 };
	int error;

	if (sum->from == sum->to) {
		sum->total = sum->from;
		return 0;
	}
	error = mr_fork(&low.subtask);
	error |= add_up(&high.subtask);
	error |= mr_join(&low.subtask);
	sum->total = low.total + high.total;
	return error;
}

static void by_default_there_is_a_worker_for_each_cpu_and_submit_works(void **state)
{
	struct mr_pool *pool = pool_with(mr_pool_fork_join(0));
	struct part part = { { .compute = run_part }, probe('x') };
	cpu_set_t cpus;

	(void)state;
	assert_ok(sched_getaffinity(0, sizeof(cpus), &cpus));
	assert_ok(mr_future_get(submit_to(pool, probe(0)), PATIENCE, NULL));
	assert_int_equal(mr_pool_stats(pool).workers, CPU_COUNT(&cpus));
	run_to_end(pool);
	assert_int_equal(mr_pool_invoke(pool, &part.subtask), -ESHUTDOWN);
}

static void recursion_completes_with_one_worker_or_many(void **state)
{
	(void)state;
	for (unsigned workers = 1; workers <= 4; workers += 3) {
		struct sum sum = { { .compute = add_up }, 1, 100000, 0 };

		assert_ok(mr_pool_invoke(pool_with(mr_pool_fork_join(workers)), &sum.subtask));
		assert_int_equal(sum.total, UINT64_C(5000050000));
	}
}

static void an_owner_takes_its_newest_subtask_first(void **state)
{
	struct whole whole = whole_of(4, NULL);

	(void)state;
	assert_ok(mr_pool_invoke(pool_with(mr_pool_fork_join(1)), &whole.subtask));
	assert_trace("dcba");
}

static void a_thief_takes_the_oldest_first_even_during_shutdown(void **state)
{
	struct mr_pool *pool = pool_with(mr_pool_fork_join(2));
	struct whole whole = whole_of(4, NULL);

	(void)state;
	submit_to(pool, probe(0));
	await_idle(pool, 2);
	whole.left_to_thieves = 4;
	whole.shut_first = pool;
	assert_ok(mr_pool_invoke(pool, &whole.subtask));
	assert_trace("abcd");
	assert_ok(mr_pool_await_termination(pool, PATIENCE));
}

static void join_gives_the_subtasks_error_whoever_ran_it(void **state)
{
	(void)state;
	for (unsigned stolen = 0; stolen < 2; stolen++) {
		struct whole whole = whole_of(1, failing_probe(0, -EIO));

		whole.left_to_thieves = stolen;
		assert_int_equal(
			mr_pool_invoke(pool_with(mr_pool_fork_join(1 + stolen)), &whole.subtask),
			-EIO);
	}
}

static void forks_beyond_the_deque_still_run(void **state)
{
	struct probe *shared = probe(0);
	struct whole whole = whole_of(20000, shared);

	(void)state;
	assert_ok(mr_pool_invoke(pool_with(mr_pool_fork_join(1)), &whole.subtask));
	assert_int_equal(shared->runs, 20000);
}

static void fork_arg(struct probe *task)
{
	task->result = mr_fork(task->arg);
}

static void only_a_fork_join_worker_may_fork_and_join(void **state)
{
	struct part part = { { .compute = run_part }, probe('x') };
	struct probe *task = acting_probe(0, fork_arg);

	(void)state;
	task->arg = &part.subtask;
	assert_int_equal(mr_fork(NULL), -EINVAL);
	assert_int_equal(mr_fork(&part.subtask), -EPERM);
	assert_int_equal(mr_join(&part.subtask), -EINVAL);
	assert_int_equal(
		mr_future_get(submit_to(pool_with(mr_pool_single()), task), PATIENCE, NULL),
		-EPERM);
	assert_trace("");
}

static void note_interrupt(struct probe *task)
{
	task->seen = mr_is_interrupted();
}

static void a_cancelled_tasks_interrupt_does_not_reach_stolen_subtasks(void **state)
{
	struct mr_pool *pool = pool_with(mr_pool_fork_join(2));
	struct probe *stolen = acting_probe(0, note_interrupt);
	struct whole whole = whole_of(1, stolen);
	struct probe *first = occupy(pool), *second = occupy(pool);

	(void)state;
	/* Whichever worker takes the whole, the other steals, and both have been interrupted. */
	assert_true(mr_future_cancel(first->future, true));
	assert_true(mr_future_cancel(second->future, true));
	await_idle(pool, 2);
	whole.left_to_thieves = 1;
	assert_ok(mr_pool_invoke(pool, &whole.subtask));
	assert_false(stolen->seen);
}

static void count_and_exit(struct probe *task)
{
	task->runs++;
	exit_thread(task);
}

static void whoever_waits_for_a_subtask_hears_that_it_ended_its_thread(void **state)
{
	struct mr_pool *pool = pool_with(mr_pool_fork_join(2));
	struct whole whole = whole_of(1, acting_probe(0, count_and_exit));

	(void)state;
	assert_int_equal(mr_pool_invoke(pool, &whole.parts[0].subtask), -ECONNABORTED);
	whole.parts[0].probe->runs = 0;
	whole.left_to_thieves = 1;
	assert_int_equal(mr_pool_invoke(pool, &whole.subtask), -ECONNABORTED);
}

int run_fork_join_tests(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(by_default_there_is_a_worker_for_each_cpu_and_submit_works),
		RIG_TEST(recursion_completes_with_one_worker_or_many),
		RIG_TEST(an_owner_takes_its_newest_subtask_first),
		RIG_TEST(a_thief_takes_the_oldest_first_even_during_shutdown),
		RIG_TEST(join_gives_the_subtasks_error_whoever_ran_it),
		RIG_TEST(forks_beyond_the_deque_still_run),
		RIG_TEST(only_a_fork_join_worker_may_fork_and_join),
		RIG_TEST(a_cancelled_tasks_interrupt_does_not_reach_stolen_subtasks),
		RIG_TEST(whoever_waits_for_a_subtask_hears_that_it_ended_its_thread),
	};

	return cmocka_run_group_tests_name("fork join", tests, NULL, NULL);
}
