/* Which pieces in flight have arrived (SACK, RFC 2018) and which are lost (RACK, RFC 8985). */
#ifndef MR_TCP_SCOREBOARD_H
#define MR_TCP_SCOREBOARD_H

#include "tcp/ack.h"

enum mr_mark {
	MR_SACKED = 1 << 0,
	MR_LOST = 1 << 1, /* in the lost ring */
	MR_RESENT = 1 << 2, /* in the resent ring */
	MR_AMBIGUOUS = 1 << 3, /* was sent more than once */
};

struct mr_scoreboard {
	uint32_t sacked_bytes, lost_bytes;
	struct mr_piece *lost; /* by sequence number */
	struct mr_piece *resent; /* by time */

	/* Places to start from, so that an ACK costs what it changes and not the whole window. */
	struct mr_piece *judged; /* no piece up to here is a first transmission still in flight */
	struct mr_piece *highest_sacked, *last_sacked;
	struct mr_seq_range known[MR_SACK_BLOCKS]; /* the last ACK's blocks */

	/* The most recently sent piece that has arrived. */
	bool has_newest;
	uint32_t newest_sent_us, newest_end, newest_rtt_us;
	uint32_t highest_end; /* of all that arrived before this ACK */
};

/* Before the first count bytes of piece are released. */
void mr_scoreboard_acked(const struct mr_tcp_host *host, struct mr_tcb *tcb, struct mr_ack *ack,
			 struct mr_piece *piece, uint32_t count);
void mr_scoreboard_take_sacks(const struct mr_tcp_host *host, struct mr_tcb *tcb,
			      struct mr_ack *ack);

/* Whether the segment's first block reports data that arrived twice: RFC 2883. */
bool mr_scoreboard_reports_duplicate(const struct mr_segment *segment);

/* Marks what later data has overtaken by window_us. Returns the wait for the rest, or 0. */
uint32_t mr_scoreboard_detect_loss(const struct mr_tcp_host *host, struct mr_tcb *tcb,
				   uint32_t window_us);

void mr_scoreboard_mark_lost(struct mr_scoreboard *board, struct mr_piece *piece);
/* All that the peer does not hold. If it has plainly discarded what it held, that too. */
void mr_scoreboard_mark_all_lost(struct mr_tcb *tcb);
void mr_scoreboard_unmark_lost(struct mr_scoreboard *board);
void mr_scoreboard_resent(struct mr_scoreboard *board, struct mr_piece *piece);

#endif
