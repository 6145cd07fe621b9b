/* Making and ending a network: for the runtime and the simulator. */
#ifndef MR_STACK_SETUP_H
#define MR_STACK_SETUP_H

#include <millrace/net.h>

#include "ip/ip.h"
#include "port/port.h"
#include "port/steering.h"

#define MR_MAX_LOOPS 128
#define MR_DEFAULT_MAX_CONNS 65536

struct mr_loop_io;

struct mr_net_loop_setup {
	struct rte_mempool
		*pool; /* made with MR_MBUF_PRIVATE_BYTES; the loop's queues draw on it */
	/* How many mbufs its send queues may keep instead of copying. The rest are for the port. */
	unsigned keepable_mbufs;
	int numa_node;
	unsigned lcore; /* for messages */
};

/* Everything that it points to is borrowed until mr_net_destroy, but options and loops. */
struct mr_net_setup {
	const struct mr_net_options *options;
	struct mr_port *ports[MR_MAX_PORTS];
	unsigned port_count;
	const struct mr_steering *steering;
	const struct mr_net_loop_setup *loops;
	unsigned loop_count;
	uint64_t secret[2]; /* the only source of randomness */
};

/* Takes its tables from DPDK's heap, so call it after the pools are made. Logs why it failed. */
int mr_net_create(struct mr_net **created, const struct mr_net_setup *setup);

/* Create each loop on its io, and attach them all, before any runs or anyone listens. */
struct mr_loop_io *mr_net_io(struct mr_net *net, unsigned index);
void mr_net_attach(struct mr_net *net, unsigned index, struct mr_loop *loop);

/* Any thread. Closes every listener's door, so that new flows are refused while old ones finish. */
void mr_net_stop_accepting(struct mr_net *net);

/* Any thread. TCP connections that are still open, TIME_WAIT aside. */
uint64_t mr_net_open_conns(const struct mr_net *net);

/* Once every loop has terminated. Returns every mbuf. -EBUSY if queue memory had leaked. */
int mr_net_destroy(struct mr_net *net);

#endif
