/* A program of its own, because it is linked so that every allocation passes through here. */
#include "unit/channel/rig.h"

enum { PEERS = 16, ROUNDS = 20 };

static _Thread_local size_t allocations;

void *real_malloc(size_t size) __asm__("__real_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *real_realloc(void *old, size_t size) __asm__("__real_realloc");
void *counted_malloc(size_t size) __asm__("__wrap_malloc");
void *counted_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *counted_realloc(void *old, size_t size) __asm__("__wrap_realloc");

void *counted_malloc(size_t size)
{
	allocations++;
	return real_malloc(size);
}

void *counted_calloc(size_t count, size_t size)
{
	allocations++;
	return real_calloc(count, size);
}

void *counted_realloc(void *old, size_t size)
{
	allocations++;
	return real_realloc(old, size);
}

/* From the first read to the last completion. The simulated wire allocates before and after. */
struct burst {
	unsigned reads, completions;
	size_t allocations_before, allocations;
};

static void note_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct burst *burst = mr_ctx_arg(ctx);

	assert_int_equal(burst->completions, 0);
	if (!burst->reads++)
		burst->allocations_before = allocations;
	mr_buf_free(buf);
}

static void note_completion(struct mr_ctx *ctx)
{
	struct burst *burst = mr_ctx_arg(ctx);

	burst->completions++;
	burst->allocations = allocations - burst->allocations_before;
}

static void c9_a_bursts_ready_channels_are_batched_without_allocation(void **state)
{
	static const struct mr_handler handler = { .on_read = note_read,
						   .on_read_complete = note_completion };
	struct world world = make_world(1, NULL);
	struct peer peers[PEERS];
	struct burst burst;

	(void)state;
	serve(&world, &handler, &burst);
	for (unsigned i = 0; i < PEERS; i++)
		connect_peer(&world, &peers[i]);
	run_ms(&world, 20);
	for (unsigned round = 0; round < ROUNDS; round++) {
		burst = (struct burst){ 0 };
		for (unsigned i = 0; i < PEERS; i++)
			peer_send(&peers[i], "hi", 2);
		run_ms(&world, 500);
		assert_int_equal(burst.completions, PEERS);
		assert_int_equal(burst.allocations, 0);
	}
	end_world(&world);
}

static void the_librarys_allocations_are_counted(void **state)
{
	size_t before = allocations;

	(void)state;
	mr_buf_free(mr_buf_alloc(1 << 20));
	assert_int_equal(allocations, before + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_librarys_allocations_are_counted),
		cmocka_unit_test(c9_a_bursts_ready_channels_are_batched_without_allocation),
	};

	return cmocka_run_group_tests_name("allocation", tests, NULL, NULL);
}
