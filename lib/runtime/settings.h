/* The options that every program shares. */
#ifndef MR_RUNTIME_SETTINGS_H
#define MR_RUNTIME_SETTINGS_H

#include <rte_ethdev.h>

#include <millrace/runtime.h>

#include "runtime/config_file.h"

#define MR_MAX_ADDRESS_OPTIONS 256
#define MR_MAX_ROUTE_OPTIONS 1024

struct mr_settings {
	bool answered; /* --help or --version was, and nothing else is set */
	struct mr_eal_words eal; /* the program's name, the files' words, then the line's */

	struct mr_net_options net; /* its addresses and routes are those below */
	struct mr_net_address addresses[MR_MAX_ADDRESS_OPTIONS];
	char devices[MR_MAX_ADDRESS_OPTIONS][RTE_ETH_NAME_MAX_LEN]; /* of each; empty: the first */
	struct mr_net_route routes[MR_MAX_ROUTE_OPTIONS];

	uint32_t port, mtu, drain_seconds;
	uint32_t rx_ring, tx_ring; /* 0: by the driver */
	const char *kernel_tap;
	uint32_t kernel_tap_rate; /* 0: the default */
	bool no_offloads, sleeps;
	bool admit_on_worker, stats;
};

/* Needs no EAL. Prints help or the version if asked, and logs the first mistake. */
int mr_settings_read(struct mr_settings *settings, int argc, char **argv,
		     const struct mr_runtime_options *program);

#endif
