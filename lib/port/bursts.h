/* An ethdev's receive and transmit functions. */
#ifndef MR_PORT_BURSTS_H
#define MR_PORT_BURSTS_H

#include "port/ethdev.h"

/* Sets the port's functions to the cheapest that its driver allows. */
void mr_ethdev_choose_bursts(struct mr_ethdev *dev);

#endif
