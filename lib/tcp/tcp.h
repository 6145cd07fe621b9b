/*
 * TCP as the stack sees it: segments and time in, segments out. Nothing here calls a handler.
 * After any call that may change a connection, call mr_tcp_output before the turn ends, and look
 * at its state: MR_CLOSED and MR_TIME_WAIT are ends, and tcb->error says if it was a bad one.
 */
#ifndef MR_TCP_TCP_H
#define MR_TCP_TCP_H

#include "tcp/tcb.h"

static inline void mr_tcp_set_time(struct mr_tcp_host *host, uint64_t now_ns)
{
	host->now_ns = now_ns;
	host->now_us = now_ns / MR_NS_PER_US;
	host->now_ms = host->wheel.now_ms = now_ns / MR_NS_PER_MS;
}

/* Fills the zeros in options from base, or from the defaults if base is NULL. -EINVAL. */
int mr_tcp_complete_options(struct mr_tcp_options *options, const struct mr_tcp_options *base);

/* Borrows options in place of the connection's present ones. */
void mr_tcp_use_options(struct mr_tcp_host *host, struct mr_tcb *tcb,
			const struct mr_tcp_options *options);

/* Opening. Each starts from mr_tcp_init, which borrows options for the connection's life. */

void mr_tcp_init(struct mr_tcp_host *host, struct mr_tcb *tcb, const struct mr_flow_key *key,
		 const struct mr_tcp_options *options);
/* Numbers the connection after the end of an earlier one with the same key. */
void mr_tcp_start_after(struct mr_tcb *tcb, uint32_t seq);
void mr_tcp_connect(struct mr_tcp_host *host, struct mr_tcb *tcb);
void mr_tcp_take_syn(struct mr_tcp_host *host, struct mr_tcb *tcb, const struct mr_segment *syn);
void mr_tcp_accept(struct mr_tcp_host *host, struct mr_tcb *tcb);

/* Answers a SYN and keeps nothing. */
void mr_tcp_send_cookie(struct mr_tcp_host *host, const struct mr_flow_key *key,
			const struct mr_tcp_options *options, const struct mr_segment *syn);
/* If ack returns a cookie of ours, fills in the SYN that it stood for. */
bool mr_tcp_read_cookie(const struct mr_tcp_host *host, const struct mr_flow_key *key,
			const struct mr_segment *ack, struct mr_segment *syn);
/* Establishes tcb as if it had answered syn. Then give it ack, which may have data. */
void mr_tcp_resume_from_cookie(struct mr_tcp_host *host, struct mr_tcb *tcb,
			       const struct mr_segment *syn, const struct mr_segment *ack);

/* Resets a segment that no connection wants, within the rate limit. */
void mr_tcp_refuse(struct mr_tcp_host *host, const struct mr_flow_key *key,
		   const struct mr_segment *segment);

/* Receiving. */

/*
 * With is_reading, data that comes next in the stream is not copied: true is returned, and the
 * segment's data and len, trimmed, are the caller's to deliver. Otherwise it waits for mr_tcp_read.
 */
bool mr_tcp_input(struct mr_tcp_host *host, struct mr_tcb *tcb, struct mr_segment *segment,
		  bool is_reading);
uint32_t mr_tcp_unread_bytes(const struct mr_tcb *tcb);
/* Some of the unread bytes. NULL if memory is short; the connection is then visited again. */
struct rte_mbuf *mr_tcp_read(struct mr_tcp_host *host, struct mr_tcb *tcb);

/* Returns whether the error is about something in flight. */
bool mr_tcp_take_error(struct mr_tcp_host *host, struct mr_tcb *tcb,
		       const struct mr_ip_error *error);

/* Sending. A write is queued whole or not at all: -EPIPE, -ENOBUFS. m is taken either way. */

int mr_tcp_write(struct mr_tcp_host *host, struct mr_tcb *tcb, struct rte_mbuf *m);
/* With NULL bytes it queues nothing, and says whether len would fit in any number of parts. */
int mr_tcp_write_bytes(struct mr_tcp_host *host, struct mr_tcb *tcb, const uint8_t *bytes,
		       size_t len);

static inline void mr_tcp_flush(struct mr_tcb *tcb)
{
	tcb->snd_push = tcb->snd_end;
}

/* Whether the user should stop writing, and whether the user may start again. */

static inline bool mr_tcp_is_over_high_mark(const struct mr_tcp_host *host,
					    const struct mr_tcb *tcb)
{
	return mr_tcb_unsent_bytes(tcb) > tcb->options->high_watermark_bytes ||
	       mr_tcb_exceeds_share(host, tcb, 0);
}

static inline bool mr_tcp_is_under_low_mark(const struct mr_tcp_host *host,
					    const struct mr_tcb *tcb)
{
	return mr_tcb_unsent_bytes(tcb) <= tcb->options->low_watermark_bytes &&
	       !mr_tcb_exceeds_share(host, tcb, 0);
}

/* Sends a burst of what is due. Returns whether there is more to send at once. */
bool mr_tcp_output(struct mr_tcp_host *host, struct mr_tcb *tcb);

/* Call it for each connection that the wheel gives. */
void mr_tcp_run_timers(struct mr_tcp_host *host, struct mr_tcb *tcb);

/* Closing. */

void mr_tcp_shutdown(struct mr_tcb *tcb);
void mr_tcp_close(struct mr_tcp_host *host, struct mr_tcb *tcb);
/* Resets the peer, if it knows of the connection. error is an errno, or 0 for the user's wish. */
void mr_tcp_abort(struct mr_tcp_host *host, struct mr_tcb *tcb, int error);
/* Frees all that tcb holds, and sends nothing. */
void mr_tcp_release(struct mr_tcp_host *host, struct mr_tcb *tcb);

void mr_tcp_describe(const struct mr_tcb *tcb, struct mr_tcp_info *info);

#endif
