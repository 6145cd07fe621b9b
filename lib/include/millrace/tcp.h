/* TCP's settings and state, for one connection. */
#ifndef MILLRACE_TCP_H
#define MILLRACE_TCP_H

#include <millrace/base.h>

MR_BEGIN_DECLS

struct mr_ctx;

enum mr_congestion_control { MR_CC_DEFAULT, MR_CC_CUBIC, MR_CC_NEWRENO };

/* As a time below: never. */
#define MR_TCP_NEVER UINT32_MAX

/* A zero takes the network's setting, or else the default in brackets. Times are at most a day. */
struct mr_tcp_options {
	uint32_t rto_min_ms; /* the least retransmission timeout [200] */
	uint32_t connect_timeout_ms; /* [180,000] */
	uint32_t user_timeout_ms; /* how long sent data may go unacknowledged [924,000] */
	/* How long a closed channel may make no progress before it is reset [924,000]. */
	uint32_t linger_ms;
	uint32_t keepalive_idle_ms; /* silence before the first probe [7,200,000] */
	uint32_t keepalive_interval_ms; /* [75,000] */
	uint32_t keepalive_probes; /* unanswered, before the connection fails [9] */
	uint32_t receive_window_max_bytes; /* the window starts at 64 KiB and grows to this [6 MiB]
					    */
	uint32_t high_watermark_bytes; /* unsent bytes that make the channel unwritable [64 KiB] */
	uint32_t low_watermark_bytes; /* and writable again [half of the high one] */
	uint32_t write_limit_bytes; /* queued bytes past which writes are refused [64 MiB] */
	enum mr_congestion_control congestion_control; /* [CUBIC] */
	bool nagle; /* hold small segments while any is unacknowledged [off] */
};

struct mr_tcp_info {
	const char *state; /* a static string, as RFC 9293 spells it */
	uint32_t rtt_us, rto_ms;
	uint32_t mss_bytes;
	uint32_t congestion_window_bytes, send_window_bytes, receive_window_bytes;
	uint32_t unsent_bytes, unacknowledged_bytes, unread_bytes;
	uint32_t retransmits;
	bool sack, timestamps, ecn;
};

/* Loop thread. Copies options, for this channel alone. -ENOTSOCK if it is not TCP; -EINVAL. */
int mr_tcp_set_options(struct mr_ctx *ctx, const struct mr_tcp_options *options);

/* Loop thread. Fills the caller's info. -ENOTSOCK if the channel is not TCP. */
int mr_tcp_get_info(const struct mr_ctx *ctx, struct mr_tcp_info *info);

MR_END_DECLS

#endif
