#include "port/health.h"

#include <rte_timer.h>

#include <millrace/log.h>

/* Runs on DPDK's interrupt thread, or inside a watchdog, where the port cannot be reset. */
static int note_reset(uint16_t id, enum rte_eth_event_type event, void *arg, void *result)
{
	struct mr_ethdev *dev = arg;

	(void)id;
	(void)event;
	(void)result;
	atomic_store(&dev->asks_for_reset, true);
	return 0;
}

/* Place 0 is the port itself, and its members follow. */
static uint16_t port_at(const struct mr_ethdev *dev, unsigned place)
{
	return place ? dev->bond.members[place - 1] : dev->id;
}

void mr_health_listen(struct mr_ethdev *dev)
{
	for (unsigned place = 0; place <= dev->bond.member_count; place++)
		rte_eth_dev_callback_register(port_at(dev, place), RTE_ETH_EVENT_INTR_RESET,
					      note_reset, dev);
}

void mr_health_stop_listening(struct mr_ethdev *dev)
{
	for (unsigned place = 0; place <= dev->bond.member_count; place++)
		while (rte_eth_dev_callback_unregister(port_at(dev, place),
						       RTE_ETH_EVENT_INTR_RESET, note_reset,
						       dev) == -EAGAIN)
			rte_pause();
}

void mr_health_keep_alive(struct mr_ethdev *dev)
{
	struct rte_mbuf *none = NULL;

	rte_timer_manage();
	if (dev->quirks.is_bond && !dev->queues[0].is_paused)
		rte_eth_tx_burst(dev->id, 0, &none, 0);
}

static bool link_is_up(uint16_t id)
{
	struct rte_eth_link link;
	int err = rte_eth_link_get_nowait(id, &link);

	return err ? err == -ENOTSUP : link.link_status == RTE_ETH_LINK_UP;
}

static void log_link(uint16_t id, bool is_up)
{
	char name[RTE_ETH_NAME_MAX_LEN] = "";

	rte_eth_dev_get_name_by_port(id, name);
	if (is_up)
		mr_log(MR_LOG_INFO, "port %s has its link", name);
	else
		mr_log(MR_LOG_WARNING, "port %s has no link; check its cable and its peer", name);
}

bool mr_health_check_links(struct mr_ethdev *dev)
{
	uint32_t before = dev->links_up;

	dev->links_up = 0;
	for (unsigned place = 0; place <= dev->bond.member_count; place++) {
		bool is_up = link_is_up(port_at(dev, place));

		dev->links_up |= (uint32_t)is_up << place;
		if (is_up != (before >> place & 1))
			log_link(port_at(dev, place), is_up);
	}
	return dev->links_up != before && (dev->links_up & 1);
}

static bool has_stalled(struct mr_ethdev_queue *queue, bool may_send, uint64_t now_ns)
{
	uint32_t refused = atomic_load_explicit(&queue->bursts_refused, memory_order_relaxed);
	uint32_t taken = atomic_load_explicit(&queue->frames_taken, memory_order_relaxed);
	bool was_refused = refused != queue->seen_refused;

	if (taken != queue->seen_taken || !may_send)
		queue->refused_since_ns = 0;
	else if (was_refused && !queue->refused_since_ns)
		queue->refused_since_ns = now_ns;
	queue->seen_taken = taken;
	queue->seen_refused = refused;
	if (!was_refused || !queue->refused_since_ns ||
	    now_ns - queue->refused_since_ns < MR_STALL_NS)
		return false;
	queue->refused_since_ns = 0;
	return true;
}

const char *mr_health_complaint(struct mr_ethdev *dev, uint64_t now_ns)
{
	/* A bond refuses frames until LACP has agreed, and a restart would only begin that anew. */
	bool may_send = (dev->links_up & 1) && !dev->quirks.is_bond;
	bool stalled = false;

	if (dev->quirks.software)
		return NULL;
	if (atomic_load(&dev->asks_for_reset))
		return "asks for a reset";
	for (uint16_t queue = 0; queue < dev->port.queue_count; queue++)
		stalled |= has_stalled(&dev->queues[queue], may_send, now_ns);
	return stalled ? "has stopped sending" : NULL;
}
