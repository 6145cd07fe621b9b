/* UDP channels: a bound port on each worker, or a flow connected to one peer. */
#ifndef MR_STACK_UDP_H
#define MR_STACK_UDP_H

#include "stack/listener.h"

void mr_udp_init_transport(struct mr_stack *stack);

/* Gives the share its channel, unless it has one or is past having one. */
void mr_udp_bind(struct mr_stack *stack, struct mr_listener_share *share);

/* Starts a channel with this key, in flows that are not full. */
int mr_udp_connect(struct mr_stack *stack, const struct mr_connect_options *options,
		   const struct mr_flow_key *key, struct mr_conn **conn);

/* Takes packet->m, on the flow's owner. conn is its connected channel, or NULL. */
void mr_udp_input(struct mr_stack *stack, struct mr_conn *conn, struct mr_packet *packet);

/* Returns whether the error may be about a datagram of ours. conn is as above. */
bool mr_udp_take_error(struct mr_stack *stack, struct mr_conn *conn,
		       const struct mr_ip_error *error);

#endif
