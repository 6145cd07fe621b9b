/* Round-trip time (RFC 6298), and the deadlines that follow from it. */
#ifndef MR_TCP_TIMER_H
#define MR_TCP_TIMER_H

#include "tcp/tcb.h"

void mr_timer_take_rtt(struct mr_tcb *tcb, uint32_t rtt_us);

/* Takes a sample from the segment's timestamp echo. False if it has none that makes sense. */
bool mr_timer_take_echo(const struct mr_tcp_host *host, struct mr_tcb *tcb,
			const struct mr_segment *segment);

/* Before any back-off. */
uint32_t mr_timer_rto_ms(const struct mr_tcb *tcb);

static inline void mr_timer_set(struct mr_tcp_host *host, struct mr_tcb *tcb,
				enum mr_tcp_timer timer, uint32_t wait_ms)
{
	tcb->timer = timer;
	/* One more, because this millisecond is partly gone. */
	tcb->timer_at_ms = host->now_ms + wait_ms + 1;
	mr_wheel_visit_by(&host->wheel, &tcb->visit,
			  host->now_ms + RTE_MIN(wait_ms + 1, tcb->options->user_timeout_ms));
}

/* Starts whichever timer suits what is in flight, from now. */
void mr_timer_restart(struct mr_tcp_host *host, struct mr_tcb *tcb);

/* Starts a timer at the RTO, doubled for each retry since the last sample. */
void mr_timer_back_off(struct mr_tcp_host *host, struct mr_tcb *tcb, enum mr_tcp_timer timer);

/* Has the connection's output run again at the next tick. */
static inline void mr_timer_retry_soon(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	mr_wheel_visit_by(&host->wheel, &tcb->visit, host->now_ms + 1);
}

/* Makes sure of a visit by the earliest deadline, after a change of state or of options. */
void mr_timer_plan_visit(struct mr_tcp_host *host, struct mr_tcb *tcb);

#endif
