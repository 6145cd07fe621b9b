/* From received frames to the flows that they belong to. */
#ifndef MR_STACK_RECEIVE_H
#define MR_STACK_RECEIVE_H

#include "stack/stack.h"

/* Takes up to MR_BURST frames, whose port fields are set. */
void mr_receive_burst(struct mr_stack *stack, struct rte_mbuf **frames, unsigned count);

/* The IP layer's on_error hook. */
bool mr_receive_error(void *arg, const struct mr_ip_error *error);

#endif
