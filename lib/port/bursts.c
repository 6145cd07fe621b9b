#include "port/bursts.h"

#include <string.h>

#include <millrace/log.h>

#include "port/offloads.h"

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
 * Without TSO, chains are rare and no longer than the MTU. Copying them spares every driver's limit
 * on segments, and leaves its vector path on.
 */
static __rte_noinline bool flatten(struct rte_mbuf **frame, struct rte_mempool *pool)
{
	struct rte_mbuf *chain = *frame, *copy = flat_copy(chain, pool);

	if (!copy)
		return false;
	copy->ol_flags = chain->ol_flags & RTE_MBUF_F_TX_L4_MASK;
	copy->l4_len = chain->l4_len;
	rte_pktmbuf_free(chain);
	*frame = copy;
	return true;
}

static uint16_t transmit(struct mr_port *port, uint16_t queue, struct rte_mbuf **frames,
			 uint16_t count)
{
	struct mr_ethdev *dev = ethdev_of(port);
	uint16_t flat = 0;

	while (flat < count &&
	       (likely(frames[flat]->nb_segs == 1) || flatten(&frames[flat], dev->pools[queue])))
		flat++;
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

/* A NIC may scatter a frame, but the first buffer has room for all of any that fits the MTU. */
static uint16_t receive_from_nic(struct mr_port *port, uint16_t queue, struct rte_mbuf **frames,
				 uint16_t room)
{
	const struct mr_ethdev *dev = ethdev_of(port);

	if (unlikely(dev->queues[queue].is_paused))
		return 0;

	uint16_t count = receive(port, queue, frames, room), kept = 0;

	for (uint16_t i = 0; i < count; i++) {
		frames[i]->ol_flags &= ~dev->doubted_rx_flags;
		if (likely(rte_pktmbuf_linearize(frames[i]) == 0))
			frames[kept++] = frames[i];
		else
			rte_pktmbuf_free(frames[i]);
	}
	return kept;
}

static __rte_noinline void drop_unfit(const struct mr_ethdev *dev, struct mr_ethdev_queue *state,
				      struct rte_mbuf *m, int error)
{
	if (!state->has_warned)
		mr_log(MR_LOG_WARNING,
		       "port %s rejects a frame of %u bytes in %u parts (%s); pass --no-offloads",
		       dev->name, m->pkt_len, m->nb_segs, rte_strerror(error));
	state->has_warned = true;
	rte_pktmbuf_free(m);
}

static inline bool make_ready(const struct mr_ethdev *dev, uint16_t queue, struct rte_mbuf **frame)
{
	if (unlikely((*frame)->nb_segs > 1) && !((*frame)->ol_flags & RTE_MBUF_F_TX_TCP_SEG) &&
	    !flatten(frame, dev->pools[queue]))
		return false;
	if (!((*frame)->ol_flags & RTE_MBUF_F_TX_TCP_CKSUM))
		return true;
	mr_offloads_describe(*frame);
	if (unlikely(dev->quirks.fills_only_ipv4) && ((*frame)->ol_flags & RTE_MBUF_F_TX_IPV6))
		mr_offloads_fill_in_software(*frame);
	return true;
}

static inline void add_to(_Atomic uint32_t *count, uint32_t amount)
{
	atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + amount,
			      memory_order_relaxed);
}

static uint16_t transmit_to_nic(struct mr_port *port, uint16_t queue, struct rte_mbuf **frames,
				uint16_t count)
{
	const struct mr_ethdev *dev = ethdev_of(port);
	struct mr_ethdev_queue *state = &dev->queues[queue];
	uint16_t ready = 0;

	if (unlikely(state->is_paused))
		return 0;
	while (ready < count && make_ready(dev, queue, &frames[ready]))
		ready++;

	uint16_t fit =
		port->fills_checksums ? rte_eth_tx_prepare(dev->id, queue, frames, ready) : ready;
	int error = unlikely(fit < ready) ? rte_errno : 0;
	uint16_t taken = rte_eth_tx_burst(dev->id, queue, frames, fit);

	add_to(&state->frames_taken, taken);
	if (unlikely(taken < fit))
		add_to(&state->bursts_refused, 1);
	else if (unlikely(fit < ready))
		drop_unfit(dev, state, frames[taken++], error);
	return taken;
}

void mr_ethdev_choose_bursts(struct mr_ethdev *dev)
{
	if (!dev->quirks.software) {
		dev->port.receive = receive_from_nic;
		dev->port.transmit = transmit_to_nic;
		return;
	}
	dev->port.receive = receive;
	if (dev->quirks.chains_long_frames)
		dev->port.receive = receive_unchained;
	if (dev->quirks.hands_over_senders_mbuf)
		dev->port.receive = receive_copies;
	dev->port.transmit = dev->quirks.never_takes_a_refused_frame ? transmit_or_drop : transmit;
}
