/* The store's cells, and the pieces that live in them. */
#include "buf/piece.h"
#include "support/check.h"
#include "support/eal.h"

#define MOST_CELLS 20000
#define LONGEST 5000

static struct mr_store store;
static struct mr_frames frames;

struct cell {
	uint8_t *bytes;
	unsigned size_class;
	uint8_t filling;
};

static struct cell cells[MOST_CELLS];
static unsigned cell_count;

static void open_store(uint32_t keepable_mbufs)
{
	cell_count = 0;
	assert_int_equal(mr_store_init(&store, MR_STORE_MIN_BYTES, -1, &frames, keepable_mbufs), 0);
}

static bool take_cell(unsigned size_class, uint8_t filling)
{
	uint8_t *bytes = mr_cell_new(&store, size_class);

	if (!bytes)
		return false;
	assert_int_equal((uintptr_t)bytes % MR_CELL_ALIGN, 0);
	memset(bytes, filling, mr_cell_bytes[size_class]);
	cells[cell_count++] = (struct cell){ bytes, size_class, filling };
	return true;
}

static void give_cell(unsigned index)
{
	struct cell cell = cells[index];

	assert_int_equal(cell.bytes[0], cell.filling);
	assert_int_equal(memcmp(cell.bytes, cell.bytes + 1, mr_cell_bytes[cell.size_class] - 1), 0);
	mr_cell_free(&store, cell.bytes, cell.size_class);
	cells[index] = cells[--cell_count];
}

static void give_all_cells(void)
{
	while (cell_count)
		give_cell(0);
}

static void cells_never_overlap_and_all_come_back(void **state __rte_unused)
{
	struct mr_random random = test_random();
	unsigned refusals = 0;

	open_store(0);
	for (unsigned step = 0; step < 100000; step++) {
		/* It fills and empties in turn. */
		if (mr_random_below(&random, 10) < (step / 10000 % 2 ? 3 : 7))
			refusals += !take_cell(mr_random_below(&random, MR_CELL_CLASSES), step);
		else if (cell_count)
			give_cell(mr_random_below(&random, cell_count));
	}
	assert_true(refusals > 0);
	give_all_cells();
	assert_int_equal(mr_store_destroy(&store), 0);
}

static void pages_freed_by_one_size_serve_another(void **state __rte_unused)
{
	open_store(0);
	for (unsigned size_class = 0; size_class < MR_CELL_CLASSES; size_class++) {
		while (take_cell(size_class, 1))
			continue;
		assert_true(cell_count * mr_cell_bytes[size_class] > MR_STORE_MIN_BYTES * 3 / 4);
		give_all_cells();
	}
	assert_int_equal(mr_store_destroy(&store), 0);
}

static void input_stops_before_writes_and_writes_before_the_end(void **state __rte_unused)
{
	open_store(0);
	while (store.pressure == MR_RELAXED)
		take_cell(MR_CELL_CLASSES - 1, 1);
	assert_int_equal(store.pressure, MR_TIGHT);
	assert_int_equal(store.used_pages, store.page_count * 3 / 4);
	while (store.pressure == MR_TIGHT)
		take_cell(MR_CELL_CLASSES - 1, 1);
	assert_true(mr_store_can_hold(&store, MR_STORE_PAGE_BYTES));
	while (mr_store_can_hold(&store, 1))
		take_cell(MR_CELL_CLASSES - 1, 1);
	assert_true(take_cell(0, 1));
	give_all_cells();
	assert_int_equal(store.pressure, MR_RELAXED);
	assert_int_equal(mr_store_destroy(&store), 0);
}

static void a_cell_that_is_still_out_is_reported(void **state __rte_unused)
{
	open_store(0);
	take_cell(0, 1);
	assert_int_equal(mr_store_destroy(&store), -EBUSY);
}

static void what_the_store_says_it_can_hold_fits(void **state __rte_unused)
{
	static const uint8_t zeros[1 << 17];
	struct mr_random random = test_random();

	for (unsigned bits = 4; bits <= 17; bits++) {
		struct mr_piece *ring = NULL;
		size_t len = 1;

		open_store(0);
		for (uint32_t seq = 0; mr_store_can_hold(&store, 1); seq += len) {
			len = 1 + mr_random_below(&random, 1 << bits);
			while (!mr_store_can_hold(&store, len))
				len /= 2;

			uint32_t promised_pages = store.used_pages + store.writable_pages;

			mr_pieces_copy_in(&store, &ring, seq, zeros, len, seq & 1);
			assert_true(store.used_pages <= promised_pages);
		}
		mr_pieces_free(&store, &ring);
		assert_int_equal(mr_store_destroy(&store), 0);
	}
}

/* A ring holds the numbers from start to end, each as a byte. */
struct stream {
	struct mr_piece *ring;
	uint32_t start, end;
};

static void count_from(uint8_t *bytes, uint32_t seq, size_t len)
{
	for (size_t i = 0; i < len; i++)
		bytes[i] = (seq + i) % 251;
}

static void append(struct stream *stream, size_t len, unsigned how)
{
	struct mr_piece *more = NULL;
	uint8_t bytes[LONGEST];

	count_from(bytes, stream->end, len);
	if (how == 0 && store.keepable_mbufs) {
		struct rte_mbuf *m = mr_frame_new(&frames);

		memcpy(rte_pktmbuf_append(m, len), bytes, len);
		mr_pieces_append(&stream->ring, mr_piece_keep(&store, stream->end, m), MR_STREAM);
	} else if (how == 1) {
		mr_pieces_copy_in(&store, &more, stream->end, bytes, len, false);
		mr_pieces_join(&stream->ring, more);
	} else {
		mr_pieces_copy_in(&store, &stream->ring, stream->end, bytes, len, how == 2);
	}
	stream->end += len;
}

static void split_one(struct stream *stream, struct mr_random *random)
{
	struct mr_piece *piece = stream->ring;

	for (unsigned steps = mr_random_below(random, 4); piece && steps; steps--)
		piece = mr_piece_prev(piece, MR_STREAM);
	if (!piece || piece->len < 2)
		return;

	struct mr_piece *front = mr_pieces_split(&store, &stream->ring, piece,
						 1 + mr_random_below(random, piece->len - 1));

	assert_ptr_equal(mr_piece_next(front, MR_STREAM), piece);
	assert_int_equal(mr_piece_end(front), piece->seq);
}

static void consume(struct stream *stream, size_t room)
{
	uint8_t bytes[2 * LONGEST], wanted[2 * LONGEST];
	size_t len = mr_pieces_move_out(&store, &stream->ring, bytes, room);

	assert_int_equal(len, RTE_MIN(room, stream->end - stream->start));
	count_from(wanted, stream->start, len);
	assert_int_equal(memcmp(bytes, wanted, len), 0);
	stream->start += len;
	assert_int_equal(stream->ring ? stream->ring->seq : stream->end, stream->start);
}

static void pieces_keep_their_bytes_however_they_are_cut(void **state __rte_unused)
{
	enum { MBUFS = 63, KEEPABLE = 4 };
	struct mr_random random = test_random();
	struct stream stream = { 0 };

	frames.pool = rte_pktmbuf_pool_create("pieces", MBUFS, 0, MR_MBUF_PRIVATE_BYTES,
					      RTE_PKTMBUF_HEADROOM + LONGEST, SOCKET_ID_ANY);
	assert_non_null(frames.pool);
	mr_frames_init(&frames, frames.pool);
	open_store(KEEPABLE);
	for (unsigned step = 0; step < 20000; step++) {
		uint32_t longest = LONGEST >> mr_random_below(&random, 10);

		append(&stream, 1 + mr_random_below(&random, longest), mr_random_below(&random, 4));
		split_one(&stream, &random);
		consume(&stream,
			mr_random_below(&random,
					stream.end - stream.start > 20000 ? LONGEST : longest));
	}
	mr_pieces_free(&store, &stream.ring);
	assert_int_equal(store.keepable_mbufs, KEEPABLE);
	assert_int_equal(mr_store_destroy(&store), 0);
	mr_frames_return_spares(&frames);
	assert_int_equal(rte_mempool_avail_count(frames.pool), MBUFS);
	rte_mempool_free(frames.pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cells_never_overlap_and_all_come_back),
		cmocka_unit_test(pages_freed_by_one_size_serve_another),
		cmocka_unit_test(input_stops_before_writes_and_writes_before_the_end),
		cmocka_unit_test(a_cell_that_is_still_out_is_reported),
		cmocka_unit_test(what_the_store_says_it_can_hold_fits),
		cmocka_unit_test(pieces_keep_their_bytes_however_they_are_cut),
	};

	return cmocka_run_group_tests_name("store", tests, test_eal_start, NULL);
}
