#include "tcp/open.h"

#include <errno.h>

#include "tcp/close.h"
#include "tcp/congestion.h"
#include "tcp/emit.h"
#include "tcp/mtu.h"
#include "tcp/tcp.h"
#include "tcp/timer.h"

#define DEFAULT_MSS_V4 536
#define DEFAULT_MSS_V6 1220

void mr_open_set_iss(struct mr_tcb *tcb, uint32_t iss)
{
	tcb->snd_una = iss;
	tcb->snd_nxt = tcb->snd_push = tcb->snd_end = iss + 1;
}

void mr_tcp_init(struct mr_tcp_host *host, struct mr_tcb *tcb, const struct mr_flow_key *key,
		 const struct mr_tcp_options *options)
{
	const uint64_t words[] = { key->remote.words[0], key->remote.words[1], key->rest };
	uint64_t hash = mr_siphash(&host->secret, words, RTE_DIM(words));

	/* Copied, since compilers clear a struct of this size with a slow string instruction. */
	static const struct mr_tcb blank = {
		.mss = DEFAULT_MSS_V4,
		.quick_acks = MR_TCP_QUICK_ACKS,
		.min_rtt_us = UINT32_MAX,
		.ssthresh = UINT32_MAX,
	};

	*tcb = blank;
	tcb->key = *key;
	tcb->options = options;
	tcb->heard_at_ms = tcb->progress_at_ms = host->now_ms;
	tcb->challenged_at_ms = host->now_ms - MR_TCP_MAX_RTO_MS / 4;
	tcb->rcv_buf = RTE_MIN(options->receive_window_max_bytes, MR_TCP_FIRST_WINDOW_BYTES + 0u);
	while (options->receive_window_max_bytes >> tcb->rcv_shift > UINT16_MAX)
		tcb->rcv_shift++;
	/* RFC 6528, with Linux's faster clock. The offset hides our uptime: RFC 7323, 7.1. */
	mr_open_set_iss(tcb, hash + host->now_ns / 64);
	tcb->ts_offset = hash >> 32;
}

void mr_tcp_start_after(struct mr_tcb *tcb, uint32_t seq)
{
	mr_open_set_iss(tcb, mr_later(tcb->snd_una, seq + UINT16_MAX + 2));
}

static void send_first_syn(struct mr_tcp_host *host, struct mr_tcb *tcb, enum mr_tcp_state state)
{
	tcb->state = state;
	tcb->tune_at_us = host->now_us;
	mr_emit_syn(host, tcb);
	mr_timer_back_off(host, tcb, MR_TIMER_RETRANSMIT);
}

void mr_tcp_connect(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	tcb->flags |= MR_ACTIVE_OPEN | MR_USE_SCALING | MR_USE_TIMESTAMPS | MR_USE_SACK;
	send_first_syn(host, tcb, MR_SYN_SENT);
	mr_timer_plan_visit(host, tcb);
}

/* Keeps what the peer's SYN agrees to. */
static void agree(struct mr_tcp_host *host, struct mr_tcb *tcb, const struct mr_segment *syn)
{
	uint16_t default_mss = mr_ip_addr_is_v4(&tcb->key.remote) ? DEFAULT_MSS_V4 : DEFAULT_MSS_V6;

	tcb->flags &= ~(MR_USE_SCALING | MR_USE_TIMESTAMPS | MR_USE_SACK);
	if (syn->has_window_scale) {
		tcb->flags |= MR_USE_SCALING;
		tcb->snd_shift = syn->window_shift;
	} else {
		tcb->rcv_shift = 0;
		tcb->rcv_buf = RTE_MIN(tcb->rcv_buf, (uint32_t)UINT16_MAX);
	}
	if (syn->has_timestamps) {
		tcb->flags |= MR_USE_TIMESTAMPS;
		tcb->ts_recent = syn->ts_value;
	}
	if (syn->sack_permitted)
		tcb->flags |= MR_USE_SACK;
	tcb->peer_mss = syn->mss ? syn->mss : default_mss;
	mr_mtu_reset(host, tcb);

	tcb->rcv_nxt = tcb->rcv_acked = tcb->tune_seq = syn->seq + 1;
	tcb->rcv_adv = tcb->rcv_nxt + RTE_MIN(tcb->rcv_buf, (uint32_t)UINT16_MAX);
}

void mr_tcp_take_syn(struct mr_tcp_host *host, struct mr_tcb *tcb, const struct mr_segment *syn)
{
	tcb->state = MR_LISTEN;
	agree(host, tcb, syn);
	if ((syn->flags & (MR_ECE | MR_CWR)) == (MR_ECE | MR_CWR))
		tcb->flags |= MR_USE_ECN;
}

void mr_tcp_accept(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	send_first_syn(host, tcb, MR_SYN_RECEIVED);
}

static void time_handshake(const struct mr_tcp_host *host, struct mr_tcb *tcb,
			   const struct mr_segment *segment)
{
	if (tcb->timer == MR_TIMER_RETRANSMIT && !mr_tcb_has(tcb, MR_SYN_REPEATED)) {
		tcb->min_rtt_us = host->now_us - tcb->tune_at_us;
		mr_timer_take_rtt(tcb, tcb->min_rtt_us);
	} else {
		mr_timer_take_echo(host, tcb, segment);
	}
}

void mr_open_establish(struct mr_tcp_host *host, struct mr_tcb *tcb,
		       const struct mr_segment *segment)
{
	bool has_visit_soon =
		tcb->timer != MR_TIMER_NONE && tcb->options->keepalive_idle_ms > MR_TCP_MAX_RTO_MS;

	time_handshake(host, tcb, segment);
	tcb->state = mr_tcb_has(tcb, MR_FIN_QUEUED) ? MR_FIN_WAIT_1 : MR_ESTABLISHED;
	tcb->snd_una = tcb->snd_nxt;
	tcb->snd_wnd = (uint32_t)segment->window << (segment->flags & MR_SYN ? 0 : tcb->snd_shift);
	tcb->snd_max_wnd = tcb->snd_wnd;
	tcb->snd_wl1 = segment->seq;
	mr_congestion_start(tcb);
	tcb->timer = MR_TIMER_NONE;
	tcb->retries = 0;
	tcb->heard_at_ms = tcb->progress_at_ms = host->now_ms;
	tcb->tune_at_us = tcb->pace_at_us = host->now_us;
	if (!has_visit_soon)
		mr_timer_plan_visit(host, tcb);
}

/* RFC 9293, 3.10.7.3. Data in a SYN is left for the peer to send again. */
void mr_open_input(struct mr_tcp_host *host, struct mr_tcb *tcb, const struct mr_segment *segment)
{
	bool has_ack = segment->flags & MR_ACK;

	if (has_ack && segment->ack != tcb->snd_nxt) {
		mr_count(host->counters, MR_DROP_TCP_ACK);
		mr_tcp_refuse(host, &tcb->key, segment);
		/* The peer remembered an older connection, which that reset ends: try again soon.
		 */
		if (!(segment->flags & MR_RST) && !tcb->retries)
			mr_timer_set(host, tcb, MR_TIMER_RETRANSMIT, 10);
	} else if (segment->flags & MR_RST && has_ack) {
		mr_count(host->counters, MR_TCP_RESETS_RECEIVED);
		mr_close_finish(host, tcb, ECONNREFUSED);
	} else if ((segment->flags & (MR_SYN | MR_RST)) != MR_SYN) {
		mr_count(host->counters, MR_DROP_TCP_SEQUENCE);
	} else if (has_ack) {
		agree(host, tcb, segment);
		mr_open_establish(host, tcb, segment);
		/* Apart from any data, so that the peer's handshake does not hang on its size. */
		mr_emit_ack(host, tcb);
	} else {
		agree(host, tcb, segment);
		tcb->state = MR_SYN_RECEIVED;
		tcb->flags |= MR_SYN_REPEATED;
		mr_emit_syn(host, tcb);
	}
}
