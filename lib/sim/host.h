/* One simulated host: the production network and loops, on a simulated port and pools. */
#ifndef MR_SIM_HOST_H
#define MR_SIM_HOST_H

#include "sim/link.h"
#include "sim/nic.h"
#include "stack/setup.h"

struct mr_sim_host {
	struct mr_sim *sim;
	struct mr_net *net;
	struct mr_steering *steering;
	struct mr_sim_nic nic;
	struct mr_sim_uplink uplink;
	struct mr_sim_faults faults;
	struct mr_random random;
	unsigned loop_count, next_worker;
	struct mr_loop *loops[MR_MAX_LOOPS];
	struct rte_mempool *pools[MR_MAX_LOOPS];
	uint64_t stalled_until_ns[MR_MAX_LOOPS];
};

/* Zero it and set random and nic.send first. Logs why it failed; close it even then. */
int mr_sim_host_open(struct mr_sim_host *host, unsigned index,
		     const struct mr_sim_host_options *options);

/* Ends the loops at once, frees everything but host, and gives mr_sim_destroy's verdict. */
int mr_sim_host_close(struct mr_sim_host *host, unsigned index);

/* Turns each loop that is not stalled. Returns whether anything was done. */
bool mr_sim_host_turn(struct mr_sim_host *host, uint64_t now_ns);

/* When an idle host next has something to do, or MR_NEVER. */
uint64_t mr_sim_host_next_ns(struct mr_sim_host *host, uint64_t now_ns);

#endif
