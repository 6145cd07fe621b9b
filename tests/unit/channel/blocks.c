/* The memory of buffers, as it passes between threads. */
#include <malloc.h>
#include <pthread.h>
#include <string.h>

#include <rte_common.h>

#include "base/compat.h"
#include "buf/blocks.h"
#include "unit/channel/rig.h"
#include "unit/channel/suites.h"

enum { BLOCKS = 3000, THREADS = 3, ROUNDS = 4 };

struct batch {
	pthread_t thread;
	struct mr_random random;
	bool is_damaged;
	struct {
		uint8_t *bytes, mark;
		size_t len;
	} blocks[BLOCKS];
};

static void a_block_of_any_size_has_room_even_when_it_is_used_again(void **state __rte_unused)
{
	for (size_t len = 1; len < 30000; len++) {
		void *block = mr_block_new(len);

		assert_true(malloc_usable_size(block) >= len);
		mr_block_free(block, len);
	}
}

static void asan_sees_a_blocks_true_size_and_life(void **state __rte_unused)
{
	enum { BYTES = 100 };
	void *first = mr_block_new(BYTES);

	assert_int_equal(malloc_usable_size(first) > BYTES, MR_KEEPS_SPARE_BLOCKS);
	mr_block_free(first, BYTES);

	void *second = mr_block_new(BYTES);

	assert_int_equal(second == first, MR_KEEPS_SPARE_BLOCKS);
	mr_block_free(second, BYTES);
}

static void empty_batch(struct batch *batch)
{
	for (unsigned i = 0; i < BLOCKS && batch->blocks[i].bytes; i++) {
		batch->is_damaged |=
			batch->blocks[i].bytes[0] != batch->blocks[i].mark ||
			batch->blocks[i].bytes[batch->blocks[i].len - 1] != batch->blocks[i].mark;
		mr_block_free(batch->blocks[i].bytes, batch->blocks[i].len);
	}
}

static void *renew_batch(void *arg)
{
	struct batch *batch = arg;

	empty_batch(batch);
	for (unsigned i = 0; i < BLOCKS; i++) {
		size_t len = 1 + mr_random_below(&batch->random,
						 1 << mr_random_below(&batch->random, 16));

		batch->blocks[i].len = len;
		batch->blocks[i].mark = (uint8_t)mr_random_next(&batch->random);
		batch->blocks[i].bytes = memset(mr_block_new(len), batch->blocks[i].mark, len);
	}
	return NULL;
}

/* Each round's threads free what the last round's made before they ended. */
static void no_block_has_two_owners(void **state __rte_unused)
{
	static struct batch batches[THREADS];
	struct mr_random random = test_random();

	for (unsigned round = 0; round < ROUNDS; round++) {
		for (struct batch *batch = batches; batch < batches + THREADS; batch++) {
			batch->random = (struct mr_random){ mr_random_next(&random) };
			assert_int_equal(pthread_create(&batch->thread, NULL, renew_batch, batch),
					 0);
		}
		for (unsigned i = 0; i < THREADS; i++)
			pthread_join(batches[i].thread, NULL);
	}
	for (unsigned i = 0; i < THREADS; i++) {
		empty_batch(&batches[i]);
		assert_false(batches[i].is_damaged);
	}
}

int run_block_tests(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_block_of_any_size_has_room_even_when_it_is_used_again),
		cmocka_unit_test(asan_sees_a_blocks_true_size_and_life),
		cmocka_unit_test(no_block_has_two_owners),
	};

	return cmocka_run_group_tests_name("blocks", tests, NULL, NULL);
}
