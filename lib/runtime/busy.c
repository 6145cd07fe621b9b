#include "runtime/busy.h"

#include <stdatomic.h>

#include "stack/stack.h"

int mr_busy_meter_select(struct mr_loop *loop __rte_unused, void *arg)
{
	struct mr_busy_meter *meter = arg;
	const uint64_t *counts = mr_stack_current()->counters.values;
	uint64_t work = counts[MR_RX_FRAMES] + counts[MR_TX_FRAMES] + counts[MR_STEERED] +
			counts[MR_FLOWS_ADMITTED] + counts[MR_FLOWS_REFUSED];
	uint64_t now_ns = mr_now_ns();

	if (work != meter->work_before && meter->turn_began_ns)
		atomic_store_explicit(&meter->busy_ns,
				      meter->busy_ns + now_ns - meter->turn_began_ns,
				      memory_order_relaxed);
	meter->turn_began_ns = now_ns;
	meter->work_before = work;
	return MR_SELECT_BUSY_WAIT;
}
