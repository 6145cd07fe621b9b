/* A process has one runtime, so each test runs one in a child, on net_null. */
#include "support/check.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_mbuf.h>

#include <millrace/group.h>
#include <millrace/runtime.h>

static struct mr_runtime *runtime;
static char output[1 << 14];

static int serve_until(int (*on_worker)(struct mr_task *task))
{
	struct mr_task task = { .run = on_worker };
	char lcores[32];
	char *argv[] = { "test",
			 lcores,
			 "--no-pci",
			 "--no-huge",
			 "-m256",
			 "--no-shconf",
			 "--no-telemetry",
			 "--log-level=error",
			 "--vdev=net_null0,no-rx=1",
			 "--",
			 "--addr",
			 "192.0.2.2/24" };

	snprintf(lcores, sizeof(lcores), "--lcores=(0,5)@%d", sched_getcpu());
	alarm(60);
	if (mr_runtime_create(&runtime, RTE_DIM(argv), argv, NULL) ||
	    mr_execute(mr_group_executor(mr_runtime_workers(runtime)), &task))
		return 2;
	return mr_runtime_run(runtime) ? 1 : 0;
}

/* Returns the child's exit status, having kept what it printed, or else closed its output. */
static int run_child(int (*on_worker)(struct mr_task *task), bool reads_output)
{
	int ends[2], status;

	fflush(stdout);
	assert_int_equal(pipe(ends), 0);

	FILE *from_child = fdopen(ends[0], "r");

	if (!reads_output)
		fclose(from_child);

	pid_t child = fork();

	if (child == 0) {
		dup2(ends[1], STDOUT_FILENO);
		_exit(serve_until(on_worker));
	}
	close(ends[1]);
	if (reads_output) {
		output[fread(output, 1, sizeof(output) - 1, from_child)] = '\0';
		fclose(from_child);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

static int stop(struct mr_task *task)
{
	(void)task;
	mr_runtime_stop(runtime);
	return 0;
}

static int leak_and_stop(struct mr_task *task)
{
	rte_pktmbuf_alloc(rte_mempool_lookup("mr_0_1"));
	return stop(task);
}

static void a_worker_can_stop_the_program_which_reports_each_lcore(void **state)
{
	(void)state;
	assert_int_equal(run_child(stop, true), 0);
	assert_non_null(strstr(output, "ready: 192.0.2.2/24 on net_null0"));
	assert_non_null(strstr(output, "\nlcore 0 (master):"));
	assert_non_null(strstr(output, "\nlcore 5 (worker):"));
	assert_non_null(strstr(output, "\nbuffers: all "));
}

static void a_leaked_buffer_is_reported_and_fails_the_run(void **state)
{
	(void)state;
	assert_int_equal(run_child(leak_and_stop, true), 1);
	assert_non_null(strstr(output, "\nbuffers: 1 of "));
}

static void a_closed_output_does_no_harm(void **state)
{
	(void)state;
	assert_int_equal(run_child(stop, false), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_worker_can_stop_the_program_which_reports_each_lcore),
		cmocka_unit_test(a_leaked_buffer_is_reported_and_fails_the_run),
		cmocka_unit_test(a_closed_output_does_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
