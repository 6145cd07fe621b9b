#include "stack/transmit.h"

#include "stack/mesh.h"

/* A port that takes nothing for this long is down, and its frames are lost as on a cut wire. */
#define STUCK_NS (50 * MR_NS_PER_MS)

static void discard(struct mr_stack *stack, struct mr_tx_queue *queue)
{
	mr_count_by(&stack->counters, MR_DROP_TX_FULL, queue->count);
	rte_pktmbuf_free_bulk(queue->frames, queue->count);
	queue->count = 0;
}

static uint64_t bytes_in(struct rte_mbuf *const *frames, unsigned count)
{
	uint64_t bytes = 0;

	for (unsigned i = 0; i < count; i++)
		bytes += frames[i]->pkt_len;
	return bytes;
}

static unsigned offer(struct mr_stack *stack, struct mr_port *port, struct rte_mbuf **frames,
		      unsigned count)
{
	uint64_t bytes = bytes_in(frames, count);
	unsigned sent = port->transmit(port, stack->index, frames, count);

	mr_count_by(&stack->counters, MR_TX_FRAMES, sent);
	mr_count_by(&stack->counters, MR_TX_BYTES, bytes - bytes_in(frames + sent, count - sent));
	return sent;
}

static __rte_noinline void keep_unsent(struct mr_stack *stack, struct mr_outlet *outlet,
				       unsigned sent)
{
	struct mr_tx_queue *queue = &outlet->queue;

	queue->count -= sent;
	if (sent)
		memmove(queue->frames, queue->frames + sent, queue->count * sizeof(void *));
	if (sent || !outlet->stuck_since_ns)
		outlet->stuck_since_ns = stack->tcp.now_ns | 1;
	else if (stack->tcp.now_ns > outlet->stuck_since_ns + STUCK_NS)
		discard(stack, queue);
}

void mr_transmit(struct mr_stack *stack)
{
	for (unsigned i = 0; i < stack->port_count; i++) {
		struct mr_outlet *outlet = &stack->outlets[i];
		struct mr_tx_queue *queue = &outlet->queue;

		if (!queue->count)
			continue;

		unsigned sent = likely(stack->index < outlet->port->queue_count)
					? offer(stack, outlet->port, queue->frames, queue->count)
					: mr_mesh_relay(stack, i, queue->frames, queue->count);

		if (unlikely(sent < queue->count)) {
			keep_unsent(stack, outlet, sent);
			continue;
		}
		queue->count = 0;
		outlet->stuck_since_ns = 0;
	}
}

void mr_transmit_discard(struct mr_stack *stack)
{
	for (unsigned i = 0; i < stack->port_count; i++)
		discard(stack, &stack->outlets[i].queue);
}
