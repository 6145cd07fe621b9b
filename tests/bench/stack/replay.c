/*
 * Prints the nanoseconds that the stack and an echo handler spend on each message, with no driver.
 *
 * usage: replay EAL-ARGUMENTS -- CONNECTIONS SIZE plain|linux ADDRESS-STEP SECONDS
 * CONNECTIONS is a multiple of MR_BURST.
 */
#include <stdio.h>
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_eal.h>

#include <millrace/loop.h>

#include "clients.h"
#include "stack/setup.h"

#define TURN_NS 1000
#define TURNS_PER_SAMPLE 2000

static void echo_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	if (mr_write(ctx, buf) < 0)
		mr_abort(ctx);
}

static const struct mr_handler echo = { .on_read = echo_read, .on_read_complete = mr_flush };

static struct mr_loop *serve(struct clients *clients, struct mr_net **net)
{
	struct mr_net_address address = { 0 };
	struct mr_net_route route = { 0 };
	const struct mr_net_options options = {
		&address, 1, &route, 1, clients->count + 4096, .tcp.rto_min_ms = 5000
	};
	const struct mr_net_setup setup = {
		.options = &options,
		.ports = { &clients->port },
		.port_count = 1,
		.loops = &(struct mr_net_loop_setup){ clients->pool, 8192, SOCKET_ID_ANY, 0 },
		.loop_count = 1,
		.secret = { 1, 2 },
	};
	const struct mr_listen_options listen = { .local.port = SERVER_PORT, .handler = &echo };
	struct mr_loop *loop;

	mr_ip_prefix_parse(&address.addr, &address.prefix_len, SERVER_PREFIX);
	mr_ip_addr_parse(&route.destination, "0.0.0.0");
	mr_ip_addr_parse(&route.gateway, GATEWAY);
	if (mr_net_create(net, &setup) < 0 ||
	    mr_loop_create(&loop, &(struct mr_loop_options){ .io = mr_net_io(*net, 0),
							     .placement = MR_LOOP_STEPPED }) < 0)
		return NULL;
	mr_net_attach(*net, 0, loop);
	return mr_listen(*net, &listen, NULL) < 0 ? NULL : loop;
}

static double sample_ns(struct mr_loop *loop, struct clients *clients)
{
	uint64_t echoes = clients->echoes, start = rte_rdtsc() - clients->own_cycles;

	for (unsigned i = 0; i < TURNS_PER_SAMPLE; i++)
		mr_loop_turn(loop, mr_loop_now_ns(loop) + TURN_NS);
	return (double)(rte_rdtsc() - clients->own_cycles - start) * 1e9 /
	       (double)rte_get_tsc_hz() / (double)(clients->echoes - echoes);
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
	static double samples[1000];
	int used = rte_eal_init(argc, argv);

	if (used < 0 || argc - used != 6)
		return 2;
	argv += used;

	struct clients clients = {
		.pool = rte_pktmbuf_pool_create("frames", 16383, 256, MR_MBUF_PRIVATE_BYTES,
						RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY),
		.count = strtoul(argv[1], NULL, 10),
		.size = strtoul(argv[2], NULL, 10),
		.like_linux = strcmp(argv[3], "linux") == 0,
		.address_step = strtoul(argv[4], NULL, 10),
	};
	struct mr_net *net;
	struct mr_loop *loop =
		clients.pool && clients_start(&clients) ? serve(&clients, &net) : NULL;
	size_t count = 0;

	while (loop && clients.echoes < 3 * (uint64_t)clients.count && !clients.errors)
		sample_ns(loop, &clients);

	uint64_t end = rte_rdtsc() + (uint64_t)(strtod(argv[5], NULL) * (double)rte_get_tsc_hz());

	while (loop && count < RTE_DIM(samples) && (!count || rte_rdtsc() < end))
		samples[count++] = sample_ns(loop, &clients);
	qsort(samples, count, sizeof(*samples), compare);
	printf("%.1f\n", samples[count / 2]);
	clients_stop(&clients);
	return !loop || clients.errors;
}
