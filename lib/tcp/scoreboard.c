#include "tcp/scoreboard.h"

#include <stdlib.h>

#include "tcp/recovery.h"

/* Pieces that one ACK may walk. A peer repeats its blocks, so the rest is only put off. */
#define STEPS_PER_ACK 2048

static void leave_rings(struct mr_scoreboard *board, struct mr_piece *piece)
{
	if (piece->marks & MR_LOST) {
		mr_pieces_remove(&board->lost, piece, MR_ASIDE);
		board->lost_bytes -= piece->len;
	} else if (piece->marks & MR_RESENT) {
		mr_pieces_remove(&board->resent, piece, MR_ASIDE);
	}
	piece->marks &= ~(MR_LOST | MR_RESENT);
}

/* hint is a piece of the lost ring, or NULL. */
static void mark_lost_near(struct mr_scoreboard *board, struct mr_piece *piece,
			   struct mr_piece *hint)
{
	leave_rings(board, piece);
	piece->marks |= MR_LOST;
	board->lost_bytes += piece->len;
	if (!board->lost || mr_after(piece->seq, mr_piece_prev(board->lost, MR_ASIDE)->seq)) {
		mr_pieces_append(&board->lost, piece, MR_ASIDE);
		return;
	}

	struct mr_piece *place = hint && mr_before(hint->seq, piece->seq) ? hint : board->lost;

	while (mr_before(place->seq, piece->seq))
		place = mr_piece_next(place, MR_ASIDE);
	mr_piece_insert_before(place, piece, MR_ASIDE);
	if (place == board->lost)
		board->lost = piece;
}

void mr_scoreboard_mark_lost(struct mr_scoreboard *board, struct mr_piece *piece)
{
	mark_lost_near(board, piece, NULL);
}

void mr_scoreboard_mark_all_lost(struct mr_tcb *tcb)
{
	struct mr_scoreboard *board = &tcb->recovery->board;
	struct mr_piece *first = mr_tcb_first_sent(tcb);
	bool reneged = first && first->marks & MR_SACKED;

	if (reneged || !mr_tcb_has(tcb, MR_USE_SACK)) {
		board->sacked_bytes = 0;
		memset(board->known, 0, sizeof(board->known));
	}
	board->lost = board->resent = NULL;
	board->lost_bytes = 0;
	for (struct mr_piece *piece = first; piece; piece = mr_tcb_next_sent(tcb, piece)) {
		if (piece->marks & MR_SACKED && !reneged)
			continue;
		piece->marks &= MR_AMBIGUOUS;
		mr_scoreboard_mark_lost(board, piece);
	}
}

void mr_scoreboard_unmark_lost(struct mr_scoreboard *board)
{
	while (board->lost)
		leave_rings(board, board->lost);
	board->judged = NULL;
}

void mr_scoreboard_resent(struct mr_scoreboard *board, struct mr_piece *piece)
{
	leave_rings(board, piece);
	piece->marks |= MR_RESENT | MR_AMBIGUOUS;
	mr_pieces_append(&board->resent, piece, MR_ASIDE);
}

/* One burst has one time, and goes out in order. */
static bool is_before_newest(const struct mr_scoreboard *board, const struct mr_piece *piece)
{
	return mr_before(piece->sent_us, board->newest_sent_us) ||
	       (piece->sent_us == board->newest_sent_us &&
		mr_before(mr_piece_end(piece), board->newest_end));
}

/* RFC 8985, 6.2, steps 2 and 3. */
static void note_arrival(const struct mr_tcp_host *host, struct mr_tcb *tcb, struct mr_ack *ack,
			 const struct mr_piece *piece, uint32_t count)
{
	struct mr_scoreboard *board = &tcb->recovery->board;
	uint32_t rtt_us = host->now_us - piece->sent_us;

	ack->delivered_bytes += count;
	if (piece->marks & MR_AMBIGUOUS) {
		/* So soon, it is the earlier copy that has arrived. */
		if (rtt_us < tcb->min_rtt_us && tcb->min_rtt_us != UINT32_MAX)
			return;
	} else {
		/* Past a repaired gap, an ACK times the repair; a SACK block would have come
		 * sooner. */
		if (!ack->acks_resent || mr_after(mr_piece_end(piece), tcb->snd_una))
			mr_ack_note_rtt(ack, rtt_us);
		if (mr_before(mr_piece_end(piece), board->highest_end))
			tcb->flags |= MR_REORDERING_SEEN;
	}
	if (board->has_newest && is_before_newest(board, piece))
		return;
	board->has_newest = true;
	board->newest_sent_us = piece->sent_us;
	board->newest_end = mr_piece_end(piece);
	board->newest_rtt_us = rtt_us;
}

static void forget_place(struct mr_piece **place, const struct mr_piece *piece)
{
	if (*place == piece)
		*place = NULL;
}

void mr_scoreboard_acked(const struct mr_tcp_host *host, struct mr_tcb *tcb, struct mr_ack *ack,
			 struct mr_piece *piece, uint32_t count)
{
	struct mr_scoreboard *board = &tcb->recovery->board;

	if (piece->marks & MR_AMBIGUOUS)
		ack->acks_resent = true;
	if (piece->marks & MR_SACKED)
		board->sacked_bytes -= count;
	else
		note_arrival(host, tcb, ack, piece, count);
	if (count < piece->len) {
		if (piece->marks & MR_LOST)
			board->lost_bytes -= count;
		return;
	}
	leave_rings(board, piece);
	forget_place(&board->judged, piece);
	forget_place(&board->highest_sacked, piece);
	forget_place(&board->last_sacked, piece);
}

static struct mr_piece *nearer(struct mr_piece *a, struct mr_piece *b, uint32_t seq)
{
	return b && abs((int32_t)(b->seq - seq)) < abs((int32_t)(a->seq - seq)) ? b : a;
}

/* The piece that holds seq, which is in flight; NULL if the steps ran out. */
static struct mr_piece *seek(const struct mr_tcb *tcb, uint32_t seq, int *steps)
{
	struct mr_scoreboard *board = &tcb->recovery->board;
	struct mr_piece *piece =
		nearer(nearer(tcb->queue, board->highest_sacked, seq), board->last_sacked, seq);

	while (seq - piece->seq >= piece->len) {
		piece = mr_before(seq, piece->seq) ? mr_piece_prev(piece, MR_STREAM)
						   : mr_piece_next(piece, MR_STREAM);
		if (--*steps < 0) {
			board->last_sacked = piece;
			return NULL;
		}
	}
	return piece;
}

static struct mr_seq_range without_known_ends(const struct mr_scoreboard *board,
					      struct mr_seq_range range)
{
	for (unsigned i = 0; i < MR_SACK_BLOCKS; i++) {
		struct mr_seq_range known = board->known[i];

		if (range.start - known.start < known.end - known.start)
			range.start = known.end;
		if (range.end - 1 - known.start < known.end - known.start)
			range.end = known.start;
	}
	return range;
}

/* Returns the part of block that has been dealt with. */
static struct mr_seq_range take_block(const struct mr_tcp_host *host, struct mr_tcb *tcb,
				      struct mr_ack *ack, struct mr_seq_range block, int *steps)
{
	struct mr_scoreboard *board = &tcb->recovery->board;
	struct mr_seq_range fresh = without_known_ends(board, block);

	if (!mr_before(fresh.start, fresh.end))
		return block;

	struct mr_piece *piece = seek(tcb, fresh.start, steps);

	if (!piece)
		return (struct mr_seq_range){ block.start, fresh.start };
	for (; piece && mr_before(piece->seq, fresh.end); piece = mr_tcb_next_sent(tcb, piece)) {
		if (--*steps < 0)
			return (struct mr_seq_range){ block.start,
						      mr_later(piece->seq, block.start) };
		if (piece->marks & MR_SACKED || mr_before(piece->seq, block.start) ||
		    mr_after(mr_piece_end(piece), block.end))
			continue;
		note_arrival(host, tcb, ack, piece, piece->len);
		leave_rings(board, piece);
		piece->marks |= MR_SACKED;
		board->sacked_bytes += piece->len;
		if (!board->highest_sacked || mr_after(piece->seq, board->highest_sacked->seq))
			board->highest_sacked = piece;
		else
			board->last_sacked = piece;
	}
	return block;
}

bool mr_scoreboard_reports_duplicate(const struct mr_segment *segment)
{
	const struct mr_seq_range *blocks = segment->sacks;

	if (!segment->sack_count || !mr_before(blocks[0].start, blocks[0].end))
		return false;
	return !mr_after(blocks[0].end, segment->ack) ||
	       (segment->sack_count > 1 && !mr_before(blocks[0].start, blocks[1].start) &&
		!mr_after(blocks[0].end, blocks[1].end));
}

void mr_scoreboard_take_sacks(const struct mr_tcp_host *host, struct mr_tcb *tcb,
			      struct mr_ack *ack)
{
	struct mr_scoreboard *board = &tcb->recovery->board;
	const struct mr_segment *segment = ack->segment;
	struct mr_seq_range known[MR_SACK_BLOCKS] = { 0 };
	uint32_t flight = mr_tcb_flight(tcb), highest_end = tcb->snd_una;
	int steps = STEPS_PER_ACK;
	unsigned count = mr_tcb_has(tcb, MR_USE_SACK) ? segment->sack_count : 0;

	for (unsigned i = mr_scoreboard_reports_duplicate(segment); i < count; i++) {
		struct mr_seq_range block = segment->sacks[i];

		if (block.end - tcb->snd_una > flight ||
		    block.start - tcb->snd_una >= block.end - tcb->snd_una)
			continue;
		/* Our FIN has a number but no piece. */
		block.end = mr_earlier(block.end, tcb->snd_end);
		known[i] = take_block(host, tcb, ack, block, &steps);
		highest_end = mr_later(highest_end, block.end);
	}
	if (count || !board->sacked_bytes)
		memcpy(board->known, known, sizeof(known));
	board->highest_end = mr_later(board->highest_end, highest_end);
}

/* How long piece still has to arrive; 0 if it is lost, UINT32_MAX if nothing has overtaken it. */
static uint32_t grace_us(const struct mr_tcp_host *host, const struct mr_scoreboard *board,
			 const struct mr_piece *piece, uint32_t window_us)
{
	uint32_t age_us = host->now_us - piece->sent_us,
		 allowed_us = board->newest_rtt_us + window_us;

	if (!is_before_newest(board, piece))
		return UINT32_MAX;
	return age_us < allowed_us ? allowed_us - age_us : 0;
}

uint32_t mr_scoreboard_detect_loss(const struct mr_tcp_host *host, struct mr_tcb *tcb,
				   uint32_t window_us)
{
	struct mr_scoreboard *board = &tcb->recovery->board;
	struct mr_piece *hint = NULL;
	uint32_t wait_us = UINT32_MAX;

	if (!board->has_newest)
		return 0;
	while (board->resent) {
		struct mr_piece *piece = board->resent;
		uint32_t left_us = grace_us(host, board, piece, window_us);

		if (left_us) {
			wait_us = left_us;
			break;
		}
		mark_lost_near(board, piece, hint);
		hint = piece;
	}
	/* First transmissions are in time order too, so each is passed only once. */
	for (struct mr_piece *piece = board->judged ? mr_tcb_next_sent(tcb, board->judged)
						    : mr_tcb_first_sent(tcb);
	     piece; piece = mr_tcb_next_sent(tcb, piece)) {
		if (!(piece->marks & (MR_SACKED | MR_LOST | MR_RESENT))) {
			uint32_t left_us = grace_us(host, board, piece, window_us);

			if (left_us) {
				wait_us = RTE_MIN(wait_us, left_us);
				break;
			}
			mark_lost_near(board, piece, hint);
			hint = piece;
		}
		board->judged = piece;
	}
	return wait_us == UINT32_MAX ? 0 : wait_us;
}
