/* Freed blocks are used again, clean, and only where they fit. */
#include <malloc.h>
#include <string.h>

#include "base/compat.h"
#include "base/spare_blocks.h"
#include "support/check.h"

static void a_block_is_zeroed_and_large_enough_whoever_had_it_before(void **state)
{
	static const char zeros[2 * MR_SPARE_BLOCK_MAX_BYTES];
	struct mr_spare_blocks spares = { 0 };

	(void)state;
	for (size_t bytes = 1; bytes <= sizeof(zeros); bytes++) {
		void *block = mr_spare_blocks_take(&spares, bytes);

		assert_true(malloc_usable_size(block) >= bytes);
		assert_memory_equal(block, zeros, bytes);
		memset(block, 0xff, bytes);
		mr_spare_blocks_put(&spares, block, bytes);
	}
	mr_spare_blocks_free(&spares);
}

static void blocks_come_back_newest_first_and_each_once_but_not_under_asan(void **state)
{
	enum { COUNT = 100, BYTES = 200 };
	struct mr_spare_blocks spares = { 0 };
	void *blocks[COUNT];

	(void)state;
	for (size_t i = 0; i < COUNT; i++)
		blocks[i] = mr_spare_blocks_take(&spares, BYTES);
	for (size_t i = 0; i < COUNT; i++)
		mr_spare_blocks_put(&spares, blocks[i], BYTES);
	for (size_t i = COUNT; i-- > 0;) {
		void *again = mr_spare_blocks_take(&spares, BYTES);

		assert_int_equal(again == blocks[i], MR_KEEPS_SPARE_BLOCKS);
		blocks[i] = again;
	}
	for (size_t i = 0; i < COUNT; i++)
		mr_spare_blocks_put(&spares, blocks[i], BYTES);
	mr_spare_blocks_free(&spares);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_block_is_zeroed_and_large_enough_whoever_had_it_before),
		cmocka_unit_test(blocks_come_back_newest_first_and_each_once_but_not_under_asan),
	};

	return cmocka_run_group_tests_name("spare_blocks", tests, NULL, NULL);
}
