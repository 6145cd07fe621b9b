/* What became of the requests, and how long the replies took. */
#ifndef L4LOAD_TALLY_H
#define L4LOAD_TALLY_H

#include <millrace/base.h>

/* Each doubling of the latency has 128 buckets, up to 2^44 ns, which is nearly five hours. */
enum {
	BUCKET_BITS = 7,
	LATENCY_BITS = 44,
	BUCKETS = (LATENCY_BITS - BUCKET_BITS + 1) << BUCKET_BITS
};

struct tally {
	uint64_t requests; /* that fell due, whether or not they could be sent */
	uint64_t replies; /* that were right */
	uint64_t late_replies; /* those of them that came after the time was up */
	uint64_t corrupt;
	uint64_t broken_conns;
	uint64_t port_waits;
	uint64_t sum_ns, max_ns;
	uint64_t buckets[BUCKETS];
};

void tally_reply(struct tally *tally, uint64_t latency_ns);
void tally_add(struct tally *sum, const struct tally *more);

/* The latency that this share of the replies did not exceed: at most 0.8% too high, never low. */
uint64_t tally_percentile_ns(const struct tally *tally, double share);

uint64_t tally_unanswered(const struct tally *tally);

#endif
