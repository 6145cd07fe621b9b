/*
 * timer_lateness sleeping|polling FLOOD SAMPLES: prints the median and 99th percentile of how many
 * microseconds late a 1 ms timer fires, among FLOOD tasks that keep submitting themselves.
 * TimerLateness.java does the same work.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <millrace/loop.h>

#include "measure.h"

enum { DELAY_NS = 1000000 };

static struct mr_loop *loop;
static struct mr_future *finished;
static double *lateness_us;
static size_t taken, wanted;
static uint64_t due_ns;

static int take_sample(void *arg, void **result)
{
	uint64_t now_ns = wall_ns();

	(void)result;
	if (due_ns)
		lateness_us[taken++] = ((double)now_ns - (double)due_ns) / 1000;
	if (taken == wanted)
		return mr_promise_set_success(finished, NULL);
	due_ns = wall_ns() + DELAY_NS;
	must(mr_schedule(mr_loop_executor(loop), (struct mr_call){ take_sample, arg, NULL },
			 DELAY_NS, NULL),
	     "schedule");
	return 0;
}

static int flood(struct mr_task *task)
{
	return taken < wanted ? mr_loop_execute(loop, task) : 0;
}

int main(int argc, char **argv)
{
	static struct mr_task flooder = { .run = flood };
	struct mr_loop_options options = { 0 };
	size_t samples = argc == 4 ? strtoul(argv[3], NULL, 10) : 0;

	if (!samples) {
		fprintf(stderr, "usage: %s sleeping|polling FLOOD SAMPLES\n", argv[0]);
		return EXIT_FAILURE;
	}
	/* The first half warms up. */
	wanted = 2 * samples;
	lateness_us = calloc(wanted, sizeof(*lateness_us));
	must(lateness_us ? 0 : -ENOMEM, "hold the samples");
	if (strcmp(argv[1], "polling") == 0)
		options.strategy = mr_select_busy_wait;
	must(mr_loop_create(&loop, &options), "create a loop");
	must(mr_promise_create(&finished, NULL), "create a promise");
	for (size_t i = strtoul(argv[2], NULL, 10); i > 0; i--)
		must(mr_loop_execute(loop, &flooder), "execute");
	must(mr_submit(mr_loop_executor(loop), (struct mr_call){ .fn = take_sample }, NULL),
	     "submit");
	must(mr_future_wait(finished, MR_FOREVER), "wait");
	mr_loop_destroy(loop);
	printf("%.2f ", percentile(lateness_us + samples, samples, 0.5));
	printf("%.2f\n", percentile(lateness_us + samples, samples, 0.99));
	return EXIT_SUCCESS;
}
