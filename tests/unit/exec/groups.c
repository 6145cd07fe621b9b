/* Groups of loops. */
#include <sched.h>
#include <sys/resource.h>

#include "unit/exec/suites.h"

static struct mr_group *stepped_group(size_t size)
{
	const struct mr_group_options options = {
		.size = size, .loop = { "crew", .placement = MR_LOOP_STEPPED }
	};
	struct mr_group *group;

	assert_ok(mr_group_create(&group, &options));
	return group;
}

static void a_group_has_a_loop_for_each_cpu_by_default(void **state)
{
	struct mr_group *group;
	cpu_set_t cpus;

	(void)state;
	assert_ok(sched_getaffinity(0, sizeof(cpus), &cpus));
	assert_ok(mr_group_create(&group, NULL));
	assert_int_equal(mr_group_size(group), CPU_COUNT(&cpus));
	assert_ok(mr_future_get(submit(mr_group_executor(group), probe(0)), PATIENCE, NULL));
	mr_group_destroy(group);
}

static void a_group_lists_its_loops_and_is_their_parent(void **state)
{
	struct mr_group *group = stepped_group(3);

	(void)state;
	assert_int_equal(mr_group_size(group), 3);
	assert_string_equal(mr_loop_name(mr_group_loop(group, 2)), "crew-2");
	assert_ptr_equal(mr_loop_parent(mr_group_loop(group, 1)), group);
	assert_null(mr_group_loop(group, 3));
	mr_group_destroy(group);
}

static void execute_submit_and_schedule_go_round_the_loops(void **state)
{
	struct probe *tasks[] = { probe(0), probe(0), probe(0), probe(0) };
	struct mr_group *group = stepped_group(3);

	(void)state;
	assert_ok(mr_execute(mr_group_executor(group), &tasks[0]->task));
	submit(mr_group_executor(group), tasks[1]);
	schedule(mr_group_executor(group), tasks[2], 0);
	submit(mr_group_executor(group), tasks[3]);
	for (size_t i = 0; i < 4; i++) {
		settle(mr_group_loop(group, i % 3), 0);
		assert_ptr_equal(tasks[i]->loop, mr_group_loop(group, i % 3));
	}
	assert_ptr_equal(mr_group_next(group), mr_group_loop(group, 1));
	mr_group_destroy(group);
}

static void a_loop_is_a_group_of_one(void **state)
{
	struct mr_loop *loop = stepped_loop();
	struct mr_group *group = mr_loop_as_group(loop);

	(void)state;
	assert_null(mr_loop_parent(loop));
	assert_int_equal(mr_group_size(group), 1);
	assert_ptr_equal(mr_group_loop(group, 0), loop);
	assert_ptr_equal(mr_group_next(group), loop);
	assert_ptr_equal(mr_group_next(group), loop);
	assert_ptr_equal(mr_group_termination(group), mr_loop_termination(loop));
}

static void a_group_of_existing_loops_leaves_them_running(void **state)
{
	struct mr_loop *loops[] = { stepped_loop(), stepped_loop() };
	struct mr_group *group, *rival;

	(void)state;
	assert_ok(mr_group_create_from(&group, loops + 1, 1));
	assert_int_equal(mr_group_create_from(&rival, loops, 2), -EBUSY);
	assert_null(mr_loop_parent(loops[0]));
	assert_ptr_equal(mr_loop_parent(loops[1]), group);
	mr_group_destroy(group);
	assert_null(mr_loop_parent(loops[1]));
	assert_false(mr_loop_is_shutting_down(loops[1]));
	assert_int_equal(mr_group_create_from(&group, loops, 0), -EINVAL);
}

static int fail_third(size_t index, struct mr_loop_options *options, void *arg)
{
	(void)arg;
	options->io = &fake_io()->io;
	return index == 2 ? -ENODEV : 0;
}

static void a_failed_creation_terminates_the_earlier_loops(void **state)
{
	const struct mr_group_options options = { .size = 4, .configure = fail_third };
	struct mr_group *group = NULL;
	unsigned releases = 0;

	(void)state;
	assert_int_equal(mr_group_create(&group, &options), -ENODEV);
	assert_null(group);
	for (const char *event = take_trace(); *event; event++)
		releases += *event == 'r';
	assert_int_equal(releases, 2);
}

static void a_group_fails_if_a_wait_set_cannot_be_made(void **state)
{
	struct mr_group *group = NULL;
	struct rlimit usual;
	int error;

	(void)state;
	assert_ok(getrlimit(RLIMIT_NOFILE, &usual));
	assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 32, usual.rlim_max }));
	error = mr_group_create(&group, &(struct mr_group_options){ .size = 32 });
	assert_ok(setrlimit(RLIMIT_NOFILE, &usual));
	assert_int_equal(error, -EMFILE);
	assert_true(was_logged("raise the limit on open files"));
}

static void a_group_has_terminated_only_when_all_its_loops_have(void **state)
{
	struct mr_group *group = stepped_group(2);
	struct mr_future *termination;

	(void)state;
	assert_int_equal(mr_group_shutdown_gracefully(group, 2, 1, NULL), -EINVAL);
	assert_ok(mr_loop_shutdown_gracefully(mr_group_loop(group, 0), 0, 0, NULL));
	assert_false(mr_group_is_shutting_down(group));
	assert_ok(mr_group_shutdown_gracefully(group, 0, SECOND, &termination));
	assert_true(mr_group_is_shutting_down(group));
	settle(mr_group_loop(group, 0), 0);
	assert_false(mr_group_is_shutdown(group));
	assert_false(mr_group_is_terminated(group));
	assert_false(mr_future_is_done(termination));
	assert_int_equal(mr_group_await_termination(group, MS), -ETIMEDOUT);
	settle(mr_group_loop(group, 1), 0);
	assert_true(mr_group_is_terminated(group));
	assert_ok(mr_future_result(termination, NULL));
	assert_ok(mr_group_await_termination(group, 0));
	mr_group_destroy(group);
}

int run_loop_group_tests(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_group_has_a_loop_for_each_cpu_by_default),
		RIG_TEST(a_group_lists_its_loops_and_is_their_parent),
		RIG_TEST(execute_submit_and_schedule_go_round_the_loops),
		RIG_TEST(a_loop_is_a_group_of_one),
		RIG_TEST(a_group_of_existing_loops_leaves_them_running),
		RIG_TEST(a_failed_creation_terminates_the_earlier_loops),
		RIG_TEST(a_group_fails_if_a_wait_set_cannot_be_made),
		RIG_TEST(a_group_has_terminated_only_when_all_its_loops_have),
	};

	return cmocka_run_group_tests_name("group", tests, NULL, NULL);
}
