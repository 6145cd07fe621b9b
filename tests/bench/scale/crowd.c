#include "crowd.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_cycles.h>

#include "executors/measure.h"
#include "stack/client_frames.h"

#define ADDRESS_STEP 251

static uint32_t address_of(uint32_t client)
{
	return FIRST_ADDR + client * ADDRESS_STEP;
}

void crowd_tell(struct crowd *crowd, uint32_t client, enum move move)
{
	struct crowd_queue *queue = &crowd->queues[crowd->clients[client].queue];

	must(queue->tail - queue->head == MOST_MOVES ? -ENOBUFS : 0, "queue a client's move");
	queue->moves[queue->tail % MOST_MOVES].client = client;
	queue->moves[queue->tail++ % MOST_MOVES].move = move;
}

uint32_t crowd_waiting(const struct crowd *crowd)
{
	uint32_t count = 0;

	for (unsigned i = 0; i < crowd->port.queue_count; i++)
		count += crowd->queues[i].tail - crowd->queues[i].head;
	return count;
}

static void write_move(struct crowd *crowd, uint32_t index, enum move move, struct rte_mbuf *m)
{
	static const uint8_t flags[] = { [CONNECT] = RTE_TCP_SYN_FLAG,
					 [SEND] = RTE_TCP_ACK_FLAG,
					 [ACKNOWLEDGE] = RTE_TCP_ACK_FLAG,
					 [CLOSE] = RTE_TCP_ACK_FLAG | RTE_TCP_FIN_FLAG };
	struct client *client = &crowd->clients[index];
	const struct client_segment segment = { .addr = address_of(index),
						.seq = client->snd_nxt,
						.ack = client->rcv_nxt,
						.flags = flags[move],
						.size = move == SEND ? MESSAGE_BYTES : 0,
						.fill = index };

	write_client_segment(m, &segment);
	client->snd_nxt += segment.size + (move == CONNECT || move == CLOSE);
	client->has_closed = move == CLOSE || (client->has_closed && move != CONNECT);
}

static uint16_t receive(struct mr_port *port, uint16_t index, struct rte_mbuf **frames,
			uint16_t room)
{
	struct crowd *crowd = MR_CONTAINER_OF(port, struct crowd, port);
	struct crowd_queue *queue = &crowd->queues[index];
	bool sends_arp = index == 0 && crowd->owed_arp;
	uint16_t count = RTE_MIN(queue->tail - queue->head + sends_arp, (uint32_t)room);

	if (!count)
		return 0;

	uint64_t start = rte_rdtsc_precise();

	must(rte_pktmbuf_alloc_bulk(queue->pool, frames, count), "get mbufs");
	if (sends_arp) {
		write_gateway_arp(frames[0], crowd->owed_arp);
		crowd->owed_arp = 0;
	}
	for (unsigned i = sends_arp; i < count; i++, queue->head++)
		write_move(crowd, queue->moves[queue->head % MOST_MOVES].client,
			   queue->moves[queue->head % MOST_MOVES].move, frames[i]);
	/* A NIC's writes do not hold up the loop's own. */
	rte_mb();
	queue->own_cycles += rte_rdtsc_precise() - start;
	return count;
}

static void take_payload(struct crowd *crowd, uint32_t index, uint32_t seq, const uint8_t *bytes,
			 uint32_t len)
{
	struct client *client = &crowd->clients[index];
	uint8_t wanted[MESSAGE_BYTES];

	memset(wanted, (uint8_t)index, sizeof(wanted));
	if (len != sizeof(wanted) || memcmp(bytes, wanted, sizeof(wanted)) != 0) {
		crowd->tally.errors++;
	} else if (seq == client->rcv_nxt) {
		client->rcv_nxt += len;
		crowd->tally.echoes++;
		if (!crowd->delays_acks)
			crowd_tell(crowd, index, ACKNOWLEDGE);
	} else {
		crowd->tally.errors += seq + len != client->rcv_nxt;
		crowd->tally.repeats++;
		crowd_tell(crowd, index, ACKNOWLEDGE);
	}
}

static void take_segment(struct crowd *crowd, uint32_t index, const struct frame *frame)
{
	struct client *client = &crowd->clients[index];
	uint32_t seq = rte_be_to_cpu_32(frame->tcp.sent_seq), header_len = frame->tcp.data_off >> 2;
	uint32_t len = rte_be_to_cpu_16(frame->ip.total_length) - sizeof(frame->ip) - header_len;

	if (frame->tcp.tcp_flags & RTE_TCP_RST_FLAG) {
		crowd->tally.resets++;
	} else if (frame->tcp.tcp_flags & RTE_TCP_SYN_FLAG) {
		client->rcv_nxt = seq + 1;
		crowd->tally.accepts++;
		crowd_tell(crowd, index, SEND);
	} else if (len) {
		take_payload(crowd, index, seq, (const uint8_t *)&frame->tcp + header_len, len);
	} else if (frame->tcp.tcp_flags & RTE_TCP_FIN_FLAG) {
		crowd->tally.errors += seq != client->rcv_nxt++;
		crowd->tally.closes++;
		crowd_tell(crowd, index, client->has_closed ? ACKNOWLEDGE : CLOSE);
	} else if (seq + 1 == client->rcv_nxt) {
		crowd->tally.probes++;
		if (!crowd->ignores_probes)
			crowd_tell(crowd, index, ACKNOWLEDGE);
	}
}

static void take_frame(struct crowd *crowd, const struct frame *frame)
{
	const struct rte_arp_hdr *arp = (const struct rte_arp_hdr *)&frame->ip;

	if (frame->ether.ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4)) {
		uint32_t index = (rte_be_to_cpu_32(frame->ip.dst_addr) - FIRST_ADDR) / ADDRESS_STEP;

		if (index < crowd->count)
			take_segment(crowd, index, frame);
		else
			crowd->tally.errors++;
	} else if (arp->arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST) &&
		   arp->arp_data.arp_tip == RTE_BE32(GATEWAY_ADDR)) {
		crowd->owed_arp = RTE_ARP_OP_REPLY;
	}
}

static uint16_t transmit(struct mr_port *port, uint16_t index, struct rte_mbuf **frames,
			 uint16_t count)
{
	struct crowd *crowd = MR_CONTAINER_OF(port, struct crowd, port);
	uint64_t start = rte_rdtsc_precise();

	for (unsigned i = 0; i < count; i++)
		take_frame(crowd, rte_pktmbuf_mtod(frames[i], const struct frame *));
	rte_pktmbuf_free_bulk(frames, count);
	crowd->queues[index].own_cycles += rte_rdtsc_precise() - start;
	return count;
}

static struct mr_ip_addr mapped(uint32_t v4)
{
	return (struct mr_ip_addr){ .bytes = {
					    [10] = 0xff, 0xff, v4 >> 24, v4 >> 16, v4 >> 8, v4 } };
}

struct crowd *crowd_create(uint32_t count, unsigned queue_count, const struct mr_steering *steering)
{
	const struct mr_ip_addr server = mapped(SERVER_ADDR);
	size_t bytes = RTE_ALIGN_CEIL(sizeof(struct crowd) + count * sizeof(struct client),
				      (size_t)getpagesize());
	struct crowd *crowd = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	must(crowd == MAP_FAILED ? -ENOMEM : 0, "make the clients");
	crowd->port = (struct mr_port){ .receive = receive,
					.transmit = transmit,
					.queue_count = queue_count,
					.mtu = RTE_ETHER_MTU,
					.mac = server_mac };
	crowd->bytes = bytes;
	crowd->count = count;
	crowd->owed_arp = RTE_ARP_OP_REQUEST;
	for (uint32_t i = 0; queue_count > 1 && i < count; i++) {
		const struct mr_ip_addr remote = mapped(address_of(i));

		crowd->clients[i].queue = mr_steering_owner(
			steering, &remote, &server, RTE_BE16(CLIENT_PORT), RTE_BE16(SERVER_PORT));
	}
	return crowd;
}

void crowd_destroy(struct crowd *crowd)
{
	munmap(crowd, crowd->bytes);
}

static void print_tally(const char *label, const struct tally *tally)
{
	fprintf(stderr,
		"  %s %" PRIu64 " accepts, %" PRIu64 " echoes, %" PRIu64 " repeats, %" PRIu64
		" probes, %" PRIu64 " closes, %" PRIu64 " resets, %" PRIu64 " errors\n",
		label, tally->accepts, tally->echoes, tally->repeats, tally->probes, tally->closes,
		tally->resets, tally->errors);
}

void crowd_expect(struct crowd *crowd, const char *when, struct tally wanted)
{
	if (memcmp(&crowd->tally, &wanted, sizeof(wanted)) != 0) {
		fprintf(stderr, "the server did not do as expected: %s\n", when);
		print_tally("wanted", &wanted);
		print_tally("found ", &crowd->tally);
		exit(EXIT_FAILURE);
	}
	crowd->tally = (struct tally){ 0 };
}
