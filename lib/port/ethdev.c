#include "port/ethdev.h"

#include <unistd.h>

#include <rte_malloc.h>
#include <rte_timer.h>

#include <millrace/log.h>

#include "buf/frames.h"
#include "port/bursts.h"
#include "port/health.h"
#include "port/interrupts.h"
#include "port/offloads.h"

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

	if (dev->quirks.max_queues && most > dev->quirks.max_queues)
		most = dev->quirks.max_queues;
	if (!most) {
		mr_log(MR_LOG_ERROR,
		       "port %s cannot both receive and send; choose another with dev=", dev->name);
		return -EINVAL;
	}
	if (dev->quirks.fills_every_queue && most > loop_count) {
		mr_log(MR_LOG_ERROR, "port %s has %u queues for %u lcores; give it qpairs=%u",
		       dev->name, most, loop_count, loop_count);
		return -EINVAL;
	}
	dev->port.queue_count = RTE_MIN(most, loop_count);
	if (dev->quirks.needs_power_of_two_queues)
		dev->port.queue_count = rte_align32prevpow2(dev->port.queue_count);
	return 0;
}

static int choose_rings(struct mr_ethdev *dev, const struct mr_ethdev_options *options)
{
	uint16_t usual = dev->quirks.software ? SOFTWARE_DESCRIPTORS : NIC_DESCRIPTORS;

	dev->rx_descriptors = options->rx_ring ? options->rx_ring : usual;
	dev->tx_descriptors = options->tx_ring ? options->tx_ring : usual;
	return rte_eth_dev_adjust_nb_rx_tx_desc(dev->id, &dev->rx_descriptors,
						&dev->tx_descriptors);
}

static void choose_rss(struct mr_ethdev *dev, const struct rte_eth_dev_info *info,
		       const struct mr_steering *steering)
{
	if (dev->port.queue_count == 1 || dev->quirks.software ||
	    !(info->flow_type_rss_offloads & RSS_TYPES))
		return;
	dev->first_table_entries = info->reta_size;
	dev->conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
	dev->conf.rx_adv_conf.rss_conf = (struct rte_eth_rss_conf){
		.rss_key = info->hash_key_size ? (uint8_t *)mr_steering_key(steering) : NULL,
		.rss_key_len = info->hash_key_size,
		.rss_hf = info->flow_type_rss_offloads & RSS_TYPES,
	};
}

static int apply_conf(const struct mr_ethdev *dev)
{
	return rte_eth_dev_configure(dev->id, dev->port.queue_count, dev->port.queue_count,
				     &dev->conf);
}

/* Whether there are enough interrupt vectors shows only in the attempt. */
static bool give_up_interrupts(struct mr_ethdev *dev)
{
	bool had_them = dev->conf.intr_conf.rxq;

	dev->conf.intr_conf.rxq = 0;
	return had_them;
}

static int configure_queues(struct mr_ethdev *dev)
{
	const struct rte_eth_conf wanted = dev->conf;
	int err = apply_conf(dev);

	if (err && give_up_interrupts(dev))
		err = apply_conf(dev);
	if (!err || !mr_ethdev_rss_types(dev))
		return err;

	/* virtio refuses RSS unless its host offers it. */
	dev->conf = wanted;
	dev->conf.rxmode.mq_mode = RTE_ETH_MQ_RX_NONE;
	dev->conf.rx_adv_conf.rss_conf = (struct rte_eth_rss_conf){ 0 };
	err = apply_conf(dev);
	return err && give_up_interrupts(dev) ? apply_conf(dev) : err;
}

static int choose_mac(struct mr_ethdev *dev)
{
	int err = rte_eth_macaddr_get(dev->id, &dev->port.mac);

	/* net_ring has none. */
	if (!err && rte_is_zero_ether_addr(&dev->port.mac))
		rte_eth_random_addr(dev->port.mac.addr_bytes);
	if (dev->quirks.kernel_has_its_mac) {
		dev->port.mac.addr_bytes[0] |= RTE_ETHER_LOCAL_ADMIN_ADDR;
		dev->port.mac.addr_bytes[1] ^= 0x80;
	}
	return err;
}

/* A bond takes in its members, and learns what they can do, only when it is first configured. */
static int meet_members(struct mr_ethdev *dev, struct rte_eth_dev_info *info)
{
	static const struct rte_eth_conf plain;
	int err = mr_bond_find_members(&dev->bond, dev->id);

	if (err || !dev->bond.member_count)
		return err;
	for (unsigned i = 0; i < dev->bond.member_count; i++) {
		if ((err = rte_eth_dev_info_get(dev->bond.members[i], info)))
			return failed(dev, "describe a member", err);
		mr_quirks_add_member(&dev->quirks, mr_quirks_of(info->driver_name));
	}
	if ((err = rte_eth_dev_configure(dev->id, 1, 1, &plain)) ||
	    (err = rte_eth_dev_info_get(dev->id, info)))
		return failed(dev, "take in its members", err);
	return 0;
}

static int create_queues(struct mr_ethdev *dev)
{
	dev->queues = rte_calloc("queues", dev->port.queue_count, sizeof(*dev->queues), 0);
	if (!dev->queues)
		return failed(dev, "get memory for its queues", -ENOMEM);
	for (uint16_t queue = 0; queue < dev->port.queue_count; queue++)
		dev->queues[queue].interrupt_fd = -1;
	return 0;
}

int mr_ethdev_configure(struct mr_ethdev *dev, uint16_t id, unsigned loop_count,
			const struct mr_ethdev_options *options, const struct mr_steering *steering)
{
	struct rte_eth_dev_info info;
	int err;

	*dev = (struct mr_ethdev){ .id = id, .port.mtu = options->mtu, .links_up = UINT32_MAX };
	rte_eth_dev_get_name_by_port(id, dev->name);
	if ((err = rte_eth_dev_info_get(id, &info)))
		return failed(dev, "describe itself", err);
	dev->quirks = *mr_quirks_of(info.driver_name);
	if ((err = meet_members(dev, &info)) || (err = check_mtu(dev, &info)) ||
	    (err = choose_queue_count(dev, &info, loop_count)) || (err = create_queues(dev)))
		return err;
	if ((err = choose_rings(dev, options)))
		return failed(dev, "size its rings", err);
	dev->links_up >>= 31 - dev->bond.member_count;
	dev->conf.rxmode.mtu = options->mtu;
	dev->conf.intr_conf.rxq = options->rx_interrupts && dev->quirks.rx_interrupts;
	mr_ethdev_choose_bursts(dev);
	mr_offloads_choose(dev, &info, !options->no_offloads);
	choose_rss(dev, &info, steering);
	if ((err = configure_queues(dev)))
		return failed(dev, "configure its queues", err);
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

/* Some drivers take the MTU only from this call; tap passes it on to the kernel's side. */
static int set_mtu(const struct mr_ethdev *dev)
{
	if (dev->port.mtu == RTE_ETHER_MTU && !dev->quirks.must_be_told_its_mtu)
		return 0;

	int err = rte_eth_dev_set_mtu(dev->id, dev->port.mtu);

	/* A NIC that has no such call, as netvsc before DPDK 23.11, stays at the usual MTU. */
	if (!err || (err == -ENOTSUP && (dev->quirks.software || dev->port.mtu <= RTE_ETHER_MTU)))
		return 0;
	mr_log(MR_LOG_ERROR, "port %s refuses an MTU of %u (%s); give its network's with --mtu",
	       dev->name, dev->port.mtu, rte_strerror(-err));
	return err;
}

static int set_up_queues(const struct mr_ethdev *dev)
{
	int err = set_mtu(dev);

	if (err)
		return err;
	for (uint16_t queue = 0; queue < dev->port.queue_count; queue++)
		if ((err = set_up_queue(dev, queue)))
			return failed(dev, "set up a queue", err);
	return 0;
}

static int configure_again(const struct mr_ethdev *dev)
{
	int err = apply_conf(dev);

	return err ? failed(dev, "configure its queues", err) : set_up_queues(dev);
}

static void finish_starting(struct mr_ethdev *dev)
{
	dev->started = true;
	accept_multicast(dev);
	/* LACP's filter knows only the MAC address that is the kernel's. */
	if (dev->quirks.is_bond && dev->quirks.kernel_has_its_mac)
		rte_eth_promiscuous_enable(dev->id);
	mr_interrupts_connect(dev);
}

int mr_ethdev_start(struct mr_ethdev *dev, struct rte_mempool *const *pools)
{
	/* ena arms an rte_timer as it starts. */
	int err = rte_timer_subsystem_init();

	if (err && err != -EALREADY)
		return failed(dev, "get its timers", err);
	dev->pools = pools;
	if ((err = set_up_queues(dev)))
		return err;
	mr_health_listen(dev);
	err = rte_eth_dev_start(dev->id);
	if (err && give_up_interrupts(dev)) {
		if ((err = configure_again(dev)))
			return err;
		err = rte_eth_dev_start(dev->id);
	}
	if (err)
		return failed(dev, "start", err);
	finish_starting(dev);
	/* A bond chooses its address as it starts. */
	err = choose_mac(dev);
	return err ? failed(dev, "give its MAC address", err) : 0;
}

static int stop(struct mr_ethdev *dev)
{
	if (!dev->started)
		return 0;
	dev->started = false;
	mr_interrupts_disconnect(dev);
	return rte_eth_dev_stop(dev->id);
}

/* A bond configures its members whenever it starts. A driver with no reset keeps its settings. */
static int reset(const struct mr_ethdev *dev)
{
	int err;

	for (unsigned i = 0; i < dev->bond.member_count; i++)
		if ((err = rte_eth_dev_reset(dev->bond.members[i])) && err != -ENOTSUP)
			return failed(dev, "reset a member", err);
	err = rte_eth_dev_reset(dev->id);
	if (err == -ENOTSUP)
		return 0;
	return err ? failed(dev, "reset", err) : configure_again(dev);
}

/* A virtual function that was not assigned an address draws a new one when it is reset. */
static int keep_mac(struct mr_ethdev *dev)
{
	struct rte_ether_addr now;
	int err = rte_eth_macaddr_get(dev->id, &now);

	if (err || rte_is_same_ether_addr(&now, &dev->port.mac))
		return err;
	return rte_eth_dev_default_mac_addr_set(dev->id, &dev->port.mac);
}

int mr_ethdev_restart(struct mr_ethdev *dev)
{
	/* A device that needs a reset may well fail to stop. */
	stop(dev);
	atomic_store(&dev->asks_for_reset, false);

	int err = reset(dev);

	if (err)
		return err;
	if ((err = keep_mac(dev)))
		return failed(dev, "take back its MAC address", err);
	if ((err = rte_eth_dev_start(dev->id)))
		return failed(dev, "start", err);
	finish_starting(dev);
	return 0;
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

static void free_queues(struct mr_ethdev *dev)
{
	for (uint16_t queue = 0; dev->queues && queue < dev->port.queue_count; queue++)
		if (dev->queues[queue].interrupt_fd >= 0)
			close(dev->queues[queue].interrupt_fd);
	rte_free(dev->queues);
	dev->queues = NULL;
}

/* Their rings hold our mbufs, and the bond leaves them open. */
static int close_members(const struct mr_ethdev *dev)
{
	int err = 0;

	for (unsigned i = 0; i < dev->bond.member_count && !err; i++)
		err = rte_eth_dev_close(dev->bond.members[i]);
	return err;
}

void mr_ethdev_close(struct mr_ethdev *dev)
{
	mr_health_stop_listening(dev);
	if (dev->started && dev->quirks.hands_over_senders_mbuf)
		discard_unread(dev);

	int err = stop(dev);
	bool members_first = dev->quirks.crashes_on_leaving_a_bond;

	if (!err && members_first)
		err = close_members(dev);
	if (!err)
		err = rte_eth_dev_close(dev->id);
	if (!err && !members_first)
		err = close_members(dev);
	if (err)
		mr_log(MR_LOG_WARNING, "port %s failed to close: %s", dev->name,
		       rte_strerror(-err));
	free_queues(dev);
}
