/* Handing a loop's finished frames to its ports. */
#ifndef MR_STACK_TRANSMIT_H
#define MR_STACK_TRANSMIT_H

#include "stack/stack.h"

/* Offers each port what waits for it. What a port does not take waits for the next turn. */
void mr_transmit(struct mr_stack *stack);
void mr_transmit_discard(struct mr_stack *stack);

/* The most frames that wait for any one port. */
static inline unsigned mr_transmit_waiting(const struct mr_stack *stack)
{
	unsigned most = stack->outlets[0].queue.count;

	for (unsigned i = 1; unlikely(i < stack->port_count); i++)
		most = RTE_MAX(most, stack->outlets[i].queue.count);
	return most;
}

/* Data then waits in its channel. The rest of the queue is for what cannot wait, such as ACKs. */
static inline bool mr_transmit_is_congested(const struct mr_stack *stack)
{
	return mr_transmit_waiting(stack) >= MR_TX_QUEUE_FRAMES / 2;
}

#endif
