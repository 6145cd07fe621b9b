#include "stack/inspect.h"

#include <errno.h>
#include <netinet/in.h>

#include "stack/transmit.h"
#include "wire/address_kinds.h"

struct mr_stack_gauges mr_stack_gauges(const struct mr_stack *stack)
{
	return (struct mr_stack_gauges){
		.flows = stack->flows.used,
		.flow_capacity = stack->flows.capacity,
		.half_open = stack->half_open,
		.time_wait = stack->flows.wait_count,
		.tx_waiting = mr_transmit_waiting(stack),
		.queued_bytes = (uint64_t)stack->store.used_pages * MR_STORE_PAGE_BYTES,
		.queued_limit_bytes = (uint64_t)stack->store.page_count * MR_STORE_PAGE_BYTES,
	};
}

const char *mr_conn_state_name(const struct mr_net *net, enum mr_tcp_state state)
{
	struct mr_tcp_info info;

	mr_tcp_describe(&(const struct mr_tcb){ .state = state, .options = &net->tcp }, &info);
	return info.state;
}

static bool matches(const struct mr_endpoint_pattern *pattern, const struct mr_endpoint *endpoint)
{
	return (!pattern->port || pattern->port == endpoint->port) &&
	       mr_addr_same_prefix(&pattern->prefix, &endpoint->addr, &pattern->mask);
}

static bool locate(const struct mr_stack *stack, const struct mr_conn_filter *filter,
		   const struct mr_flow_key *key, struct mr_conn_summary *summary)
{
	summary->local = mr_key_endpoint(stack, key, true);
	summary->remote = mr_key_remote(key);
	return matches(&filter->local, &summary->local) &&
	       matches(&filter->remote, &summary->remote);
}

/* The TIME-WAIT records follow the connections. */
static bool summarise(const struct mr_stack *stack, const struct mr_conn_filter *filter,
		      uint32_t place, struct mr_conn_summary *summary)
{
	const struct mr_flows *flows = &stack->flows;

	if (place < flows->capacity) {
		const struct mr_conn *conn = &flows->conns[place];

		if (conn->pipeline.transport != &stack->tcp_transport ||
		    !locate(stack, filter, &conn->key, summary))
			return false;
		mr_tcp_describe(&conn->tcb, &summary->info);
	} else {
		const struct mr_flow_key *key = &flows->waits[place - flows->capacity].key;

		if (!key->protocol || !locate(stack, filter, key, summary))
			return false;
		summary->info = (struct mr_tcp_info){
			.state = mr_conn_state_name(stack->net, MR_TIME_WAIT),
		};
	}
	summary->place = place;
	return !filter->state || strcmp(filter->state, summary->info.state) == 0;
}

unsigned mr_stack_list_conns(const struct mr_stack *stack, const struct mr_conn_filter *filter,
			     uint32_t *place, struct mr_conn_summary found[MR_SLICE_CONNS])
{
	const struct mr_flows *flows = &stack->flows;
	uint32_t end = flows->capacity + (flows->wait_count ? flows->wait_capacity : 0);
	unsigned count = 0;

	for (unsigned i = 0; i < MR_SLICE_CONNS; i++, ++*place) {
		if (*place >= flows->touched)
			*place = RTE_MAX(*place, flows->capacity);
		if (*place >= end) {
			*place = MR_END_OF_TABLE;
			break;
		}
		count += summarise(stack, filter, *place, &found[count]);
	}
	return count;
}

static void fail(struct mr_stack *stack, struct mr_conn *conn)
{
	if (conn->key.protocol == IPPROTO_TCP) {
		mr_tcp_abort(&stack->tcp, &conn->tcb, EADDRNOTAVAIL);
	} else {
		conn->udp.error = -EADDRNOTAVAIL;
		conn->pipeline.flags |= MR_PIPELINE_CLOSING;
	}
	mr_pipeline_mark(&conn->pipeline);
}

void mr_stack_fail_conns(struct mr_stack *stack, uint16_t local, uint32_t *place)
{
	/* Each reset needs room in the port's queue. */
	for (unsigned i = 0; i < MR_SLICE_CONNS && mr_transmit_waiting(stack) < MR_BURST; i++) {
		if (*place >= stack->flows.touched) {
			*place = MR_END_OF_TABLE;
			return;
		}

		struct mr_conn *conn = &stack->flows.conns[(*place)++];

		if (conn->pipeline.transport && conn->key.protocol && conn->key.local == local)
			fail(stack, conn);
	}
}
