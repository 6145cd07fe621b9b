/*
 * SYN cookies (RFC 4987). Our initial sequence number is 24 bits of keyed hash above one byte of
 * what the SYN offered: MSS (3 bits), SACK (1) and window shift (4). It needs no timestamps.
 */
#include "tcp/emit.h"
#include "tcp/open.h"
#include "tcp/tcp.h"

#define EPOCH_NS (64 * MR_NS_PER_SEC)
#define SACK_BIT 0x10
#define NO_SHIFT 15

static const uint16_t mss_steps[8] = { MR_TCP_MIN_MSS, 536, 1200, 1360, 1400, 1440, 1460, 8940 };

static uint32_t cookie_for(const struct mr_tcp_host *host, const struct mr_flow_key *key,
			   uint32_t peer_iss, uint64_t epoch, uint8_t offer)
{
	const uint64_t words[] = { key->remote.words[0], key->remote.words[1], key->rest,
				   (uint64_t)peer_iss << 32 | epoch << 8 | offer };

	return (uint32_t)mr_siphash(&host->secret, words, RTE_DIM(words)) << 8 | offer;
}

void mr_tcp_send_cookie(struct mr_tcp_host *host, const struct mr_flow_key *key,
			const struct mr_tcp_options *options, const struct mr_segment *syn)
{
	struct mr_tcb tcb;
	unsigned step = RTE_DIM(mss_steps) - 1;

	mr_tcp_init(host, &tcb, key, options);
	mr_tcp_take_syn(host, &tcb, syn);
	tcb.flags &= ~MR_USE_ECN;
	while (step && mss_steps[step] > tcb.peer_mss)
		step--;

	uint8_t offer = step << 5 | (syn->sack_permitted ? SACK_BIT : 0) |
			(syn->has_window_scale ? syn->window_shift : NO_SHIFT);

	mr_open_set_iss(&tcb, cookie_for(host, key, syn->seq, host->now_ns / EPOCH_NS, offer));
	mr_count(host->counters, MR_TCP_COOKIES_SENT);
	mr_emit_syn(host, &tcb);
}

static bool is_ours(const struct mr_tcp_host *host, const struct mr_flow_key *key,
		    uint32_t peer_iss, uint32_t cookie)
{
	uint64_t epoch = host->now_ns / EPOCH_NS;

	return cookie == cookie_for(host, key, peer_iss, epoch, cookie) ||
	       (epoch && cookie == cookie_for(host, key, peer_iss, epoch - 1, cookie));
}

bool mr_tcp_read_cookie(const struct mr_tcp_host *host, const struct mr_flow_key *key,
			const struct mr_segment *ack, struct mr_segment *syn)
{
	uint32_t cookie = ack->ack - 1, peer_iss = ack->seq - 1;
	uint8_t offer = cookie;

	/* A client that waits for us to speak, and whose ACK was lost, next sends a keepalive. */
	if (!is_ours(host, key, peer_iss, cookie) &&
	    (ack->len || !is_ours(host, key, ++peer_iss, cookie)))
		return false;
	*syn = (struct mr_segment){
		.seq = peer_iss,
		.flags = MR_SYN,
		.mss = mss_steps[offer >> 5],
		.sack_permitted = offer & SACK_BIT,
		.has_window_scale = (offer & NO_SHIFT) != NO_SHIFT,
		.window_shift = offer & NO_SHIFT,
		.has_timestamps = ack->has_timestamps,
		.ts_value = ack->has_timestamps ? ack->ts_value : 0,
	};
	return true;
}

void mr_tcp_resume_from_cookie(struct mr_tcp_host *host, struct mr_tcb *tcb,
			       const struct mr_segment *syn, const struct mr_segment *ack)
{
	mr_tcp_take_syn(host, tcb, syn);
	mr_open_set_iss(tcb, ack->ack - 1);
	tcb->flags &= ~MR_USE_ECN;
	tcb->timer = MR_TIMER_NONE;
	mr_open_establish(host, tcb, ack);
	mr_count(host->counters, MR_TCP_COOKIES_ACCEPTED);
}
