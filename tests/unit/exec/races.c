/*
 * Over a million seeded races between two threads. The seed fixes each side's head start; the
 * machine decides the rest, so every test asserts what must hold whoever wins.
 */
#include <pthread.h>

#include <rte_pause.h>

#include <millrace/fork_join.h>

#include "exec/loop.h"
#include "unit/exec/rig.h"

/*
 * Threads meet once a batch rather than once a race, so that a busy machine slows the tests only
 * a little. Within a batch the leader waits briefly for the other, which keeps them abreast.
 */
enum { BATCH = 1000, MOST_JITTER = 8, MOST_CATCH_UP_SPINS = 200 };

struct entry {
	struct mr_task task;
	struct mr_future_listener listener;
	struct mr_future *future;
	int outcome[2];
	_Atomic unsigned runs, discards, notices;
};

struct race {
	void (*sides[2])(struct race *race, struct entry *entry);
	struct mr_random random[2];
	struct mr_executor *executor;
	struct mr_loop *loop;
	struct mr_pool *pool;
	size_t size;
	/* The entry at which one side shuts the executor down. */
	size_t closing_at;
	_Atomic size_t reached[2];
	struct entry entries[BATCH];
};

static struct race race;

static int run_entry(struct mr_task *task)
{
	MR_CONTAINER_OF(task, struct entry, task)->runs++;
	return 0;
}

static void discard_entry(struct mr_task *task)
{
	MR_CONTAINER_OF(task, struct entry, task)->discards++;
}

static void notice_entry(struct mr_future_listener *listener, struct mr_future *future)
{
	MR_CONTAINER_OF(listener, struct entry, listener)->notices += mr_future_is_done(future);
}

static int call_entry(void *entry, void **result)
{
	*result = entry;
	return run_entry(&((struct entry *)entry)->task);
}

static struct mr_call entry_call(struct entry *entry)
{
	return (struct mr_call){ call_entry, entry, NULL };
}

static void prepare(struct mr_random *random, size_t size)
{
	race.size = size;
	race.closing_at = mr_random_below(random, size);
	for (size_t side = 0; side < 2; side++) {
		race.random[side].state = mr_random_next(random);
		race.reached[side] = 0;
	}
	for (size_t i = 0; i < size; i++)
		race.entries[i] = (struct entry){ { .run = run_entry, .discard = discard_entry },
						  .listener = { .on_done = notice_entry } };
}

/* Relaxed, so that the pacing hides no race from ThreadSanitizer. */
static void run_side(size_t side)
{
	for (size_t i = 0; i < race.size; i++) {
		atomic_store_explicit(&race.reached[side], i + 1, memory_order_relaxed);
		for (int spins = 0;
		     spins < MOST_CATCH_UP_SPINS * (i ? 1 : 20) &&
		     atomic_load_explicit(&race.reached[!side], memory_order_relaxed) <= i;
		     spins++)
			rte_pause();
		for (unsigned spins = mr_random_below(&race.random[side], MOST_JITTER); spins;
		     spins--)
			rte_pause();
		race.sides[side](&race, &race.entries[i]);
	}
}

static void *run_second_side(void *arg)
{
	run_side(1);
	return arg;
}

static void run_race(void (*first)(struct race *race, struct entry *entry),
		     void (*second)(struct race *race, struct entry *entry))
{
	pthread_t thread;

	race.sides[0] = first;
	race.sides[1] = second;
	assert_ok(pthread_create(&thread, NULL, run_second_side, NULL));
	run_side(0);
	assert_ok(pthread_join(thread, NULL));
}

static void execute(struct race *self, struct entry *entry)
{
	entry->outcome[0] = mr_execute(self->executor, &entry->task);
}

static bool is_closing_time(const struct race *self, const struct entry *entry)
{
	return entry == &self->entries[self->closing_at];
}

static void assert_ran_or_was_refused(const struct entry *entry)
{
	assert_true(entry->outcome[0] == 0 || entry->outcome[0] == -ESHUTDOWN);
	assert_int_equal(entry->runs + entry->discards, entry->outcome[0] == 0);
}

static void shut_and_step_loop(struct race *self, struct entry *entry)
{
	if (is_closing_time(self, entry))
		mr_loop_shutdown_gracefully(self->loop, 0, 0, NULL);
	mr_loop_turn(self->loop, 0);
}

static void post_urgently(struct race *self, struct entry *entry)
{
	entry->outcome[0] = mr_loop_post_urgent(self->loop, &entry->task);
}

static void make_loop(enum mr_loop_placement placement, size_t max_pending_tasks)
{
	assert_ok(mr_loop_create(
		&race.loop, &(struct mr_loop_options){ .placement = placement,
						       .max_pending_tasks = max_pending_tasks }));
	race.executor = mr_loop_executor(race.loop);
}

static void shut_loop(struct race *self, struct entry *entry)
{
	if (is_closing_time(self, entry))
		mr_loop_shutdown(self->loop);
}

static void a_task_racing_a_loops_shutdown_runs_or_is_refused(void **state)
{
	struct mr_random random = test_random();

	(void)state;
	for (int round = 0; round < 1200; round++) {
		bool is_urgent = round % 2, is_threaded = round % 3 == 0;

		prepare(&random, 100);
		make_loop(is_threaded ? MR_LOOP_ON_THREAD : MR_LOOP_STEPPED, is_urgent ? 16 : 100);
		run_race(is_urgent ? post_urgently : execute,
			 is_threaded ? shut_loop : shut_and_step_loop);
		mr_loop_destroy(race.loop);
		for (size_t i = 0; i < race.size; i++)
			assert_ran_or_was_refused(&race.entries[i]);
	}
}

static void shut_pool(struct race *self, struct entry *entry)
{
	if (is_closing_time(self, entry) && self->closing_at % 2)
		mr_pool_shutdown(self->pool);
	else if (is_closing_time(self, entry))
		mr_pool_shutdown_now(self->pool, NULL, NULL);
}

static void make_pool(struct mr_pool_options options)
{
	assert_ok(mr_pool_create(&race.pool, options));
	race.executor = mr_pool_executor(race.pool);
}

static void a_task_racing_a_pools_shutdown_runs_or_is_refused(void **state)
{
	const struct mr_pool_options kinds[] = {
		mr_pool_fixed(2),
		mr_pool_scheduled(1),
		mr_pool_fork_join(2),
		/* Its workers come and go all the time. */
		{ .max_size = 3,
		  .queue = MR_QUEUE_BOUNDED,
		  .queue_capacity = 2,
		  .policy = MR_POLICY_DISCARD_OLDEST },
		{ .max_size = 2,
		  .keep_alive_ns = MS,
		  .queue = MR_QUEUE_HANDOFF,
		  .policy = MR_POLICY_CALLER_RUNS },
	};
	struct mr_random random = test_random();

	(void)state;
	for (int round = 0; round < 600; round++) {
		prepare(&random, 100);
		make_pool(kinds[round % 5]);
		run_race(execute, shut_pool);
		mr_pool_destroy(race.pool);
		for (size_t i = 0; i < race.size; i++)
			assert_ran_or_was_refused(&race.entries[i]);
	}
}

static void schedule_periodic(struct race *self, struct entry *entry)
{
	entry->outcome[0] = mr_schedule_with_fixed_delay(self->executor, entry_call(entry), 0, 1000,
							 &entry->future);
}

static void a_periodic_task_racing_shutdown_is_never_stranded(void **state)
{
	struct mr_random random = test_random();

	(void)state;
	for (int round = 0; round < 400; round++) {
		prepare(&random, 50);
		if (round % 2) {
			make_pool(mr_pool_scheduled(round % 3));
			run_race(schedule_periodic, shut_pool);
			mr_pool_destroy(race.pool);
		} else {
			make_loop(MR_LOOP_ON_THREAD, 0);
			run_race(schedule_periodic, shut_loop);
			mr_loop_destroy(race.loop);
		}
		for (struct entry *entry = race.entries; entry < race.entries + race.size;
		     entry++) {
			assert_int_equal(entry->future ? mr_future_result(entry->future, NULL)
						       : entry->outcome[0],
					 entry->future ? -ECANCELED : -ESHUTDOWN);
			mr_future_release(entry->future);
		}
	}
}

static void cancel(struct race *self, struct entry *entry)
{
	(void)self;
	entry->outcome[1] = mr_future_cancel(entry->future, true);
}

/* As the loop, so that this races a task's very start rather than a batch of them. */
static int run_next_task(struct mr_loop *loop, void *arg)
{
	struct mr_task *task = mr_loop_poll_task(loop);

	(void)arg;
	if (task)
		task->run(task);
	return MR_SELECT_CONTINUE;
}

static void step(struct race *self, struct entry *entry)
{
	mr_loop_turn(self->loop, (uint64_t)(entry - self->entries));
}

static void a_loop_task_or_timer_is_either_cancelled_or_run(void **state)
{
	struct mr_random random = test_random();

	(void)state;
	for (int round = 0; round < 300; round++) {
		const struct mr_loop_options options = { .placement = MR_LOOP_STEPPED,
							 .strategy =
								 round % 2 ? NULL : run_next_task };

		prepare(&random, BATCH);
		assert_ok(mr_loop_create(&race.loop, &options));
		race.executor = mr_loop_executor(race.loop);
		for (struct entry *entry = race.entries; entry < race.entries + BATCH; entry++)
			assert_ok(round % 2 ? mr_schedule(race.executor, entry_call(entry),
							  entry - race.entries, &entry->future)
					    : mr_submit(race.executor, entry_call(entry),
							&entry->future));
		run_race(step, cancel);
		mr_loop_destroy(race.loop);
		for (struct entry *entry = race.entries; entry < race.entries + BATCH; entry++) {
			assert_int_equal(entry->runs, !entry->outcome[1]);
			assert_int_equal(mr_future_result(entry->future, NULL),
					 entry->runs ? 0 : -ECANCELED);
			mr_future_release(entry->future);
		}
	}
}

static int call_unless_interrupt_leaked(void *arg, void **result)
{
	struct entry *entry = arg;

	/* Odd entries are never cancelled, so an interrupt here was meant for another. */
	entry->notices = (entry - race.entries) % 2 && mr_is_interrupted();
	return call_entry(entry, result);
}

static void cancelling_a_pool_task_decides_its_future_and_spares_the_next(void **state)
{
	struct mr_random random = test_random();

	(void)state;
	for (int round = 0; round < 60; round++) {
		prepare(&random, BATCH);
		make_pool(round % 2 ? mr_pool_single() : mr_pool_scheduled(1));
		for (size_t i = 0; i < BATCH; i++) {
			struct entry *entry = &race.entries[i];
			struct mr_call call = { call_unless_interrupt_leaked, entry, NULL };

			assert_ok(mr_submit(race.executor, call, &entry->future));
			for (unsigned spins = mr_random_below(&random, 64); spins; spins--)
				rte_pause();
			if (i % 2 == 0)
				cancel(&race, entry);
		}
		mr_pool_destroy(race.pool);
		for (struct entry *entry = race.entries; entry < race.entries + BATCH; entry++) {
			assert_in_range(entry->runs, !entry->outcome[1], 1);
			assert_int_equal(mr_future_result(entry->future, NULL),
					 entry->outcome[1] ? -ECANCELED : 0);
			assert_int_equal(entry->notices, 0);
			mr_future_release(entry->future);
		}
	}
}

static void complete(struct race *self, struct entry *entry)
{
	/* Half the time as the loop, where listeners run at once. */
	struct mr_loop *previous =
		mr_loop_enter((entry - self->entries) % 4 < 2 ? self->loop : NULL);

	entry->outcome[0] = mr_promise_try_success(entry->future, entry);
	mr_future_release(entry->future);
	mr_loop_leave(previous);
	if (self->loop)
		mr_loop_turn(self->loop, 0);
}

static void listen_then_cancel(struct race *self, struct entry *entry)
{
	mr_future_listen(entry->future, &entry->listener);
	if ((entry - self->entries) % 2)
		cancel(self, entry);
	mr_future_release(entry->future);
}

static void a_listener_racing_completion_is_told_exactly_once(void **state)
{
	struct mr_random random = test_random();

	(void)state;
	for (int round = 0; round < 400; round++) {
		prepare(&random, BATCH);
		race.loop = NULL;
		if (round % 2)
			make_loop(MR_LOOP_STEPPED, 16);
		for (size_t i = 0; i < BATCH; i++) {
			assert_ok(mr_promise_create(&race.entries[i].future, race.loop));
			mr_future_retain(race.entries[i].future);
		}
		run_race(complete, listen_then_cancel);
		mr_loop_destroy(race.loop);
		for (size_t i = 0; i < BATCH; i++) {
			assert_int_equal(race.entries[i].notices, 1);
			assert_int_equal(race.entries[i].outcome[0] + race.entries[i].outcome[1],
					 1);
		}
	}
}

static void submit_and_wait(struct mr_executor *executor, struct mr_random *random, int count,
			    unsigned most_ns)
{
	for (int i = 0; i < count; i++) {
		uint64_t resume_ns = mr_now_ns() + mr_random_below(random, most_ns);
		struct mr_future *future;

		while (mr_now_ns() < resume_ns)
			rte_pause();
		assert_ok(mr_submit(executor, entry_call(&race.entries[0]), &future));
		assert_ok(mr_future_wait(future, PATIENCE));
		mr_future_release(future);
	}
}

/* Unwoken, these would sleep for ever. The pauses straddle the time for which each first polls. */
static void a_task_racing_sleep_always_wakes_a_loop_or_pool(void **state)
{
	struct mr_random random = test_random();
	struct mr_loop *loop = threaded_loop();

	(void)state;
	prepare(&random, 1);
	submit_and_wait(mr_loop_executor(loop), &random, 10000, 70000);
	assert_true(mr_loop_stats(loop).sleeps > 0);
	submit_and_wait(mr_pool_executor(pool_with(mr_pool_fixed(2))), &random, 10000, 40000);
	submit_and_wait(mr_pool_executor(pool_with(mr_pool_scheduled(2))), &random, 10000, 2000);
	assert_int_equal(race.entries[0].runs, 30000);
}

/*
 * Each task comes just as the loop, having run the last, is on its way to sleep. With no timer,
 * a sleep that nothing ends lasts a second.
 */
static void a_task_racing_the_way_to_sleep_is_never_left_waiting(void **state)
{
	struct mr_loop *loop = loop_with((struct mr_loop_options){ .strategy = mr_select_sleep });
	struct mr_random random = test_random();
	struct entry *entry = &race.entries[0];

	(void)state;
	prepare(&random, 1);
	for (unsigned i = 1; i <= 50000; i++) {
		uint64_t start_ns = mr_now_ns();

		assert_ok(mr_loop_execute(loop, &entry->task));
		while (entry->runs < i && mr_now_ns() - start_ns < 20 * MR_NS_PER_US)
			rte_pause();
		assert_eventually(entry->runs == i);
		assert_true(mr_now_ns() - start_ns < 990 * MS);
		for (unsigned spins = mr_random_below(&random, MOST_JITTER); spins; spins--)
			rte_pause();
	}
}

struct tree {
	struct mr_subtask subtask;
	unsigned leaves;
	uint64_t seed;
	unsigned counted;
};

static int count_leaves(struct mr_subtask *subtask)
{
	struct tree *tree = MR_CONTAINER_OF(subtask, struct tree, subtask);
	struct mr_random random = { tree->seed };
	struct tree left = { { .compute = count_leaves }, .seed = mr_random_next(&random) };
	struct tree right = { { .compute = count_leaves }, .seed = mr_random_next(&random) };
	int error;

	if (tree->leaves == 1) {
		tree->counted++;
		return 0;
	}
	left.leaves = 1 + mr_random_below(&random, tree->leaves - 1);
	right.leaves = tree->leaves - left.leaves;
	error = mr_fork(&left.subtask) | mr_fork(&right.subtask);
	error |= mr_join(&left.subtask);
	error |= mr_join(&right.subtask);
	tree->counted += left.counted + right.counted;
	return error;
}

static void a_subtask_goes_to_its_owner_or_to_one_thief(void **state)
{
	struct mr_pool *pool = pool_with(mr_pool_fork_join(3));
	struct mr_random random = test_random();

	(void)state;
	for (int round = 0; round < 200; round++) {
		struct tree tree = {
			{ .compute = count_leaves }, BATCH, mr_random_next(&random), 0
		};

		assert_ok(mr_pool_invoke(pool, &tree.subtask));
		assert_int_equal(tree.counted, BATCH);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_task_racing_a_loops_shutdown_runs_or_is_refused),
		RIG_TEST(a_task_racing_a_pools_shutdown_runs_or_is_refused),
		RIG_TEST(a_periodic_task_racing_shutdown_is_never_stranded),
		RIG_TEST(a_loop_task_or_timer_is_either_cancelled_or_run),
		RIG_TEST(cancelling_a_pool_task_decides_its_future_and_spares_the_next),
		RIG_TEST(a_listener_racing_completion_is_told_exactly_once),
		RIG_TEST(a_task_racing_sleep_always_wakes_a_loop_or_pool),
		RIG_TEST(a_task_racing_the_way_to_sleep_is_never_left_waiting),
		RIG_TEST(a_subtask_goes_to_its_owner_or_to_one_thief),
	};

	capture_log();
	return cmocka_run_group_tests_name("races", tests, NULL, NULL);
}
