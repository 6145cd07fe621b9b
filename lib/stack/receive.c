/*
 * With many flows, each packet misses the cache for its slot, its connection and its queue in turn.
 * So a burst goes through in stages, each of which starts the loads that the next one needs.
 */
#include "stack/receive.h"

#include <netinet/in.h>

#include <millrace/clock.h>

#include "stack/accept.h"
#include "stack/kernel_tap.h"
#include "stack/mesh.h"
#include "stack/tcp_channel.h"
#include "stack/udp.h"

/* In packets. A CPU drops prefetches beyond a couple of dozen, so they are spread over the work. */
#define FLOW_AHEAD 6
#define QUEUE_AHEAD 3

struct arrival {
	struct mr_packet packet;
	struct mr_flow_key *guess;
	uint32_t hash;
};

static inline struct mr_conn *conn_at(const struct mr_stack *stack, struct mr_flow_key *stored)
{
	if (!stored || mr_flows_is_wait(&stack->flows, stored))
		return NULL;
	return MR_CONTAINER_OF(stored, struct mr_conn, key);
}

static inline void prefetch_flow(const struct mr_stack *stack, struct arrival *arrival)
{
	arrival->guess = mr_flow_guess(&stack->flows.table, arrival->hash);
	if (!arrival->guess)
		return;

	/* For a TIME-WAIT record this is too much, which does no harm. */
	const char *conn = (const char *)arrival->guess - offsetof(struct mr_conn, key);

	for (size_t at = 0; at < sizeof(struct mr_conn); at += RTE_CACHE_LINE_SIZE)
		rte_prefetch0(conn + at);
}

static inline void prefetch_queue(const struct mr_stack *stack, const struct arrival *arrival)
{
	const struct mr_conn *conn = conn_at(stack, arrival->guess);

	if (!conn || arrival->packet.key.protocol != IPPROTO_TCP)
		return;

	uintptr_t piece = (uintptr_t)conn->tcb.queue;

	if (piece) {
		rte_prefetch0((const void *)piece);
		rte_prefetch0((const void *)(piece + RTE_CACHE_LINE_SIZE));
	}
}

static __rte_noinline bool goes_to_kernel(struct mr_stack *stack, const struct mr_packet *packet)
{
	return stack->net->kernel_tap && !mr_listener_find(stack->net, &packet->key, NULL) &&
	       mr_kernel_tap_show(stack, packet->m);
}

static inline void take_segment(struct mr_stack *stack, struct arrival *arrival,
				struct mr_flow_key *stored)
{
	struct mr_packet *packet = &arrival->packet;
	struct mr_conn *conn = conn_at(stack, stored);
	struct mr_segment segment;

	if (unlikely(!mr_segment_parse(&segment, packet, &stack->counters)))
		conn = NULL;
	else if (unlikely(!conn))
		conn = !stored && goes_to_kernel(stack, packet)
			       ? NULL
			       : mr_accept_segment(stack, &packet->key, arrival->hash, &segment,
						   (struct mr_time_wait *)stored);
	else if (unlikely(mr_conn_has(conn, MR_CONN_HALF_OPEN)))
		conn = mr_accept_screen_half_open(stack, conn, &segment) ? conn : NULL;
	if (likely(conn))
		mr_tcp_channel_input(stack, conn, &segment, packet->m);
	else
		mr_frame_free(&stack->frames, packet->m);
}

static inline void dispatch(struct mr_stack *stack, struct arrival *arrival)
{
	struct mr_packet *packet = &arrival->packet;
	struct mr_flow_key *stored = arrival->guess;

	/* An earlier packet of this burst may have begun or ended the flow. */
	if (unlikely(!stored || !mr_flow_key_equal(stored, &packet->key))) {
		stored = mr_flow_find(&stack->flows.table, &packet->key, arrival->hash);

		/* Asked only on a miss, so a NIC that steers wrongly costs speed and nothing else.
		 */
		unsigned owner = stored ? stack->index : mr_stack_owner(stack, &packet->key);

		if (owner != stack->index) {
			mr_count_by(&stack->counters, MR_TCP_STEERED,
				    packet->key.protocol == IPPROTO_TCP);
			mr_mesh_pass(stack, owner, packet->m);
			return;
		}
	}
	if (likely(packet->key.protocol == IPPROTO_TCP))
		take_segment(stack, arrival, stored);
	else
		mr_udp_input(stack, conn_at(stack, stored), packet);
}

void mr_receive_burst(struct mr_stack *stack, struct rte_mbuf **frames, unsigned count)
{
	struct arrival arrivals[MR_BURST], *end = arrivals;

	/* The turn's time may be from before these came, which would make round trips too short. */
	mr_tcp_set_time(&stack->tcp, mr_clock_now_ns(mr_loop_clock(stack->channels.loop)));
	for (unsigned i = 0; i < count; i++) {
		if (unlikely(!mr_ip_receive(stack->ip, frames[i], &end->packet)))
			continue;
		end->hash = mr_flow_hash(&stack->flows.table, &end->packet.key);
		mr_flow_prefetch(&stack->flows.table, end->hash);
		end++;
	}
	for (struct arrival *arrival = arrivals; arrival < end && arrival < arrivals + FLOW_AHEAD;
	     arrival++)
		prefetch_flow(stack, arrival);
	for (struct arrival *arrival = arrivals; arrival < end; arrival++) {
		if (end - arrival > FLOW_AHEAD)
			prefetch_flow(stack, arrival + FLOW_AHEAD);
		if (end - arrival > QUEUE_AHEAD)
			prefetch_queue(stack, arrival + QUEUE_AHEAD);
		dispatch(stack, arrival);
	}
}

bool mr_receive_error(void *arg, const struct mr_ip_error *error)
{
	struct mr_stack *stack = arg;
	const struct mr_flow_table *table = &stack->flows.table;
	struct mr_conn *conn =
		conn_at(stack, mr_flow_find(table, &error->key, mr_flow_hash(table, &error->key)));

	if (error->key.protocol == IPPROTO_UDP)
		return mr_udp_take_error(stack, conn, error);
	if (!conn || !mr_tcp_take_error(&stack->tcp, &conn->tcb, error))
		return false;
	mr_pipeline_mark(&conn->pipeline);
	return true;
}
