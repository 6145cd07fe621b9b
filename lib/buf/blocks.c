#include "buf/blocks.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "base/compat.h"
#include "base/spinlock.h"

/* The sizes are 192, 256, 384, 512 and so on, up to one that holds a TLS record. */
#define LEAST_BYTES ((size_t)192)
#define MOST_BYTES ((size_t)24576)
#define SIZES 15

/* What is kept of each size: by a thread, and for any thread. */
#define OWN_BLOCKS ((size_t)64)
#define OWN_BYTES ((size_t)128 << 10)
#define SHARED_BLOCKS ((size_t)1024)
#define SHARED_BYTES ((size_t)1 << 20)

/* Arrays and not lists, for a block that another thread freed is slow to read. */
struct own_spares {
	unsigned count, limit;
	void *blocks[OWN_BLOCKS];
};

struct shared_spares {
	_Alignas(MR_CACHE_LINE) struct mr_spinlock lock;
	atomic_size_t count;
	void *blocks[SHARED_BLOCKS];
};

static _Thread_local struct own_spares *own;
static struct shared_spares shared[SIZES];
static pthread_key_t exit_key;
static bool has_exit_key;

static inline unsigned size_index(size_t bytes)
{
	/* With this predicted, the commonest size need not wait for the arithmetic. */
	if (likely(bytes <= LEAST_BYTES))
		return 0;

	size_t last = bytes - 1;
	unsigned top_bit = 63 - __builtin_clzll(last);

	return 2 * (top_bit - 7) + (last >> (top_bit - 1)) - 2;
}

static size_t bytes_at(unsigned index)
{
	return (index % 2 ? LEAST_BYTES * 4 / 3 : LEAST_BYTES) << index / 2;
}

static void free_down_to(struct own_spares *spares, unsigned count)
{
	while (spares->count > count)
		free(spares->blocks[--spares->count]);
}

static void free_own(void *unused __rte_unused)
{
	for (unsigned i = 0; i < SIZES; i++)
		free_down_to(&own[i], 0);
	free(own);
	own = NULL;
}

static void make_exit_key(void)
{
	has_exit_key = pthread_key_create(&exit_key, free_own) == 0;
}

static __rte_noinline bool make_own(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, make_exit_key);
	own = has_exit_key ? calloc(SIZES, sizeof(*own)) : NULL;
	for (unsigned i = 0; own && i < SIZES; i++)
		own[i].limit = RTE_MIN(OWN_BLOCKS, OWN_BYTES / bytes_at(i));
	if (own && pthread_setspecific(exit_key, own) != 0)
		free_own(NULL);
	return own;
}

static __rte_noinline bool take_batch(unsigned index)
{
	struct shared_spares *from = &shared[index];
	struct own_spares *to = &own[index];

	if (!atomic_load_explicit(&from->count, memory_order_relaxed))
		return false;
	mr_spin_lock(&from->lock);
	to->count = RTE_MIN((size_t)to->limit / 2, from->count);
	from->count -= to->count;
	memcpy(to->blocks, from->blocks + from->count, to->count * sizeof(void *));
	mr_spin_unlock(&from->lock);
	return to->count;
}

static __rte_noinline void give_batch(unsigned index)
{
	struct own_spares *from = &own[index];
	struct shared_spares *to = &shared[index];
	size_t limit = RTE_MIN(SHARED_BLOCKS, SHARED_BYTES / bytes_at(index));

	mr_spin_lock(&to->lock);

	size_t count = RTE_MIN((size_t)from->limit / 2, limit - to->count);

	from->count -= count;
	memcpy(to->blocks + to->count, from->blocks + from->count, count * sizeof(void *));
	to->count += count;
	mr_spin_unlock(&to->lock);
	free_down_to(from, from->limit - from->limit / 2);
}

static inline bool is_kept(size_t bytes)
{
	return MR_KEEPS_SPARE_BLOCKS && bytes <= MOST_BYTES;
}

inline void *mr_block_new(size_t bytes)
{
	if (unlikely(!is_kept(bytes)))
		return malloc(bytes);

	unsigned index = size_index(bytes);

	if (unlikely(!own && !make_own()) || unlikely(!own[index].count && !take_batch(index)))
		return malloc(bytes_at(index));
	return own[index].blocks[--own[index].count];
}

inline void mr_block_free(void *block, size_t bytes)
{
	if (unlikely(!is_kept(bytes)) || unlikely(!own && !make_own())) {
		free(block);
		return;
	}

	unsigned index = size_index(bytes);

	if (unlikely(own[index].count == own[index].limit))
		give_batch(index);
	own[index].blocks[own[index].count++] = block;
}
