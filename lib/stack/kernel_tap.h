/* Sharing the first port with the kernel, through a tap that only the master reads and writes. */
#ifndef MR_STACK_KERNEL_TAP_H
#define MR_STACK_KERNEL_TAP_H

#include "stack/stack.h"

#define MR_KERNEL_TAP_DEFAULT_RATE 20000

/* Before loops run. The network then owns the tap. Logs why it failed. */
int mr_kernel_tap_open(struct mr_net *net, const char *name, uint32_t frames_per_second);
void mr_kernel_tap_close(struct mr_net *net);

/*
 * Any loop. Copies a received frame for the kernel. Returns whether that is the kernel's to
 * answer, as it is even when the copy was dropped, and counted, for the rate limit.
 */
bool mr_kernel_tap_show(struct mr_stack *stack, const struct rte_mbuf *m);

/* The master. Moves a burst each way, and returns how many frames that was. */
unsigned mr_kernel_tap_poll(struct mr_stack *stack);

#endif
