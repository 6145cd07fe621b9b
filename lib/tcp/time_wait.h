/* TIME-WAIT, in a seventh of a connection's memory. */
#ifndef MR_TCP_TIME_WAIT_H
#define MR_TCP_TIME_WAIT_H

#include "tcp/tcb.h"

#define MR_TIME_WAIT_MS 60000

struct mr_time_wait {
	struct mr_flow_key key; /* protocol 0 once it has ended */
	uint32_t snd_nxt, rcv_nxt;
	uint32_t ts_recent, ts_offset;
	uint32_t began_at_ms;
	uint16_t challenged_at_ms;
	bool uses_timestamps;
};

enum mr_time_wait_verdict {
	MR_WAIT_ON,
	MR_WAIT_AGAIN, /* from now */
	MR_WAIT_ENDS,
	MR_WAIT_REOPENS, /* it ends, and the segment is a SYN for a new connection */
};

struct mr_time_wait mr_time_wait_of(const struct mr_tcp_host *host, const struct mr_tcb *tcb);

enum mr_time_wait_verdict mr_time_wait_input(struct mr_tcp_host *host, struct mr_time_wait *wait,
					     const struct mr_segment *segment);

/* Whether we may connect with its key: timestamps will tell the old segments from the new. */
static inline bool mr_time_wait_is_reusable(const struct mr_tcp_host *host,
					    const struct mr_time_wait *wait)
{
	return wait->uses_timestamps && host->now_ms - wait->began_at_ms > 1000;
}

#endif
