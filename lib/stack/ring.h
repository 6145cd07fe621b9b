/* Rings between loops. They take no memzone and no name, of which DPDK has few. */
#ifndef MR_STACK_RING_H
#define MR_STACK_RING_H

#include <rte_malloc.h>
#include <rte_mbuf.h>
#include <rte_ring.h>

#define MR_RING_ONE_TO_ONE (RING_F_SP_ENQ | RING_F_SC_DEQ)
#define MR_RING_MANY_TO_ONE RING_F_SC_DEQ

/* Holds slots - 1 elements; slots is a power of two. Free it with rte_free. NULL if no memory. */
static inline struct rte_ring *mr_ring_create(unsigned slots, unsigned element_bytes,
					      unsigned flags, int numa_node)
{
	struct rte_ring *ring =
		rte_malloc_socket("ring", rte_ring_get_memsize_elem(element_bytes, slots),
				  RTE_CACHE_LINE_SIZE, numa_node);

	if (ring)
		rte_ring_init(ring, "net", slots, flags);
	return ring;
}

/* For a ring of mbufs, which may be NULL: frees them too. */
static inline void mr_ring_destroy_frames(struct rte_ring *ring)
{
	for (void *m; ring && rte_ring_sc_dequeue(ring, &m) == 0;)
		rte_pktmbuf_free(m);
	rte_free(ring);
}

#endif
