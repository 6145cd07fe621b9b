/* CUBIC, RFC 9438. Windows are in bytes here. */
#include <math.h>

#include "tcp/congestion.h"

#define C 0.4 /* segments per second cubed */
#define BETA 0.7
#define RENO_FRIENDLY_ALPHA (3 * (1 - BETA) / (1 + BETA))
#define STEPS_PER_WINDOW 16
#define MAX_PAST_K_MS 3600000

static uint32_t reduce(const struct mr_tcp_host *host, struct mr_tcb *tcb, uint32_t window)
{
	typeof(tcb->congestion.avoid) *cubic = &tcb->congestion.avoid;
	uint32_t reduced = (uint32_t)(window * BETA);

	/* Fast convergence (4.7): a flow that is losing ground leaves room for the newcomer. */
	cubic->w_max = window < cubic->w_max ? (uint32_t)(window * (1 + BETA) / 2) : window;
	cubic->w_est = reduced;
	cubic->past_k_ms = (int32_t)(-1000 * cbrt((cubic->w_max - reduced) / (C * tcb->mss)));
	cubic->grown_at_ms = host->now_ms;
	return reduced;
}

static double cubic_window(const struct mr_tcb *tcb, double past_k_ms)
{
	double t = past_k_ms / 1000;

	return tcb->congestion.avoid.w_max + C * t * t * t * tcb->mss;
}

/* cwnd_prior of 4.3, which fast convergence leaves above w_max. */
static double window_before_cut(const struct mr_tcb *tcb)
{
	uint32_t w_max = tcb->congestion.avoid.w_max;

	return w_max > tcb->ssthresh ? tcb->ssthresh / BETA : w_max;
}

static uint32_t avoid(const struct mr_tcp_host *host, struct mr_tcb *tcb, uint32_t acked_bytes)
{
	typeof(tcb->congestion.avoid) *cubic = &tcb->congestion.avoid;

	/* In steps large enough that a large window's growth does not round to nothing. */
	cubic->acked_bytes += acked_bytes;
	if (cubic->acked_bytes < tcb->cwnd / STEPS_PER_WINDOW)
		return 0;

	uint32_t rtt_ms = tcb->srtt_us8 / 8000;
	double cwnd = tcb->cwnd, windows = cubic->acked_bytes / cwnd;
	double alpha = cubic->w_est < window_before_cut(tcb) ? RENO_FRIENDLY_ALPHA : 1;
	/* Time spent idle or short of data does not count (4.2). */
	uint32_t elapsed_ms = RTE_MIN(host->now_ms - cubic->grown_at_ms, 2 * rtt_ms + 1);

	cubic->acked_bytes = 0;
	cubic->grown_at_ms = host->now_ms;
	cubic->past_k_ms = RTE_MIN(cubic->past_k_ms + (int32_t)elapsed_ms, MAX_PAST_K_MS);
	cubic->w_est = (uint32_t)fmin(cubic->w_est + alpha * tcb->mss * windows, cwnd + tcb->mss);
	if (cubic_window(tcb, cubic->past_k_ms) < cubic->w_est)
		return cubic->w_est > tcb->cwnd ? cubic->w_est - tcb->cwnd : 0;

	double target = fmin(cubic_window(tcb, (double)cubic->past_k_ms + rtt_ms), 1.5 * cwnd);

	return (uint32_t)(fmax(target - cwnd, 0) * windows);
}

const struct mr_congestion_module mr_cubic = { reduce, avoid };
