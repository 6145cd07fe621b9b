/* The receiving half: taking data, and the window that we offer. */
#ifndef MR_TCP_RECEIVE_H
#define MR_TCP_RECEIVE_H

#include "tcp/tcb.h"

/* For a segment that is trimmed to the window. Returns what mr_tcp_input does. */
bool mr_receive_data(struct mr_tcp_host *host, struct mr_tcb *tcb, struct mr_segment *segment,
		     bool is_reading);

/* Has the next ACK say that these bytes came twice. */
void mr_receive_duplicate(struct mr_tcp_host *host, struct mr_tcb *tcb, uint32_t start,
			  uint32_t end);

/* The window field for a segment that is about to be sent. */
uint16_t mr_receive_offer_window(const struct mr_tcp_host *host, struct mr_tcb *tcb);

/* Whether the window has opened by enough to be worth a segment of its own. */
bool mr_receive_should_update(const struct mr_tcp_host *host, const struct mr_tcb *tcb);

#endif
