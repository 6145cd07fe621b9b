/*
 * Ordinary memory for buffers and their like, which one thread often makes and another frees.
 * malloc takes a lock for each such block, and puts a loop to sleep if the lock is held. Here each
 * thread keeps a few spares of each size, and they pass between threads in batches.
 */
#ifndef MR_BUF_BLOCKS_H
#define MR_BUF_BLOCKS_H

#include <stddef.h>

/* Any thread. Not zeroed, or NULL. */
void *mr_block_new(size_t bytes);

/* Any thread. Takes block, which was made with the same bytes. */
void mr_block_free(void *block, size_t bytes);

#endif
