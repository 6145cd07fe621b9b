/* --idle sleep: a loop polls while there is traffic, and then waits for its ports. */
#ifndef MR_RUNTIME_IDLE_H
#define MR_RUNTIME_IDLE_H

#include "runtime/host.h"

struct mr_idler {
	/* The loop writes these every turn, and its neighbours in an array write theirs. */
	char apart[RTE_CACHE_LINE_SIZE];
	struct mr_host *host;
	struct mr_stack *stack;
	uint64_t seen_work, worked_at_ns;
	bool is_armed, has_interrupts;
};

/* Before the loop is created. Borrows host. */
void mr_idler_init(struct mr_idler *idler, struct mr_host *host, unsigned loop);

/* An mr_select_strategy, whose arg is the idler. */
int mr_idler_select(struct mr_loop *loop, void *arg);

#endif
