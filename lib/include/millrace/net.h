/*
 * A network: one host's addresses and ports, served by its loops. The runtime makes one on DPDK
 * ports, and the simulator makes several. Loop 0 is the master; the rest, or else the master
 * itself, are the workers, on which every channel lives.
 */
#ifndef MILLRACE_NET_H
#define MILLRACE_NET_H

#include <millrace/channel.h>
#include <millrace/counters.h>
#include <millrace/tcp.h>

MR_BEGIN_DECLS

struct mr_net;
struct mr_listener;

struct mr_net_address {
	struct mr_ip_addr addr;
	uint8_t prefix_len; /* in bits of its own family */
	uint8_t port; /* counts the network's ports from 0 */
	uint16_t vlan; /* 0: untagged */
};

struct mr_net_route {
	struct mr_ip_addr
		destination; /* of the gateway's family; 0.0.0.0/0 or ::/0 for a default */
	uint8_t prefix_len;
	struct mr_ip_addr gateway;
};

struct mr_net_options {
	const struct mr_net_address *addresses;
	size_t address_count;
	const struct mr_net_route *routes;
	size_t route_count;
	uint32_t max_conns; /* 0: 65,536, or fewer if memory is short */
	size_t buffer_bytes; /* each worker's memory for queued data, taken as used; 0: 256 MiB */
	struct mr_tcp_options tcp;
	bool log_flows; /* print a line on standard output for each new connection */
};

enum mr_protocol { MR_TCP, MR_UDP };

struct mr_listen_options {
	enum mr_protocol protocol;
	/* An address of zeros means all of the network's. For UDP, a multicast address is joined.
	 */
	struct mr_endpoint local;
	/* Each channel's first handler, and its arg. Its on_open may add more. */
	const struct mr_handler *handler;
	void *arg;

	/* The rest is for TCP. */

	/* Runs on the master for each new flow, with arg. False refuses it, with a reset. */
	bool (*admit)(void *arg, const struct mr_endpoint *remote);
	/* Admit on each flow's worker instead; max_conns is then shared out evenly. */
	bool admit_on_worker;
	uint32_t max_conns; /* 0: as many as the network's */
	uint32_t backlog; /* handshakes under way on each worker, before SYN cookies; 0: 4,096 */
	struct mr_tcp_options tcp;
};

/*
 * Any thread. Serves a port from now on. TCP gives each connection a channel on its worker; UDP
 * gives each worker one channel. Copies options; borrows handler and arg until the last channel
 * has closed. The network owns the listener, which may be NULL.
 * -EADDRINUSE; -EADDRNOTAVAIL if the address is not the network's; -EINVAL; -ENOMEM.
 */
int mr_listen(struct mr_net *net, const struct mr_listen_options *options,
	      struct mr_listener **listener);

/* Any thread, once. Stops accepting and gives up listener. Established connections go on. */
void mr_listener_close(struct mr_listener *listener);

struct mr_connect_options {
	enum mr_protocol protocol;
	struct mr_endpoint remote;
	/* Zeros are chosen by the network. A given port must be one whose flow this loop owns. */
	struct mr_endpoint local;
	const struct mr_handler *handler;
	void *arg;
	struct mr_tcp_options tcp;
};

/*
 * A worker's thread. Opens a channel on that loop: its handler gets on_open, or else on_error,
 * and at last on_closed. It may be written to at once, through ctx (which may be NULL). Copies
 * options; borrows handler and arg until on_closed. After an error here no callback comes:
 * -EPERM if the caller is not a worker; -ENETUNREACH; -EADDRNOTAVAIL if no source port is free;
 * -EADDRINUSE; -EMFILE if the table is full; -ESHUTDOWN; -EINVAL; -ENOMEM.
 */
int mr_connect(const struct mr_connect_options *options, struct mr_ctx **ctx);

/* Any thread. The network owns its loops. The workers are the last mr_net_worker_count. */
unsigned mr_net_loop_count(const struct mr_net *net);
unsigned mr_net_worker_count(const struct mr_net *net);
struct mr_loop *mr_net_loop(const struct mr_net *net, unsigned index);

/* Any thread. Copies one loop's counters. */
void mr_net_read_counters(const struct mr_net *net, unsigned index, struct mr_counters *counters);

MR_END_DECLS

#endif
