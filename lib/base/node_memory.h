/* Large blocks on a chosen NUMA node, with or without EAL. */
#ifndef MR_BASE_NODE_MEMORY_H
#define MR_BASE_NODE_MEMORY_H

#include <stddef.h>

enum { MR_ANY_NODE = -1 };

/* Aligned to a pair of cache lines and not zeroed; NULL if there is no memory. */
void *mr_node_alloc(size_t size, int node);

/* size and node are those that memory was allocated with. NULL is ignored. */
void mr_node_free(void *memory, size_t size, int node);

/* Gives the whole pages in part of an allocation back to the system. What they held is lost. */
void mr_node_give_back(void *start, size_t size);

#endif
