/* The clock of the programs that run without DPDK. */
#ifndef MR_BENCH_CLOCK_H
#define MR_BENCH_CLOCK_H

#include <time.h>

static inline double now_ns(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e9 + t.tv_nsec;
}

#endif
