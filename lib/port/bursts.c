#include "port/bursts.h"

#include <string.h>

static struct mr_ethdev *ethdev_of(struct mr_port *port)
{
	return MR_CONTAINER_OF(port, struct mr_ethdev, port);
}

static bool fits_one_mbuf(const struct rte_mbuf *m, struct rte_mempool *pool)
{
	return m->pkt_len + RTE_PKTMBUF_HEADROOM <= rte_pktmbuf_data_room_size(pool);
}

static struct rte_mbuf *flat_copy(const struct rte_mbuf *m, struct rte_mempool *pool)
{
	struct rte_mbuf *copy = fits_one_mbuf(m, pool) ? rte_pktmbuf_alloc(pool) : NULL;

	for (; copy && m; m = m->next)
		memcpy(rte_pktmbuf_append(copy, m->data_len), rte_pktmbuf_mtod(m, void *),
		       m->data_len);
	return copy;
}

static uint16_t receive(struct mr_port *port, uint16_t queue, struct rte_mbuf **frames,
			uint16_t room)
{
	return rte_eth_rx_burst(ethdev_of(port)->id, queue, frames, room);
}

/* Only a frame past the MTU is chained, and a NIC would not have delivered it. */
static uint16_t receive_unchained(struct mr_port *port, uint16_t queue, struct rte_mbuf **frames,
				  uint16_t room)
{
	uint16_t count = receive(port, queue, frames, room), kept = 0;

	for (uint16_t i = 0; i < count; i++) {
		if (likely(frames[i]->nb_segs == 1))
			frames[kept++] = frames[i];
		else
			rte_pktmbuf_free(frames[i]);
	}
	return kept;
}

/* The sender may be keeping its mbuf for retransmission, and the receiver writes to what it gets.
 */
static uint16_t receive_copies(struct mr_port *port, uint16_t queue, struct rte_mbuf **frames,
			       uint16_t room)
{
	uint16_t count = receive(port, queue, frames, room), kept = 0;

	for (uint16_t i = 0; i < count; i++) {
		struct rte_mbuf *copy = flat_copy(frames[i], ethdev_of(port)->pools[queue]);

		rte_pktmbuf_free(frames[i]);
		if (copy)
			frames[kept++] = copy;
	}
	return kept;
}

/*
 * Chains are rare and no longer than the MTU. Copying them spares every driver's limit on
 * segments, and leaves its vector path on.
 */
static uint16_t transmit(struct mr_port *port, uint16_t queue, struct rte_mbuf **frames,
			 uint16_t count)
{
	struct mr_ethdev *dev = ethdev_of(port);
	uint16_t flat = 0;

	for (; flat < count; flat++) {
		if (likely(frames[flat]->nb_segs == 1))
			continue;

		struct rte_mbuf *copy = flat_copy(frames[flat], dev->pools[queue]);

		if (!copy)
			break;
		rte_pktmbuf_free(frames[flat]);
		frames[flat] = copy;
	}
	return rte_eth_tx_burst(dev->id, queue, frames, flat);
}

/* Keeping a refused frame would block those behind it. The driver counts it as an output error. */
static uint16_t transmit_or_drop(struct mr_port *port, uint16_t queue, struct rte_mbuf **frames,
				 uint16_t count)
{
	uint16_t taken = transmit(port, queue, frames, count);

	if (taken == count)
		return count;
	rte_pktmbuf_free(frames[taken]);
	return taken + 1;
}

void mr_ethdev_choose_bursts(struct mr_ethdev *dev)
{
	dev->port.receive = receive;
	if (dev->quirks->chains_long_frames)
		dev->port.receive = receive_unchained;
	if (dev->quirks->hands_over_senders_mbuf)
		dev->port.receive = receive_copies;
	dev->port.transmit = dev->quirks->never_takes_a_refused_frame ? transmit_or_drop : transmit;
}
