/* Public buffers of both kinds, against plain arrays. */
#include <errno.h>

#include "buf/heap.h"
#include "sim/pool.h"
#include "support/check.h"
#include "support/eal.h"

enum { MODELS = 6, MOST_BYTES = 40000, LONGEST_ADDITION = 3000 };

static struct mr_frames frames;

struct model {
	struct mr_buf *buf;
	size_t len;
	uint8_t bytes[2 * MOST_BYTES + 2 * LONGEST_ADDITION];
};

static int set_up(void **state)
{
	static struct mr_random random;
	static const double never;

	(void)state;
	frames.pool = mr_sim_pool_create(512, RTE_MBUF_DEFAULT_BUF_SIZE, &random, &never);
	if (!frames.pool)
		return -1;
	mr_frames_init(&frames, frames.pool);
	mr_heap_begin_audit();
	return 0;
}

static int check_for_leaks(void **state)
{
	(void)state;

	int error = mr_heap_end_audit();

	return mr_sim_pool_destroy(frames.pool) ? -1 : error;
}

static struct mr_buf *port_buf(void)
{
	return mr_buf_of(mr_frame_new(&frames));
}

static void start_again(struct model *model, struct mr_random *random)
{
	mr_buf_free(model->buf);
	model->buf =
		mr_random_below(random, 2) ? port_buf() : mr_buf_alloc(mr_random_below(random, 99));
	model->len = 0;
}

static void add_bytes(struct model *model, struct mr_random *random, bool to_front)
{
	size_t len = mr_random_below(random, mr_random_below(random, 2) ? 12 : LONGEST_ADDITION);
	uint8_t *fresh = to_front ? model->bytes : model->bytes + model->len;

	if (to_front)
		memmove(model->bytes + len, model->bytes, model->len);
	for (size_t i = 0; i < len; i++)
		fresh[i] = (uint8_t)mr_random_next(random);
	model->len += len;
	assert_int_equal(to_front ? mr_buf_prepend(&model->buf, fresh, len)
				  : mr_buf_append(model->buf, fresh, len),
			 0);
}

static void take_slice(struct model *model, const struct model *other, struct mr_random *random)
{
	size_t offset = mr_random_below(random, other->len + 1);

	mr_buf_free(model->buf);
	model->len = mr_random_below(random, other->len - offset + 1);
	model->buf = mr_buf_slice(other->buf, offset, model->len);
	memcpy(model->bytes, other->bytes + offset, model->len);
}

static void change(struct model *model, struct model *other, struct mr_random *random)
{
	unsigned choice = mr_random_below(random, 8);

	if (model->len > MOST_BYTES || choice == 0) {
		start_again(model, random);
	} else if (choice <= 3) {
		add_bytes(model, random, choice == 3);
	} else if (choice == 4) {
		take_slice(model, other, random);
	} else if (choice == 5) {
		model->buf = mr_buf_keep(model->buf);
	} else if (other->len <= MOST_BYTES) {
		assert_int_equal(mr_buf_chain(&model->buf,
					      choice == 6 ? mr_buf_share(other->buf) : other->buf),
				 0);
		memcpy(model->bytes + model->len, other->bytes, other->len);
		model->len += other->len;
		if (choice == 7) {
			other->buf = NULL;
			start_again(other, random);
		}
	}
}

static void expect_same(const struct model *model, struct mr_random *random)
{
	static uint8_t found[sizeof(model->bytes)];
	size_t offset = mr_random_below(random, 2) * mr_random_below(random, model->len + 1);

	assert_int_equal(mr_buf_len(model->buf), model->len);
	assert_int_equal(mr_buf_copy_out(model->buf, offset, found, sizeof(found)),
			 model->len - offset);
	assert_int_equal(memcmp(found, model->bytes + offset, model->len - offset), 0);
}

static void no_change_to_one_buffer_shows_in_another(void **state)
{
	static struct model models[MODELS];
	struct mr_random random = test_random();

	(void)state;
	for (unsigned i = 0; i < MODELS; i++)
		start_again(&models[i], &random);
	for (unsigned step = 0; step < 20000; step++) {
		unsigned first = mr_random_below(&random, MODELS);
		unsigned second = (first + 1 + mr_random_below(&random, MODELS - 1)) % MODELS;

		change(&models[first], &models[second], &random);
		for (unsigned i = 0; i < MODELS; i++)
			expect_same(&models[i], &random);
	}
	for (unsigned i = 0; i < MODELS; i++)
		mr_buf_free(models[i].buf);
}

static void what_is_kept_sliced_or_chained_holds_none_of_the_ports_memory(void **state)
{
	const struct mr_endpoint peer = { .port = 53 };
	static const uint8_t bytes[5000];
	struct mr_buf *bufs[3], *chain = NULL;
	struct mr_endpoint found;

	(void)state;
	for (unsigned i = 0; i < RTE_DIM(bufs); i++) {
		bufs[i] = port_buf();
		mr_buf_set_peer(bufs[i], &peer);
		assert_int_equal(mr_buf_append(bufs[i], bytes, sizeof(bytes)), 0);
	}
	assert_int_equal(mr_buf_chain(&chain, mr_buf_slice(bufs[0], 1, 4000)), 0);
	assert_int_equal(mr_buf_chain(&bufs[0], bufs[1]), 0);
	bufs[1] = chain;
	bufs[2] = mr_buf_keep(bufs[2]);
	assert_true(rte_mempool_full(frames.pool));
	for (unsigned i = 0; i < RTE_DIM(bufs); i++) {
		assert_int_equal(mr_buf_peer(bufs[i], &found), 0);
		assert_int_equal(found.port, 53);
		mr_buf_free(bufs[i]);
	}
}

static void a_large_slice_shares_memory_and_outlives_its_source(void **state)
{
	static const uint8_t bytes[1000] = { [999] = 7 };
	struct mr_buf *whole = mr_buf_from(bytes, sizeof(bytes));
	struct mr_buf *slice = mr_buf_slice(whole, 500, 500);

	(void)state;
	assert_ptr_equal(mr_buf_data(slice), (uint8_t *)mr_buf_data(whole) + 500);
	assert_null(mr_buf_slice(whole, 500, 501));
	assert_null(mr_buf_slice(whole, 2, SIZE_MAX));
	assert_null(mr_buf_alloc(SIZE_MAX));
	mr_buf_free(whole);
	assert_memory_equal(mr_buf_data(slice), bytes + 500, 500);
	mr_buf_free(slice);
}

static void integers_of_either_order_cross_parts(void **state)
{
	struct mr_buf *buf = mr_buf_alloc(2);
	uint8_t bytes[5];

	(void)state;
	assert_int_equal(mr_buf_append_be(buf, 0x010203, 3), 0);
	assert_int_equal(mr_buf_append_le(buf, 0x0504, 2), 0);
	assert_int_equal(mr_buf_append_be(buf, UINT64_MAX - 1, 8), 0);
	assert_int_equal(mr_buf_append_le(buf, 256, 1), -ERANGE);
	assert_int_equal(mr_buf_append_be(buf, 0, 9), -EINVAL);
	assert_non_null(mr_buf_next_part(buf));
	mr_buf_copy_out(buf, 0, bytes, sizeof(bytes));
	assert_memory_equal(bytes, "\1\2\3\4\5", sizeof(bytes));

	struct mr_cursor cursor = mr_cursor_of(buf);

	assert_int_equal(mr_cursor_le(&cursor, 4), 0x04030201);
	assert_true(mr_cursor_skip(&cursor, 1));
	assert_true(mr_cursor_be(&cursor, 8) == UINT64_MAX - 1);
	assert_int_equal(cursor.left, 0);
	assert_false(cursor.has_failed);
	mr_buf_free(buf);
}

static void a_cursor_that_runs_out_gives_zeros_from_then_on(void **state)
{
	struct mr_buf *buf = mr_buf_from("abc", 3);
	struct mr_cursor cursor = mr_cursor_of(buf);
	char byte = 'x';

	(void)state;
	assert_int_equal(mr_cursor_be(&cursor, 4), 0);
	assert_false(mr_cursor_read(&cursor, &byte, 1));
	assert_int_equal(byte, 0);
	assert_true(cursor.has_failed);
	mr_buf_free(buf);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, check_for_leaks)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(no_change_to_one_buffer_shows_in_another),
		TEST(what_is_kept_sliced_or_chained_holds_none_of_the_ports_memory),
		TEST(a_large_slice_shares_memory_and_outlives_its_source),
		TEST(integers_of_either_order_cross_parts),
		TEST(a_cursor_that_runs_out_gives_zeros_from_then_on),
	};

	return cmocka_run_group_tests(tests, test_eal_start, NULL);
}
