/* What an operator may ask of one loop's part of a network. All of it runs on that loop. */
#ifndef MR_STACK_INSPECT_H
#define MR_STACK_INSPECT_H

#include "stack/stack.h"

/* How much of the table one call looks at, so that a large one never holds the loop up. */
#define MR_SLICE_CONNS 256
#define MR_END_OF_TABLE UINT32_MAX

struct mr_stack_gauges {
	uint32_t flows, flow_capacity, half_open, time_wait;
	uint32_t tx_waiting;
	uint64_t queued_bytes, queued_limit_bytes;
};

/* Zeros match anything. */
struct mr_endpoint_pattern {
	struct mr_ip_addr prefix, mask;
	uint16_t port;
};

struct mr_conn_filter {
	struct mr_endpoint_pattern local, remote;
	const char *state; /* from mr_conn_state_name, or NULL */
};

struct mr_conn_summary {
	struct mr_endpoint local, remote;
	struct mr_tcp_info info;
	uint32_t place;
};

struct mr_stack_gauges mr_stack_gauges(const struct mr_stack *stack);

/* Any thread. A static string. */
const char *mr_conn_state_name(const struct mr_net *net, enum mr_tcp_state state);

/*
 * Describes the matching TCP connections in the slice that starts at *place, and moves that on.
 * Start at 0. A connection keeps its place until it enters TIME-WAIT. Returns how many matched.
 */
unsigned mr_stack_list_conns(const struct mr_stack *stack, const struct mr_conn_filter *filter,
			     uint32_t *place, struct mr_conn_summary found[MR_SLICE_CONNS]);

/* In slices likewise, ends the flows on one of our addresses with -EADDRNOTAVAIL. */
void mr_stack_fail_conns(struct mr_stack *stack, uint16_t local, uint32_t *place);

#endif
