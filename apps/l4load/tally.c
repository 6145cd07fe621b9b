#include "tally.h"

static unsigned bucket_of(uint64_t ns)
{
	if (ns >> LATENCY_BITS)
		return BUCKETS - 1;

	unsigned shift = 63 - __builtin_clzll(ns | 1 << BUCKET_BITS) - BUCKET_BITS;

	return (shift << BUCKET_BITS) + (ns >> shift);
}

static uint64_t top_of(unsigned bucket)
{
	unsigned shift = bucket >> BUCKET_BITS ? (bucket >> BUCKET_BITS) - 1 : 0;

	return ((uint64_t)(bucket - (shift << BUCKET_BITS) + 1) << shift) - 1;
}

void tally_reply(struct tally *tally, uint64_t latency_ns)
{
	tally->replies++;
	tally->sum_ns += latency_ns;
	tally->buckets[bucket_of(latency_ns)]++;
	if (latency_ns > tally->max_ns)
		tally->max_ns = latency_ns;
}

void tally_add(struct tally *sum, const struct tally *more)
{
	sum->requests += more->requests;
	sum->replies += more->replies;
	sum->late_replies += more->late_replies;
	sum->corrupt += more->corrupt;
	sum->broken_conns += more->broken_conns;
	sum->port_waits += more->port_waits;
	sum->sum_ns += more->sum_ns;
	if (more->max_ns > sum->max_ns)
		sum->max_ns = more->max_ns;
	for (unsigned i = 0; i < BUCKETS; i++)
		sum->buckets[i] += more->buckets[i];
}

uint64_t tally_percentile_ns(const struct tally *tally, double share)
{
	uint64_t seen = 0;

	for (unsigned i = 0; i < BUCKETS - 1 && top_of(i) < tally->max_ns; i++) {
		seen += tally->buckets[i];
		if ((double)seen >= share * (double)tally->replies)
			return top_of(i);
	}
	return tally->max_ns;
}

uint64_t tally_unanswered(const struct tally *tally)
{
	uint64_t answered = tally->replies + tally->corrupt;

	return tally->requests > answered ? tally->requests - answered : 0;
}
