/* A count that one thread at a time writes and any may read, at the price of a plain variable. */
#ifndef MR_BASE_GAUGE_H
#define MR_BASE_GAUGE_H

#include <stdatomic.h>
#include <stdint.h>

struct mr_gauge {
	_Atomic uint64_t value;
};

static inline uint64_t mr_gauge_get(const struct mr_gauge *gauge)
{
	return atomic_load_explicit(&gauge->value, memory_order_acquire);
}

static inline void mr_gauge_set(struct mr_gauge *gauge, uint64_t value)
{
	atomic_store_explicit(&gauge->value, value, memory_order_release);
}

static inline void mr_gauge_add(struct mr_gauge *gauge, int64_t amount)
{
	mr_gauge_set(gauge,
		     atomic_load_explicit(&gauge->value, memory_order_relaxed) + (uint64_t)amount);
}

#endif
