/*
 * Waking a loop that sleeps when frames or questions are left in its rings. The sleeper says that
 * it dozes and then polls once more; the sender fills the ring and then looks. One sees the other.
 */
#ifndef MR_STACK_DOZE_H
#define MR_STACK_DOZE_H

#include "stack/stack.h"

static inline void mr_doze_begin(struct mr_stack *stack)
{
	atomic_exchange(&stack->is_dozing, true);
}

static inline void mr_doze_end(struct mr_stack *stack)
{
	atomic_store_explicit(&stack->is_dozing, false, memory_order_relaxed);
}

/* False again once another loop has roused it. */
static inline bool mr_is_dozing(const struct mr_stack *stack)
{
	return atomic_load_explicit(&stack->is_dozing, memory_order_relaxed);
}

/* Any loop, after it has put something in one of that loop's rings. */
static inline void mr_doze_rouse(const struct mr_net *net, unsigned loop)
{
	if (likely(!net->loops_sleep))
		return;

	struct mr_stack *sleeper = net->stacks[loop];

	/* Both sides exchange, so whichever comes second sees what the first did before. */
	if (atomic_exchange(&sleeper->is_dozing, false))
		mr_loop_interrupt(sleeper->channels.loop);
}

#endif
