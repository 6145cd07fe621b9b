/* How long a loop has worked. It polls all the time, so its CPU time says nothing about that. */
#ifndef MR_RUNTIME_BUSY_H
#define MR_RUNTIME_BUSY_H

#include <millrace/loop.h>

struct mr_busy_meter {
	/* The whole of each turn that received, sent or steered a frame, or admitted a flow. */
	_Alignas(64) _Atomic uint64_t busy_ns;
	uint64_t turn_began_ns, work_before;
};

/* A strategy for a network's loop, which busy-waits. It costs a reading of the clock each turn. */
int mr_busy_meter_select(struct mr_loop *loop, void *meter);

#endif
