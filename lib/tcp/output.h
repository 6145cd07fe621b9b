/* What timers send, outside the windows' usual say. */
#ifndef MR_TCP_OUTPUT_H
#define MR_TCP_OUTPUT_H

#include "tcp/tcb.h"

/* Sends one segment of new data, as large as the peer's window allows. False if that is none. */
bool mr_output_one_new(struct mr_tcp_host *host, struct mr_tcb *tcb);

/* RFC 8985, 7.3. */
void mr_output_tail_probe(struct mr_tcp_host *host, struct mr_tcb *tcb);

void mr_output_after_timeout(struct mr_tcp_host *host, struct mr_tcb *tcb);

#endif
