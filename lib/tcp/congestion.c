#include "tcp/congestion.h"

#include "tcp/timer.h"

#define MAX_CWND (1u << 30)

/* RFC 9406, 4.3. */
#define RTT_SAMPLES 8
#define LEAST_RTT_RISE_US 4000
#define MOST_RTT_RISE_US 16000
#define CAREFUL_DIVISOR 4
#define CAREFUL_ROUNDS 5

static const struct mr_congestion_module *module_of(const struct mr_tcb *tcb)
{
	return tcb->options->congestion_control == MR_CC_NEWRENO ? &mr_newreno : &mr_cubic;
}

/* RFC 6928. */
static uint32_t first_window(const struct mr_tcb *tcb)
{
	uint32_t least = RTE_MAX(2u * tcb->mss, 14600u);

	return RTE_MIN(10u * tcb->mss, least);
}

static bool is_starting(const struct mr_tcb *tcb)
{
	return tcb->ssthresh == UINT32_MAX;
}

void mr_congestion_start(struct mr_tcb *tcb)
{
	tcb->cwnd = tcb->retries > 1 ? tcb->mss : first_window(tcb);
	tcb->congestion.start.round_end = tcb->snd_nxt;
}

static void end_start(const struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	tcb->ssthresh = tcb->cwnd;
	tcb->congestion.avoid = (typeof(tcb->congestion.avoid)){
		.w_max = tcb->cwnd,
		.w_est = tcb->cwnd,
		.grown_at_ms = host->now_ms,
	};
}

/* HyStart++: slows, and then ends, the first slow start when a queue begins to build. */
static void watch_for_queue(const struct mr_tcp_host *host, struct mr_tcb *tcb, uint32_t rtt_us)
{
	typeof(tcb->congestion.start) *start = &tcb->congestion.start;

	if (mr_after(tcb->snd_una, start->round_end)) {
		if (start->baseline_rtt_us && ++start->careful_rounds == CAREFUL_ROUNDS) {
			end_start(host, tcb);
			return;
		}
		start->round_end = tcb->snd_nxt;
		start->last_rtt_us = start->rtt_us;
		start->samples = 0;
	}
	start->rtt_us = start->samples ? RTE_MIN(start->rtt_us, rtt_us) : rtt_us;
	if (start->samples < RTT_SAMPLES)
		start->samples++;
	if (start->samples < RTT_SAMPLES || !start->last_rtt_us)
		return;

	uint32_t rise_us = RTE_MIN(start->last_rtt_us / 8, (uint32_t)MOST_RTT_RISE_US);

	rise_us = RTE_MAX(rise_us, (uint32_t)LEAST_RTT_RISE_US);
	if (start->rtt_us < start->baseline_rtt_us) {
		start->baseline_rtt_us = 0;
	} else if (!start->baseline_rtt_us && start->rtt_us >= start->last_rtt_us + rise_us) {
		start->baseline_rtt_us = start->rtt_us;
		start->careful_rounds = 0;
	}
}

void mr_congestion_grow(const struct mr_tcp_host *host, struct mr_tcb *tcb, struct mr_ack ack)
{
	/* Bytes are counted, so splitting ACKs gains nothing. A jump past a gap is not a window. */
	uint32_t acked = RTE_MIN(ack.acked_bytes, tcb->cwnd), growth;

	if (is_starting(tcb) && ack.has_rtt)
		watch_for_queue(host, tcb, ack.shortest_rtt_us);
	if (is_starting(tcb))
		growth = tcb->congestion.start.baseline_rtt_us ? acked / CAREFUL_DIVISOR : acked;
	else if (tcb->cwnd < tcb->ssthresh)
		growth = RTE_MIN(acked, tcb->ssthresh - tcb->cwnd);
	else
		growth = module_of(tcb)->avoid(host, tcb, acked);
	tcb->cwnd = RTE_MIN(tcb->cwnd + growth, MAX_CWND);
}

void mr_congestion_reduce(const struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	/* A window that the flow was not filling says nothing about the path: RFC 7661, 4.4.1. */
	uint32_t used = RTE_MAX(mr_tcb_flight(tcb), first_window(tcb));
	uint32_t window = mr_tcb_has(tcb, MR_CWND_LIMITED) ? tcb->cwnd : RTE_MIN(tcb->cwnd, used);

	if (is_starting(tcb))
		tcb->congestion.avoid = (typeof(tcb->congestion.avoid)){ 0 };
	tcb->congestion.avoid.acked_bytes = 0;
	tcb->ssthresh = RTE_MAX(module_of(tcb)->reduce(host, tcb, window), 2u * tcb->mss);
}

/* RFC 2861: half for each timeout spent idle, down to the first window. */
void mr_congestion_restart(const struct mr_tcp_host *host, struct mr_tcb *tcb, uint32_t idle_ms)
{
	uint32_t halvings = idle_ms / mr_timer_rto_ms(tcb);

	tcb->pace_at_us = host->now_us;
	if (!halvings || tcb->cwnd <= first_window(tcb))
		return;
	if (!is_starting(tcb))
		tcb->ssthresh = RTE_MAX(tcb->ssthresh, tcb->cwnd / 4 * 3);
	tcb->cwnd = RTE_MAX(halvings < 32 ? tcb->cwnd >> halvings : 0, first_window(tcb));
}
