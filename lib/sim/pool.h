/*
 * An mbuf pool that takes each mbuf from malloc as it is asked for. It costs nothing to make, can
 * be told to fail, and lets AddressSanitizer see overruns and poison what has been freed.
 */
#ifndef MR_SIM_POOL_H
#define MR_SIM_POOL_H

#include <rte_mempool.h>

#include "base/random.h"

/* Borrows random and failure_chance. NULL if out of memory. */
struct rte_mempool *mr_sim_pool_create(unsigned mbufs, uint16_t data_room, struct mr_random *random,
				       const double *failure_chance);

/* Frees the pool and returns how many mbufs had not come back. Accepts NULL. */
unsigned mr_sim_pool_destroy(struct rte_mempool *pool);

#endif
