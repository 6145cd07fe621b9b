#include "tcp/mtu.h"

#include <errno.h>

#include "tcp/close.h"
#include "tcp/recovery.h"
#include "tcp/tcp.h"

#define RAISE_AFTER_S 600 /* RFC 1191, 6.3 */
#define GUESS_CHECKED_WITHIN_S 10
#define LEAST_MTU_V4 296
#define LEAST_MTU_V6 1280
#define TIMEOUTS_TO_SUSPECT 2
#define PASSES_ANYWHERE_BYTES (LEAST_MTU_V4 - 40 - MR_TIMESTAMPS_BYTES)

static uint16_t mss_for(const struct mr_tcb *tcb, int largest)
{
	int options = mr_tcb_has(tcb, MR_USE_TIMESTAMPS) ? MR_TIMESTAMPS_BYTES : 0;

	return RTE_MAX(largest, MR_TCP_MIN_MSS) - options;
}

void mr_mtu_reset(const struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	int link = mr_ip_link_payload(host->ip, &tcb->key) - MR_TCP_HEADER_BYTES;

	tcb->mss = mss_for(tcb, RTE_MIN(link, (int)tcb->peer_mss));
	tcb->flags &= ~(MR_MSS_REDUCED | MR_MSS_GUESSED);
}

static uint16_t now_s(const struct mr_tcp_host *host)
{
	return host->now_ns / MR_NS_PER_SEC;
}

static uint16_t seconds_unchanged(const struct mr_tcp_host *host, const struct mr_tcb *tcb)
{
	return now_s(host) - tcb->mss_changed_at_s;
}

/* Returns whether the MSS fell. */
static bool reduce_to(struct mr_tcp_host *host, struct mr_tcb *tcb, int mtu)
{
	bool is_v4 = mr_ip_addr_is_v4(&tcb->key.remote);
	int headers = (is_v4 ? 20 : 40) + MR_TCP_HEADER_BYTES;
	uint16_t mss = mss_for(tcb, RTE_MAX(mtu, is_v4 ? LEAST_MTU_V4 : LEAST_MTU_V6) - headers);

	if (mss >= tcb->mss)
		return false;
	tcb->mss = mss;
	tcb->flags |= MR_MSS_REDUCED;
	tcb->mss_changed_at_s = now_s(host);
	mr_count(host->counters, MR_TCP_MTU_REDUCTIONS);
	return true;
}

void mr_mtu_suspect_black_hole(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	static const uint16_t likely_mtus[] = { 1500, 1280, 576, LEAST_MTU_V4 };

	/* Size is not to blame for the loss of what would pass anywhere, or for a shut window. */
	if (tcb->retries < TIMEOUTS_TO_SUSPECT || mr_tcb_flight(tcb) <= PASSES_ANYWHERE_BYTES ||
	    !tcb->snd_wnd)
		return;
	/* An outage looks the same, so the guess stands only once the full size fails again. */
	if (!mr_tcb_has(tcb, MR_MSS_REDUCED) &&
	    !(mr_tcb_has(tcb, MR_MSS_RETRIED) &&
	      seconds_unchanged(host, tcb) < GUESS_CHECKED_WITHIN_S))
		tcb->flags |= MR_MSS_GUESSED;
	for (size_t i = 0; i < RTE_DIM(likely_mtus); i++)
		if (reduce_to(host, tcb, likely_mtus[i]))
			return;
}

void mr_mtu_consider_raising(const struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	if ((tcb->recovery && tcb->recovery->phase != MR_WATCHING) ||
	    (!mr_tcb_has(tcb, MR_MSS_GUESSED) && seconds_unchanged(host, tcb) <= RAISE_AFTER_S))
		return;
	mr_mtu_reset(host, tcb);
	tcb->flags |= MR_MSS_RETRIED;
	tcb->mss_changed_at_s = now_s(host);
}

/* RFC 5927: an error counts only if it quotes something in flight, and ends only a handshake. */
bool mr_tcp_take_error(struct mr_tcp_host *host, struct mr_tcb *tcb,
		       const struct mr_ip_error *error)
{
	if (tcb->state < MR_SYN_SENT || error->tcp_seq - tcb->snd_una >= mr_tcb_flight(tcb))
		return false;
	if (error->error == -EMSGSIZE) {
		if (tcb->state >= MR_ESTABLISHED && reduce_to(host, tcb, error->mtu))
			mr_recovery_resend_all(host, tcb);
	} else if (tcb->state < MR_ESTABLISHED) {
		mr_close_finish(host, tcb, -error->error);
	} else {
		tcb->soft_error = -error->error;
		tcb->flags |= MR_HAS_SOFT_ERROR;
	}
	return true;
}
