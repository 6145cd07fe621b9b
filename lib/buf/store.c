#include "buf/store.h"

#include <errno.h>
#include <numaif.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)

struct mr_store_page {
	struct mr_list link;
	void *freed; /* cells given back, each holding the next */
	uint16_t cut_bytes; /* cells past here have not been handed out yet */
	uint16_t used_cells;
};

static size_t cell_area_bytes(const struct mr_store *store)
{
	return (size_t)store->page_count * MR_STORE_PAGE_BYTES;
}

static size_t mapped_bytes(const struct mr_store *store)
{
	return cell_area_bytes(store) + store->page_count * sizeof(struct mr_store_page);
}

static void set_used_pages(struct mr_store *store, uint32_t used)
{
	uint32_t free_pages = store->page_count - used, reserve = store->page_count / 32;

	store->used_pages = used;
	store->writable_pages = free_pages > reserve ? free_pages - reserve : 0;
	store->pressure = free_pages <= store->page_count / 16	? MR_EXHAUSTED
			  : free_pages <= store->page_count / 8 ? MR_CRITICAL
			  : free_pages <= store->page_count / 4 ? MR_TIGHT
								: MR_RELAXED;
}

int mr_store_init(struct mr_store *store, size_t bytes, int numa_node, struct mr_frames *frames,
		  uint32_t keepable_mbufs)
{
	if (bytes > MR_STORE_MAX_BYTES)
		return -EINVAL;
	*store = (struct mr_store){
		.frames = frames,
		.keepable_mbufs = keepable_mbufs,
		.page_count = RTE_MAX(bytes, MR_STORE_MIN_BYTES) / MR_STORE_PAGE_BYTES,
	};

	char *memory = mmap(NULL, mapped_bytes(store), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return -ENOMEM;
	store->memory = memory;
	store->pages = (struct mr_store_page *)(memory + cell_area_bytes(store));

	/* Both are advice: where a container forbids them, first touch places the pages. */
	if (numa_node >= 0 && numa_node < 63) {
		unsigned long nodes = 1UL << numa_node;

		mbind(memory, mapped_bytes(store), MPOL_PREFERRED, &nodes, 64, 0);
	}
	if (cell_area_bytes(store) > HUGE_PAGE_BYTES)
		madvise(memory + HUGE_PAGE_BYTES, cell_area_bytes(store) - HUGE_PAGE_BYTES,
			MADV_HUGEPAGE);

	for (unsigned i = 0; i < MR_CELL_CLASSES; i++)
		mr_list_init(&store->open_pages[i]);
	mr_list_init(&store->free_pages);
	set_used_pages(store, 0);
	return 0;
}

int mr_store_destroy(struct mr_store *store)
{
	if (!store->memory)
		return 0;
	for (unsigned i = 0; i < MR_CELL_CLASSES; i++)
		if (store->last_freed[i])
			mr_store_give(store, mr_cell_new(store, i), i);
	MR_UNPOISON(store->memory, (size_t)store->touched_pages * MR_STORE_PAGE_BYTES);
	munmap(store->memory, mapped_bytes(store));
	store->memory = NULL;
	return store->used_pages ? -EBUSY : 0;
}

static char *page_memory(const struct mr_store *store, const struct mr_store_page *page)
{
	return store->memory + (page - store->pages) * MR_STORE_PAGE_BYTES;
}

static bool is_full(const struct mr_store_page *page, unsigned size_class)
{
	return !page->freed && page->cut_bytes + mr_cell_bytes[size_class] > MR_STORE_PAGE_BYTES;
}

static bool open_page(struct mr_store *store, unsigned size_class)
{
	struct mr_store_page *page;

	if (!mr_list_is_empty(&store->free_pages)) {
		page = MR_CONTAINER_OF(store->free_pages.prev, struct mr_store_page, link);
		mr_list_remove(&page->link);
	} else if (store->touched_pages < store->page_count) {
		page = &store->pages[store->touched_pages++];
	} else {
		return false;
	}
	*page = (struct mr_store_page){ 0 };
	MR_POISON(page_memory(store, page), MR_STORE_PAGE_BYTES);
	mr_list_append(&store->open_pages[size_class], &page->link);
	set_used_pages(store, store->used_pages + 1);
	return true;
}

void *mr_store_take(struct mr_store *store, unsigned size_class)
{
	struct mr_list *open = &store->open_pages[size_class];

	if (mr_list_is_empty(open) && !open_page(store, size_class))
		return NULL;

	struct mr_store_page *page = MR_CONTAINER_OF(open->next, struct mr_store_page, link);
	void *cell = page->freed ? page->freed : page_memory(store, page) + page->cut_bytes;

	MR_UNPOISON(cell, mr_cell_bytes[size_class]);
	if (page->freed)
		page->freed = *(void **)cell;
	else
		page->cut_bytes += mr_cell_bytes[size_class];
	page->used_cells++;
	if (is_full(page, size_class))
		mr_list_remove(&page->link);
	return cell;
}

void mr_store_give(struct mr_store *store, void *cell, unsigned size_class)
{
	struct mr_store_page *page =
		&store->pages[(size_t)((char *)cell - store->memory) / MR_STORE_PAGE_BYTES];

	if (is_full(page, size_class))
		mr_list_append(&store->open_pages[size_class], &page->link);
	*(void **)cell = page->freed;
	page->freed = cell;
	MR_POISON(cell, mr_cell_bytes[size_class]);
	if (--page->used_cells)
		return;
	mr_list_remove(&page->link);
	mr_list_append(&store->free_pages, &page->link);
	set_used_pages(store, store->used_pages - 1);
}
