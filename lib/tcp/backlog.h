/* Received data that could not be delivered at once: unread, or beyond a gap. It is all copied. */
#ifndef MR_TCP_BACKLOG_H
#define MR_TCP_BACKLOG_H

#include "tcp/tcb.h"

/* Separate runs beyond the first gap. */
#define MR_MAX_ISLANDS 1024

struct mr_backlog {
	struct mr_piece *unread;
	uint32_t unread_bytes;
	uint32_t island_count;
	struct mr_list islands; /* by sequence number; no two touch */
	struct mr_island *tree; /* the same, to search */
	struct mr_island *recent[MR_SACK_BLOCKS]; /* latest first, as RFC 2018 reports them */
	struct mr_seq_range duplicate; /* to report once: RFC 2883 */
	bool has_fin; /* beyond a gap */
	uint32_t fin_seq;
};

/* NULL if memory is short. */
struct mr_backlog *mr_backlog_of(struct mr_store *store, struct mr_tcb *tcb);
void mr_backlog_free(struct mr_store *store, struct mr_tcb *tcb);
void mr_backlog_free_if_empty(struct mr_store *store, struct mr_tcb *tcb);

/* The caller of these two has asked mr_store_can_hold. */

/* Adds bytes that begin at rcv_nxt. */
void mr_backlog_add_next(struct mr_store *store, struct mr_backlog *backlog, uint32_t seq,
			 const uint8_t *bytes, uint32_t len);
/* Adds bytes from beyond a gap. False if some had to be left out. */
bool mr_backlog_add_island(struct mr_store *store, struct mr_backlog *backlog, uint32_t seq,
			   const uint8_t *bytes, uint32_t len);

/* Makes unread whatever rcv_nxt has reached, and returns the new rcv_nxt. */
uint32_t mr_backlog_close_gap(struct mr_store *store, struct mr_backlog *backlog, uint32_t rcv_nxt);

static inline bool mr_backlog_has_blocks(const struct mr_backlog *backlog)
{
	return backlog->island_count || backlog->duplicate.start != backlog->duplicate.end;
}

/* Fills in from 1 to most SACK blocks, and returns how many. */
unsigned mr_backlog_report(struct mr_backlog *backlog, struct mr_seq_range *blocks, unsigned most);

#endif
