#include "buf/piece.h"

_Static_assert(sizeof(struct mr_piece) == 32, "cell sizes are chosen for this header");

struct mr_piece *mr_piece_keep(struct mr_store *store, uint32_t seq, struct rte_mbuf *m)
{
	struct mr_piece *piece = mr_piece_new(store, seq, sizeof(struct rte_mbuf *));

	if (!piece)
		return NULL;
	*(struct rte_mbuf **)piece->bytes = m;
	piece->keeps_mbuf = true;
	piece->start = m->data_off;
	piece->len = m->data_len;
	store->keepable_mbufs--;
	return piece;
}

/* Returns how many of the bytes fitted. */
static inline size_t fill(struct mr_piece *piece, const uint8_t *bytes, size_t len)
{
	size_t used = piece->start + piece->len;
	size_t count = RTE_MIN(len, mr_cell_bytes[piece->size_class] - sizeof(*piece) - used);

	mr_copy(piece->bytes + used, bytes, count);
	piece->len += count;
	return count;
}

struct mr_piece *mr_pieces_copy_in(struct mr_store *store, struct mr_piece **first, uint32_t seq,
				   const uint8_t *bytes, size_t len, bool top_up)
{
	struct mr_piece *first_new = NULL;
	size_t done = 0, least_room = 0;

	if (top_up && *first) {
		struct mr_piece *last = mr_piece_prev(*first, MR_STREAM);

		/* Growing cells keep a run of tiny additions down to a few pieces. */
		if (!last->keeps_mbuf) {
			done = fill(last, bytes, len);
			least_room = 4 * (size_t)last->len;
		}
	}
	while (done < len) {
		size_t room = RTE_MAX(len - done, least_room);

		room = RTE_MIN(room, MR_PIECE_MAX_BYTES);

		struct mr_piece *piece = mr_pieces_add_copy(store, first, seq + done, bytes + done,
							    RTE_MIN(len - done, room), room);

		done += piece->len;
		if (!first_new)
			first_new = piece;
	}
	return first_new;
}

size_t mr_pieces_move_out(struct mr_store *store, struct mr_piece **first, uint8_t *out,
			  size_t room)
{
	size_t done = 0;

	while (*first && done < room) {
		struct mr_piece *piece = *first;
		size_t count = RTE_MIN((size_t)piece->len, room - done);

		memcpy(out + done, mr_piece_data(piece), count);
		done += count;
		mr_piece_trim_front(piece, count);
		if (!piece->len) {
			mr_pieces_remove(first, piece, MR_STREAM);
			mr_piece_free(store, piece);
		}
	}
	return done;
}

struct mr_piece *mr_pieces_split(struct mr_store *store, struct mr_piece **first,
				 struct mr_piece *piece, uint16_t len)
{
	len = RTE_MIN(len, MR_PIECE_MAX_BYTES);

	/* The front is what moves, so cutting a piece many times copies each byte once. */
	struct mr_piece *front = mr_piece_new(store, piece->seq, len);

	if (!front)
		return NULL;
	fill(front, mr_piece_data(piece), len);
	mr_piece_trim_front(piece, len);
	mr_piece_insert_before(piece, front, MR_STREAM);
	if (*first == piece)
		*first = front;
	return front;
}

void mr_pieces_join(struct mr_piece **first, struct mr_piece *more)
{
	if (!*first) {
		*first = more;
	} else if (more) {
		struct mr_piece *last = mr_piece_prev(more, MR_STREAM);

		mr_piece_link(mr_piece_prev(*first, MR_STREAM), more, MR_STREAM);
		mr_piece_link(last, *first, MR_STREAM);
	}
}

void mr_pieces_free(struct mr_store *store, struct mr_piece **first)
{
	while (*first) {
		struct mr_piece *piece = *first;

		mr_pieces_remove(first, piece, MR_STREAM);
		mr_piece_free(store, piece);
	}
}
