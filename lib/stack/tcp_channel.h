/* A TCP connection as a channel: what TCP does becomes events, and operations reach TCP. */
#ifndef MR_STACK_TCP_CHANNEL_H
#define MR_STACK_TCP_CHANNEL_H

#include "stack/stack.h"

/* In the pipeline's transport_flags. */
enum mr_conn_flag {
	MR_CONN_ASKING = 1 << 0, /* the master has its index, so it cannot be freed */
	MR_CONN_ADMITTED = 1 << 1,
	MR_CONN_HALF_OPEN = 1 << 2,
	MR_CONN_OWNS_PROFILE = 1 << 3,
	MR_CONN_ORPHAN = 1 << 4, /* its channel has ended, and it waits for the peer's FIN */
};

static inline bool mr_conn_has(const struct mr_conn *conn, enum mr_conn_flag flag)
{
	return conn->pipeline.transport_flags & flag;
}

static inline struct mr_profile *mr_conn_profile(const struct mr_conn *conn)
{
	return MR_CONTAINER_OF(conn->tcb.options, struct mr_profile, tcp);
}

void mr_tcp_channel_init_transport(struct mr_stack *stack);

/* Takes m, which holds the segment. */
void mr_tcp_channel_input(struct mr_stack *stack, struct mr_conn *conn, struct mr_segment *segment,
			  struct rte_mbuf *m);

/* Starts a connection with this key, in flows that are not full. wait is the key's, or NULL. */
int mr_tcp_channel_connect(struct mr_stack *stack, const struct mr_connect_options *options,
			   const struct mr_flow_key *key, struct mr_time_wait *wait,
			   struct mr_conn **conn);

void mr_tcp_channel_wait(struct mr_stack *stack, const struct mr_time_wait *wait);

#endif
