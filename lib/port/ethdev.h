/*
 * A DPDK port behind struct mr_port. Everything here is for the main lcore, and logs why it
 * failed. The order is: configure every port, make pools for their rings, start them, steer.
 */
#ifndef MR_PORT_ETHDEV_H
#define MR_PORT_ETHDEV_H

#include <stdatomic.h>

#include <rte_ethdev.h>

#include "port/bond.h"
#include "port/port.h"
#include "port/quirks.h"
#include "port/steering.h"

struct mr_ethdev_options {
	uint16_t mtu;
	uint16_t rx_ring, tx_ring; /* descriptors of each queue; 0: the default */
	bool no_offloads;
	bool rx_interrupts; /* where the driver has them */
};

struct mr_ethdev_queue {
	/* Its loop's. While it is paused, that loop leaves the driver alone. */
	_Alignas(RTE_CACHE_LINE_SIZE) bool is_paused;
	bool has_warned;
	_Atomic uint32_t frames_taken, bursts_refused;

	/* The master's. */
	int interrupt_fd; /* an epoll set that outlasts restarts, or -1 */
	bool has_interrupt;
	uint32_t seen_taken, seen_refused;
	uint64_t refused_since_ns;
};

struct mr_ethdev {
	struct mr_port port;
	uint16_t id;
	struct mr_ethdev_queue *queues;
	struct rte_mempool *const *pools;
	uint64_t doubted_rx_flags;

	struct mr_quirks quirks;
	struct mr_bond bond;
	struct rte_eth_conf conf;
	uint16_t rx_descriptors, tx_descriptors; /* of each queue */
	uint16_t first_table_entries; /* of RSS, before it was configured */
	bool started;
	uint32_t links_up; /* a bit for the port, and then one for each member */
	atomic_bool asks_for_reset;
	char name[RTE_ETH_NAME_MAX_LEN];
};

/* Finds the port of that name, or else the first. Owned ports and a bond's members are hidden. */
int mr_ethdev_find(const char *name, uint16_t *id);

/* Gives the port a queue for each loop, as far as it can. Close it even if this fails. */
int mr_ethdev_configure(struct mr_ethdev *dev, uint16_t id, unsigned loop_count,
			const struct mr_ethdev_options *options,
			const struct mr_steering *steering);

/* 0 if the port runs without RSS. */
static inline uint64_t mr_ethdev_rss_types(const struct mr_ethdev *dev)
{
	return dev->conf.rx_adv_conf.rss_conf.rss_hf;
}

/* The data room that an mbuf needs to hold any frame whole. */
uint16_t mr_ethdev_data_room(uint16_t mtu);

/* Borrows pools, one for each queue, until the port is closed. */
int mr_ethdev_start(struct mr_ethdev *dev, struct rte_mempool *const *pools);

/*
 * Fits steering to the ports' tables, programs them and reads them back. Returns whether every
 * port now delivers each flow to its owner; if not, the stack passes frames on.
 */
bool mr_ethdev_steer(struct mr_ethdev *devs, unsigned count, struct mr_steering *steering,
		     unsigned loop_count);

/* While every queue is paused. Resets the device, and starts it as it was. May be tried again. */
int mr_ethdev_restart(struct mr_ethdev *dev);

/* After a restart: gives the NIC its key and table again. */
void mr_ethdev_steer_again(const struct mr_ethdev *dev, const struct mr_steering *steering);

/* Once no loop polls it. The driver returns the mbufs that it holds. */
void mr_ethdev_close(struct mr_ethdev *dev);

#endif
