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
	struct mr_ethdev_options device;
	const char *kernel_tap; /* or NULL */
	uint32_t kernel_tap_rate; /* 0: the default */
};

struct mr_host {
	struct mr_net *net;
	struct mr_steering *steering;
	struct mr_ethdev ports[MR_MAX_PORTS];
	unsigned port_count;
	struct rte_mempool *pools[MR_MAX_LOOPS];
	unsigned pool_count;
	unsigned keepable; /* mbufs in each pool beyond what the ports need */
	bool nics_steer; /* as far as is known, no flow has to be passed on */
};

struct mr_buffer_census {
	unsigned total, missing;
};

/* Logs why it failed. Whether or not it did, close and then free the host. */
int mr_host_open(struct mr_host *host, const struct mr_host_setup *setup);

/* When frames are passed on, what all the workers keep may come from one pool. */
static inline unsigned mr_host_keepable_when_passing(const struct mr_host *host)
{
	return host->keepable / RTE_MAX(host->pool_count - 1, 1U);
}

/* Once its loops have terminated. Ends the network and closes the ports. -EBUSY after a leak. */
int mr_host_close(struct mr_host *host);

/* Counts the mbufs, and frees the pools. */
struct mr_buffer_census mr_host_free(struct mr_host *host);

#endif
