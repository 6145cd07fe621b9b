/* The ports that a network serves. */
#ifndef MR_STACK_LISTENER_H
#define MR_STACK_LISTENER_H

#include "stack/stack.h"

/* One loop's part, which only it writes. */
struct mr_listener_share {
	struct mr_listener *listener;
	uint32_t users; /* channels and handshakes */
	uint32_t half_open;
	uint32_t admitted_here;
	_Atomic uint64_t released; /* flows that the master had admitted */
	struct mr_conn *udp;
	bool has_joined; /* the master, for a multicast address */
	bool is_retired; /* this loop knows that the listener has closed */
	struct mr_task open, retire;
} __rte_cache_aligned;

struct mr_listener {
	struct mr_profile profile;
	struct mr_listen_options options;
	struct mr_net *net;
	int local; /* the slot of its address; negative for all of them, or for a group */
	_Atomic(struct mr_listener *) next_in_bucket;
	atomic_bool is_closed;
	atomic_uint unfinished_loops;
	struct mr_list link;

	/* The master's. */
	uint64_t admitted __rte_cache_aligned;
	uint64_t known_released;

	struct mr_listener_share shares[];
};

/* A loop's thread; the result is good until the turn ends. group is NULL for unicast. */
struct mr_listener *mr_listener_find(const struct mr_net *net, const struct mr_flow_key *key,
				     const struct mr_ip_addr *group);

static inline struct mr_listener_share *mr_listener_share(struct mr_listener *listener,
							  const struct mr_stack *stack)
{
	return &listener->shares[stack->index];
}

/* Ends one use. The listener may be freed. */
void mr_listener_release(struct mr_listener_share *share);

/* Once no loop runs. */
void mr_listeners_destroy(struct mr_net *net);

#endif
