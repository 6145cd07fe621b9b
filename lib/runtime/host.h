/* A network on DPDK ports, with the pools that feed it. For the main lcore. */
#ifndef MR_RUNTIME_HOST_H
#define MR_RUNTIME_HOST_H

#include "port/ethdev.h"
#include "stack/setup.h"

struct mr_host_setup {
	const struct mr_net_options *options;
	uint16_t port_ids[MR_MAX_PORTS];
	unsigned port_count;
	unsigned lcores[MR_MAX_LOOPS]; /* the master's first */
	unsigned loop_count;
	uint16_t mtu;
};

struct mr_host {
	struct mr_net *net;
	struct mr_steering *steering;
	struct mr_ethdev ports[MR_MAX_PORTS];
	unsigned port_count;
	struct rte_mempool *pools[MR_MAX_LOOPS];
	unsigned pool_count;
};

struct mr_buffer_census {
	unsigned total, missing;
};

/* Logs why it failed. Whether or not it did, close and then free the host. */
int mr_host_open(struct mr_host *host, const struct mr_host_setup *setup);

/* Once its loops have terminated. Ends the network and closes the ports. -EBUSY after a leak. */
int mr_host_close(struct mr_host *host);

/* Counts the mbufs, and frees the pools. */
struct mr_buffer_census mr_host_free(struct mr_host *host);

#endif
