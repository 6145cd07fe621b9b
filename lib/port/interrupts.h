/* RX interrupts, for loops that sleep. */
#ifndef MR_PORT_INTERRUPTS_H
#define MR_PORT_INTERRUPTS_H

#include "port/ethdev.h"

/* The main lcore: after the port starts, and before it stops. They fill each interrupt_fd. */
void mr_interrupts_connect(struct mr_ethdev *dev);
void mr_interrupts_disconnect(struct mr_ethdev *dev);

/* The queue's loop. Returns whether the next frame will make its interrupt_fd readable. */
bool mr_interrupts_arm(const struct mr_ethdev *dev, uint16_t queue);
void mr_interrupts_disarm(const struct mr_ethdev *dev, uint16_t queue);

/* The queue's loop. Whether one has come since the last call. Arm again after that. */
bool mr_interrupts_take(const struct mr_ethdev *dev, uint16_t queue);

#endif
