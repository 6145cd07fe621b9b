/* Outgoing flows: choosing a source whose replies come to the calling loop. */
#include <errno.h>
#include <netinet/in.h>

#include "stack/tcp_channel.h"
#include "stack/udp.h"

#define FIRST_PORT 1024
#define PORT_COUNT (65536 - FIRST_PORT)

/* Whether a new flow may have the key. If a TIME-WAIT record must make way, sets wait. */
static bool is_free(struct mr_stack *stack, const struct mr_flow_key *key,
		    struct mr_time_wait **wait)
{
	const struct mr_flow_table *table = &stack->flows.table;
	struct mr_flow_key *stored = mr_flow_find(table, key, mr_flow_hash(table, key));

	*wait = stored && mr_flows_is_wait(&stack->flows, stored) ? (struct mr_time_wait *)stored
								  : NULL;
	return !stored || (*wait && mr_time_wait_is_reusable(&stack->tcp, *wait));
}

static rte_be16_t port_at(uint32_t start, unsigned cursor)
{
	return rte_cpu_to_be_16(FIRST_PORT + (start % PORT_COUNT + cursor) % PORT_COUNT);
}

/* The next connection to the same destination will look here first. */
static void prefetch_flow(const struct mr_flow_table *table, struct mr_flow_key key,
			  rte_be16_t port)
{
	key.local_port = port;
	mr_flow_prefetch(table, mr_flow_hash(table, &key));
}

/* RFC 6056, algorithm 4: each destination goes through all the ports, from a secret start. */
static int choose_port(struct mr_stack *stack, struct mr_flow_key *key, struct mr_time_wait **wait)
{
	const uint64_t words[] = { key->remote.words[0], key->remote.words[1], key->rest };
	uint64_t hash = mr_siphash(&stack->tcp.secret, words, RTE_DIM(words));
	uint16_t *cursor = &stack->port_cursors[(hash >> 32) % MR_PORT_CURSORS];

	for (unsigned i = 0; i < PORT_COUNT; i++) {
		*cursor = (*cursor + 1) % PORT_COUNT;
		key->local_port = port_at(hash, *cursor);
		if (mr_stack_owner(stack, key) == stack->index && is_free(stack, key, wait) &&
		    !mr_listener_find(stack->net, key, NULL)) {
			prefetch_flow(&stack->flows.table, *key, port_at(hash, *cursor + 1));
			return 0;
		}
	}
	return -EADDRNOTAVAIL;
}

static int choose_source(struct mr_stack *stack, const struct mr_endpoint *local,
			 struct mr_flow_key *key, struct mr_time_wait **wait)
{
	int slot = mr_ip_choose_local(stack->ip, &key->remote);

	if (slot >= 0 && !mr_ip_addr_is_any(&local->addr))
		slot = mr_ip_addr_is_v4(&local->addr) == mr_ip_addr_is_v4(&key->remote)
			       ? mr_ip_find_local(stack->ip, &local->addr)
			       : -EINVAL;
	if (slot < 0)
		return slot;
	key->local = slot;
	if (!local->port)
		return choose_port(stack, key, wait);
	key->local_port = rte_cpu_to_be_16(local->port);
	if (mr_stack_owner(stack, key) != stack->index)
		return -EADDRNOTAVAIL;
	return is_free(stack, key, wait) ? 0 : -EADDRINUSE;
}

static int check(const struct mr_stack *stack, const struct mr_connect_options *options)
{
	if (!options || !options->handler || (unsigned)options->protocol > MR_UDP ||
	    !options->remote.port || mr_ip_addr_is_any(&options->remote.addr))
		return -EINVAL;
	if (!stack || !mr_stack_is_worker(stack))
		return -EPERM;
	if (stack->is_closing)
		return -ESHUTDOWN;
	if (options->protocol == MR_TCP && mr_ip_is_to_many(stack->ip, &options->remote.addr))
		return -ENETUNREACH;
	return mr_flows_is_full(&stack->flows) ? -EMFILE : 0;
}

int mr_connect(const struct mr_connect_options *options, struct mr_ctx **ctx)
{
	struct mr_stack *stack = mr_stack_current();
	struct mr_time_wait *wait;
	struct mr_conn *conn;
	int error = check(stack, options);

	if (error)
		return error;

	struct mr_flow_key key = { .remote = options->remote.addr };

	key.remote_port = rte_cpu_to_be_16(options->remote.port);
	key.protocol = options->protocol == MR_TCP ? IPPROTO_TCP : IPPROTO_UDP;
	error = choose_source(stack, &options->local, &key, &wait);
	if (error)
		return error;
	error = options->protocol == MR_TCP
			? mr_tcp_channel_connect(stack, options, &key, wait, &conn)
			: mr_udp_connect(stack, options, &key, &conn);
	if (!error && ctx)
		*ctx = conn->pipeline.first;
	return error;
}
