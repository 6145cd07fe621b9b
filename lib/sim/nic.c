#include "sim/nic.h"

#include <errno.h>
#include <netinet/in.h>

#include <millrace/buf.h>

#include "sim/chance.h"
#include "sim/packet.h"

struct held {
	struct rte_mbuf *m;
	const void *start; /* of the first part's bytes when it was sent, as in a descriptor */
	uint16_t len;
	uint64_t hash;
};

struct mr_sim_nic_queue {
	struct mr_list waiting;
	uint32_t waiting_count;
	struct held *held;
	uint32_t next_held;
};

uint64_t mr_sim_hash(uint64_t hash, const void *bytes, size_t len)
{
	for (size_t at = 0; at < len; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		if (len - at >= sizeof(word))
			memcpy(&word, (const char *)bytes + at, sizeof(word));
		else
			memcpy(&word, (const char *)bytes + at, len - at);
		hash = ((hash << 23 | hash >> 41) ^ word) * 0x9e3779b97f4a7c15;
	}
	return hash + len;
}

static struct mr_sim_nic *nic_of(struct mr_port *port)
{
	return MR_CONTAINER_OF(port, struct mr_sim_nic, port);
}

static bool fits(const struct mr_sim_nic *nic, const struct mr_sim_frame *frame)
{
	unsigned headers = RTE_ETHER_HDR_LEN;

	if (frame->len > headers && ((const struct rte_ether_hdr *)frame->bytes)->ether_type ==
					    RTE_BE16(RTE_ETHER_TYPE_VLAN))
		headers += RTE_VLAN_HLEN;
	return frame->len <= headers + nic->port.mtu;
}

static uint16_t receive(struct mr_port *port, uint16_t index, struct rte_mbuf **frames,
			uint16_t room)
{
	struct mr_sim_nic *nic = nic_of(port);
	struct mr_sim_nic_queue *queue = &nic->queues[index];
	uint16_t count = 0;

	for (; count < room && queue->waiting_count; queue->waiting_count--) {
		struct mr_sim_frame *frame = mr_sim_frame_pop(&queue->waiting);
		struct rte_mbuf *m = rte_pktmbuf_alloc(nic->pools[index]);

		/* Without a buffer the frame is lost, as on a NIC. */
		if (m) {
			memcpy(rte_pktmbuf_append(m, frame->len), frame->bytes, frame->len);
			frames[count++] = m;
		}
		free(frame);
		nic->active = true;
	}
	return count;
}

static void release(struct mr_sim_nic *nic, struct held *held)
{
	if (held->m && mr_sim_hash(0, held->start, held->len) != held->hash)
		nic->rewritten++;
	rte_pktmbuf_free(held->m);
	held->m = NULL;
}

static void hold(struct mr_sim_nic *nic, struct mr_sim_nic_queue *queue, struct rte_mbuf *m)
{
	struct held *held = &queue->held[queue->next_held];
	const void *start = rte_pktmbuf_mtod(m, void *);

	release(nic, held);
	*held = (struct held){ m, start, m->data_len, mr_sim_hash(0, start, m->data_len) };
	queue->next_held = (queue->next_held + 1) % nic->held_frames;
}

static void send_frame(struct mr_sim_nic *nic, struct mr_sim_frame *frame)
{
	nic->oversized += !fits(nic, frame);
	nic->send(nic, frame);
}

static void send_segments(struct mr_sim_nic *nic, const struct mr_sim_packet *packet, uint16_t mss)
{
	struct mr_list segments;

	mr_list_init(&segments);
	mr_sim_packet_segment(packet, mss, &segments);
	free(packet->frame);
	for (struct mr_sim_frame *frame; (frame = mr_sim_frame_pop(&segments));)
		send_frame(nic, frame);
}

static void send_copy(struct mr_sim_nic *nic, const struct rte_mbuf *m)
{
	/* Padded, as on a cable. */
	struct mr_sim_frame *frame = mr_sim_frame_new(
		NULL, RTE_MAX(m->pkt_len, (uint32_t)RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN));
	struct mr_sim_packet packet;

	if (!frame)
		return;
	mr_buf_copy_out((const struct mr_buf *)m, 0, frame->bytes, m->pkt_len);
	if (!(m->ol_flags & RTE_MBUF_F_TX_TCP_CKSUM) || !mr_sim_packet_parse(&packet, frame)) {
		send_frame(nic, frame);
	} else if (m->ol_flags & RTE_MBUF_F_TX_TCP_SEG) {
		send_segments(nic, &packet, m->tso_segsz);
	} else {
		mr_sim_packet_fill_checksum(&packet);
		send_frame(nic, frame);
	}
}

static uint16_t transmit(struct mr_port *port, uint16_t index, struct rte_mbuf **frames,
			 uint16_t count)
{
	struct mr_sim_nic *nic = nic_of(port);

	if (!count)
		return 0;
	nic->active = true;
	if (mr_sim_happens(nic->random, nic->faults->full_transmit_ring))
		count = mr_random_below(nic->random, count);
	for (uint16_t i = 0; i < count; i++) {
		send_copy(nic, frames[i]);
		if (nic->held_frames)
			hold(nic, &nic->queues[index], frames[i]);
		else
			rte_pktmbuf_free(frames[i]);
	}
	return count;
}

/* As a NIC's RSS: fragments and other protocols are hashed by address alone, and the rest not at
 * all. */
static unsigned choose_queue(const struct mr_sim_nic *nic, struct mr_sim_frame *frame)
{
	struct mr_sim_packet packet;
	rte_be16_t ports[2] = { 0 };

	if (nic->port.queue_count == 1 || !mr_sim_packet_parse(&packet, frame))
		return 0;
	if (!packet.is_fragment && packet.len >= packet.header_len + sizeof(ports) &&
	    (packet.protocol == IPPROTO_TCP || packet.protocol == IPPROTO_UDP))
		memcpy(ports, packet.ip + packet.header_len, sizeof(ports));
	return mr_steering_owner(nic->steering, &packet.source, &packet.destination, ports[0],
				 ports[1]);
}

int mr_sim_nic_deliver(struct mr_sim_nic *nic, struct mr_sim_frame *frame)
{
	struct mr_sim_nic_queue *queue = &nic->queues[choose_queue(nic, frame)];
	int err = 0;

	if (!fits(nic, frame))
		err = -EMSGSIZE;
	else if (queue->waiting_count >= nic->ring_frames)
		err = -ENOBUFS;
	if (err) {
		free(frame);
		return err;
	}
	mr_list_append(&queue->waiting, &frame->link);
	queue->waiting_count++;
	return 0;
}

int mr_sim_nic_open(struct mr_sim_nic *nic)
{
	nic->port.receive = receive;
	nic->port.transmit = transmit;
	nic->queues = calloc(nic->port.queue_count, sizeof(*nic->queues));
	if (!nic->queues)
		return -ENOMEM;
	for (unsigned i = 0; i < nic->port.queue_count; i++)
		mr_list_init(&nic->queues[i].waiting);
	for (unsigned i = 0; i < nic->port.queue_count && nic->held_frames; i++)
		if (!(nic->queues[i].held = calloc(nic->held_frames, sizeof(struct held))))
			return -ENOMEM;
	return 0;
}

void mr_sim_nic_close(struct mr_sim_nic *nic)
{
	for (unsigned i = 0; nic->queues && i < nic->port.queue_count; i++) {
		struct mr_sim_nic_queue *queue = &nic->queues[i];
		struct mr_sim_frame *frame;

		while ((frame = mr_sim_frame_pop(&queue->waiting)))
			free(frame);
		for (unsigned slot = 0; queue->held && slot < nic->held_frames; slot++)
			release(nic, &queue->held[slot]);
		free(queue->held);
	}
	free(nic->queues);
	nic->queues = NULL;
}
