/* How frames and the IP layer's notes travel between a network's loops. */
#ifndef MR_STACK_MESH_H
#define MR_STACK_MESH_H

#include "stack/stack.h"

/* In the order of the loops. */
int mr_mesh_create(struct mr_stack *stack, int numa_node);
/* Frees the frames that were on their way to this loop. */
void mr_mesh_destroy(struct mr_stack *stack);

/* Takes a received frame, for the loop that owns it. */
void mr_mesh_pass(struct mr_stack *stack, unsigned loop, struct rte_mbuf *m);
bool mr_mesh_post(struct mr_stack *stack, unsigned loop, const struct mr_ip_note *note);

/* Transmits for a loop that has no queue on the port. Returns how many frames were taken. */
unsigned mr_mesh_relay(struct mr_stack *stack, unsigned port, struct rte_mbuf **frames,
		       unsigned count);

/* Deals with a burst from each other loop. Returns how much there was. */
unsigned mr_mesh_poll(struct mr_stack *stack);
void mr_mesh_flush(struct mr_stack *stack);
bool mr_mesh_has_work(const struct mr_stack *stack);

#endif
