#include "report.h"

#include <inttypes.h>
#include <stdio.h>

#include <millrace/log.h>

#include "plan.h"

static const struct {
	const char *name;
	double share;
} percentiles[] = {
	{ "p50", 0.5 },	    { "p90", 0.9 },	  { "p99", 0.99 },
	{ "p99.9", 0.999 }, { "p99.99", 0.9999 }, { "max", 1 },
};

struct result {
	const struct tally *tally;
	double seconds, per_second, mean_us;
	bool was_interrupted;
};

static double percentile_us(const struct tally *tally, double share)
{
	return (double)tally_percentile_ns(tally, share) / MR_NS_PER_US;
}

static double mbit_of(double replies)
{
	return replies * plan.size * 8e-6;
}

static const char *mode(void)
{
	if (plan.churns)
		return "churn";
	return plan.rate ? "fixed-rate" : "closed-loop";
}

void report_second(unsigned second, const struct tally *tally)
{
	FILE *out = plan.prints_json ? stderr : stdout;

	fprintf(out,
		"%u s: %" PRIu64 " replies/s, %.1f Mbit/s, p50 %.1f us, p99 %.1f us, %" PRIu64
		" errors\n",
		second, tally->replies, mbit_of((double)tally->replies), percentile_us(tally, 0.5),
		percentile_us(tally, 0.99), tally->corrupt + tally->broken_conns);
	fflush(out);
}

static void print_text(const struct result *result)
{
	const struct tally *tally = result->tally;

	printf("\n%s %s, %u %s, %u bytes, %.2f s%s\n", plan.is_udp ? "UDP" : "TCP", mode(),
	       plan.conns, plan.is_udp ? "flows" : "connections", plan.size, result->seconds,
	       result->was_interrupted ? ", interrupted" : "");
	printf("rate:     %.0f replies/s, %.1f Mbit/s each way\n", result->per_second,
	       mbit_of(result->per_second));
	printf("latency:  mean %.1f", result->mean_us);
	for (size_t i = 0; i < sizeof(percentiles) / sizeof(*percentiles); i++)
		printf(", %s %.1f", percentiles[i].name,
		       percentile_us(tally, percentiles[i].share));
	printf(" us\nrequests: %" PRIu64 ", with %" PRIu64 " right, %" PRIu64
	       " corrupt and %" PRIu64 " unanswered; %" PRIu64 " connections broke\n",
	       tally->requests, tally->replies, tally->corrupt, tally_unanswered(tally),
	       tally->broken_conns);
}

static void print_json(const struct result *result)
{
	const struct tally *tally = result->tally;

	printf("{\"protocol\": \"%s\", \"mode\": \"%s\", \"conns\": %u, \"size\": %u, "
	       "\"seconds\": %.3f, \"interrupted\": %s, \"per_second\": %.1f, \"mbit_s\": %.3f, ",
	       plan.is_udp ? "udp" : "tcp", mode(), plan.conns, plan.size, result->seconds,
	       result->was_interrupted ? "true" : "false", result->per_second,
	       mbit_of(result->per_second));
	printf("\"requests\": %" PRIu64 ", \"replies\": %" PRIu64 ", \"corrupt\": %" PRIu64
	       ", \"unanswered\": %" PRIu64 ", \"broken_conns\": %" PRIu64
	       ", \"port_waits\": %" PRIu64 ", \"latency_us\": {\"mean\": %.3f",
	       tally->requests, tally->replies, tally->corrupt, tally_unanswered(tally),
	       tally->broken_conns, tally->port_waits, result->mean_us);
	for (size_t i = 0; i < sizeof(percentiles) / sizeof(*percentiles); i++)
		printf(", \"%s\": %.3f", percentiles[i].name,
		       percentile_us(tally, percentiles[i].share));
	printf("}}\n");
}

static const char *find_fault(const struct tally *tally, bool was_interrupted)
{
	if (tally->corrupt)
		return "some replies differ from their requests; the server must echo every byte";
	if (tally->broken_conns)
		return "some connections broke; see the server's log and its limits";
	if (was_interrupted)
		return NULL;
	if (!tally->replies)
		return "nothing came back; check that --to is an echo server";
	if (!plan.is_udp && tally_unanswered(tally))
		return "some requests were never answered; lower the load, or raise --timeout";
	return NULL;
}

bool report_result(const struct tally *tally, double seconds, bool was_interrupted)
{
	const struct result result = {
		.tally = tally,
		.seconds = seconds,
		.per_second =
			seconds > 0 ? (double)(tally->replies - tally->late_replies) / seconds : 0,
		.mean_us = tally->replies
				   ? (double)tally->sum_ns / (double)tally->replies / MR_NS_PER_US
				   : 0,
		.was_interrupted = was_interrupted,
	};
	const char *fault = find_fault(tally, was_interrupted);

	(plan.prints_json ? print_json : print_text)(&result);
	if (fflush(stdout) && !fault)
		fault = "cannot write the result to standard output";
	if (tally->port_waits)
		mr_log(MR_LOG_WARNING, "source ports or --max-conns ran out at times, so the rate "
				       "is l4load's limit and not the server's");
	if (fault)
		mr_log(MR_LOG_ERROR, "%s", fault);
	return !fault;
}
