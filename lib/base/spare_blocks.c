#include "base/spare_blocks.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "base/compat.h"

/* malloc's sizes are a word more than a multiple of the step, so rounding to them is free. */
static size_t class_of(size_t bytes)
{
	return (bytes + MR_SPARE_BLOCK_STEP_BYTES - sizeof(void *) - 1) / MR_SPARE_BLOCK_STEP_BYTES;
}

static size_t bytes_of(size_t size_class)
{
	return size_class * MR_SPARE_BLOCK_STEP_BYTES + sizeof(void *);
}

static bool is_kept(const struct mr_spare_blocks *spares, size_t bytes)
{
	return MR_KEEPS_SPARE_BLOCKS && spares && bytes <= MR_SPARE_BLOCK_MAX_BYTES;
}

static void *pop(struct mr_spare_blocks *spares, size_t size_class)
{
	void *block = spares->by_size[size_class];

	spares->by_size[size_class] = *(void **)block;
	return block;
}

void *mr_spare_blocks_take(struct mr_spare_blocks *spares, size_t bytes)
{
	if (!is_kept(spares, bytes))
		return calloc(1, bytes);

	size_t size_class = class_of(bytes);

	return spares->by_size[size_class] ? memset(pop(spares, size_class), 0, bytes)
					   : calloc(1, bytes_of(size_class));
}

void mr_spare_blocks_put(struct mr_spare_blocks *spares, void *block, size_t bytes)
{
	if (!is_kept(spares, bytes)) {
		free(block);
		return;
	}

	size_t size_class = class_of(bytes);

	*(void **)block = spares->by_size[size_class];
	spares->by_size[size_class] = block;
}

void mr_spare_blocks_free(struct mr_spare_blocks *spares)
{
	for (size_t i = 0; i < RTE_DIM(spares->by_size); i++)
		while (spares->by_size[i])
			free(pop(spares, i));
}
