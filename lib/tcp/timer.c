#include "tcp/timer.h"

#include <errno.h>
#include <stdlib.h>

#include "tcp/close.h"
#include "tcp/emit.h"
#include "tcp/mtu.h"
#include "tcp/output.h"
#include "tcp/recovery.h"
#include "tcp/tcp.h"

#define FIRST_RTO_MS 1000
#define FIRST_RTO_AFTER_SYN_LOSS_MS 3000 /* RFC 6298, 5.7 */
#define MAX_RTT_US (MR_TCP_MAX_RTO_MS * 1000u)
#define SYN_ACK_RETRIES 5
#define FIN_WAIT_2_MS 60000
#define TAIL_PROBE_SLACK_MS 2
#define SHUT_WINDOW_CHECK_MS 100
#define TS_RECENT_LIFE_MS (23u * MR_TCP_DAY_MS) /* RFC 7323, 5.5, less a day between visits */

inline void mr_timer_take_rtt(struct mr_tcb *tcb, uint32_t rtt_us)
{
	rtt_us = RTE_MIN(rtt_us | 1, MAX_RTT_US);
	tcb->kept_back_off = 0;
	if (unlikely(!tcb->srtt_us8)) {
		tcb->srtt_us8 = rtt_us * 8;
		tcb->rttvar_us4 = rtt_us * 2;
		return;
	}

	int32_t error = (int32_t)(rtt_us - tcb->srtt_us8 / 8);

	tcb->srtt_us8 += error;
	tcb->rttvar_us4 += abs(error) - tcb->rttvar_us4 / 4;
}

bool mr_timer_take_echo(const struct mr_tcp_host *host, struct mr_tcb *tcb,
			const struct mr_segment *segment)
{
	if (!segment->has_timestamps || !mr_tcb_has(tcb, MR_USE_TIMESTAMPS))
		return false;

	uint32_t rtt_ms = host->now_ms + tcb->ts_offset - segment->ts_echo;

	if (rtt_ms >= MR_TCP_MAX_RTO_MS)
		return false;
	mr_timer_take_rtt(tcb, RTE_MAX(rtt_ms, 1u) * 1000);
	return true;
}

inline uint32_t mr_timer_rto_ms(const struct mr_tcb *tcb)
{
	uint32_t least_ms = tcb->options->rto_min_ms;

	if (unlikely(!tcb->srtt_us8)) {
		bool lost_syn = tcb->state >= MR_ESTABLISHED && mr_tcb_has(tcb, MR_SYN_REPEATED);

		return RTE_MAX(least_ms,
			       lost_syn ? FIRST_RTO_AFTER_SYN_LOSS_MS + 0u : FIRST_RTO_MS);
	}
	/* As in Linux the floor is on the variance, which a sample for every ACK wears down. */
	return (tcb->srtt_us8 / 8 + RTE_MAX(tcb->rttvar_us4, least_ms * 1000)) / 1000;
}

void mr_timer_back_off(struct mr_tcp_host *host, struct mr_tcb *tcb, enum mr_tcp_timer timer)
{
	uint64_t wait_ms = (uint64_t)mr_timer_rto_ms(tcb)
			   << RTE_MIN(tcb->retries + tcb->kept_back_off, 20);

	mr_timer_set(host, tcb, timer, RTE_MIN(wait_ms, (uint64_t)MR_TCP_MAX_RTO_MS));
}

/* RFC 8985, 7.2. A lone segment may be waiting for a delayed ACK. */
static inline uint32_t tail_probe_ms(const struct mr_tcp_host *host, const struct mr_tcb *tcb)
{
	uint32_t slack_ms =
		mr_tcb_flight(tcb) > tcb->mss ? TAIL_PROBE_SLACK_MS : tcb->options->rto_min_ms;
	uint32_t rto_at_ms = mr_later(tcb->progress_at_ms + mr_timer_rto_ms(tcb), host->now_ms);

	return RTE_MIN(tcb->srtt_us8 / 4000 + slack_ms, rto_at_ms - host->now_ms);
}

inline void mr_timer_restart(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	if (!mr_tcb_flight(tcb)) {
		tcb->timer = MR_TIMER_NONE;
		if (unlikely(tcb->recovery))
			mr_timer_set(host, tcb, MR_TIMER_FORGET, mr_timer_rto_ms(tcb));
	} else if (mr_tcb_has(tcb, MR_USE_SACK) && tcb->srtt_us8 && !tcb->retries &&
		   !tcb->kept_back_off && (likely(!tcb->recovery) || mr_recovery_may_probe(tcb))) {
		mr_timer_set(host, tcb, MR_TIMER_TAIL_PROBE, tail_probe_ms(host, tcb));
	} else {
		mr_timer_back_off(host, tcb, MR_TIMER_RETRANSMIT);
	}
}

static void give_up(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	int error = mr_tcb_has(tcb, MR_HAS_SOFT_ERROR) ? tcb->soft_error : ETIMEDOUT;

	mr_count(host->counters, MR_TCP_GIVEN_UP);
	if (tcb->state < MR_ESTABLISHED)
		mr_close_finish(host, tcb, error);
	else
		mr_tcp_abort(host, tcb, error);
}

static void count_retry(struct mr_tcb *tcb)
{
	if (tcb->retries < UINT8_MAX)
		tcb->retries++;
}

static void repeat_syn(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	if (!mr_tcb_has(tcb, MR_ACTIVE_OPEN) && tcb->retries == SYN_ACK_RETRIES) {
		give_up(host, tcb);
		return;
	}
	count_retry(tcb);
	tcb->flags |= MR_SYN_REPEATED;
	mr_count(host->counters, MR_TCP_RETRANSMITS);
	mr_emit_syn(host, tcb);
	mr_timer_back_off(host, tcb, MR_TIMER_RETRANSMIT);
}

static void time_out(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	mr_count(host->counters, MR_TCP_TIMEOUTS);
	mr_recovery_time_out(host, tcb);
	count_retry(tcb);
	mr_mtu_suspect_black_hole(host, tcb);
	mr_output_after_timeout(host, tcb);
	mr_timer_back_off(host, tcb, MR_TIMER_RETRANSMIT);
}

static void probe_window(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	/* A window that is open, if only a little, has been waited on for long enough. */
	if (mr_output_one_new(host, tcb))
		return;
	count_retry(tcb);
	mr_count(host->counters, MR_TCP_WINDOW_PROBES);
	mr_emit_empty(host, tcb, tcb->snd_una - 1, 0);
	mr_timer_back_off(host, tcb, MR_TIMER_PERSIST);
}

static void fire(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	enum mr_tcp_timer timer = tcb->timer;

	tcb->timer = MR_TIMER_NONE;
	if (tcb->state < MR_ESTABLISHED)
		repeat_syn(host, tcb);
	else if (timer == MR_TIMER_RETRANSMIT)
		time_out(host, tcb);
	else if (timer == MR_TIMER_TAIL_PROBE)
		mr_output_tail_probe(host, tcb);
	else if (timer == MR_TIMER_REORDER)
		mr_recovery_reorder_timeout(host, tcb);
	else if (timer == MR_TIMER_PERSIST)
		probe_window(host, tcb);
	else
		mr_recovery_free(host, tcb);
}

struct deadline {
	uint32_t since_ms, wait_ms;
};

static bool has_passed(const struct mr_tcp_host *host, struct deadline deadline)
{
	return deadline.wait_ms != MR_TCP_NEVER &&
	       host->now_ms - deadline.since_ms >= deadline.wait_ms;
}

/* When the connection is given up, unless something happens first. */
static struct deadline patience(const struct mr_tcb *tcb)
{
	const struct mr_tcp_options *options = tcb->options;
	struct deadline deadline = { tcb->progress_at_ms, options->user_timeout_ms };

	if (tcb->state < MR_ESTABLISHED)
		deadline.wait_ms = options->connect_timeout_ms;
	else if (mr_tcb_has(tcb, MR_READER_GONE))
		deadline.wait_ms = RTE_MIN(options->linger_ms, tcb->state == MR_FIN_WAIT_2
								       ? FIN_WAIT_2_MS
								       : options->user_timeout_ms);
	else if (tcb->timer < MR_TIMER_PERSIST)
		deadline.wait_ms = MR_TCP_NEVER;
	else if (tcb->timer == MR_TIMER_PERSIST || !tcb->snd_wnd)
		/* A peer may keep its window shut for as long as it answers: RFC 9293, MUST-37. */
		deadline = (struct deadline){
			mr_later(tcb->heard_at_ms, tcb->progress_at_ms),
			RTE_MAX(options->user_timeout_ms, 2u * MR_TCP_MAX_RTO_MS),
		};
	return deadline;
}

static struct deadline next_keepalive(const struct mr_tcb *tcb)
{
	const struct mr_tcp_options *options = tcb->options;
	uint64_t wait_ms = options->keepalive_idle_ms +
			   (uint64_t)tcb->retries * options->keepalive_interval_ms;

	if (tcb->state < MR_ESTABLISHED || tcb->timer >= MR_TIMER_PERSIST ||
	    options->keepalive_idle_ms == MR_TCP_NEVER)
		return (struct deadline){ 0, MR_TCP_NEVER };
	return (struct deadline){ tcb->heard_at_ms, RTE_MIN(wait_ms, (uint64_t)TS_RECENT_LIFE_MS) };
}

static void keep_alive(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	if (tcb->retries >= tcb->options->keepalive_probes) {
		give_up(host, tcb);
		return;
	}
	count_retry(tcb);
	mr_count(host->counters, MR_TCP_KEEPALIVES);
	mr_emit_empty(host, tcb, tcb->snd_una - 1, 0);
}

static uint32_t no_later_than(uint32_t at_ms, struct deadline deadline)
{
	return deadline.wait_ms == MR_TCP_NEVER
		       ? at_ms
		       : mr_earlier(at_ms, deadline.since_ms + deadline.wait_ms);
}

void mr_timer_plan_visit(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	uint32_t at_ms = host->now_ms +
			 (mr_tcb_has(tcb, MR_WINDOW_SHUT) ? SHUT_WINDOW_CHECK_MS : MR_TCP_DAY_MS);

	if (tcb->timer != MR_TIMER_NONE)
		at_ms = mr_earlier(at_ms, tcb->timer_at_ms);
	if (mr_tcb_has(tcb, MR_ACK_DELAYED))
		at_ms = mr_earlier(at_ms, tcb->ack_at_ms);
	at_ms = no_later_than(at_ms, patience(tcb));
	at_ms = no_later_than(at_ms, next_keepalive(tcb));
	mr_wheel_visit_by(&host->wheel, &tcb->visit, at_ms);
}

/* Times wrap after 49 days, and are compared as if they were within 24. */
static void age(const struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	if (host->now_ms - tcb->heard_at_ms > TS_RECENT_LIFE_MS) {
		tcb->heard_at_ms = host->now_ms - TS_RECENT_LIFE_MS;
		tcb->flags |= MR_TS_RECENT_STALE;
	}
	if (host->now_ms - tcb->progress_at_ms > TS_RECENT_LIFE_MS)
		tcb->progress_at_ms = host->now_ms - TS_RECENT_LIFE_MS;
}

void mr_tcp_run_timers(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	if (tcb->state == MR_CLOSED || tcb->state == MR_TIME_WAIT)
		return;
	age(host, tcb);
	if (mr_tcb_has(tcb, MR_ACK_DELAYED) && !mr_before(host->now_ms, tcb->ack_at_ms)) {
		/* No reply came to carry it, so the next ones are unlikely to be worth waiting for.
		 */
		tcb->quick_acks = MR_TCP_QUICK_ACKS;
		tcb->flags |= MR_ACK_NOW;
	}
	if (has_passed(host, patience(tcb)))
		give_up(host, tcb);
	else if (tcb->timer != MR_TIMER_NONE && !mr_before(host->now_ms, tcb->timer_at_ms))
		fire(host, tcb);
	else if (has_passed(host, next_keepalive(tcb)))
		keep_alive(host, tcb);
	if (tcb->state != MR_CLOSED)
		mr_timer_plan_visit(host, tcb);
}
