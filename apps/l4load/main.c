/* A load generator for echo servers: its start and end. */
#include <stdlib.h>

#include <millrace/group.h>
#include <millrace/log.h>

#include "plan.h"
#include "run.h"
#include "worker.h"

static bool generate_load(struct mr_runtime *runtime)
{
	static struct worker *workers[MR_GROUP_MAX_LOOPS];
	const struct mr_group *loops = mr_runtime_workers(runtime);
	unsigned count = mr_group_size(loops) < plan.conns ? mr_group_size(loops) : plan.conns;

	if (plan.prints_json)
		mr_runtime_print_to(runtime, stderr);
	run_prepare(runtime, count);
	for (unsigned i = 0; i < count; i++)
		if (!(workers[i] = worker_start(mr_group_loop(loops, i), i, count)))
			run_give_up("there is no memory for a worker; use fewer lcores");

	int error = mr_runtime_run(runtime);

	for (unsigned i = 0; i < count; i++)
		worker_free(workers[i]);
	return run_report() && !error;
}

int main(int argc, char **argv)
{
	const struct mr_runtime_options program = {
		.summary = "Loads a TCP or UDP echo server, checks its replies and times them.",
		.options = plan_options,
		.check = plan_complete,
	};
	struct mr_runtime *runtime;
	bool succeeded = mr_runtime_create(&runtime, argc, argv, &program) == 0 &&
			 (!runtime || generate_load(runtime));

	free(plan.noise);
	return succeeded ? 0 : 1;
}
