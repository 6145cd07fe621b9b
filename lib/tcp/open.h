/* The handshake's steps that arriving segments drive. */
#ifndef MR_TCP_OPEN_H
#define MR_TCP_OPEN_H

#include "tcp/tcb.h"

/* Deals with any segment in SYN-SENT. */
void mr_open_input(struct mr_tcp_host *host, struct mr_tcb *tcb, const struct mr_segment *segment);

/* For the segment that acknowledges our SYN. */
void mr_open_establish(struct mr_tcp_host *host, struct mr_tcb *tcb,
		       const struct mr_segment *segment);

void mr_open_set_iss(struct mr_tcb *tcb, uint32_t iss);

#endif
