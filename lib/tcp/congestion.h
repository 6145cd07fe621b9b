/* The congestion window (RFC 5681), whose growth and cuts a module decides. */
#ifndef MR_TCP_CONGESTION_H
#define MR_TCP_CONGESTION_H

#include "tcp/ack.h"

struct mr_congestion_module {
	/* Returns the new slow-start threshold, for a flow that was using window bytes. */
	uint32_t (*reduce)(const struct mr_tcp_host *host, struct mr_tcb *tcb, uint32_t window);
	/* Returns by how much cwnd grows in congestion avoidance. */
	uint32_t (*avoid)(const struct mr_tcp_host *host, struct mr_tcb *tcb, uint32_t acked_bytes);
};

extern const struct mr_congestion_module mr_cubic, mr_newreno;

void mr_congestion_start(struct mr_tcb *tcb);

/* A window that is not being used has not been tested, and does not grow. */
static inline bool mr_congestion_limits(const struct mr_tcb *tcb, uint32_t flight)
{
	return mr_tcb_has(tcb, MR_CWND_LIMITED) ||
	       (flight > tcb->cwnd / 2 && tcb->cwnd < tcb->ssthresh);
}

void mr_congestion_grow(const struct mr_tcp_host *host, struct mr_tcb *tcb, struct mr_ack ack);

/* Sets ssthresh. The caller brings cwnd down. */
void mr_congestion_reduce(const struct mr_tcp_host *host, struct mr_tcb *tcb);

/* Before a new flight, idle_ms after the last one ended. */
void mr_congestion_restart(const struct mr_tcp_host *host, struct mr_tcb *tcb, uint32_t idle_ms);

#endif
