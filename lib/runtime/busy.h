/* How long a loop has worked. It polls all the time, so its CPU time says nothing about that. */
#ifndef MR_RUNTIME_BUSY_H
#define MR_RUNTIME_BUSY_H

#include <millrace/loop.h>

struct mr_busy_meter {
	/* The whole of each turn that received, sent or steered a frame, or admitted a flow. */
	_Alignas(64) _Atomic uint64_t busy_ns;
	uint64_t turn_began_ns, work_before;
};

/* A strategy that busy-waits, for a network's loop; arg is its meter. It reads the clock. */
int mr_busy_meter_select(struct mr_loop *loop, void *arg);

#endif
