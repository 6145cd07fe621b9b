/*
 * Takes one loop's connections through their lives, all together, and prints a line for each
 * phase: its name, a tab, and the nanoseconds of each turn. The clock is virtual, so every run
 * does the same work in the same turn.
 *
 * usage: turns EAL-ARGUMENTS -- CONNECTIONS
 */
#include <errno.h>
#include <stdlib.h>

#include <rte_arp.h>
#include <rte_cycles.h>

#include "base/random.h"
#include "executors/measure.h"
#include "server.h"
#include "stack/stack.h"

enum { TURN_NS = 10000, QUIET_TURNS = 1000, MOST_WAITING = 4 * MR_BURST, EMPTY_LOOP_S = 1 };
enum { RTO_S = 5, KEEPALIVE_S = 1000, IDLE_TIMEOUT_S = 1200, TIME_WAIT_S = MR_TIME_WAIT_MS / 1000 };

static struct server server;
static uint64_t now_ns, conns;
static uint32_t *order;

static bool turn(void)
{
	now_ns += TURN_NS;

	uint64_t crowds = server.crowd->queues[0].own_cycles, start = rte_rdtsc_precise();
	bool worked = server_turn(&server, 0, now_ns);
	uint64_t cycles = rte_rdtsc_precise() - start;

	printf(" %.0f", cycles_to_ns(cycles - (server.crowd->queues[0].own_cycles - crowds)));
	return worked;
}

static void run_until_quiet(void)
{
	for (unsigned quiet = 0; quiet < QUIET_TURNS;)
		quiet = turn() ? 0 : quiet + 1;
}

/* In a new order each time, so that memory is not freed in the order that it was taken. */
static void have_some(uint32_t count, enum move move)
{
	static struct mr_random random = { 1 };

	for (uint32_t i = 0; i < count; i++) {
		uint32_t other = i + mr_random_below(&random, count - i), client = order[other];

		order[other] = order[i];
		order[i] = client;
		crowd_tell(server.crowd, client, move);
		while (crowd_waiting(server.crowd) >= MOST_WAITING)
			turn();
	}
	run_until_quiet();
}

static void have_all(enum move move)
{
	have_some(conns, move);
}

/* In one step, so that every deadline within it falls due in the same turn. */
static void let_pass(unsigned seconds)
{
	now_ns += seconds * MR_NS_PER_SEC;
	server.crowd->owed_arp = RTE_ARP_OP_REQUEST;
	run_until_quiet();
}

static const struct mr_flows *flows(void)
{
	return &server.net->stacks[0]->flows;
}

static struct tally open_all(void)
{
	have_all(CONNECT);
	return (struct tally){ .accepts = conns, .echoes = conns };
}

static struct tally sit_idle(void)
{
	for (unsigned i = 0; i < 10; i++)
		let_pass(KEEPALIVE_S / 20);
	return (struct tally){ 0 };
}

static struct tally probe(void)
{
	let_pass(KEEPALIVE_S / 2 + 10);
	return (struct tally){ .probes = conns };
}

static struct tally retransmit(void)
{
	server.crowd->delays_acks = true;
	have_all(SEND);
	server.crowd->delays_acks = false;
	let_pass(RTO_S + 1);
	return (struct tally){ .echoes = conns, .repeats = conns };
}

/* Each idle timer fires, finds that there has been traffic since, and starts again. */
static struct tally restart_timers(void)
{
	let_pass(IDLE_TIMEOUT_S - KEEPALIVE_S);
	must(mr_loop_stats(server.loops[0]).timers_pending == conns ? 0 : -EPROTO, "keep timers");
	return (struct tally){ 0 };
}

static struct tally time_out(void)
{
	/* This puts off the keepalives, and is not traffic to the handler. */
	have_all(ACKNOWLEDGE);
	let_pass(KEEPALIVE_S - 1);
	return (struct tally){ .closes = conns };
}

static struct tally expire_time_wait(void)
{
	must(flows()->wait_count == flows()->wait_capacity ? 0 : -EPROTO, "fill TIME-WAIT");
	let_pass(TIME_WAIT_S + 1);
	must(flows()->wait_count ? -EPROTO : 0, "empty TIME-WAIT");
	return (struct tally){ 0 };
}

static struct tally reconnect_half(void)
{
	uint32_t half = conns / 2;

	have_all(ACKNOWLEDGE);
	have_some(half, CLOSE);
	have_some(half, CONNECT);
	return (struct tally){ .closes = half, .accepts = half, .echoes = half };
}

static struct tally give_up(void)
{
	server.crowd->ignores_probes = true;
	let_pass(KEEPALIVE_S + 1);
	let_pass(100);
	return (struct tally){ .probes = conns, .resets = conns };
}

static struct tally shut_down(void)
{
	mr_loop_shutdown_gracefully(server.loops[0], 100 * MR_NS_PER_SEC, 100 * MR_NS_PER_SEC,
				    NULL);
	run_until_quiet();
	return (struct tally){ .closes = conns };
}

/* What the machine does to a loop that does nothing. */
static uint64_t longest_empty_turn(void)
{
	uint64_t then = rte_rdtsc(), end = then + EMPTY_LOOP_S * rte_get_tsc_hz(), longest = 0;

	for (uint64_t now = then; now < end; then = now, now = rte_rdtsc())
		longest = RTE_MAX(longest, now - then);
	return longest;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		struct tally (*run)(void);
	} phases[] = {
		{ "open", open_all },
		{ "idle", sit_idle },
		{ "keepalive", probe },
		{ "retransmit", retransmit },
		{ "idle timers restart", restart_timers },
		{ "idle timeout, close", time_out },
		{ "TIME-WAIT expires", expire_time_wait },
		{ "open", open_all },
		{ "half reconnect", reconnect_half },
		{ "peers vanish", give_up },
		{ "open", open_all },
		{ "graceful shutdown", shut_down },
	};

	conns = strtoul(start_eal(argc, argv, 1)[0], NULL, 10);
	order = calloc(conns, sizeof(*order));
	must(order ? 0 : -ENOMEM, "order the clients");
	for (uint32_t i = 0; i < conns; i++)
		order[i] = i;
	server_start(&server, &(struct server_options){
				      .loop_count = 1,
				      .clients = conns,
				      .max_conns = conns,
				      .idle_timeout_ns = IDLE_TIMEOUT_S * MR_NS_PER_SEC,
				      .tcp = { .rto_min_ms = RTO_S * 1000,
					       .keepalive_idle_ms = KEEPALIVE_S * 1000,
					       .keepalive_probes = 1 },
			      });
	for (size_t i = 0; i < RTE_DIM(phases); i++) {
		printf("%s\t", phases[i].name);
		crowd_expect(server.crowd, phases[i].name, phases[i].run());
		putchar('\n');
	}
	server_stop(&server);
	printf("empty loop\t%.0f\n", cycles_to_ns(longest_empty_turn()));
	return EXIT_SUCCESS;
}
