/* Counting on a loop's own thread, while any other may read. */
#ifndef MR_BASE_COUNT_H
#define MR_BASE_COUNT_H

#include <millrace/counters.h>

static inline void mr_count_by(struct mr_counters *counters, enum mr_counter counter,
			       uint64_t amount)
{
	/* One writer, so a plain add will do; only the store must not tear. */
	__atomic_store_n(&counters->values[counter], counters->values[counter] + amount,
			 __ATOMIC_RELAXED);
}

static inline void mr_count(struct mr_counters *counters, enum mr_counter counter)
{
	mr_count_by(counters, counter, 1);
}

#endif
