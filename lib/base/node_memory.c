#include "base/node_memory.h"

#include <numa.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>

enum { ALIGNMENT = 128 };

static bool needs_binding(int node)
{
	return node != MR_ANY_NODE && numa_max_node() > 0;
}

void *mr_node_alloc(size_t size, int node)
{
	if (needs_binding(node))
		return numa_alloc_onnode(size, node);
	return aligned_alloc(ALIGNMENT, RTE_ALIGN_CEIL(size, ALIGNMENT));
}

void mr_node_free(void *memory, size_t size, int node)
{
	if (memory && needs_binding(node))
		numa_free(memory, size);
	else
		free(memory);
}

void mr_node_give_back(void *start, size_t size)
{
	size_t page_bytes = (size_t)getpagesize();
	char *first = RTE_PTR_ALIGN_CEIL((char *)start, page_bytes);
	char *end = RTE_PTR_ALIGN_FLOOR((char *)start + size, page_bytes);

	if (first < end)
		madvise(first, (size_t)(end - first), MADV_DONTNEED);
}
