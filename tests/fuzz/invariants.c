#include "fuzz/invariants.h"

#include "stack/flows.h"
#include "support/check.h"
#include "tcp/backlog.h"
#include "tcp/recovery.h"

struct totals {
	uint32_t sent, sacked_bytes, lost_bytes, lost, resent;
};

static struct mr_piece *after(const struct mr_piece *first, const struct mr_piece *piece,
			      enum mr_ring ring)
{
	return mr_piece_next(piece, ring) == first ? NULL : mr_piece_next(piece, ring);
}

/* Returns the bytes in a ring, whose pieces must follow one another. */
static uint32_t check_run(const struct mr_piece *first)
{
	uint32_t bytes = 0;

	for (const struct mr_piece *piece = first; piece; piece = after(first, piece, MR_STREAM)) {
		assert_true(piece->len && piece->seq == first->seq + bytes);
		bytes += piece->len;
	}
	return bytes;
}

static struct totals add_up_flight(const struct mr_tcb *tcb)
{
	struct totals totals = { 0 };

	for (const struct mr_piece *piece = mr_tcb_first_sent(tcb); piece;
	     piece = mr_tcb_next_sent(tcb, piece)) {
		totals.sent++;
		totals.sacked_bytes += piece->marks & MR_SACKED ? piece->len : 0;
		totals.lost_bytes += piece->marks & MR_LOST ? piece->len : 0;
		totals.lost += !!(piece->marks & MR_LOST);
		totals.resent += !!(piece->marks & MR_RESENT);
	}
	return totals;
}

static uint32_t count_aside(const struct mr_piece *first, enum mr_mark mark)
{
	uint32_t count = 0;

	for (const struct mr_piece *piece = first, *next; piece; piece = next, count++) {
		next = after(first, piece, MR_ASIDE);
		assert_int_equal(piece->marks & (MR_SACKED | MR_LOST | MR_RESENT), mark);
		assert_true(mark != MR_LOST || !next || mr_before(piece->seq, next->seq));
	}
	return count;
}

static void check_sending(const struct mr_tcb *tcb)
{
	static const struct mr_scoreboard empty;
	const struct mr_scoreboard *board = tcb->recovery ? &tcb->recovery->board : &empty;
	struct totals totals = add_up_flight(tcb);

	assert_false(mr_after(tcb->snd_una, tcb->snd_nxt));
	assert_false(mr_after(tcb->snd_nxt, tcb->snd_end + mr_tcb_has(tcb, MR_FIN_QUEUED)));
	assert_int_equal(check_run(tcb->queue),
			 tcb->snd_end - mr_earlier(tcb->snd_una, tcb->snd_end));
	assert_true(tcb->unsent ? tcb->unsent->seq == tcb->snd_nxt
				: !mr_before(tcb->snd_nxt, tcb->snd_end));
	assert_int_equal(totals.sent, tcb->pieces_out);
	assert_int_equal(totals.lost_bytes, board->lost_bytes);
	assert_int_equal(totals.lost, count_aside(board->lost, MR_LOST));
	assert_int_equal(totals.resent, count_aside(board->resent, MR_RESENT));
	if (mr_tcb_has(tcb, MR_USE_SACK))
		assert_int_equal(totals.sacked_bytes, board->sacked_bytes);
	assert_in_range(tcb->cwnd, 1, 1u << 30);
	assert_true(!mr_tcb_flight(tcb) || tcb->timer > MR_TIMER_PERSIST);
}

static void check_receiving(const struct mr_tcb *tcb)
{
	const struct mr_backlog *backlog = tcb->backlog;

	if (!backlog)
		return;
	assert_int_equal(check_run(backlog->unread), backlog->unread_bytes);
	assert_true(backlog->unread_bytes <= tcb->options->receive_window_max_bytes);
	assert_true(backlog->island_count <= MR_MAX_ISLANDS);
}

void check_invariants(const struct mr_ctx *ctx)
{
	const struct mr_tcb *tcb = &mr_conn_of(ctx->pipeline)->tcb;

	if (tcb->state == MR_CLOSED)
		return;
	assert_non_null(tcb->visit.from);
	if (tcb->timer != MR_TIMER_NONE)
		assert_false(mr_after(tcb->visit.at_ms, tcb->timer_at_ms));
	if (tcb->state < MR_ESTABLISHED)
		return;
	check_sending(tcb);
	check_receiving(tcb);
}
