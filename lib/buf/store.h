/*
 * One loop's memory for queued data: cells of a dozen sizes, cut from pages of one reservation.
 * Small replies and slow readers live here, so that they never pin the port's mbufs.
 */
#ifndef MR_BUF_STORE_H
#define MR_BUF_STORE_H

#include "base/compat.h"
#include "base/list.h"
#include "buf/frames.h"

#define MR_CELL_ALIGN 32
#define MR_CELL_MAX_BYTES 2048
#define MR_CELL_CLASSES 12
#define MR_STORE_PAGE_BYTES 16384
#define MR_STORE_MIN_BYTES ((size_t)1 << 20)
/* Cells link to each other by 32-bit distances. */
#define MR_STORE_MAX_BYTES ((size_t)32 << 30)

/*
 * Input is refused well before writes are, so that a handler can always answer what it has read,
 * and writes stop short of the end, which is kept for what TCP needs to drain its queues.
 */
enum mr_pressure {
	MR_RELAXED,
	MR_TIGHT, /* three quarters used: flows that hold a few segments get no more */
	MR_CRITICAL, /* seven eighths: nor do those that hold anything */
	MR_EXHAUSTED, /* fifteen sixteenths: no flow gets more */
};

struct mr_store {
	enum mr_pressure pressure;
	uint32_t writable_pages; /* free, and not in the reserve */
	uint32_t keepable_mbufs; /* how many more may be queued instead of copied */
	struct mr_frames *frames;
	/* An acknowledgement frees a cell just before the next reply needs one. */
	void *last_freed[MR_CELL_CLASSES];

	struct mr_list open_pages[MR_CELL_CLASSES]; /* those with a free cell */
	struct mr_list free_pages;
	uint32_t page_count, used_pages, touched_pages;
	char *memory;
	struct mr_store_page *pages;
};

static const uint16_t mr_cell_bytes[MR_CELL_CLASSES] = {
	64, 96, 128, 192, 256, 384, 544, 768, 1088, 1344, 1632, 2048,
};

int mr_store_init(struct mr_store *store, size_t bytes, int numa_node, struct mr_frames *frames,
		  uint32_t keepable_mbufs);

/* -EBUSY if cells were still out. */
int mr_store_destroy(struct mr_store *store);

void *mr_store_take(struct mr_store *store, unsigned size_class);
void mr_store_give(struct mr_store *store, void *cell, unsigned size_class);

static inline unsigned mr_cell_class(size_t bytes)
{
	unsigned size_class = 0;

	while (mr_cell_bytes[size_class] < bytes)
		size_class++;
	return size_class;
}

/* Whether cells for this much data, however it is cut, are sure to be there. */
static inline bool mr_store_can_hold(const struct mr_store *store, size_t bytes)
{
	return bytes / (MR_STORE_PAGE_BYTES / 2) + 2 <= store->writable_pages;
}

/* Not zeroed. NULL only when the reserve has gone too. */
static inline void *mr_cell_new(struct mr_store *store, unsigned size_class)
{
	void *cell = store->last_freed[size_class];

	if (!cell)
		return mr_store_take(store, size_class);
	store->last_freed[size_class] = NULL;
	MR_UNPOISON(cell, mr_cell_bytes[size_class]);
	return cell;
}

static inline void mr_cell_free(struct mr_store *store, void *cell, unsigned size_class)
{
	if (store->last_freed[size_class]) {
		mr_store_give(store, cell, size_class);
		return;
	}
	store->last_freed[size_class] = cell;
	MR_POISON(cell, mr_cell_bytes[size_class]);
}

/* For structures that a connection needs only now and then. Zeroed, or NULL. */
static inline void *mr_store_zalloc(struct mr_store *store, size_t bytes)
{
	void *cell = mr_cell_new(store, mr_cell_class(bytes));

	return cell ? memset(cell, 0, bytes) : NULL;
}

static inline void mr_store_free(struct mr_store *store, void *cell, size_t bytes)
{
	mr_cell_free(store, cell, mr_cell_class(bytes));
}

#endif
