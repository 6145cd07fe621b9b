/*
 * A DPDK port behind struct mr_port. Everything here is for the main lcore, and logs why it
 * failed. The order is: configure every port, make pools for their rings, start them, steer.
 */
#ifndef MR_PORT_ETHDEV_H
#define MR_PORT_ETHDEV_H

#include <rte_ethdev.h>

#include "port/port.h"
#include "port/quirks.h"
#include "port/steering.h"

struct mr_ethdev {
	struct mr_port port;
	uint16_t id;
	uint16_t rx_descriptors, tx_descriptors; /* of each queue */
	uint64_t rss_types; /* 0 if the port runs without RSS */
	bool started;
	const struct mr_quirks *quirks;
	struct rte_mempool *const *pools;
	char name[RTE_ETH_NAME_MAX_LEN];
};

/* Finds the port of that name, or the first if name is NULL. Ports that a driver owns are hidden.
 */
int mr_ethdev_find(const char *name, uint16_t *id);

/* Gives the port a queue for each loop, as far as it can. Close it even if this fails. */
int mr_ethdev_configure(struct mr_ethdev *dev, uint16_t id, unsigned loop_count, uint16_t mtu,
			const struct mr_steering *steering);

/* The data room that an mbuf needs so that no frame is chained. */
uint16_t mr_ethdev_data_room(uint16_t mtu);

/* Borrows pools, one for each queue, until the port is closed. */
int mr_ethdev_start(struct mr_ethdev *dev, struct rte_mempool *const *pools);

/*
 * Fits steering to the ports' tables, programs them and reads them back. Returns whether every
 * port now delivers each flow to its owner; if not, the stack passes frames on.
 */
bool mr_ethdev_steer(struct mr_ethdev *devs, unsigned count, struct mr_steering *steering,
		     unsigned loop_count);

/* Runs drivers' watchdogs. Call it several times a second. */
void mr_ethdev_run_watchdogs(void);

/* Once no loop polls it. The driver returns the mbufs that it holds. */
void mr_ethdev_close(struct mr_ethdev *dev);

#endif
