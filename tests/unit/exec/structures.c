/* The clock, the timer heap and the task queue, against simple models. */
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/node_memory.h"
#include "base/timer_heap.h"
#include "exec/task_queue.h"
#include "unit/exec/suites.h"

enum { ITEMS = 300, STEPS = 50000 };

static uint64_t kernel_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * MR_NS_PER_SEC + now.tv_nsec;
}

static void the_real_clock_keeps_step_with_the_kernels(void **state)
{
	uint64_t marks[4], start_ns, elapsed_ns;

	(void)state;
	marks[0] = kernel_ns();
	start_ns = mr_now_ns();
	marks[1] = kernel_ns();
	assert_ok(mr_sleep(20 * MS));
	marks[2] = kernel_ns();
	elapsed_ns = mr_now_ns() - start_ns;
	marks[3] = kernel_ns();
	assert_in_range(elapsed_ns, (marks[2] - marks[1]) * 99 / 100,
			(marks[3] - marks[0]) * 101 / 100);
}

static struct mr_timer *earliest(struct mr_timer *timers, const unsigned *filed_at)
{
	struct mr_timer *best = NULL;

	for (struct mr_timer *timer = timers; timer < timers + ITEMS; timer++) {
		if (!filed_at[timer - timers])
			continue;
		if (!best || timer->deadline_ns < best->deadline_ns ||
		    (timer->deadline_ns == best->deadline_ns &&
		     filed_at[timer - timers] < filed_at[best - timers]))
			best = timer;
	}
	return best;
}

static void the_heap_agrees_with_a_linear_search(void **state)
{
	struct mr_timer *timers = rig_alloc(ITEMS * sizeof(*timers));
	struct mr_random random = test_random();
	unsigned filed_at[ITEMS] = { 0 };
	struct mr_timer_heap heap;

	(void)state;
	assert_ok(mr_timer_heap_init(&heap, ITEMS, MR_ANY_NODE));
	for (unsigned step = 1; step <= STEPS; step++) {
		struct mr_timer *timer = &timers[mr_random_below(&random, ITEMS)];
		unsigned choice = mr_random_below(&random, 4);

		if (choice == 0 && mr_timer_heap_first(&heap))
			timer = mr_timer_heap_first(&heap);
		assert_int_equal(mr_timer_heap_holds(&heap, timer), filed_at[timer - timers] > 0);
		timer->deadline_ns = mr_random_below(&random, 50);
		if (!mr_timer_is_pending(timer))
			assert_ok(mr_timer_heap_add(&heap, timer));
		else if (choice < 2)
			mr_timer_heap_remove(&heap, timer);
		else
			mr_timer_heap_move(&heap, timer);
		filed_at[timer - timers] = mr_timer_is_pending(timer) ? step : 0;
		timer = earliest(timers, filed_at);
		assert_ptr_equal(mr_timer_heap_first(&heap), timer);
		assert_int_equal(heap.first_deadline_ns, timer ? timer->deadline_ns : MR_NEVER);
	}
	mr_timer_heap_free(&heap);
}

static void the_heap_starts_with_eleven_slots_grows_and_shrinks_again(void **state)
{
	enum { MANY = 100000 };
	struct mr_timer *timers = rig_alloc((MANY + 1) * sizeof(*timers));
	struct mr_timer_heap heap;

	(void)state;
	assert_ok(mr_timer_heap_init(&heap, MANY, MR_ANY_NODE));
	assert_int_equal(heap.capacity, 11);
	for (size_t i = 0; i < MANY; i++)
		assert_ok(mr_timer_heap_add(&heap, &timers[i]));
	assert_int_equal(mr_timer_heap_add(&heap, &timers[MANY]), -EAGAIN);
	for (size_t i = 0; i < MANY; i++) {
		assert_ptr_equal(mr_timer_heap_first(&heap), &timers[i]);
		mr_timer_heap_remove(&heap, &timers[i]);
	}
	assert_true(heap.capacity < MANY / 10);
	mr_timer_heap_free(&heap);
}

static bool is_resident(const void *address)
{
	unsigned char page;

	assert_ok(mincore(RTE_PTR_ALIGN_FLOOR((void *)address, getpagesize()), 1, &page));
	return page & 1;
}

static void a_large_heap_is_never_copied_and_gives_its_memory_back(void **state)
{
	enum { SOME = 10000, MANY = 300000 };
	struct mr_timer *timers = rig_alloc(MANY * sizeof(*timers));
	const struct mr_timer_entry *entries = NULL;
	struct mr_timer_heap heap;

	(void)state;
	assert_ok(mr_timer_heap_init(&heap, INT32_MAX, MR_ANY_NODE));
	for (unsigned round = 0; round < 2; round++) {
		for (size_t i = 0; i < MANY; i++) {
			assert_ok(mr_timer_heap_add(&heap, &timers[i]));
			entries = i == SOME && !entries ? heap.entries : entries;
		}
		assert_true(is_resident(&entries[MANY / 2]));
		for (size_t i = 0; i < MANY; i++) {
			assert_ptr_equal(mr_timer_heap_first(&heap), &timers[i]);
			mr_timer_heap_remove(&heap, &timers[i]);
		}
		assert_ptr_equal(heap.entries, entries);
		assert_false(is_resident(&entries[MANY / 2]));
	}
	mr_timer_heap_free(&heap);
}

static bool is_odd(const struct mr_timer *timer, const void *timers)
{
	return (timer - (const struct mr_timer *)timers) % 2;
}

static void promoted_timers_come_out_first_and_leave_the_rest_in_order(void **state)
{
	struct mr_timer timers[ITEMS] = { 0 };
	unsigned filed_at[ITEMS] = { 0 };
	struct mr_random random = test_random();
	struct mr_timer_heap heap;

	(void)state;
	assert_ok(mr_timer_heap_init(&heap, ITEMS, MR_ANY_NODE));
	for (unsigned i = 0; i < ITEMS; i++) {
		timers[i].deadline_ns = mr_random_below(&random, 20);
		assert_ok(mr_timer_heap_add(&heap, &timers[i]));
		filed_at[i] = i % 2 ? 0 : i + 1;
	}
	mr_timer_heap_promote(&heap, is_odd, timers);
	for (unsigned i = 0; i < ITEMS; i++) {
		struct mr_timer *first = mr_timer_heap_first(&heap);

		if (i < ITEMS / 2)
			assert_true(is_odd(first, timers));
		else
			assert_ptr_equal(first, earliest(timers, filed_at));
		filed_at[first - timers] = 0;
		mr_timer_heap_remove(&heap, first);
	}
	mr_timer_heap_free(&heap);
}

struct queue_model {
	struct mr_task_queue queue;
	struct mr_task *tasks[STEPS];
	size_t count;
};

static void model_add(struct queue_model *model, struct mr_task *task, bool is_forced, bool is_own)
{
	int error = 0;

	if (is_forced)
		mr_task_queue_force(&model->queue, task);
	else if (!is_own || !mr_task_queue_push_own(&model->queue, task))
		error = mr_task_queue_push(&model->queue, task);
	if (is_own && !is_forced && !error)
		mr_task_queue_share_room(&model->queue);
	if (!is_forced && model->count >= model->queue.limit)
		assert_int_equal(error, -EAGAIN);
	else if (!model->queue.is_overflowing)
		assert_ok(error);
	if (!error)
		model->tasks[model->count++] = task;
}

static void model_take(struct queue_model *model, size_t index)
{
	if (index == 0)
		assert_ptr_equal(mr_task_queue_pop(&model->queue), model->tasks[0]);
	else
		assert_true(mr_task_queue_remove(&model->queue, model->tasks[index]));
	model->count--;
	memmove(&model->tasks[index], &model->tasks[index + 1],
		(model->count - index) * sizeof(struct mr_task *));
}

static void check_queue(size_t reserved, size_t limit)
{
	struct mr_task *tasks = rig_alloc(STEPS * sizeof(*tasks));
	struct mr_random random = test_random();
	bool is_fixed = reserved == limit;
	static struct queue_model model;

	model.count = 0;
	assert_ok(mr_task_queue_init(&model.queue, reserved, limit, MR_ANY_NODE));
	for (size_t step = 0; step < STEPS; step++) {
		unsigned adding_share = step / (5 * limit) % 2 ? 3 : 7;
		bool is_special = is_fixed && mr_random_below(&random, 2);

		if (mr_random_below(&random, 10) < adding_share)
			model_add(&model, &tasks[step], is_special && step / 10000 % 2,
				  is_fixed && mr_random_below(&random, 8));
		else if (model.count)
			model_take(&model, is_special ? mr_random_below(&random, model.count) : 0);
		else
			assert_null(mr_task_queue_pop(&model.queue));
		assert_int_equal(mr_task_queue_count(&model.queue), model.count);
	}
	mr_task_queue_free(&model.queue);
}

static void a_queue_keeps_its_order_through_overflow_and_removal(void **state)
{
	(void)state;
	check_queue(20, 20);
}

static void a_queue_keeps_its_order_and_its_limit_as_it_grows(void **state)
{
	(void)state;
	check_queue(3, 500);
}

static void a_full_heap_has_room_for_each_timer_that_is_removed(void **state)
{
	struct mr_timer timers[ITEMS + 1] = { 0 };
	struct mr_timer_heap heap;

	(void)state;
	assert_ok(mr_timer_heap_init(&heap, ITEMS, MR_ANY_NODE));
	for (size_t i = 0; i < ITEMS; i++)
		assert_ok(mr_timer_heap_add(&heap, &timers[i]));
	for (size_t removed = 1; removed <= 4; removed++) {
		for (size_t i = 1; i <= removed; i++)
			mr_timer_heap_remove(&heap, &timers[ITEMS - i]);
		assert_int_equal(mr_gauge_get(&heap.count), ITEMS - removed);
		for (size_t i = 1; i <= removed; i++)
			assert_ok(mr_timer_heap_add(&heap, &timers[ITEMS - i]));
		assert_int_equal(mr_timer_heap_add(&heap, &timers[ITEMS]), -EAGAIN);
	}
	for (size_t i = ITEMS; i-- > 0;)
		mr_timer_heap_remove(&heap, &timers[i]);
	assert_null(mr_timer_heap_first(&heap));
	assert_int_equal(heap.first_deadline_ns, MR_NEVER);
	mr_timer_heap_free(&heap);
}

int run_structure_tests(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(the_real_clock_keeps_step_with_the_kernels),
		RIG_TEST(the_heap_agrees_with_a_linear_search),
		RIG_TEST(the_heap_starts_with_eleven_slots_grows_and_shrinks_again),
		RIG_TEST(a_large_heap_is_never_copied_and_gives_its_memory_back),
		RIG_TEST(promoted_timers_come_out_first_and_leave_the_rest_in_order),
		RIG_TEST(a_queue_keeps_its_order_through_overflow_and_removal),
		RIG_TEST(a_queue_keeps_its_order_and_its_limit_as_it_grows),
		RIG_TEST(a_full_heap_has_room_for_each_timer_that_is_removed),
	};

	return cmocka_run_group_tests_name("structure", tests, NULL, NULL);
}
