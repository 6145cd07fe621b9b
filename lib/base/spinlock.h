/* A lock for a few instructions' work. Unlike DPDK's, it yields to a preempted holder. */
#ifndef MR_BASE_SPINLOCK_H
#define MR_BASE_SPINLOCK_H

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include <rte_branch_prediction.h>
#include <rte_pause.h>

enum { MR_CACHE_LINE = 64, MR_SPINS_BEFORE_YIELD = 128 };

struct mr_spinlock {
	atomic_bool held;
};

static inline bool mr_spinlock_is_held(const struct mr_spinlock *lock)
{
	return atomic_load_explicit(&lock->held, memory_order_acquire);
}

static inline void mr_spin_lock(struct mr_spinlock *lock)
{
	while (unlikely(atomic_exchange_explicit(&lock->held, true, memory_order_acquire))) {
		for (unsigned spins = 0; mr_spinlock_is_held(lock); spins++) {
			if (spins < MR_SPINS_BEFORE_YIELD)
				rte_pause();
			else
				sched_yield();
		}
	}
}

static inline void mr_spin_unlock(struct mr_spinlock *lock)
{
	atomic_store_explicit(&lock->held, false, memory_order_release);
}

#endif
