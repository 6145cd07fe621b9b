#include "hosts.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_cycles.h>

#include <millrace/loop.h>

#include "buf/frames.h"
#include "executors/measure.h"
#include "stack/setup.h"

/* The clock is virtual, so no timer runs out because the process was held up. */
#define TURN_NS 5000
#define RING_FRAMES 1024
#define POOL_MBUFS 12287
#define KEEPABLE_MBUFS 8192

struct host {
	struct mr_port port;
	struct rte_mempool *pool;
	struct mr_net *net;
	struct mr_loop *loop;
	struct rte_mbuf *sent[RING_FRAMES], *arrived[MR_BURST];
	unsigned sent_count, arrived_count;
};

struct hosts {
	struct host sides[SIDES];
	uint64_t now_ns, last_wall_ns;
};

static uint16_t receive(struct mr_port *port, uint16_t queue __rte_unused, struct rte_mbuf **frames,
			uint16_t room)
{
	struct host *host = MR_CONTAINER_OF(port, struct host, port);
	unsigned count = host->arrived_count <= room ? host->arrived_count : 0;

	memcpy(frames, host->arrived, count * sizeof(void *));
	host->arrived_count -= count;
	return count;
}

static uint16_t transmit(struct mr_port *port, uint16_t queue __rte_unused,
			 struct rte_mbuf **frames, uint16_t count)
{
	struct host *host = MR_CONTAINER_OF(port, struct host, port);

	count = RTE_MIN((unsigned)count, RING_FRAMES - host->sent_count);
	memcpy(host->sent + host->sent_count, frames, count * sizeof(void *));
	host->sent_count += count;
	return count;
}

/* The driver's part, which is done between turns. */
static void carry_burst(struct host *from, struct host *to)
{
	unsigned count = RTE_MIN(from->sent_count, MR_BURST - to->arrived_count);

	for (unsigned i = 0; i < count; i++) {
		struct rte_mbuf *copy = rte_pktmbuf_copy(from->sent[i], to->pool, 0, UINT32_MAX);

		must(copy ? 0 : -ENOBUFS, "receive");
		to->arrived[to->arrived_count++] = copy;
		rte_pktmbuf_free(from->sent[i]);
	}
	from->sent_count -= count;
	memmove(from->sent, from->sent + count, from->sent_count * sizeof(void *));
}

static void start(struct host *host, enum side side)
{
	static unsigned pools_made;
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "frames%u", pools_made++);
	host->pool = rte_pktmbuf_pool_create(name, POOL_MBUFS, 256, MR_MBUF_PRIVATE_BYTES,
					     RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	must(host->pool ? 0 : -ENOMEM, "make a pool");
	host->port = (struct mr_port){ .receive = receive,
				       .transmit = transmit,
				       .queue_count = 1,
				       .mtu = RTE_ETHER_MTU,
				       .mac = { { 2, 0, 0, 0, 0, 1 + side } } };

	struct mr_net_address address = { 0 };
	const struct mr_net_setup setup = {
		.options = &(struct mr_net_options){ &address, .address_count = 1 },
		.ports = { &host->port },
		.port_count = 1,
		.loops =
			&(struct mr_net_loop_setup){ host->pool, KEEPABLE_MBUFS, SOCKET_ID_ANY, 0 },
		.loop_count = 1,
		.secret = { 1, side },
	};

	mr_ip_prefix_parse(&address.addr, &address.prefix_len,
			   side == SERVER ? "10.0.0.1/24" : "10.0.0.2/24");
	must(mr_net_create(&host->net, &setup), "make a network");
	must(mr_loop_create(&host->loop, &(struct mr_loop_options){ .io = mr_net_io(host->net, 0),
								    .placement = MR_LOOP_STEPPED }),
	     "make a loop");
	mr_net_attach(host->net, 0, host->loop);
}

struct hosts *hosts_create(void)
{
	struct hosts *hosts = calloc(1, sizeof(*hosts));

	if (!hosts)
		exit(1);
	for (enum side side = 0; side < SIDES; side++)
		start(&hosts->sides[side], side);
	return hosts;
}

void hosts_destroy(struct hosts *hosts)
{
	for (struct host *host = hosts->sides; host < hosts->sides + SIDES; host++) {
		mr_loop_destroy(host->loop);
		must(mr_net_destroy(host->net), "return queue memory");
		rte_pktmbuf_free_bulk(host->sent, host->sent_count);
		rte_pktmbuf_free_bulk(host->arrived, host->arrived_count);
		must(rte_mempool_full(host->pool) ? 0 : -EBUSY, "return buffers");
	}
	free(hosts);
}

struct mr_net *hosts_net(const struct hosts *hosts, enum side side)
{
	return hosts->sides[side].net;
}

void hosts_take_turns(struct hosts *hosts, double busy_ns[SIDES])
{
	/* A loop on the real clock also lets a stream of tasks gather for about this long. */
	while (wall_ns() < hosts->last_wall_ns + TURN_NS)
		rte_pause();
	hosts->last_wall_ns = wall_ns();
	hosts->now_ns += TURN_NS;
	for (enum side side = 0; side < SIDES; side++) {
		carry_burst(&hosts->sides[!side], &hosts->sides[side]);

		uint64_t began = rte_rdtsc_precise();

		if (mr_loop_turn(hosts->sides[side].loop, hosts->now_ns))
			busy_ns[side] += (double)(rte_rdtsc_precise() - began) * 1e9 /
					 (double)rte_get_tsc_hz();
	}
}
