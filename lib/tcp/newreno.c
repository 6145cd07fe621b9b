/* RFC 5681: half the window on loss, and a segment more for each window acknowledged. */
#include "tcp/congestion.h"

static uint32_t reduce(const struct mr_tcp_host *host __rte_unused, struct mr_tcb *tcb __rte_unused,
		       uint32_t window)
{
	return window / 2;
}

static uint32_t avoid(const struct mr_tcp_host *host __rte_unused, struct mr_tcb *tcb,
		      uint32_t acked_bytes)
{
	uint32_t *counted = &tcb->congestion.avoid.acked_bytes;

	*counted += acked_bytes;
	if (*counted < tcb->cwnd)
		return 0;
	*counted -= tcb->cwnd;
	return tcb->mss;
}

const struct mr_congestion_module mr_newreno = { reduce, avoid };
