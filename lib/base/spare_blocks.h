/*
 * Small blocks that one thread has freed, kept by size for the next that it needs. There are never
 * more of a size than were once in use. malloc saves up the work of merging, sorting and unmapping
 * freed blocks, and after a million frees one call took 40 ms.
 */
#ifndef MR_BASE_SPARE_BLOCKS_H
#define MR_BASE_SPARE_BLOCKS_H

#include <stddef.h>

/* Larger blocks go to and from malloc. */
enum { MR_SPARE_BLOCK_MAX_BYTES = 1024, MR_SPARE_BLOCK_STEP_BYTES = 16 };

/* Zero is empty. */
struct mr_spare_blocks {
	/* Each block begins with the address of the next. */
	void *by_size[MR_SPARE_BLOCK_MAX_BYTES / MR_SPARE_BLOCK_STEP_BYTES + 1];
};

/* Zeroed, or NULL. If spares is NULL this is calloc. */
void *mr_spare_blocks_take(struct mr_spare_blocks *spares, size_t bytes);

/* Takes a block that came from the same spares, for the same bytes. */
void mr_spare_blocks_put(struct mr_spare_blocks *spares, void *block, size_t bytes);

void mr_spare_blocks_free(struct mr_spare_blocks *spares);

#endif
