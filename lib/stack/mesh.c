#include "stack/mesh.h"

#include <errno.h>

#include "stack/doze.h"
#include "stack/receive.h"
#include "stack/ring.h"
#include "stack/transmit.h"

#define NOTE_SLOTS 1024
#define RELAY_SLOTS 1024

struct letter {
	struct mr_ip_note note;
	uint64_t from;
};

struct peer {
	struct rte_ring *frames_from; /* one for each pair, so a descheduled loop stalls nobody */
	/* That loop's rings, kept here because its own cache lines are written all the time. */
	struct rte_ring *frames_to, *relayed_to;
	unsigned outgoing_count;
	struct rte_mbuf *outgoing[MR_BURST];
};

struct mr_mesh {
	struct rte_ring *letters, *relayed;
	bool has_outgoing;
	struct peer peers[];
};

static unsigned frame_slots(unsigned loop_count)
{
	return loop_count <= 32 ? 1024 : 256;
}

static struct mr_mesh *mesh_of(const struct mr_stack *stack, unsigned loop)
{
	return stack->net->stacks[loop]->mesh;
}

static void introduce(const struct mr_stack *stack, unsigned sender, unsigned receiver)
{
	struct peer *peer = &mesh_of(stack, sender)->peers[receiver];

	peer->frames_to = mesh_of(stack, receiver)->peers[sender].frames_from;
	peer->relayed_to = mesh_of(stack, receiver)->relayed;
}

int mr_mesh_create(struct mr_stack *stack, int numa_node)
{
	struct mr_mesh *mesh = rte_zmalloc_socket(
		"mesh", sizeof(*mesh) + stack->loop_count * sizeof(struct peer), 0, numa_node);

	stack->mesh = mesh;
	if (!mesh)
		return -ENOMEM;
	mesh->letters =
		mr_ring_create(NOTE_SLOTS, sizeof(struct letter), MR_RING_MANY_TO_ONE, numa_node);
	mesh->relayed = mr_ring_create(RELAY_SLOTS, sizeof(void *), MR_RING_MANY_TO_ONE, numa_node);
	for (unsigned i = 0; i < stack->loop_count; i++) {
		mesh->peers[i].frames_from =
			mr_ring_create(frame_slots(stack->loop_count), sizeof(void *),
				       MR_RING_ONE_TO_ONE, numa_node);
		if (!mesh->peers[i].frames_from)
			return -ENOMEM;
	}
	for (unsigned i = 0; i <= stack->index; i++) {
		introduce(stack, stack->index, i);
		introduce(stack, i, stack->index);
	}
	return mesh->letters && mesh->relayed ? 0 : -ENOMEM;
}

void mr_mesh_destroy(struct mr_stack *stack)
{
	struct mr_mesh *mesh = stack->mesh;

	if (!mesh)
		return;
	for (unsigned i = 0; i < stack->loop_count; i++) {
		mr_ring_destroy_frames(mesh->peers[i].frames_from);
		rte_pktmbuf_free_bulk(mesh->peers[i].outgoing, mesh->peers[i].outgoing_count);
	}
	mr_ring_destroy_frames(mesh->relayed);
	rte_free(mesh->letters);
	rte_free(mesh);
}

static void send_outgoing(struct mr_stack *stack, unsigned loop)
{
	struct peer *peer = &stack->mesh->peers[loop];
	unsigned sent = rte_ring_sp_enqueue_burst(peer->frames_to, (void **)peer->outgoing,
						  peer->outgoing_count, NULL);

	mr_doze_rouse(stack->net, loop);
	mr_count_by(&stack->counters, MR_STEERED, sent);
	while (sent < peer->outgoing_count)
		mr_stack_drop(stack, peer->outgoing[sent++], MR_DROP_STEERING_RING_FULL);
	peer->outgoing_count = 0;
}

void mr_mesh_pass(struct mr_stack *stack, unsigned loop, struct rte_mbuf *m)
{
	struct peer *peer = &stack->mesh->peers[loop];

	stack->mesh->has_outgoing = true;
	peer->outgoing[peer->outgoing_count++] = m;
	if (peer->outgoing_count == MR_BURST)
		send_outgoing(stack, loop);
}

void mr_mesh_flush(struct mr_stack *stack)
{
	if (!stack->mesh->has_outgoing)
		return;
	stack->mesh->has_outgoing = false;
	for (unsigned i = 0; i < stack->loop_count; i++)
		if (stack->mesh->peers[i].outgoing_count)
			send_outgoing(stack, i);
}

bool mr_mesh_post(struct mr_stack *stack, unsigned loop, const struct mr_ip_note *note)
{
	struct letter letter = { *note, stack->index };

	if (rte_ring_mp_enqueue_elem(mesh_of(stack, loop)->letters, &letter, sizeof(letter)))
		return false;
	mr_doze_rouse(stack->net, loop);
	return true;
}

unsigned mr_mesh_relay(struct mr_stack *stack, unsigned port, struct rte_mbuf **frames,
		       unsigned count)
{
	unsigned loop = stack->index % stack->outlets[port].port->queue_count;

	for (unsigned i = 0; i < count; i++)
		frames[i]->port = port;
	count = rte_ring_mp_enqueue_burst(stack->mesh->peers[loop].relayed_to, (void **)frames,
					  count, NULL);
	mr_doze_rouse(stack->net, loop);
	return count;
}

static unsigned read_letters(struct mr_stack *stack)
{
	struct letter letters[MR_BURST];
	unsigned count = rte_ring_sc_dequeue_burst_elem(stack->mesh->letters, letters,
							sizeof(*letters), MR_BURST, NULL);

	for (unsigned i = 0; i < count; i++)
		mr_ip_take_note(stack->ip, letters[i].from, &letters[i].note);
	return count;
}

static unsigned take_relayed(struct mr_stack *stack)
{
	/* On top of a queue that is just short of congested, these still leave room for ACKs. */
	struct rte_mbuf *frames[MR_TX_QUEUE_FRAMES / 4];

	/* Left in the ring, they hold their senders back instead of being dropped here. */
	if (mr_transmit_is_congested(stack))
		return 0;

	unsigned count = rte_ring_sc_dequeue_burst(stack->mesh->relayed, (void **)frames,
						   RTE_DIM(frames), NULL);

	for (unsigned i = 0; i < count; i++)
		mr_tx_queue_push(&stack->outlets[frames[i]->port].queue, frames[i],
				 &stack->counters);
	return count;
}

unsigned mr_mesh_poll(struct mr_stack *stack)
{
	unsigned work = read_letters(stack) + take_relayed(stack);

	for (unsigned i = 0; i < stack->loop_count; i++) {
		struct rte_mbuf *frames[MR_BURST];
		unsigned count = rte_ring_sc_dequeue_burst(stack->mesh->peers[i].frames_from,
							   (void **)frames, MR_BURST, NULL);

		if (count)
			mr_receive_burst(stack, frames, count);
		work += count;
	}
	return work;
}

bool mr_mesh_has_work(const struct mr_stack *stack)
{
	const struct mr_mesh *mesh = stack->mesh;

	for (unsigned i = 0; i < stack->loop_count; i++)
		if (!rte_ring_empty(mesh->peers[i].frames_from))
			return true;
	return mesh->has_outgoing || !rte_ring_empty(mesh->letters) ||
	       !rte_ring_empty(mesh->relayed);
}
