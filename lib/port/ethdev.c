#include "port/ethdev.h"

#include <rte_timer.h>

#include <millrace/log.h>

#include "buf/frames.h"
#include "port/bursts.h"

#define NIC_DESCRIPTORS 1024
#define SOFTWARE_DESCRIPTORS 64

#define RSS_TYPES \
	(RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_TCP | RTE_ETH_RSS_NONFRAG_IPV4_UDP | \
	 RTE_ETH_RSS_IPV6 | RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_NONFRAG_IPV6_UDP)

static int failed(const struct mr_ethdev *dev, const char *step, int err)
{
	mr_log(MR_LOG_ERROR, "port %s failed to %s: %s; %s", dev->name, step, rte_strerror(-err),
	       err == -ENOMEM ? "give EAL more memory, with -m or more hugepages"
			      : "--log-level=pmd.*:debug shows the driver's reason");
	return err;
}

static int check_mtu(const struct mr_ethdev *dev, const struct rte_eth_dev_info *info)
{
	uint32_t by_frame = info->max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN;
	uint32_t most = RTE_MIN(by_frame, info->max_mtu);

	if (dev->port.mtu >= info->min_mtu && dev->port.mtu <= most)
		return 0;
	mr_log(MR_LOG_ERROR, "port %s cannot carry an MTU of %u; give --mtu from %u to %u",
	       dev->name, dev->port.mtu, RTE_MAX(info->min_mtu, MR_MIN_MTU), most);
	return -EINVAL;
}

static int choose_queue_count(struct mr_ethdev *dev, const struct rte_eth_dev_info *info,
			      unsigned loop_count)
{
	unsigned most = RTE_MIN(info->max_rx_queues, info->max_tx_queues);

	if (dev->quirks->max_queues && most > dev->quirks->max_queues)
		most = dev->quirks->max_queues;
	if (!most) {
		mr_log(MR_LOG_ERROR,
		       "port %s cannot both receive and send; choose another with dev=", dev->name);
		return -EINVAL;
	}
	if (dev->quirks->fills_every_queue && most > loop_count) {
		mr_log(MR_LOG_ERROR, "port %s has %u queues for %u lcores; give it qpairs=%u",
		       dev->name, most, loop_count, loop_count);
		return -EINVAL;
	}
	dev->port.queue_count = RTE_MIN(most, loop_count);
	return 0;
}

static int configure_queues(struct mr_ethdev *dev, const struct rte_eth_dev_info *info,
			    const struct mr_steering *steering)
{
	const struct rte_eth_conf plain = { .rxmode.mtu = dev->port.mtu };
	struct rte_eth_conf with_rss = plain;
	uint16_t queues = dev->port.queue_count;

	if (queues > 1 && !dev->quirks->software)
		dev->rss_types = info->flow_type_rss_offloads & RSS_TYPES;
	with_rss.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
	with_rss.rx_adv_conf.rss_conf = (struct rte_eth_rss_conf){
		.rss_key = info->hash_key_size ? (uint8_t *)mr_steering_key(steering) : NULL,
		.rss_key_len = info->hash_key_size,
		.rss_hf = dev->rss_types,
	};
	if (dev->rss_types && rte_eth_dev_configure(dev->id, queues, queues, &with_rss) == 0)
		return 0;

	/* virtio refuses RSS unless its host offers it. */
	dev->rss_types = 0;
	return rte_eth_dev_configure(dev->id, queues, queues, &plain);
}

static int choose_mac(struct mr_ethdev *dev)
{
	int err = rte_eth_macaddr_get(dev->id, &dev->port.mac);

	/* net_ring has none. */
	if (!err && rte_is_zero_ether_addr(&dev->port.mac))
		rte_eth_random_addr(dev->port.mac.addr_bytes);
	if (dev->quirks->kernel_has_its_mac) {
		dev->port.mac.addr_bytes[0] |= RTE_ETHER_LOCAL_ADMIN_ADDR;
		dev->port.mac.addr_bytes[1] ^= 0x80;
	}
	return err;
}

int mr_ethdev_configure(struct mr_ethdev *dev, uint16_t id, unsigned loop_count, uint16_t mtu,
			const struct mr_steering *steering)
{
	struct rte_eth_dev_info info;
	int err;

	*dev = (struct mr_ethdev){ .id = id, .port.mtu = mtu };
	rte_eth_dev_get_name_by_port(id, dev->name);
	if ((err = rte_eth_dev_info_get(id, &info)))
		return failed(dev, "describe itself", err);
	dev->quirks = mr_quirks_of(info.driver_name);
	mr_ethdev_choose_bursts(dev);
	if ((err = check_mtu(dev, &info)) || (err = choose_queue_count(dev, &info, loop_count)))
		return err;
	if ((err = configure_queues(dev, &info, steering)))
		return failed(dev, "configure its queues", err);

	dev->rx_descriptors = dev->quirks->software ? SOFTWARE_DESCRIPTORS : NIC_DESCRIPTORS;
	dev->tx_descriptors = dev->rx_descriptors;
	if ((err = rte_eth_dev_adjust_nb_rx_tx_desc(id, &dev->rx_descriptors,
						    &dev->tx_descriptors)))
		return failed(dev, "size its rings", err);
	if ((err = choose_mac(dev)))
		return failed(dev, "give its MAC address", err);
	return 0;
}

uint16_t mr_ethdev_data_room(uint16_t mtu)
{
	unsigned frame = mtu + RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN + RTE_ETHER_CRC_LEN;

	/* Intel's NICs count buffers in whole KiB, and gve wants at least two. */
	return RTE_PKTMBUF_HEADROOM +
	       RTE_MAX(RTE_ALIGN_CEIL(frame, 1024U), (unsigned)RTE_MBUF_DEFAULT_DATAROOM);
}

static int set_up_queue(const struct mr_ethdev *dev, uint16_t queue)
{
	struct rte_mempool *pool = dev->pools[queue];
	int err = rte_eth_rx_queue_setup(dev->id, queue, dev->rx_descriptors, pool->socket_id, NULL,
					 pool);

	if (err)
		return err;
	return rte_eth_tx_queue_setup(dev->id, queue, dev->tx_descriptors, pool->socket_id, NULL);
}

/* IPv6 finds its neighbours by multicast. A driver without the switch has no filter. */
static void accept_multicast(const struct mr_ethdev *dev)
{
	int err = rte_eth_allmulticast_enable(dev->id);

	if (err && err != -ENOTSUP)
		mr_log(MR_LOG_WARNING,
		       "port %s refuses all-multicast mode (%s), which IPv6 needs; if it is a "
		       "virtual function, mark it trusted",
		       dev->name, rte_strerror(-err));
}

int mr_ethdev_start(struct mr_ethdev *dev, struct rte_mempool *const *pools)
{
	int err;

	dev->pools = pools;
	/* Some drivers take the MTU only from this call; tap passes it on to the kernel's side. */
	err = dev->port.mtu == RTE_ETHER_MTU ? 0 : rte_eth_dev_set_mtu(dev->id, dev->port.mtu);
	if (err && err != -ENOTSUP)
		return failed(dev, "set its MTU", err);
	for (uint16_t queue = 0; queue < dev->port.queue_count; queue++)
		if ((err = set_up_queue(dev, queue)))
			return failed(dev, "set up a queue", err);

	/* ena arms an rte_timer as it starts. */
	err = rte_timer_subsystem_init();
	if (err && err != -EALREADY)
		return failed(dev, "get its timers", err);
	if ((err = rte_eth_dev_start(dev->id)))
		return failed(dev, "start", err);
	dev->started = true;
	accept_multicast(dev);
	return 0;
}

void mr_ethdev_run_watchdogs(void)
{
	rte_timer_manage();
}

/* What waits in a ring between two ports still belongs to the sender's pool. */
static void discard_unread(const struct mr_ethdev *dev)
{
	struct rte_mbuf *frames[MR_BURST];
	uint16_t count;

	for (uint16_t queue = 0; queue < dev->port.queue_count; queue++)
		while ((count = rte_eth_rx_burst(dev->id, queue, frames, MR_BURST)))
			rte_pktmbuf_free_bulk(frames, count);
}

void mr_ethdev_close(struct mr_ethdev *dev)
{
	int err = 0;

	if (dev->started) {
		if (dev->quirks->hands_over_senders_mbuf)
			discard_unread(dev);
		err = rte_eth_dev_stop(dev->id);
	}
	if (err || (err = rte_eth_dev_close(dev->id)))
		mr_log(MR_LOG_WARNING, "port %s failed to close: %s", dev->name,
		       rte_strerror(-err));
}
