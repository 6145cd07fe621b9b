/* Loops on EAL's lcores, and pools beside them. */
#include <sched.h>
#include <stdio.h>

#include <rte_common.h>
#include <rte_eal.h>
#include <rte_lcore.h>

#include "unit/exec/suites.h"

static cpu_set_t process_cpus;
static int lcore_cpu;

/* Three lcores share one CPU, which leaves any others for pools. */
static int start_eal(void **state)
{
	static char lcores[32];
	char *args[] = { "test",	   "--no-pci",		"--no-huge", "--no-shconf",
			 "--no-telemetry", "--log-level=error", lcores };

	(void)state;
	sched_getaffinity(0, sizeof(process_cpus), &process_cpus);
	lcore_cpu = sched_getcpu();
	snprintf(lcores, sizeof(lcores), "--lcores=(0-2)@%d", lcore_cpu);
	return rte_eal_init(RTE_DIM(args), args) < 0 ? -1 : 0;
}

static void note_lcore(struct probe *task)
{
	task->seen = (int)rte_lcore_id();
}

static void an_lcore_parks_until_its_loop_is_used_and_can_then_serve_another(void **state)
{
	const struct mr_loop_options options = { .placement = MR_LOOP_ON_LCORE, .lcore = 2 };

	(void)state;
	for (int i = 0; i < 2; i++) {
		struct probe *task = acting_probe(0, note_lcore);
		struct mr_loop *loop, *rival;

		assert_ok(mr_loop_create(&loop, &options));
		assert_int_equal(mr_loop_create(&rival, &options), -EBUSY);
		assert_int_equal(mr_loop_state(loop), MR_LOOP_NOT_STARTED);
		assert_int_equal(mr_loop_lcore(loop), 2);
		assert_ok(mr_future_get(submit(mr_loop_executor(loop), task), PATIENCE, NULL));
		assert_int_equal(task->seen, 2);
		mr_loop_destroy(loop);
	}
}

static void a_group_takes_every_idle_worker_lcore(void **state)
{
	struct mr_group_options options = { .size = 3, .loop.placement = MR_LOOP_ON_LCORE };
	struct mr_group *group;

	(void)state;
	assert_int_equal(mr_group_create(&group, &options), -EINVAL);
	assert_true(was_logged("2 idle worker lcores are too few"));
	options.size = 0;
	assert_ok(mr_group_create(&group, &options));
	assert_int_equal(mr_group_size(group), 2);
	assert_int_equal(mr_loop_lcore(mr_group_loop(group, 0)), 1);
	assert_int_equal(mr_loop_lcore(mr_group_loop(group, 1)), 2);
	mr_group_destroy(group);
}

static void note_affinity(struct probe *task)
{
	task->result = sched_getaffinity(0, sizeof(cpu_set_t), task->arg);
}

static void pool_threads_keep_off_the_lcores_where_there_are_other_cpus(void **state)
{
	struct probe *task = acting_probe(0, note_affinity);
	cpu_set_t expected = process_cpus;

	(void)state;
	if (CPU_COUNT(&expected) > 1)
		CPU_CLR(lcore_cpu, &expected);
	task->arg = rig_alloc(sizeof(cpu_set_t));
	assert_ok(mr_future_get(submit(mr_pool_executor(pool_with(mr_pool_single())), task),
				PATIENCE, NULL));
	assert_true(CPU_EQUAL(&expected, (cpu_set_t *)task->arg));
}

int run_lcore_tests(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(an_lcore_parks_until_its_loop_is_used_and_can_then_serve_another),
		RIG_TEST(a_group_takes_every_idle_worker_lcore),
		RIG_TEST(pool_threads_keep_off_the_lcores_where_there_are_other_cpus),
	};

	return cmocka_run_group_tests_name("lcore", tests, start_eal, NULL);
}
