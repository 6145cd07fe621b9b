/* A small seeded generator (SplitMix64), for jitter and simulation. Never for secrets. */
#ifndef MR_BASE_RANDOM_H
#define MR_BASE_RANDOM_H

#include <stdint.h>

struct mr_random {
	uint64_t state;
};

static inline uint64_t mr_random_next(struct mr_random *random)
{
	uint64_t bits = random->state += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

/* 0 to bound - 1. */
static inline uint32_t mr_random_below(struct mr_random *random, uint32_t bound)
{
	return (mr_random_next(random) >> 32) * bound >> 32;
}

#endif
