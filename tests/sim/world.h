/* What the parts of a scenario share: its hosts, its luck and its verdict. */
#ifndef MR_TESTS_WORLD_H
#define MR_TESTS_WORLD_H

#include <millrace/loop.h>
#include <millrace/sim.h>

#include "base/random.h"
#include "scenario.h"

#define MAX_HOSTS 4
#define SERVICE_PORT 7000
/* The longest run of the pattern that can be had at once. */
#define PATTERN_RUN_BYTES (1 << 17)

struct world {
	const struct scenario_options *options;
	struct scenario_result *result;
	struct mr_random random;
	struct mr_sim *sim;
	uint64_t start_ns;

	unsigned host_count;
	struct mr_net *hosts[MAX_HOSTS];
	struct mr_sim_link calm_links[MAX_HOSTS]; /* each host's, without its faults */
	bool has_v4, has_v6;
	uint32_t largest_datagram; /* that the calm network is sure to carry */
};

/* Where a flow starts and ends. */
struct route {
	unsigned from, to;
	struct mr_loop *loop;
	struct mr_endpoint remote;
};

/* Makes the hosts, on calm links. False after a failure. */
bool world_build(struct world *world);

/* Draws faults for every link and host, or takes them all away. */
void world_start_storm(struct world *world);
void world_end_storm(struct world *world);

struct route world_pick_route(struct world *world);
void world_listen(struct world *world, unsigned host, const struct mr_listen_options *options);

/* Starts a timer on a loop, from outside it. */
void world_schedule(struct world *world, struct mr_loop *loop, struct mr_timer *timer,
		    uint64_t delay_ns);

void world_fail(struct world *world, const char *format, ...) __attribute__((format(printf, 2, 3)));
void world_note(struct world *world, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline bool world_has_failed(const struct world *world)
{
	return world->result->failure[0];
}

static inline bool one_in(struct world *world, uint32_t count)
{
	return mr_random_below(&world->random, count) == 0;
}

/* From low to high, with each order of magnitude about as likely. */
uint64_t any_scale(struct world *world, uint64_t low, uint64_t high);

/* An endless stream of known bytes, from this position on. */
const uint8_t *pattern_at(uint64_t position);
bool pattern_matches(const struct mr_buf *buf, uint64_t position);

#endif
