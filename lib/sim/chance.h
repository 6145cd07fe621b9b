/* Seeded luck. */
#ifndef MR_SIM_CHANCE_H
#define MR_SIM_CHANCE_H

#include <stdbool.h>

#include "base/random.h"

static inline bool mr_sim_happens(struct mr_random *random, double chance)
{
	return chance > 0 && (double)(mr_random_next(random) >> 11) * 0x1p-53 < chance;
}

/* 1 to limit. */
static inline uint64_t mr_sim_up_to(struct mr_random *random, uint64_t limit)
{
	return 1 + mr_random_next(random) % limit;
}

#endif
