/* How large a segment the path carries: RFC 1191, RFC 8201, and RFC 2923's black holes. */
#ifndef MR_TCP_MTU_H
#define MR_TCP_MTU_H

#include "tcp/tcb.h"

/* Sets the MSS to the most that the peer and our link allow. */
void mr_mtu_reset(const struct mr_tcp_host *host, struct mr_tcb *tcb);

/* After each timeout. */
void mr_mtu_suspect_black_hole(struct mr_tcp_host *host, struct mr_tcb *tcb);

/* For a reduced MSS: tries the full size again, now and then. */
void mr_mtu_consider_raising(const struct mr_tcp_host *host, struct mr_tcb *tcb);

#endif
