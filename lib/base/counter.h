/* A count that one thread at a time writes and any may read, at the price of a plain variable. */
#ifndef MR_BASE_COUNTER_H
#define MR_BASE_COUNTER_H

#include <stdatomic.h>
#include <stdint.h>

struct mr_counter {
	_Atomic uint64_t value;
};

static inline uint64_t mr_counter_get(const struct mr_counter *counter)
{
	return atomic_load_explicit(&counter->value, memory_order_acquire);
}

static inline void mr_counter_set(struct mr_counter *counter, uint64_t value)
{
	atomic_store_explicit(&counter->value, value, memory_order_release);
}

static inline void mr_counter_add(struct mr_counter *counter, int64_t amount)
{
	mr_counter_set(counter, atomic_load_explicit(&counter->value, memory_order_relaxed) +
					(uint64_t)amount);
}

#endif
