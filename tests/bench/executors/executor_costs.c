/*
 * executor_costs CASE SIZE SECONDS: prints the nanoseconds that one operation takes, as the median
 * of the rounds run in SECONDS after as long a warm-up. ExecutorCosts.java does the same work.
 */
#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <millrace/fork_join.h>
#include <millrace/loop.h>

#include "measure.h"

enum {
	OPERATIONS = 1000000,
	ROUND_TRIPS = 2000,
	TIMER_OPERATIONS = 200000,
	BURST = 1000,
	FIBONACCI_OF = 30,
	FIBONACCI = 832040,
	/* The calls that are forked in computing it. */
	FORKS = 1346268,
	MOST_ROUNDS = 100000,
};

static const int64_t hour_ns = 3600 * MR_NS_PER_SEC;

static unsigned size;
static struct mr_loop *loop;
static struct mr_pool *pool;
static struct mr_future **timers;
static uint64_t random_state = 1;

/* Written for every operation, so it has its cache lines to itself. */
static struct {
	_Alignas(128) uint64_t count;
	_Atomic uint64_t shared_count;
	uint64_t bursts_left;
	struct mr_future *finished;
} work;

static uint32_t random_below(uint32_t bound)
{
	random_state = random_state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)((random_state >> 32) * bound >> 32);
}

static void expect(uint64_t found, uint64_t wanted)
{
	must(found == wanted ? 0 : -EPROTO, "confirm the work done");
}

static void finish(struct mr_future *future)
{
	must(mr_future_get(future, MR_FOREVER, NULL), "get a result");
	mr_future_release(future);
}

static void call_on_loop(int (*fn)(void *arg, void **result))
{
	struct mr_future *future;
	int error;

	while ((error = mr_submit(mr_loop_executor(loop), (struct mr_call){ .fn = fn }, &future)) ==
	       -EAGAIN)
		sched_yield();
	must(error, "submit");
	finish(future);
}

static int nothing(void *arg, void **result)
{
	*result = arg;
	return 0;
}

static int count(struct mr_task *task)
{
	(void)task;
	work.count++;
	return 0;
}

static int count_atomically(struct mr_task *task)
{
	(void)task;
	atomic_fetch_add(&work.shared_count, 1);
	return 0;
}

static struct mr_task counter = { .run = count };

static unsigned execute_from_outside(void)
{
	work.count = 0;
	for (unsigned i = 0; i < OPERATIONS; i++)
		while (mr_loop_execute(loop, &counter) == -EAGAIN)
			sched_yield();
	call_on_loop(nothing);
	expect(work.count, OPERATIONS);
	return OPERATIONS;
}

static int post_burst(struct mr_task *task)
{
	if (work.bursts_left-- == 0)
		return mr_promise_set_success(work.finished, NULL);
	for (unsigned i = 0; i < BURST; i++)
		must(mr_loop_execute(loop, &counter), "execute");
	return mr_loop_execute(loop, task);
}

static unsigned execute_from_inside(void)
{
	static struct mr_task burst = { .run = post_burst };

	work.count = 0;
	work.bursts_left = OPERATIONS / BURST;
	must(mr_promise_create(&work.finished, NULL), "create a promise");
	must(mr_loop_execute(loop, &burst), "execute");
	finish(work.finished);
	expect(work.count, OPERATIONS);
	return OPERATIONS;
}

static unsigned round_trip(void)
{
	for (unsigned i = 0; i < ROUND_TRIPS; i++)
		call_on_loop(nothing);
	return ROUND_TRIPS;
}

static void schedule_far_off(struct mr_executor *executor, struct mr_future **future)
{
	int64_t delay_ns = hour_ns + (int64_t)random_below(3600000000U) * 1000;

	must(mr_schedule(executor, (struct mr_call){ .fn = nothing }, delay_ns, future),
	     "schedule");
}

static void churn_timers(struct mr_executor *executor)
{
	if (!timers) {
		timers = calloc(size, sizeof(struct mr_future *));
		must(timers ? 0 : -ENOMEM, "hold the timers");
		for (unsigned i = 0; i < size; i++)
			schedule_far_off(executor, &timers[i]);
	}
	for (unsigned i = 0; i < TIMER_OPERATIONS; i++) {
		struct mr_future **timer = &timers[random_below(size)];

		expect(mr_future_cancel(*timer, false), true);
		mr_future_release(*timer);
		schedule_far_off(executor, timer);
	}
}

static int churn_loop_timers(void *arg, void **result)
{
	churn_timers(mr_loop_executor(loop));
	return nothing(arg, result);
}

static unsigned loop_timers(void)
{
	call_on_loop(churn_loop_timers);
	return TIMER_OPERATIONS;
}

static void count_completion(struct mr_future_listener *listener, struct mr_future *future)
{
	(void)listener;
	work.count += mr_future_result(future, NULL) == 0;
}

static int complete_promises(void *arg, void **result)
{
	struct mr_future_listener listener = { .on_done = count_completion };

	for (unsigned i = 0; i < OPERATIONS; i++) {
		struct mr_future *promise;

		must(mr_promise_create(&promise, loop), "create a promise");
		must(mr_future_listen(promise, &listener), "listen");
		must(mr_promise_set_success(promise, NULL), "complete a promise");
		mr_future_release(promise);
	}
	return nothing(arg, result);
}

static unsigned promises(void)
{
	work.count = 0;
	call_on_loop(complete_promises);
	expect(work.count, OPERATIONS);
	return OPERATIONS;
}

static struct mr_executor *pool_of(struct mr_pool_options options)
{
	if (!pool)
		must(mr_pool_create(&pool, options), "create a pool");
	return mr_pool_executor(pool);
}

static unsigned pool_execute(void)
{
	static struct mr_task task = { .run = count_atomically };
	struct mr_executor *executor = pool_of(mr_pool_fixed(size));

	work.shared_count = 0;
	for (unsigned i = 0; i < OPERATIONS; i++)
		must(mr_execute(executor, &task), "execute");
	while (work.shared_count < OPERATIONS)
		mr_sleep(100 * MR_NS_PER_US);
	return OPERATIONS;
}

static unsigned pool_timers(void)
{
	churn_timers(pool_of(mr_pool_scheduled(1)));
	return TIMER_OPERATIONS;
}

struct fibonacci {
	struct mr_subtask subtask;
	unsigned n, result;
};

static int compute_fibonacci(struct mr_subtask *subtask)
{
	struct fibonacci *whole = MR_CONTAINER_OF(subtask, struct fibonacci, subtask);

	if (whole->n < 2) {
		whole->result = whole->n;
		return 0;
	}
	struct fibonacci left = { { .compute = compute_fibonacci }, .n = whole->n - 1 };
	struct fibonacci right = { { .compute = compute_fibonacci }, .n = whole->n - 2 };

	must(mr_fork(&left.subtask), "fork");
	compute_fibonacci(&right.subtask);
	must(mr_join(&left.subtask), "join");
	whole->result = left.result + right.result;
	return 0;
}

static unsigned fork_join(void)
{
	struct fibonacci root = { { .compute = compute_fibonacci }, .n = FIBONACCI_OF };

	pool_of(mr_pool_fork_join(size));
	must(mr_pool_invoke(pool, &root.subtask), "invoke");
	expect(root.result, FIBONACCI);
	return FORKS;
}

static double median_cost_ns(unsigned (*round)(void), double seconds)
{
	static double costs[MOST_ROUNDS];
	uint64_t end_ns = wall_ns() + (uint64_t)(seconds * 1e9);
	size_t rounds = 0;

	while (rounds < 3 || (rounds < MOST_ROUNDS && wall_ns() < end_ns)) {
		uint64_t start_ns = wall_ns();
		unsigned operations = round();

		costs[rounds++] = (double)(wall_ns() - start_ns) / operations;
	}
	return percentile(costs, rounds, 0.5);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		unsigned (*round)(void);
	} cases[] = {
		{ "outside", execute_from_outside },
		{ "inside", execute_from_inside },
		{ "round-trip", round_trip },
		{ "timers", loop_timers },
		{ "promises", promises },
		{ "pool", pool_execute },
		{ "pool-timers", pool_timers },
		{ "fork-join", fork_join },
	};

	for (size_t i = 0; argc == 4 && i < sizeof(cases) / sizeof(cases[0]); i++) {
		if (strcmp(argv[1], cases[i].name) != 0)
			continue;
		size = (unsigned)strtoul(argv[2], NULL, 10);
		must(mr_loop_create(&loop, NULL), "create a loop");
		median_cost_ns(cases[i].round, strtod(argv[3], NULL));
		printf("%.2f\n", median_cost_ns(cases[i].round, strtod(argv[3], NULL)));
		mr_pool_shutdown_now(pool, NULL, NULL);
		mr_pool_destroy(pool);
		mr_loop_destroy(loop);
		return EXIT_SUCCESS;
	}
	fprintf(stderr, "usage: %s CASE SIZE SECONDS; run it through scripts/bench\n", argv[0]);
	return EXIT_FAILURE;
}
