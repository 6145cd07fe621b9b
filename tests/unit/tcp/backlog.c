/* The backlog of received data, against a map of which bytes have come. */
#include "tcp/backlog.h"

#include "support/check.h"
#include "unit/tcp/groups.h"
#include "unit/tcp/segment.h"

#define STREAM_BYTES 100000
#define LONGEST 3000
#define WINDOW 20000
#define ORIGIN (UINT32_MAX - STREAM_BYTES / 2)

struct model {
	struct mr_store store;
	struct mr_tcb tcb;
	bool has[STREAM_BYTES + WINDOW + LONGEST + 1];
	uint32_t next, read;
};

static void check_blocks(struct model *model, uint32_t newest)
{
	struct mr_backlog *backlog = model->tcb.backlog;
	struct mr_seq_range blocks[MR_SACK_BLOCKS];

	backlog->duplicate = (struct mr_seq_range){ 0 };
	if (!mr_backlog_has_blocks(backlog)) {
		assert_null(memchr(model->has + model->next, true, WINDOW + LONGEST));
		return;
	}

	unsigned count = mr_backlog_report(backlog, blocks, MR_SACK_BLOCKS);

	assert_int_equal(count, RTE_MIN(backlog->island_count, MR_SACK_BLOCKS + 0u));
	for (unsigned i = 0; i < count; i++) {
		uint32_t start = blocks[i].start - ORIGIN, end = blocks[i].end - ORIGIN;

		assert_true(start > model->next && !model->has[start - 1]);
		assert_ptr_equal(memchr(model->has + start, false, end - start + 1),
				 model->has + end);
		assert_true(i || newest < model->next || (start <= newest && newest < end));
		for (unsigned other = 0; other < i; other++)
			assert_int_not_equal(blocks[other].start, blocks[i].start);
	}
}

static void add(struct model *model, uint32_t at, uint32_t len)
{
	struct mr_backlog *backlog = mr_backlog_of(&model->store, &model->tcb);
	uint8_t bytes[LONGEST];

	stream_fill(bytes, at, len);
	/* What came first must win. */
	for (uint32_t i = 0; i < len && at != model->next; i++)
		bytes[i] ^= model->has[at + i];
	memset(model->has + at, true, len);
	if (at != model->next) {
		assert_true(mr_backlog_add_island(&model->store, backlog, ORIGIN + at, bytes, len));
		return;
	}
	mr_backlog_add_next(&model->store, backlog, ORIGIN + at, bytes, len);
	while (model->has[model->next])
		model->next++;
	assert_int_equal(mr_backlog_close_gap(&model->store, backlog, ORIGIN + at + len),
			 ORIGIN + model->next);
}

static void read_some(struct model *model, size_t room)
{
	struct mr_backlog *backlog = model->tcb.backlog;
	uint8_t bytes[LONGEST];
	size_t len = mr_pieces_move_out(&model->store, &backlog->unread, bytes, room);

	assert_int_equal(backlog->unread_bytes, model->next - model->read);
	assert_int_equal(len, RTE_MIN(room, backlog->unread_bytes));
	assert_true(stream_matches(bytes, model->read, len));
	backlog->unread_bytes -= len;
	model->read += len;
}

static void bytes_come_out_once_in_order_and_blocks_tell_the_truth(void **state __rte_unused)
{
	static struct model model;
	struct mr_random random = test_random();

	for (unsigned longest = LONGEST; longest >= 90; longest /= 2) {
		memset(&model, 0, sizeof(model));
		assert_int_equal(mr_store_init(&model.store, 4 << 20, -1, NULL, 0), 0);
		while (model.next < STREAM_BYTES) {
			bool is_next = !mr_random_below(&random, 8);
			uint32_t at = model.next + (is_next ? 0 : mr_random_below(&random, WINDOW));

			add(&model, at, 1 + mr_random_below(&random, longest));
			check_blocks(&model, at);
			read_some(&model, mr_random_below(&random, longest));
		}
		mr_backlog_free(&model.store, &model.tcb);
		assert_int_equal(mr_store_destroy(&model.store), 0);
	}
}

int test_backlog(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bytes_come_out_once_in_order_and_blocks_tell_the_truth),
	};

	return cmocka_run_group_tests_name("backlog", tests, NULL, NULL);
}
