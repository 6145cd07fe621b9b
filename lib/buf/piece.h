/*
 * A run of a stream's bytes, in a cell of the store: copied into it, or left in an mbuf that the
 * cell keeps. Pieces form rings, and a ring is named by its first piece, or NULL when empty.
 */
#ifndef MR_BUF_PIECE_H
#define MR_BUF_PIECE_H

#include "buf/copy.h"
#include "buf/store.h"

/* A piece can be in two rings at once. */
enum mr_ring { MR_STREAM, MR_ASIDE };

struct mr_piece {
	/* Distances in units of MR_CELL_ALIGN: pointers would make a small reply half as big again.
	 */
	struct {
		int32_t next, prev;
	} links[2];
	uint32_t seq; /* of its first byte */
	uint32_t sent_us;
	uint16_t len;
	uint16_t start; /* in bytes[], or in the mbuf's buffer */
	uint8_t size_class;
	bool keeps_mbuf;
	uint8_t marks; /* the ring's owner's */
	_Alignas(8) uint8_t bytes[];
};

#define MR_PIECE_MAX_BYTES (MR_CELL_MAX_BYTES - sizeof(struct mr_piece))

static inline struct mr_piece *mr_piece_next(const struct mr_piece *piece, enum mr_ring ring)
{
	return (struct mr_piece *)((char *)piece +
				   (ptrdiff_t)piece->links[ring].next * MR_CELL_ALIGN);
}

static inline struct mr_piece *mr_piece_prev(const struct mr_piece *piece, enum mr_ring ring)
{
	return (struct mr_piece *)((char *)piece +
				   (ptrdiff_t)piece->links[ring].prev * MR_CELL_ALIGN);
}

static inline void mr_piece_link(struct mr_piece *first, struct mr_piece *second, enum mr_ring ring)
{
	int32_t distance = (int32_t)(((char *)second - (char *)first) / MR_CELL_ALIGN);

	first->links[ring].next = distance;
	second->links[ring].prev = -distance;
}

static inline void mr_piece_insert_before(struct mr_piece *place, struct mr_piece *piece,
					  enum mr_ring ring)
{
	mr_piece_link(mr_piece_prev(place, ring), piece, ring);
	mr_piece_link(piece, place, ring);
}

static inline void mr_pieces_append(struct mr_piece **first, struct mr_piece *piece,
				    enum mr_ring ring)
{
	if (*first) {
		mr_piece_insert_before(*first, piece, ring);
		return;
	}
	piece->links[ring].next = piece->links[ring].prev = 0;
	*first = piece;
}

static inline void mr_pieces_remove(struct mr_piece **first, struct mr_piece *piece,
				    enum mr_ring ring)
{
	if (!piece->links[ring].next) {
		*first = NULL;
		return;
	}

	struct mr_piece *next = mr_piece_next(piece, ring);

	mr_piece_link(mr_piece_prev(piece, ring), next, ring);
	if (*first == piece)
		*first = next;
}

static inline struct rte_mbuf *mr_piece_mbuf(const struct mr_piece *piece)
{
	return *(struct rte_mbuf *const *)piece->bytes;
}

static inline uint8_t *mr_piece_data(struct mr_piece *piece)
{
	return (piece->keeps_mbuf ? (uint8_t *)mr_piece_mbuf(piece)->buf_addr : piece->bytes) +
	       piece->start;
}

static inline uint32_t mr_piece_end(const struct mr_piece *piece)
{
	return piece->seq + piece->len;
}

static inline void mr_piece_trim_front(struct mr_piece *piece, uint16_t count)
{
	piece->seq += count;
	piece->start += count;
	piece->len -= count;
}

/* An empty piece in no ring, with room for at least room bytes, or NULL. */
static inline struct mr_piece *mr_piece_new(struct mr_store *store, uint32_t seq, size_t room)
{
	unsigned size_class = mr_cell_class(sizeof(struct mr_piece) + room);
	struct mr_piece *piece = mr_cell_new(store, size_class);

	if (likely(piece))
		*piece = (struct mr_piece){ .seq = seq, .size_class = size_class };
	return piece;
}

static __rte_always_inline void mr_piece_free(struct mr_store *store, struct mr_piece *piece)
{
	if (piece->keeps_mbuf) {
		struct rte_mbuf *m = mr_piece_mbuf(piece);

		/* It may have been sent in a chain, whose other parts are other pieces'. */
		if (m->next)
			rte_pktmbuf_free_seg(m);
		else
			mr_frame_free(store->frames, m);
		store->keepable_mbufs++;
	}
	mr_cell_free(store, piece, piece->size_class);
}

/* A piece in no ring that takes over one reference to m, which is not a chain. NULL if no cell. */
struct mr_piece *mr_piece_keep(struct mr_store *store, uint32_t seq, struct rte_mbuf *m);

/*
 * The following work on MR_STREAM rings.
 */

/* Copies at most MR_PIECE_MAX_BYTES to a new last piece. The caller has asked mr_store_can_hold. */
static __rte_always_inline struct mr_piece *mr_pieces_add_copy(struct mr_store *store,
							       struct mr_piece **first,
							       uint32_t seq, const uint8_t *bytes,
							       size_t len, size_t room)
{
	struct mr_piece *piece = mr_piece_new(store, seq, room);

	piece->len = len;
	mr_pieces_append(first, piece, MR_STREAM);
	mr_copy(piece->bytes, bytes, len);
	return piece;
}

/*
 * Copies bytes, which begin at seq, to the end. With top_up, the last piece may take some.
 * The caller has asked mr_store_can_hold. Returns the first new piece, if any.
 */
struct mr_piece *mr_pieces_copy_in(struct mr_store *store, struct mr_piece **first, uint32_t seq,
				   const uint8_t *bytes, size_t len, bool top_up);

/* Moves up to room bytes from the front to out. Returns how many. */
size_t mr_pieces_move_out(struct mr_store *store, struct mr_piece **first, uint8_t *out,
			  size_t room);

/*
 * Makes the first len bytes of piece, or as many as a cell holds, a new piece before it, with no
 * marks. NULL if there is no cell.
 */
struct mr_piece *mr_pieces_split(struct mr_store *store, struct mr_piece **first,
				 struct mr_piece *piece, uint16_t len);

/* Moves all of the ring more to the end. */
void mr_pieces_join(struct mr_piece **first, struct mr_piece *more);

void mr_pieces_free(struct mr_store *store, struct mr_piece **first);

#endif
