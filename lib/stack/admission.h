/*
 * Who gets in. A worker asks, the master decides by the limits and the user's callback, and the
 * worker reports closes as counts. The master sees none of a flow's packets.
 */
#ifndef MR_STACK_ADMISSION_H
#define MR_STACK_ADMISSION_H

#include "stack/listener.h"

/* The master's comes first. */
int mr_admission_create(struct mr_stack *stack, int numa_node);
void mr_admission_destroy(struct mr_stack *stack);

/* A returned cookie has proved its address, and may use room that a SYN may not. */
bool mr_admission_has_room(const struct mr_stack *stack, bool is_proven);

/* The answer comes to mr_accept_answer: at once, if this loop decides. */
void mr_admission_ask(struct mr_stack *stack, struct mr_conn *conn, struct mr_listener *listener);

/* For a flow that was admitted and has ended. */
void mr_admission_release(struct mr_stack *stack, struct mr_listener *listener);

/* These three are for networks of several loops. */
unsigned mr_admission_poll(struct mr_stack *stack);
void mr_admission_flush(struct mr_stack *stack);
bool mr_admission_has_work(const struct mr_stack *stack);

#endif
