/* Segments that belong to no connection, and the passive opens that some of them begin. */
#ifndef MR_STACK_ACCEPT_H
#define MR_STACK_ACCEPT_H

#include "stack/stack.h"

/*
 * wait is the key's TIME-WAIT record, or NULL. Returns the connection that the segment is now to
 * be given to, if it has completed a handshake by cookie.
 */
struct mr_conn *mr_accept_segment(struct mr_stack *stack, const struct mr_flow_key *key,
				  uint32_t hash, const struct mr_segment *segment,
				  struct mr_time_wait *wait);

/*
 * A client whose SYN came twice may be answering the cookie that one of them got, and not this
 * handshake. Returns whether the segment is to be given to conn.
 */
bool mr_accept_screen_half_open(struct mr_stack *stack, struct mr_conn *conn,
				const struct mr_segment *segment);

void mr_accept_answer(struct mr_stack *stack, struct mr_conn *conn, bool is_admitted);

/* For a connection that a listener has made: its handshake is over, and it has ended. */
void mr_accept_handshake_over(struct mr_stack *stack, struct mr_conn *conn);
void mr_accept_release(struct mr_stack *stack, struct mr_conn *conn);

#endif
