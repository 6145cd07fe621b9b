/* A network, and the part of it that each loop owns. */
#ifndef MR_STACK_STACK_H
#define MR_STACK_STACK_H

#include <pthread.h>
#include <stdatomic.h>

#include <millrace/loop.h>

#include "stack/flows.h"
#include "stack/setup.h"
#include "tcp/tcp.h"

#define MR_LISTENER_BUCKETS 1024
#define MR_PORT_CURSORS 256

/* What a connection's options are part of. */
struct mr_profile {
	struct mr_tcp_options tcp;
	struct mr_listener *listener; /* NULL if we connected */
};

struct mr_outlet {
	struct mr_port *port;
	uint64_t stuck_since_ns; /* 0 while the port is taking frames */
	struct mr_tx_queue queue;
};

struct mr_stack {
	struct mr_loop_io io;
	struct mr_net *net;
	unsigned index, loop_count, port_count, lcore;
	struct mr_ip *ip;
	struct mr_channels channels;
	struct mr_transport tcp_transport, udp_transport;
	struct mr_flows flows;
	struct mr_outlet *outlets;
	struct mr_mesh *mesh; /* NULL when there is one loop */
	struct mr_admission *admission;
	bool serves_kernel_tap;
	/* For a loop that sleeps: what tells it that it is idle, and when it must poll again. */
	uint64_t work_done, poll_by_ns;
	struct mr_frames frames;
	struct mr_store store;

	uint32_t half_open, orphans;
	uint64_t cookies_valid_until_ns;
	struct mr_list bound_udp;
	bool is_closing;
	uint32_t closed_up_to; /* the sweep's place in flows.conns */
	uint16_t port_cursors[MR_PORT_CURSORS];
	struct mr_spare_blocks spare_blocks;

	/* Other threads read these. */
	struct mr_counters counters __rte_cache_aligned;
	_Atomic uint64_t released; /* flows that the master had admitted */
	atomic_bool is_drained, is_dozing;

	struct mr_tcp_host tcp __rte_cache_aligned;
};

struct mr_net {
	const struct mr_steering *steering;
	unsigned loop_count;
	uint32_t max_conns;
	bool log_flows, loops_sleep;
	struct mr_kernel_tap *kernel_tap; /* or NULL */
	struct mr_tcp_options tcp;
	struct mr_stack *stacks[MR_MAX_LOOPS];
	atomic_bool is_refusing;

	/* Loops read the buckets with no lock. */
	_Atomic(struct mr_listener *) listeners[MR_LISTENER_BUCKETS];
	pthread_mutex_t listeners_lock;
	struct mr_list all_listeners;
	atomic_uint registrations; /* says which worker is next */
};

/* The calling loop's part of its network, or NULL. */
struct mr_stack *mr_stack_current(void);

/* Points stack->io at the turn's steps. */
void mr_stack_init_io(struct mr_stack *stack);

static inline struct mr_stack *mr_stack_of(const struct mr_pipeline *pipeline)
{
	return MR_CONTAINER_OF(pipeline->transport->channels, struct mr_stack, channels);
}

static inline bool mr_stack_is_worker(const struct mr_stack *stack)
{
	return stack->index != MR_MASTER || stack->loop_count == 1;
}

static inline unsigned mr_stack_owner(const struct mr_stack *stack, const struct mr_flow_key *key)
{
	if (stack->loop_count == 1)
		return MR_MASTER;
	return mr_steering_owner(stack->net->steering, &key->remote,
				 mr_ip_local_addr(stack->ip, key->local), key->remote_port,
				 key->local_port);
}

static inline struct mr_endpoint mr_key_remote(const struct mr_flow_key *key)
{
	return (struct mr_endpoint){ key->remote, rte_be_to_cpu_16(key->remote_port) };
}

static inline struct mr_endpoint mr_key_endpoint(const struct mr_stack *stack,
						 const struct mr_flow_key *key, bool is_local)
{
	if (!is_local)
		return mr_key_remote(key);
	return (struct mr_endpoint){ *mr_ip_local_addr(stack->ip, key->local),
				     rte_be_to_cpu_16(key->local_port) };
}

/* Takes a packet, and counts why. */
static inline void mr_stack_drop(struct mr_stack *stack, struct rte_mbuf *m, enum mr_counter reason)
{
	mr_count(&stack->counters, reason);
	mr_frame_free(&stack->frames, m);
}

#endif
