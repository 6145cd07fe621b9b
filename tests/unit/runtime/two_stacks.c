/* Two complete stacks in one process, joined by real net_ring ports. */
#include "support/check.h"

#include <string.h>

#include <rte_eth_ring.h>

#include <millrace/loop.h>

#include "runtime/host.h"
#include "support/eal.h"

#define MAX_LOOPS 3
#define TURN_NS (20 * MR_NS_PER_US)
#define STREAM_BYTES 300000
#define STREAMS 8

struct stack {
	struct mr_host host;
	struct mr_loop *loops[MAX_LOOPS];
	unsigned loop_count;
};

struct client {
	struct mr_task start;
	enum mr_protocol protocol;
	size_t len, echoed;
	bool closed;
};

static struct stack stacks[2];
static struct rte_ring *rings[2];
static uint8_t message[STREAM_BYTES];
static uint64_t now_ns;

static void open_stack(unsigned side, const char *prefix, unsigned loop_count, uint16_t mtu)
{
	struct stack *stack = &stacks[side];
	struct mr_net_address address = { 0 };
	const struct mr_net_options options = { &address, 1, .max_conns = 64,
						.buffer_bytes = 8 << 20 };
	int id = rte_eth_from_rings(side ? "b" : "a", &rings[side], 1, &rings[!side], 1, 0);
	const struct mr_host_setup setup = {
		&options, { id }, 1, .loop_count = loop_count, .device.mtu = mtu
	};

	assert_true(id >= 0);
	assert_int_equal(mr_ip_prefix_parse(&address.addr, &address.prefix_len, prefix), 0);
	assert_int_equal(mr_host_open(&stack->host, &setup), 0);
	stack->loop_count = loop_count;
	for (unsigned i = 0; i < loop_count; i++) {
		const struct mr_loop_options loop = { .io = mr_net_io(stack->host.net, i),
						      .placement = MR_LOOP_STEPPED };

		assert_int_equal(mr_loop_create(&stack->loops[i], &loop), 0);
		mr_net_attach(stack->host.net, i, stack->loops[i]);
	}
}

static void turn_all(void)
{
	now_ns += TURN_NS;
	for (unsigned side = 0; side < 2; side++)
		for (unsigned i = 0; i < stacks[side].loop_count; i++)
			mr_loop_turn(stacks[side].loops[i], now_ns);
}

static void close_stacks_with_every_pool_full(void)
{
	for (unsigned side = 0; side < 2; side++)
		for (unsigned i = 0; i < stacks[side].loop_count; i++)
			mr_loop_shutdown(stacks[side].loops[i]);
	turn_all();
	for (unsigned side = 0; side < 2; side++) {
		for (unsigned i = 0; i < stacks[side].loop_count; i++)
			mr_loop_destroy(stacks[side].loops[i]);
		assert_int_equal(mr_host_close(&stacks[side].host), 0);
	}
	for (unsigned side = 0; side < 2; side++) {
		struct mr_buffer_census census = mr_host_free(&stacks[side].host);

		assert_int_not_equal(census.total, 0);
		assert_int_equal(census.missing, 0);
		rte_eal_hotplug_remove("vdev", side ? "net_ring_b" : "net_ring_a");
		rte_ring_free(rings[side]);
	}
}

static void echo(struct mr_ctx *ctx, struct mr_buf *buf)
{
	assert_int_equal(mr_write(ctx, buf), 0);
}

static void check_echo(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct client *client = mr_ctx_arg(ctx);

	assert_in_range(client->echoed + mr_buf_len(buf), 1, client->len);
	for (const struct mr_buf *part = buf; part; part = mr_buf_next_part(part)) {
		assert_memory_equal(mr_buf_data(part), message + client->echoed,
				    mr_buf_part_len(part));
		client->echoed += mr_buf_part_len(part);
	}
	mr_buf_free(buf);
	if (client->protocol == MR_UDP)
		mr_close(ctx);
}

static void on_error(struct mr_ctx *ctx, int error)
{
	(void)ctx;
	fail_msg("the client failed: %s", strerror(-error));
}

static void on_closed(struct mr_ctx *ctx)
{
	((struct client *)mr_ctx_arg(ctx))->closed = true;
}

static const char *server_endpoint;

static int start_client(struct mr_task *task)
{
	static const struct mr_handler handler = { .on_read = check_echo,
						   .on_error = on_error,
						   .on_closed = on_closed };
	struct client *client = MR_CONTAINER_OF(task, struct client, start);
	struct mr_connect_options options = { client->protocol, .handler = &handler,
					      .arg = client };
	struct mr_ctx *ctx;

	assert_int_equal(mr_endpoint_parse(&options.remote, server_endpoint), 0);
	assert_int_equal(mr_connect(&options, &ctx), 0);
	assert_int_equal(mr_write_bytes(ctx, message, client->len), 0);
	if (client->protocol == MR_TCP)
		mr_shutdown_output(ctx);
	return 0;
}

static void run_clients(enum mr_protocol protocol, size_t len, unsigned count)
{
	static const struct mr_handler server = { .on_read = echo, .on_read_complete = mr_flush };
	const struct mr_listen_options listen = { protocol, .local.port = 7, .handler = &server };
	struct client clients[STREAMS];
	uint64_t end_ns = now_ns + 10 * MR_NS_PER_SEC;

	assert_int_equal(mr_listen(stacks[1].host.net, &listen, NULL), 0);
	for (unsigned i = 0; i < count; i++) {
		unsigned worker =
			stacks[0].loop_count - 1 - i % mr_net_worker_count(stacks[0].host.net);

		clients[i] = (struct client){ { .run = start_client }, protocol, .len = len };
		assert_int_equal(mr_loop_execute(stacks[0].loops[worker], &clients[i].start), 0);
	}
	for (unsigned i = 0; i < count; i++) {
		while (!clients[i].closed && now_ns < end_ns)
			turn_all();
		assert_true(clients[i].closed);
		assert_int_equal(clients[i].echoed, len);
	}
}

static void talk(const char *client, const char *server, const char *endpoint, unsigned loop_count,
		 uint16_t mtu)
{
	struct mr_random random = test_random();

	for (size_t i = 0; i < sizeof(message); i++)
		message[i] = mr_random_next(&random);
	rings[0] = rte_ring_create("to_a", 512, SOCKET_ID_ANY, 0);
	rings[1] = rte_ring_create("to_b", 512, SOCKET_ID_ANY, 0);
	now_ns = 0;
	server_endpoint = endpoint;
	open_stack(0, client, loop_count, mtu);
	open_stack(1, server, loop_count, mtu);
	run_clients(MR_TCP, STREAM_BYTES, STREAMS);
	run_clients(MR_UDP, 20000, 2);
	assert_int_equal(mr_net_open_conns(stacks[0].host.net), 0);
	assert_int_equal(mr_net_open_conns(stacks[1].host.net), 0);
	close_stacks_with_every_pool_full();
}

static void one_loop_each_echoes_tcp_and_udp(void **state)
{
	(void)state;
	talk("192.0.2.1/24", "192.0.2.2/24", "192.0.2.2:7", 1, RTE_ETHER_MTU);
}

static void three_loops_share_one_queue(void **state)
{
	(void)state;
	talk("192.0.2.1/24", "192.0.2.2/24", "192.0.2.2:7", MAX_LOOPS, RTE_ETHER_MTU);
}

static void ipv6_crosses_in_jumbo_frames(void **state)
{
	(void)state;
	talk("2001:db8::1/64", "2001:db8::2/64", "[2001:db8::2]:7", 2, 9000);
}

/* Frames that were passed to a worker end up among its spares, and in its cache of the pool. */
static void strand_frames(struct rte_mempool *pool, unsigned lcore, struct mr_frames *frames)
{
	const struct rte_mempool_cache *cache = rte_mempool_default_cache(pool, lcore);
	unsigned own_lcore = rte_lcore_id();

	while (cache->len + 1 < cache->flushthresh) {
		struct rte_mbuf *m = rte_pktmbuf_alloc(pool);

		assert_non_null(m);
		RTE_PER_LCORE(_lcore_id) = lcore;
		mr_frame_free(frames, m);
		RTE_PER_LCORE(_lcore_id) = own_lcore;
	}
}

static void many_workers_cannot_strand_the_frames_that_one_queue_needs(void **state)
{
	enum { LOOPS = 24 };
	static struct mr_frames frames[LOOPS];
	struct rte_ring *ring = rte_ring_create("alone", 64, SOCKET_ID_ANY, 0);
	struct mr_net_address address = { 0 };
	const struct mr_net_options options = { &address, 1, .max_conns = 64 };
	struct mr_host_setup setup = { &options,
				       { rte_eth_from_ring(ring) },
				       1,
				       .loop_count = LOOPS,
				       .device.mtu = RTE_ETHER_MTU };
	struct mr_host *host = &stacks[0].host;

	(void)state;
	for (unsigned i = 0; i < LOOPS; i++)
		setup.lcores[i] = (rte_lcore_id() + i) % RTE_MAX_LCORE;
	assert_int_equal(mr_ip_prefix_parse(&address.addr, &address.prefix_len, "192.0.2.1/24"), 0);
	assert_int_equal(mr_host_open(host, &setup), 0);
	for (unsigned i = 1; i < LOOPS; i++)
		strand_frames(host->pools[0], setup.lcores[i], &frames[i]);

	unsigned needed =
		host->keepable + host->ports[0].rx_descriptors + host->ports[0].tx_descriptors;
	struct rte_mbuf **taken = test_calloc(needed, sizeof(*taken));

	assert_int_equal(rte_pktmbuf_alloc_bulk(host->pools[0], taken, needed), 0);
	rte_pktmbuf_free_bulk(taken, needed);
	test_free(taken);
	for (unsigned i = 1; i < LOOPS; i++)
		mr_frames_return_spares(&frames[i]);
	assert_int_equal(mr_host_close(host), 0);
	assert_int_equal(mr_host_free(host).missing, 0);
	rte_ring_free(ring);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_loop_each_echoes_tcp_and_udp),
		cmocka_unit_test(three_loops_share_one_queue),
		cmocka_unit_test(ipv6_crosses_in_jumbo_frames),
		cmocka_unit_test(many_workers_cannot_strand_the_frames_that_one_queue_needs),
	};

	return cmocka_run_group_tests(tests, test_eal_start, NULL);
}
