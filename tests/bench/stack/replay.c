/*
 * Prints the nanoseconds that the stack and an echo handler spend on each message, with no driver:
 * in all, then in each stage.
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

/* A burst goes through each before the next, so the handler sees where one ends. */
enum stage { FINDING, INPUT, OUTPUT, STAGES };

struct sample {
	double total_ns, stage_ns[STAGES];
};

static struct {
	const struct clients *clients;
	enum stage stage;
	uint64_t began, cycles[STAGES];
} watch;

static __rte_noinline void begin_stage(enum stage stage)
{
	uint64_t now = rte_rdtsc_precise() - watch.clients->own_cycles;

	watch.cycles[watch.stage] += now - watch.began;
	watch.began = now;
	watch.stage = stage;
}

static void echo_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	if (unlikely(watch.stage != INPUT))
		begin_stage(INPUT);
	if (mr_write(ctx, buf) < 0)
		mr_abort(ctx);
}

static void echo_flush(struct mr_ctx *ctx)
{
	if (unlikely(watch.stage != OUTPUT))
		begin_stage(OUTPUT);
	mr_flush(ctx);
}

static const struct mr_handler echo = { .on_read = echo_read, .on_read_complete = echo_flush };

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

static struct sample take_sample(struct mr_loop *loop, struct clients *clients)
{
	uint64_t echoes = clients->echoes;
	struct sample sample = { 0 };

	watch.clients = clients;
	begin_stage(FINDING);
	memset(watch.cycles, 0, sizeof(watch.cycles));
	for (unsigned i = 0; i < TURNS_PER_SAMPLE; i++) {
		mr_loop_turn(loop, mr_loop_now_ns(loop) + TURN_NS);
		begin_stage(FINDING);
	}
	for (unsigned i = 0; i < STAGES; i++) {
		sample.stage_ns[i] = (double)watch.cycles[i] * 1e9 / (double)rte_get_tsc_hz() /
				     (double)(clients->echoes - echoes);
		sample.total_ns += sample.stage_ns[i];
	}
	return sample;
}

static int compare(const void *a, const void *b)
{
	const struct sample *first = a, *second = b;

	return (first->total_ns > second->total_ns) - (first->total_ns < second->total_ns);
}

int main(int argc, char **argv)
{
	static struct sample samples[1000];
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
		take_sample(loop, &clients);

	uint64_t end = rte_rdtsc() + (uint64_t)(strtod(argv[5], NULL) * (double)rte_get_tsc_hz());

	while (loop && count < RTE_DIM(samples) && (!count || rte_rdtsc() < end))
		samples[count++] = take_sample(loop, &clients);
	qsort(samples, count, sizeof(*samples), compare);

	const struct sample *median = &samples[count / 2];

	printf("%.1f %.1f %.1f %.1f\n", median->total_ns, median->stage_ns[FINDING],
	       median->stage_ns[INPUT], median->stage_ns[OUTPUT]);
	clients_stop(&clients);
	return !loop || clients.errors;
}
