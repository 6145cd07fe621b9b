#include "tcp/backlog.h"

#include "base/random.h"

struct mr_island {
	struct mr_list link;
	struct mr_seq_range range;
	struct mr_piece *pieces;
	struct mr_island *earlier, *later; /* in the tree */
};

/* The tree is a treap: ranks that no peer can foresee keep it shallow in any order of arrival. */
static uint64_t rank(const struct mr_island *island)
{
	return mr_random_next(&(struct mr_random){ (uintptr_t)island });
}

static struct mr_island **towards(struct mr_island *from, uint32_t seq)
{
	return mr_before(seq, from->range.start) ? &from->earlier : &from->later;
}

static void tree_insert(struct mr_island **place, struct mr_island *island)
{
	struct mr_island **earlier = &island->earlier, **later = &island->later;
	uint32_t seq = island->range.start;

	while (*place && rank(*place) > rank(island))
		place = towards(*place, seq);
	/* What was in its place is split between its two sides. */
	for (struct mr_island *rest = *place; rest; rest = *towards(rest, seq)) {
		struct mr_island ***side = mr_before(seq, rest->range.start) ? &later : &earlier;

		**side = rest;
		*side = towards(rest, seq);
	}
	*earlier = *later = NULL;
	*place = island;
}

static void tree_remove(struct mr_island **place, const struct mr_island *island)
{
	struct mr_island *earlier = island->earlier, *later = island->later;
	uint32_t seq = island->range.start;

	while (*place != island)
		place = towards(*place, seq);
	while (earlier && later) {
		struct mr_island **side = rank(earlier) > rank(later) ? &earlier : &later;

		*place = *side;
		place = towards(*side, seq);
		*side = *place;
	}
	*place = earlier ? earlier : later;
}

/* NULL for the list's head. */
static struct mr_island *island_at(const struct mr_backlog *backlog, struct mr_list *link)
{
	return link == &backlog->islands ? NULL : MR_CONTAINER_OF(link, struct mr_island, link);
}

struct mr_backlog *mr_backlog_of(struct mr_store *store, struct mr_tcb *tcb)
{
	if (tcb->backlog || !mr_store_can_hold(store, sizeof(*tcb->backlog)))
		return tcb->backlog;
	tcb->backlog = mr_store_zalloc(store, sizeof(*tcb->backlog));
	mr_list_init(&tcb->backlog->islands);
	return tcb->backlog;
}

static void drop_from_recent(struct mr_backlog *backlog, const struct mr_island *island)
{
	unsigned kept = 0;

	for (unsigned i = 0; i < MR_SACK_BLOCKS; i++)
		if (backlog->recent[i] != island)
			backlog->recent[kept++] = backlog->recent[i];
	if (kept < MR_SACK_BLOCKS)
		backlog->recent[kept] = NULL;
}

static void make_most_recent(struct mr_backlog *backlog, struct mr_island *island)
{
	drop_from_recent(backlog, island);
	for (unsigned i = MR_SACK_BLOCKS - 1; i > 0; i--)
		backlog->recent[i] = backlog->recent[i - 1];
	backlog->recent[0] = island;
}

/* Returns its pieces. */
static struct mr_piece *dissolve(struct mr_store *store, struct mr_backlog *backlog,
				 struct mr_island *island)
{
	struct mr_piece *pieces = island->pieces;

	drop_from_recent(backlog, island);
	mr_list_remove(&island->link);
	tree_remove(&backlog->tree, island);
	backlog->island_count--;
	mr_store_free(store, island, sizeof(*island));
	return pieces;
}

void mr_backlog_free(struct mr_store *store, struct mr_tcb *tcb)
{
	struct mr_backlog *backlog = tcb->backlog;

	if (!backlog)
		return;
	while (backlog->island_count)
		mr_pieces_join(&backlog->unread,
			       dissolve(store, backlog, island_at(backlog, backlog->islands.next)));
	mr_pieces_free(store, &backlog->unread);
	mr_store_free(store, backlog, sizeof(*backlog));
	tcb->backlog = NULL;
}

void mr_backlog_free_if_empty(struct mr_store *store, struct mr_tcb *tcb)
{
	const struct mr_backlog *backlog = tcb->backlog;

	if (backlog && !backlog->unread && !backlog->has_fin && !mr_backlog_has_blocks(backlog))
		mr_backlog_free(store, tcb);
}

void mr_backlog_add_next(struct mr_store *store, struct mr_backlog *backlog, uint32_t seq,
			 const uint8_t *bytes, uint32_t len)
{
	mr_pieces_copy_in(store, &backlog->unread, seq, bytes, len, true);
	backlog->unread_bytes += len;
}

/* The last island that starts at or before seq. */
static struct mr_island *island_before(const struct mr_backlog *backlog, uint32_t seq)
{
	struct mr_island *found = NULL;

	for (struct mr_island *island = backlog->tree; island; island = *towards(island, seq))
		if (!mr_before(seq, island->range.start))
			found = island;
	return found;
}

static struct mr_island *new_island(struct mr_store *store, struct mr_backlog *backlog,
				    struct mr_island *previous, uint32_t seq)
{
	struct mr_island *island = backlog->island_count < MR_MAX_ISLANDS
					   ? mr_store_zalloc(store, sizeof(*island))
					   : NULL;

	if (!island)
		return NULL;
	island->range = (struct mr_seq_range){ seq, seq };
	mr_list_insert_before(previous ? previous->link.next : backlog->islands.next,
			      &island->link);
	tree_insert(&backlog->tree, island);
	backlog->island_count++;
	return island;
}

static void note_duplicate(struct mr_backlog *backlog, uint32_t start, uint32_t end)
{
	if (mr_before(start, end))
		backlog->duplicate = (struct mr_seq_range){ start, end };
}

/* Moves a piece's bytes to out, and returns how many. */
static size_t empty(struct mr_store *store, struct mr_piece **pieces, struct mr_piece *piece,
		    uint8_t *out)
{
	size_t len = piece->len;

	memcpy(out, mr_piece_data(piece), len);
	mr_pieces_remove(pieces, piece, MR_STREAM);
	mr_piece_free(store, piece);
	return len;
}

/* Short pieces that meet become one, so that no order of tiny segments can spend a cell on each. */
static void join(struct mr_store *store, struct mr_piece **pieces, struct mr_piece *more)
{
	struct mr_piece *last = *pieces ? mr_piece_prev(*pieces, MR_STREAM) : NULL;
	uint8_t bytes[256];

	if (last && (size_t)last->len + more->len <= sizeof(bytes) &&
	    mr_store_can_hold(store, sizeof(bytes))) {
		uint32_t seq = last->seq;
		size_t len = empty(store, pieces, last, bytes);

		len += empty(store, &more, more, bytes + len);
		mr_pieces_copy_in(store, pieces, seq, bytes, len, false);
	}
	mr_pieces_join(pieces, more);
}

bool mr_backlog_add_island(struct mr_store *store, struct mr_backlog *backlog, uint32_t seq,
			   const uint8_t *bytes, uint32_t len)
{
	struct mr_island *island = island_before(backlog, seq);
	uint32_t end = seq + len;

	if (island && !mr_before(island->range.end, seq))
		note_duplicate(backlog, seq, mr_earlier(end, island->range.end));
	else
		island = new_island(store, backlog, island, seq);
	if (!island)
		return false;
	make_most_recent(backlog, island);

	/* Bytes that are here already win, so an overlap cannot rewrite them. */
	while (mr_before(island->range.end, end)) {
		struct mr_island *next = island_at(backlog, island->link.next);
		uint32_t from = island->range.end;
		uint32_t to = next ? mr_earlier(end, next->range.start) : end;

		if (from != seq && !mr_store_can_hold(store, to - from))
			return false;
		mr_pieces_copy_in(store, &island->pieces, from, bytes + (from - seq), to - from,
				  true);
		island->range.end = to;
		if (next && next->range.start == to) {
			island->range.end = next->range.end;
			join(store, &island->pieces, dissolve(store, backlog, next));
		}
	}
	return true;
}

static void discard_before(struct mr_store *store, struct mr_piece **pieces, uint32_t seq)
{
	while (*pieces && !mr_after(mr_piece_end(*pieces), seq)) {
		struct mr_piece *piece = *pieces;

		mr_pieces_remove(pieces, piece, MR_STREAM);
		mr_piece_free(store, piece);
	}
	if (*pieces)
		mr_piece_trim_front(*pieces, seq - (*pieces)->seq);
}

uint32_t mr_backlog_close_gap(struct mr_store *store, struct mr_backlog *backlog, uint32_t rcv_nxt)
{
	for (;;) {
		struct mr_island *island = island_at(backlog, backlog->islands.next);

		if (!island || mr_after(island->range.start, rcv_nxt))
			return rcv_nxt;

		struct mr_seq_range range = island->range;
		struct mr_piece *pieces = dissolve(store, backlog, island);

		note_duplicate(backlog, range.start, mr_earlier(range.end, rcv_nxt));
		discard_before(store, &pieces, rcv_nxt);
		if (!pieces)
			continue;
		join(store, &backlog->unread, pieces);
		backlog->unread_bytes += range.end - rcv_nxt;
		rcv_nxt = range.end;
	}
}

/* An ACK should carry as many blocks as fit, so the highest islands stand in for those that went.
 */
static void fill_recent(struct mr_backlog *backlog)
{
	for (struct mr_island *island = island_at(backlog, backlog->islands.prev);
	     island && !backlog->recent[MR_SACK_BLOCKS - 1];
	     island = island_at(backlog, island->link.prev)) {
		unsigned i = 0;

		while (backlog->recent[i] && backlog->recent[i] != island)
			i++;
		backlog->recent[i] = island;
	}
}

unsigned mr_backlog_report(struct mr_backlog *backlog, struct mr_seq_range *blocks, unsigned most)
{
	unsigned count = 0;

	if (backlog->duplicate.start != backlog->duplicate.end)
		blocks[count++] = backlog->duplicate;
	backlog->duplicate = (struct mr_seq_range){ 0 };
	fill_recent(backlog);
	for (unsigned i = 0; count < most && backlog->recent[i]; i++)
		blocks[count++] = backlog->recent[i]->range;
	return count;
}
