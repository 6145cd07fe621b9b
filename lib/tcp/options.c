/* The settings that users give TCP, and the state that it shows them. */
#include <errno.h>

#include <millrace/log.h>

#include "tcp/tcp.h"
#include "tcp/timer.h"

#define MAX_QUEUE_BYTES (1u << 29)

struct setting {
	const char *name;
	size_t offset;
	uint32_t usual, least, most;
	bool may_be_never;
};

#define FIELD(name) #name, offsetof(struct mr_tcp_options, name)

static const struct setting settings[] = {
	{ FIELD(rto_min_ms), 200, 1, MR_TCP_MAX_RTO_MS, false },
	{ FIELD(connect_timeout_ms), 180000, 1, MR_TCP_DAY_MS, true },
	{ FIELD(user_timeout_ms), 924000, 1, MR_TCP_DAY_MS, true },
	{ FIELD(linger_ms), 924000, 1, MR_TCP_DAY_MS, true },
	{ FIELD(keepalive_idle_ms), 7200000, 1, MR_TCP_DAY_MS, true },
	{ FIELD(keepalive_interval_ms), 75000, 1, MR_TCP_DAY_MS, false },
	{ FIELD(keepalive_probes), 9, 1, 127, false },
	{ FIELD(receive_window_max_bytes), 6 << 20, 1024, MAX_QUEUE_BYTES, false },
	{ FIELD(high_watermark_bytes), 64 << 10, 1, MAX_QUEUE_BYTES, false },
	{ FIELD(write_limit_bytes), 64 << 20, 1, MAX_QUEUE_BYTES, false },
};

static int complete(struct mr_tcp_options *options, const struct mr_tcp_options *base,
		    const struct setting *setting)
{
	uint32_t *value = (uint32_t *)((char *)options + setting->offset);

	if (!*value)
		*value = base ? *(const uint32_t *)((const char *)base + setting->offset)
			      : setting->usual;
	if ((*value >= setting->least && *value <= setting->most) ||
	    (*value == MR_TCP_NEVER && setting->may_be_never))
		return 0;
	mr_log(MR_LOG_ERROR, "the TCP option %s is %u; give %u to %u", setting->name, *value,
	       setting->least, setting->most);
	return -EINVAL;
}

int mr_tcp_complete_options(struct mr_tcp_options *options, const struct mr_tcp_options *base)
{
	bool inherits_watermarks = base && !options->high_watermark_bytes;

	for (size_t i = 0; i < RTE_DIM(settings); i++)
		if (complete(options, base, &settings[i]) < 0)
			return -EINVAL;
	if (!options->low_watermark_bytes)
		options->low_watermark_bytes = inherits_watermarks
						       ? base->low_watermark_bytes
						       : options->high_watermark_bytes / 2;
	if (options->congestion_control == MR_CC_DEFAULT)
		options->congestion_control = base ? base->congestion_control : MR_CC_CUBIC;
	if ((unsigned)options->congestion_control > MR_CC_NEWRENO) {
		mr_log(MR_LOG_ERROR,
		       "the TCP option congestion_control is %u; give MR_CC_CUBIC or MR_CC_NEWRENO",
		       options->congestion_control);
		return -EINVAL;
	}
	options->nagle |= base && base->nagle;

	if (options->low_watermark_bytes <= options->high_watermark_bytes &&
	    options->high_watermark_bytes <= options->write_limit_bytes)
		return 0;
	mr_log(MR_LOG_ERROR,
	       "the TCP watermarks are %u and %u, and the write limit is %u; give them in rising "
	       "order",
	       options->low_watermark_bytes, options->high_watermark_bytes,
	       options->write_limit_bytes);
	return -EINVAL;
}

void mr_tcp_use_options(struct mr_tcp_host *host, struct mr_tcb *tcb,
			const struct mr_tcp_options *options)
{
	tcb->options = options;
	if (tcb->state != MR_CLOSED)
		mr_timer_plan_visit(host, tcb);
}

void mr_tcp_describe(const struct mr_tcb *tcb, struct mr_tcp_info *info)
{
	static const char *const names[] = {
		[MR_CLOSED] = "CLOSED",		  [MR_LISTEN] = "LISTEN",
		[MR_SYN_SENT] = "SYN-SENT",	  [MR_SYN_RECEIVED] = "SYN-RECEIVED",
		[MR_ESTABLISHED] = "ESTABLISHED", [MR_FIN_WAIT_1] = "FIN-WAIT-1",
		[MR_FIN_WAIT_2] = "FIN-WAIT-2",	  [MR_CLOSE_WAIT] = "CLOSE-WAIT",
		[MR_CLOSING] = "CLOSING",	  [MR_LAST_ACK] = "LAST-ACK",
		[MR_TIME_WAIT] = "TIME-WAIT",
	};

	*info = (struct mr_tcp_info){
		.state = names[tcb->state],
		.rtt_us = tcb->srtt_us8 / 8,
		.rto_ms = mr_timer_rto_ms(tcb),
		.mss_bytes = tcb->mss,
		.congestion_window_bytes = tcb->cwnd,
		.send_window_bytes = tcb->snd_wnd,
		.receive_window_bytes = mr_later(tcb->rcv_adv, tcb->rcv_nxt) - tcb->rcv_nxt,
		.unsent_bytes = mr_tcb_unsent_bytes(tcb),
		.unacknowledged_bytes = mr_tcb_queued_bytes(tcb) - mr_tcb_unsent_bytes(tcb),
		.unread_bytes = mr_tcp_unread_bytes(tcb),
		.retransmits = tcb->retransmits,
		.sack = mr_tcb_has(tcb, MR_USE_SACK),
		.timestamps = mr_tcb_has(tcb, MR_USE_TIMESTAMPS),
		.ecn = mr_tcb_has(tcb, MR_USE_ECN),
	};
}
