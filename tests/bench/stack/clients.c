#include "clients.h"

#include <stdlib.h>

#include <rte_cycles.h>

#include "base/random.h"

struct client {
	uint32_t snd_nxt, rcv_nxt; /* rcv_nxt is 0 until the SYN-ACK */
};

static void write_segment(struct clients *clients, uint32_t index, struct rte_mbuf *m)
{
	/* Timestamps; and in a SYN also MSS 1460, SACK and a window shift of 7. */
	static const uint8_t options[] = { 1, 1, 8, 10, 0, 0, 0, 1, 0, 0, 0, 0,
					   1, 1, 4, 2,	1, 3, 3, 7, 2, 4, 5, 180 };
	struct client *client = &clients->all[index];
	bool is_syn = !client->rcv_nxt;
	size_t skipped = clients->like_linux ? 0 : is_syn ? 20 : 12;
	const struct client_segment segment = {
		.addr = FIRST_ADDR + index * clients->address_step,
		.seq = client->snd_nxt,
		.ack = client->rcv_nxt,
		.flags = is_syn ? RTE_TCP_SYN_FLAG : RTE_TCP_ACK_FLAG,
		.options = options + skipped,
		.options_len = (is_syn ? sizeof(options) : 12) - skipped,
		.size = is_syn ? 0 : clients->size,
		.fill = index,
	};

	write_client_segment(m, &segment);
	client->snd_nxt += is_syn ? 1 : segment.size;
}

static uint16_t receive(struct mr_port *port, uint16_t queue __rte_unused, struct rte_mbuf **frames,
			uint16_t room)
{
	struct clients *clients = MR_CONTAINER_OF(port, struct clients, port);
	uint64_t start = rte_rdtsc_precise();
	uint16_t count = clients->knows_gateway ? RTE_MIN(clients->count, (uint32_t)room) : 1;

	if (rte_pktmbuf_alloc_bulk(clients->pool, frames, count) < 0) {
		clients->errors++;
		return 0;
	}
	for (unsigned i = 0; i < count && clients->knows_gateway; i++) {
		/* Each connects and sends at its next turn, so few handshakes are open at once. */
		uint32_t turn = clients->next_turn++, pair = 2 * count;
		uint32_t opening = turn / pair * count + turn % count;

		/* Opened in one order and served in another, as real clients are. */
		write_segment(clients,
			      turn < 2 * clients->count ? opening
							: clients->turns[turn % clients->count],
			      frames[i]);
	}
	if (!clients->knows_gateway)
		write_gateway_arp(frames[0], RTE_ARP_OP_REQUEST);
	clients->knows_gateway = true;
	clients->own_cycles += rte_rdtsc_precise() - start;
	return count;
}

static void take_reply(struct clients *clients, const struct frame *frame)
{
	uint32_t index =
		(rte_be_to_cpu_32(frame->ip.dst_addr) - FIRST_ADDR) / clients->address_step;
	struct client *client = &clients->all[index];
	uint32_t seq = rte_be_to_cpu_32(frame->tcp.sent_seq), header_len = frame->tcp.data_off >> 2;
	uint32_t len = rte_be_to_cpu_16(frame->ip.total_length) - sizeof(frame->ip) - header_len;

	if (frame->tcp.tcp_flags & RTE_TCP_SYN_FLAG) {
		client->rcv_nxt = seq + 1;
		clients->opened++;
	} else if (seq == client->rcv_nxt && len == clients->size &&
		   ((const uint8_t *)&frame->tcp)[header_len + len - 1] == (uint8_t)index) {
		client->rcv_nxt += len;
		clients->echoes++;
	} else {
		clients->errors++;
	}
}

static uint16_t transmit(struct mr_port *port, uint16_t queue __rte_unused,
			 struct rte_mbuf **frames, uint16_t count)
{
	struct clients *clients = MR_CONTAINER_OF(port, struct clients, port);
	uint64_t start = rte_rdtsc_precise();

	for (unsigned i = 0; i < count; i++) {
		const struct frame *frame = rte_pktmbuf_mtod(frames[i], const struct frame *);

		if (frame->ether.ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4))
			take_reply(clients, frame);
	}
	rte_pktmbuf_free_bulk(frames, count);
	clients->own_cycles += rte_rdtsc_precise() - start;
	return count;
}

bool clients_start(struct clients *clients)
{
	struct mr_random random = { 1 };

	clients->port = (struct mr_port){ .receive = receive,
					  .transmit = transmit,
					  .queue_count = 1,
					  .mtu = RTE_ETHER_MTU,
					  .mac = server_mac };
	clients->all = calloc(clients->count, sizeof(*clients->all));
	clients->turns = calloc(clients->count, sizeof(*clients->turns));
	for (uint32_t i = 0; clients->turns && i < clients->count; i++) {
		uint32_t other = mr_random_below(&random, i + 1);

		clients->turns[i] = clients->turns[other];
		clients->turns[other] = i;
	}
	return clients->all && clients->turns;
}

void clients_stop(struct clients *clients)
{
	free(clients->all);
	free(clients->turns);
}
