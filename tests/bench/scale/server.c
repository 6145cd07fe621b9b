#include "server.h"

#include <errno.h>

#include <rte_cycles.h>
#include <rte_eal.h>

#include <millrace/handlers.h>

#include "executors/measure.h"
#include "stack/client_frames.h"
#include "stack/setup.h"

enum { WORKER_MBUFS = 2047, MASTER_MBUFS = 32767, POOL_CACHE_MBUFS = 256 };

static void add_timeouts(struct mr_ctx *ctx)
{
	static const struct mr_handler session = { .state_bytes = 32 };
	const struct server_options *options = mr_ctx_arg(ctx);
	const struct mr_timeouts timeouts = { .idle_ns = options->idle_timeout_ns };

	if (!timeouts.idle_ns)
		return;
	must(mr_timeouts_add(ctx, MR_FIRST, &timeouts, NULL), "add timeouts");
	must(mr_handler_add(ctx, MR_LAST, &session, NULL, NULL), "add a handler");
}

static void echo_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	must(mr_write(ctx, buf), "echo");
}

static void expect_end(struct mr_ctx *ctx __rte_unused, int error)
{
	must(error == -ETIMEDOUT || error == -ESHUTDOWN ? 0 : error, "keep a connection");
}

static const struct mr_handler echo = {
	.on_open = add_timeouts,
	.on_read = echo_read,
	.on_read_complete = mr_flush,
	.on_error = expect_end,
};

static bool is_client(void *arg __rte_unused, const struct mr_endpoint *remote)
{
	return remote->port == CLIENT_PORT;
}

char **start_eal(int argc, char **argv, int count)
{
	int used = rte_eal_init(argc, argv);

	must(used < 0 || argc - used != count + 1 ? -EINVAL : 0,
	     "start; run this through scripts/bench");
	return argv + used + 1;
}

static struct rte_mempool *make_pool(unsigned loop)
{
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "frames%u", loop);

	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		name, loop == MR_MASTER ? MASTER_MBUFS : WORKER_MBUFS, POOL_CACHE_MBUFS,
		MR_MBUF_PRIVATE_BYTES, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);

	must(pool ? 0 : -ENOMEM, "make a pool");
	return pool;
}

static void create_net(struct server *server)
{
	struct mr_net_loop_setup loops[MOST_LOOPS];
	struct mr_net_address address = { 0 };
	struct mr_net_route route = { 0 };
	const struct mr_net_options options = {
		&address, 1, &route, 1, server->options.max_conns, .tcp = server->options.tcp
	};
	const struct mr_net_setup setup = { .options = &options,
					    .ports = { &server->crowd->port },
					    .port_count = 1,
					    .steering = server->steering,
					    .loops = loops,
					    .loop_count = server->options.loop_count,
					    .secret = { 1, 2 } };

	mr_ip_prefix_parse(&address.addr, &address.prefix_len, SERVER_PREFIX);
	mr_ip_addr_parse(&route.destination, "0.0.0.0");
	mr_ip_addr_parse(&route.gateway, GATEWAY);
	for (unsigned i = 0; i < setup.loop_count; i++) {
		server->pools[i] = server->crowd->queues[i].pool = make_pool(i);
		loops[i] = (struct mr_net_loop_setup){ server->pools[i], 0, SOCKET_ID_ANY, i };
	}
	must(mr_net_create(&server->net, &setup), "make the network");
}

void server_start(struct server *server, const struct server_options *options)
{
	unsigned count = options->loop_count;
	const struct mr_listen_options listen = { .local.port = SERVER_PORT,
						  .handler = &echo,
						  .arg = &server->options,
						  .admit = options->has_admit_callback ? is_client
										       : NULL,
						  .max_conns = options->listeners_max_conns };

	must(count < 1 || count > MOST_LOOPS ? -EINVAL : 0, "have so many loops");
	*server = (struct server){ *options,
				   .steering = mr_steering_create(count, (uint64_t[]){ 3, 4 }) };
	must(server->steering ? 0 : -ENOMEM, "make the steering table");
	server->crowd = crowd_create(options->clients, options->has_one_queue ? 1 : count,
				     server->steering);
	create_net(server);
	for (unsigned i = 0; i < count; i++) {
		const struct mr_loop_options loop = { .io = mr_net_io(server->net, i),
						      .placement = MR_LOOP_STEPPED };

		must(mr_loop_create(&server->loops[i], &loop), "make a loop");
		mr_net_attach(server->net, i, server->loops[i]);
	}
	must(mr_listen(server->net, &listen, NULL), "listen");
}

void server_stop(struct server *server)
{
	unsigned count = server->options.loop_count;

	for (unsigned i = 0; i < count; i++) {
		mr_loop_shutdown(server->loops[i]);
		server_turn(server, i, 0);
	}
	for (unsigned i = 0; i < count; i++)
		mr_loop_destroy(server->loops[i]);
	must(mr_net_destroy(server->net), "end the network");
	for (unsigned i = 0; i < count; i++) {
		must(rte_mempool_full(server->pools[i]) ? 0 : -EBUSY, "get every mbuf back");
		rte_mempool_free(server->pools[i]);
	}
	crowd_destroy(server->crowd);
	mr_steering_destroy(server->steering);
}

bool server_turn(struct server *server, unsigned loop, uint64_t now_ns)
{
	/* This picks its cache in each pool. */
	RTE_PER_LCORE(_lcore_id) = loop;
	return mr_loop_turn(server->loops[loop], now_ns);
}

uint64_t server_time_turn(struct server *server, unsigned loop, uint64_t now_ns)
{
	const uint64_t *crowds = &server->crowd->queues[loop].own_cycles;
	uint64_t start = rte_rdtsc_precise() - *crowds;

	return server_turn(server, loop, now_ns) ? rte_rdtsc_precise() - *crowds - start : 0;
}

uint64_t server_counted(const struct server *server, enum mr_counter counter)
{
	struct mr_counters counters;
	uint64_t total = 0;

	for (unsigned i = 0; i < server->options.loop_count; i++) {
		mr_net_read_counters(server->net, i, &counters);
		total += counters.values[counter];
	}
	return total;
}

double cycles_to_ns(uint64_t cycles)
{
	return (double)cycles * 1e9 / (double)rte_get_tsc_hz();
}
