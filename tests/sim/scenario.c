#include "scenario.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "datagrams.h"
#include "stack/setup.h"
#include "streams.h"

/* Storms are too short for TCP to give up in, so every flow must finish. */
#define MOST_STORMS 3
#define LONGEST_STORM_NS (5 * MR_NS_PER_SEC)
#define TO_FINISH_NS (1200 * MR_NS_PER_SEC)
/* Past TIME_WAIT, and past the keepalives that find a lost reset. */
#define TO_SETTLE_NS (200 * MR_NS_PER_SEC)

struct scenario {
	struct world world;
	struct streams *streams;
	struct datagrams *datagrams;
};

static bool is_over(void *arg)
{
	const struct scenario *scenario = arg;

	return world_has_failed(&scenario->world) ||
	       (streams_first_unfinished(scenario->streams) < 0 &&
		datagrams_are_finished(scenario->datagrams));
}

static void run_for_up_to(struct scenario *scenario, uint64_t most_ns)
{
	struct world *world = &scenario->world;

	mr_sim_run_until(world->sim, is_over, scenario, any_scale(world, most_ns / 500, most_ns));
}

static void weather_storms(struct scenario *scenario)
{
	struct world *world = &scenario->world;

	if (one_in(world, 3))
		run_for_up_to(scenario, MR_NS_PER_SEC);
	for (unsigned left = mr_random_below(&world->random, MOST_STORMS + 1); left; left--) {
		world_start_storm(world);
		if (one_in(world, 2))
			run_for_up_to(scenario, LONGEST_STORM_NS);
		else
			mr_sim_run_until(world->sim, is_over, scenario, LONGEST_STORM_NS);
	}
	world_end_storm(world);
}

static void finish(struct scenario *scenario)
{
	struct world *world = &scenario->world;

	if (mr_sim_run_until(world->sim, is_over, scenario, TO_FINISH_NS) == 0 &&
	    !world_has_failed(world))
		mr_sim_run_for(world->sim, TO_SETTLE_NS);
	streams_fail_unfinished(scenario->streams);
	datagrams_fail_unfinished(scenario->datagrams);
	for (unsigned host = 0; host < world->host_count; host++)
		if (mr_net_open_conns(world->hosts[host]))
			world_fail(world, "host %u still counts %" PRIu64 " open connections", host,
				   mr_net_open_conns(world->hosts[host]));
}

static void add_counters(const struct mr_net *host, struct mr_counters *totals)
{
	struct mr_counters counters;

	for (unsigned loop = 0; loop < mr_net_loop_count(host); loop++) {
		mr_net_read_counters(host, loop, &counters);
		for (unsigned i = 0; i < MR_COUNTER_COUNT; i++)
			totals->values[i] += counters.values[i];
	}
}

static void play(struct scenario *scenario)
{
	struct world *world = &scenario->world;

	scenario->streams = streams_start(world);
	scenario->datagrams = datagrams_start(world);
	weather_storms(scenario);
	/* Otherwise the hosts shut down in mid-flight, which must leak nothing either. */
	if (!one_in(world, 20))
		finish(scenario);
	world_note(world, "shutting down");
	streams_expect_shutdown(scenario->streams);
	for (unsigned host = 0; host < world->host_count; host++)
		add_counters(world->hosts[host], &world->result->counters);
	world->result->fingerprint = mr_sim_fingerprint(world->sim);
}

void scenario_run(const struct scenario_options *options, struct scenario_result *result)
{
	struct scenario scenario = {
		.world = { .options = options, .result = result, .random = { ~options->seed } }
	};

	*result = (struct scenario_result){ 0 };
	if (world_build(&scenario.world))
		play(&scenario);

	int err = mr_sim_destroy(scenario.world.sim);

	scenario.world.sim = NULL;
	if (err)
		world_fail(&scenario.world, "the simulation ended badly: %s", strerror(-err));
	free(scenario.streams);
	free(scenario.datagrams);
}
