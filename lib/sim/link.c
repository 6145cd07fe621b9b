#include "sim/link.h"

#include "sim/chance.h"
#include "sim/packet.h"

#define DEFAULT_QUEUE_BYTES (1 << 20)
#define LEAST_DEFAULT_REORDER_NS (100 * MR_NS_PER_US)

void mr_sim_uplink_init(struct mr_sim_uplink *link, const struct mr_sim_link *model, uint64_t seed)
{
	*link = (struct mr_sim_uplink){ .model = *model, .random = { seed } };
	mr_list_init(&link->in_turn);
	mr_list_init(&link->out_of_turn);
}

void mr_sim_uplink_clear(struct mr_sim_uplink *link)
{
	struct mr_sim_frame *frame;

	while ((frame = mr_sim_uplink_take(link, MR_NEVER)))
		free(frame);
}

static void schedule(struct mr_list *list, struct mr_sim_frame *frame, uint64_t due_ns)
{
	struct mr_list *place = list;

	while (place->prev != list && mr_sim_frame_of(place->prev)->due_ns > due_ns)
		place = place->prev;
	frame->due_ns = due_ns;
	mr_list_insert_before(place, &frame->link);
}

static void mark(struct mr_sim_frame *frame)
{
	struct mr_sim_packet packet;

	if (mr_sim_packet_parse(&packet, frame))
		mr_sim_packet_mark(&packet);
}

/* False if the queue is full. Otherwise busy_until_ns is when the frame has been sent. */
static bool enqueue(struct mr_sim_uplink *link, struct mr_sim_frame *frame, uint64_t now_ns)
{
	const struct mr_sim_link *model = &link->model;
	uint64_t start_ns = RTE_MAX(now_ns, link->busy_until_ns);
	double waiting_bytes = (double)(start_ns - now_ns) * (double)model->bits_per_second / 8e9;

	if (waiting_bytes > (model->queue_bytes ? model->queue_bytes : DEFAULT_QUEUE_BYTES))
		return false;
	if (model->ecn_mark_bytes && waiting_bytes > model->ecn_mark_bytes)
		mark(frame);
	link->busy_until_ns = start_ns;
	if (model->bits_per_second)
		link->busy_until_ns += MR_NS_PER_SEC * 8 * frame->len / model->bits_per_second;
	return true;
}

/*
 * Flips a bit that a checksum is sure to catch. ARP has none, and flips in two fragments of one
 * datagram can cancel out: those frames are lost instead, as Ethernet's own check would have it.
 */
static bool corrupt(struct mr_sim_uplink *link, struct mr_sim_frame *frame)
{
	struct mr_sim_packet packet;

	if (!mr_sim_packet_parse(&packet, frame) || packet.is_later_fragment)
		return false;

	uint32_t bit = mr_random_below(&link->random, packet.len * 8);

	packet.ip[bit / 8] ^= 1 << bit % 8;
	return true;
}

static void propagate(struct mr_sim_uplink *link, struct mr_sim_frame *frame)
{
	const struct mr_sim_link *model = &link->model;
	uint64_t due_ns = link->busy_until_ns + model->delay_ns;
	uint64_t most_late_ns = model->reorder_ns
					? model->reorder_ns
					: RTE_MAX(model->delay_ns, LEAST_DEFAULT_REORDER_NS);

	if (mr_sim_happens(&link->random, model->reordering))
		schedule(&link->out_of_turn, frame,
			 due_ns + mr_sim_up_to(&link->random, most_late_ns));
	else
		schedule(&link->in_turn, frame, due_ns);
}

static void carry(struct mr_sim_uplink *link, struct mr_sim_frame *frame, uint64_t now_ns)
{
	const struct mr_sim_link *model = &link->model;
	struct mr_sim_frame *twin;

	if (!enqueue(link, frame, now_ns) || mr_sim_happens(&link->random, model->loss) ||
	    (mr_sim_happens(&link->random, model->corruption) && !corrupt(link, frame))) {
		free(frame);
		return;
	}
	propagate(link, frame);
	if (mr_sim_happens(&link->random, model->duplication) &&
	    (twin = mr_sim_frame_new(frame->bytes, frame->len))) {
		twin->sender = frame->sender;
		propagate(link, twin);
	}
}

static void meet_narrow_hop(struct mr_sim_uplink *link, const struct mr_sim_packet *packet,
			    uint64_t now_ns)
{
	const struct mr_sim_link *model = &link->model;
	struct mr_sim_frame *frame;
	struct mr_list fragments;

	if (packet->may_fragment) {
		mr_list_init(&fragments);
		mr_sim_packet_fragment(packet, model->mtu, &fragments);
		while ((frame = mr_sim_frame_pop(&fragments)))
			carry(link, frame, now_ns);
	} else if (!model->mtu_black_hole && !mr_sim_happens(&link->random, model->loss) &&
		   (frame = mr_sim_packet_too_big(packet, model->mtu))) {
		schedule(&link->out_of_turn, frame, now_ns + model->delay_ns);
	}
}

void mr_sim_uplink_send(struct mr_sim_uplink *link, struct mr_sim_frame *frame, uint64_t now_ns)
{
	struct mr_sim_packet packet;

	if (link->model.partitioned) {
		free(frame);
	} else if (link->model.mtu && mr_sim_packet_parse(&packet, frame) &&
		   packet.len > link->model.mtu) {
		meet_narrow_hop(link, &packet, now_ns);
		free(frame);
	} else {
		carry(link, frame, now_ns);
	}
}

static uint64_t first_due_ns(const struct mr_list *list)
{
	return mr_list_is_empty(list) ? MR_NEVER : mr_sim_frame_of(list->next)->due_ns;
}

uint64_t mr_sim_uplink_next_ns(const struct mr_sim_uplink *link)
{
	return RTE_MIN(first_due_ns(&link->in_turn), first_due_ns(&link->out_of_turn));
}

struct mr_sim_frame *mr_sim_uplink_take(struct mr_sim_uplink *link, uint64_t now_ns)
{
	struct mr_list *list = first_due_ns(&link->in_turn) <= first_due_ns(&link->out_of_turn)
				       ? &link->in_turn
				       : &link->out_of_turn;

	return first_due_ns(list) <= now_ns ? mr_sim_frame_pop(list) : NULL;
}
