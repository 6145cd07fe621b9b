#include "port/interrupts.h"

#include <sys/epoll.h>

#include <rte_interrupts.h>

static int control(const struct mr_ethdev *dev, uint16_t queue, int operation)
{
	return rte_eth_dev_rx_intr_ctl_q(dev->id, queue, dev->queues[queue].interrupt_fd, operation,
					 NULL);
}

void mr_interrupts_connect(struct mr_ethdev *dev)
{
	for (uint16_t queue = 0; dev->conf.intr_conf.rxq && queue < dev->port.queue_count;
	     queue++) {
		struct mr_ethdev_queue *state = &dev->queues[queue];

		if (state->interrupt_fd < 0)
			state->interrupt_fd = epoll_create1(EPOLL_CLOEXEC);
		state->has_interrupt =
			state->interrupt_fd >= 0 && control(dev, queue, RTE_INTR_EVENT_ADD) == 0;
	}
}

void mr_interrupts_disconnect(struct mr_ethdev *dev)
{
	for (uint16_t queue = 0; queue < dev->port.queue_count; queue++) {
		if (dev->queues[queue].has_interrupt)
			control(dev, queue, RTE_INTR_EVENT_DEL);
		dev->queues[queue].has_interrupt = false;
	}
}

static bool is_usable(const struct mr_ethdev *dev, uint16_t queue)
{
	return !dev->queues[queue].is_paused && dev->queues[queue].has_interrupt;
}

bool mr_interrupts_arm(const struct mr_ethdev *dev, uint16_t queue)
{
	mr_interrupts_take(dev, queue);
	return is_usable(dev, queue) && rte_eth_dev_rx_intr_enable(dev->id, queue) == 0;
}

void mr_interrupts_disarm(const struct mr_ethdev *dev, uint16_t queue)
{
	if (is_usable(dev, queue))
		rte_eth_dev_rx_intr_disable(dev->id, queue);
}

/* DPDK knows how each kind of descriptor is cleared: mlx5's, for one, must not be read. */
bool mr_interrupts_take(const struct mr_ethdev *dev, uint16_t queue)
{
	struct rte_epoll_event event;

	return is_usable(dev, queue) &&
	       rte_epoll_wait(dev->queues[queue].interrupt_fd, &event, 1, 0) > 0;
}
