/* The link out of one host: decides whether, when and in what state each frame arrives. */
#ifndef MR_SIM_LINK_H
#define MR_SIM_LINK_H

#include <millrace/clock.h>
#include <millrace/sim.h>

#include "base/random.h"
#include "sim/frame.h"

struct mr_sim_uplink {
	struct mr_sim_link model;
	struct mr_random random;
	uint64_t busy_until_ns;
	/* Each sorted by due_ns. Frames that are out of turn would make the first slow to insert
	 * in. */
	struct mr_list in_turn, out_of_turn;
};

void mr_sim_uplink_init(struct mr_sim_uplink *link, const struct mr_sim_link *model, uint64_t seed);
void mr_sim_uplink_clear(struct mr_sim_uplink *link);

/* Takes frame. */
void mr_sim_uplink_send(struct mr_sim_uplink *link, struct mr_sim_frame *frame, uint64_t now_ns);

/* When the next frame arrives, or MR_NEVER. */
uint64_t mr_sim_uplink_next_ns(const struct mr_sim_uplink *link);

/* A frame that has arrived by now, for the caller to own, or NULL. */
struct mr_sim_frame *mr_sim_uplink_take(struct mr_sim_uplink *link, uint64_t now_ns);

#endif
