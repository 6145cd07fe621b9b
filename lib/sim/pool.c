#include "sim/pool.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/list.h"
#include "buf/frames.h"
#include "sim/chance.h"

#define OPS_NAME "millrace_sim"

struct pool {
	struct rte_pktmbuf_pool_private mbufs; /* where DPDK expects it */
	struct mr_list lent;
	unsigned lent_count;
	struct mr_random *random;
	const double *failure_chance;
};

/* An mbuf follows, with DPDK's object header just before it. */
struct loan {
	struct mr_list link;
	char padding[RTE_CACHE_LINE_SIZE - sizeof(struct mr_list) -
		     sizeof(struct rte_mempool_objhdr)];
	struct rte_mempool_objhdr header;
};

static int put(struct rte_mempool *mempool, void *const *mbufs, unsigned count)
{
	struct pool *pool = mempool->pool_data;

	for (unsigned i = 0; i < count; i++) {
		struct loan *loan = (struct loan *)mbufs[i] - 1;

		mr_list_remove(&loan->link);
		free(loan);
	}
	pool->lent_count -= count;
	return 0;
}

static int get(struct rte_mempool *mempool, void **mbufs, unsigned count)
{
	struct pool *pool = mempool->pool_data;

	if (count > mempool->size - pool->lent_count ||
	    mr_sim_happens(pool->random, *pool->failure_chance))
		return -ENOBUFS;
	for (unsigned i = 0; i < count; i++) {
		struct loan *loan;

		if (posix_memalign((void **)&loan, RTE_CACHE_LINE_SIZE,
				   sizeof(*loan) + mempool->elt_size)) {
			put(mempool, mbufs, i);
			return -ENOBUFS;
		}
		loan->header = (struct rte_mempool_objhdr){ .mp = mempool };
		mr_list_append(&pool->lent, &loan->link);
		pool->lent_count++;
		mbufs[i] = loan + 1;
		rte_pktmbuf_init(mempool, NULL, mbufs[i], 0);
	}
	return 0;
}

static unsigned available(const struct rte_mempool *mempool)
{
	const struct pool *pool = mempool->pool_data;

	return mempool->size - pool->lent_count;
}

/* The pool is never populated, which is when DPDK would call this. */
static int refuse_to_populate(struct rte_mempool *mempool)
{
	(void)mempool;
	return -ENOTSUP;
}

static int use_our_ops(struct rte_mempool *mempool)
{
	static const struct rte_mempool_ops ops = {
		.name = OPS_NAME,
		.alloc = refuse_to_populate,
		.enqueue = put,
		.dequeue = get,
		.get_count = available,
	};

	if (rte_mempool_set_ops_byname(mempool, OPS_NAME, NULL) == 0)
		return 0;
	rte_mempool_register_ops(&ops);
	return rte_mempool_set_ops_byname(mempool, OPS_NAME, NULL);
}

struct rte_mempool *mr_sim_pool_create(unsigned mbufs, uint16_t data_room, struct mr_random *random,
				       const double *failure_chance)
{
	static atomic_uint serial;
	struct rte_pktmbuf_pool_private layout = { .mbuf_data_room_size = data_room,
						   .mbuf_priv_size = MR_MBUF_PRIVATE_BYTES };
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "mr_sim%u", atomic_fetch_add(&serial, 1));

	struct rte_mempool *mempool = rte_mempool_create_empty(
		name, mbufs, sizeof(struct rte_mbuf) + MR_MBUF_PRIVATE_BYTES + data_room, 0,
		sizeof(struct pool), SOCKET_ID_ANY, RTE_MEMPOOL_F_NO_SPREAD);

	if (!mempool || use_our_ops(mempool)) {
		rte_mempool_free(mempool);
		return NULL;
	}

	struct pool *pool = rte_mempool_get_priv(mempool);

	*pool = (struct pool){ .random = random, .failure_chance = failure_chance };
	mr_list_init(&pool->lent);
	rte_pktmbuf_pool_init(mempool, &layout);
	mempool->pool_data = pool;
	return mempool;
}

unsigned mr_sim_pool_destroy(struct rte_mempool *mempool)
{
	if (!mempool)
		return 0;

	struct pool *pool = mempool->pool_data;
	unsigned leaked = pool->lent_count;

	for (struct mr_list *link = pool->lent.next, *next; link != &pool->lent; link = next) {
		next = link->next;
		free(MR_CONTAINER_OF(link, struct loan, link));
	}
	rte_mempool_free(mempool);
	return leaked;
}
