#include "base/node_memory.h"

#include <numa.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <rte_common.h>

enum { ALIGNMENT = 128, HUGE_PAGE = 2 << 20 };

static bool needs_binding(int node)
{
	return node != MR_ANY_NODE && numa_max_node() > 0;
}

void *mr_node_alloc(size_t size, int node)
{
	size_t alignment = size >= HUGE_PAGE ? HUGE_PAGE : ALIGNMENT;
	void *memory = needs_binding(node)
			       ? numa_alloc_onnode(size, node)
			       : aligned_alloc(alignment, RTE_ALIGN_CEIL(size, alignment));

	/* A heap of a million timers is read at random, and would miss the TLB every time. */
	if (memory && size >= HUGE_PAGE)
		madvise(memory, size, MADV_HUGEPAGE);
	return memory;
}

void mr_node_free(void *memory, size_t size, int node)
{
	if (memory && needs_binding(node))
		numa_free(memory, size);
	else
		free(memory);
}
