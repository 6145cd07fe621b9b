/* The steps towards the end of a connection that its peer or its timers cause. */
#ifndef MR_TCP_CLOSE_H
#define MR_TCP_CLOSE_H

#include "tcp/tcb.h"

/* For a FIN that is next in the stream. */
void mr_close_take_fin(struct mr_tcb *tcb);
void mr_close_fin_acked(struct mr_tcp_host *host, struct mr_tcb *tcb);

/* Ends the connection without a word to the peer, and discards what it holds. */
void mr_close_finish(struct mr_tcp_host *host, struct mr_tcb *tcb, int error);

#endif
