/* Putting a header on a segment and handing it to IP. */
#ifndef MR_TCP_EMIT_H
#define MR_TCP_EMIT_H

#include "tcp/tcb.h"

#define MR_TCP_HEADROOM (MR_IP_HEADROOM + MR_TCP_HEADER_BYTES + MR_TCP_OPTION_BYTES)

/* Takes m, which holds the payload. It acknowledges, and offers the window, as of now. */
void mr_emit(struct mr_tcp_host *host, struct mr_tcb *tcb, struct rte_mbuf *m, uint32_t seq,
	     uint8_t flags, uint64_t payload_sum, bool is_new_data);

/* The following count it when no mbuf is to be had, and leave the rest to retransmission. */

void mr_emit_empty(struct mr_tcp_host *host, struct mr_tcb *tcb, uint32_t seq, uint8_t flags);
void mr_emit_ack(struct mr_tcp_host *host, struct mr_tcb *tcb);
/* An ACK that a blind attacker could provoke, so at most two a second: RFC 5961, section 7. */
void mr_emit_challenge_ack(struct mr_tcp_host *host, struct mr_tcb *tcb);
/* A SYN, or a SYN-ACK once the peer's has come. */
void mr_emit_syn(struct mr_tcp_host *host, struct mr_tcb *tcb);

#endif
