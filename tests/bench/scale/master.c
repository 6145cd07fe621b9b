/*
 * Times the master on one CPU, while all the workers take turns on another. Prints, as JSON, the
 * nanoseconds of the master and of the workers for each connection or echo, and how many the
 * master dealt with in a turn. Turns that found nothing to do are left out.
 *
 * usage: master EAL-ARGUMENTS -- admit|callback|refuse|echo|steer LOOPS WORKERS-CPU SECONDS
 */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "executors/measure.h"
#include "server.h"
#include "stack/setup.h"

enum { CLIENTS_PER_WORKER = 4 * MR_BURST, MOST_ROUNDS = 100000, MOST_STEERED = 8 * MR_BURST };

struct effort {
	_Atomic uint64_t cycles, turns;
} __rte_cache_aligned;

static struct server server;
static struct effort master, workers;
static uint64_t began_ns;
static atomic_bool is_over;
/* The crowd is played by whichever thread has the queues that it uses. */
static void (*turn_here)(void), (*turn_there)(void);

static void turn(unsigned loop, struct effort *effort)
{
	uint64_t cycles = server_time_turn(&server, loop, mr_now_ns() - began_ns);

	if (!cycles)
		return;
	atomic_store_explicit(&effort->cycles, effort->cycles + cycles, memory_order_relaxed);
	atomic_store_explicit(&effort->turns, effort->turns + 1, memory_order_relaxed);
}

static void turn_master(void)
{
	turn(MR_MASTER, &master);
}

static void turn_workers(void)
{
	for (unsigned i = MR_MASTER + 1; i < server.options.loop_count; i++)
		turn(i, &workers);
}

static void *spin(void *arg)
{
	while (!is_over)
		turn_there();
	return arg;
}

static pthread_t start_other_thread(unsigned cpu)
{
	pthread_t thread;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	must(-pthread_create(&thread, NULL, spin, NULL), "start a thread");
	must(-pthread_setaffinity_np(thread, sizeof(cpus), &cpus), "place a thread");
	return thread;
}

/* Has clients up to end make a move, and waits until the server has answered each. */
static void have_all(uint32_t first, uint32_t end, enum move move, const uint64_t *answers)
{
	uint64_t give_up_ns = mr_now_ns() + 10 * MR_NS_PER_SEC, wanted = *answers + end - first;
	/* Only a port with one queue can overrun a ring between loops. */
	uint32_t most_unanswered = server.options.has_one_queue ? MOST_STEERED : end;

	while ((*answers < wanted || crowd_waiting(server.crowd)) && mr_now_ns() < give_up_ns) {
		while (first < end && wanted - *answers - (end - first) < most_unanswered)
			crowd_tell(server.crowd, first++, move);
		turn_here();
	}
}

static void connect_from(uint32_t first, uint32_t count)
{
	have_all(first, first + count, CONNECT, &server.crowd->tally.echoes);
	crowd_expect(server.crowd, "connect", (struct tally){ .accepts = count, .echoes = count });
}

static uint32_t admit(void)
{
	uint32_t count = server.options.clients;

	connect_from(0, count);
	have_all(0, count, CLOSE, &server.crowd->tally.closes);
	crowd_expect(server.crowd, "close", (struct tally){ .closes = count });
	return count;
}

static uint32_t refuse(void)
{
	uint32_t held = server.options.listeners_max_conns, count = server.options.clients - held;

	have_all(held, held + count, CONNECT, &server.crowd->tally.resets);
	crowd_expect(server.crowd, "refuse", (struct tally){ .resets = count });
	return count;
}

static uint32_t echo(void)
{
	uint32_t count = server.options.clients;

	have_all(0, count, SEND, &server.crowd->tally.echoes);
	crowd_expect(server.crowd, "echo", (struct tally){ .echoes = count });
	return count;
}

static void measure(uint32_t (*round)(void), double seconds)
{
	static double master_ns[MOST_ROUNDS], workers_ns[MOST_ROUNDS], bursts[MOST_ROUNDS];
	uint64_t end_ns = mr_now_ns() + (uint64_t)(seconds * 1e9);
	size_t rounds = 0;

	for (; rounds < 3 || (rounds < MOST_ROUNDS && mr_now_ns() < end_ns); rounds++) {
		uint64_t masters = master.cycles, theirs = workers.cycles, turns = master.turns;
		double count = round();

		master_ns[rounds] = cycles_to_ns(master.cycles - masters) / count;
		workers_ns[rounds] = cycles_to_ns(workers.cycles - theirs) / count;
		bursts[rounds] = count / (double)RTE_MAX(master.turns - turns, UINT64_C(1));
	}
	printf("{\"master_ns\":%.2f,\"worker_ns\":%.2f,\"burst\":%.0f}\n",
	       percentile(master_ns, rounds, 0.5), percentile(workers_ns, rounds, 0.5),
	       percentile(bursts, rounds, 0.5));
}

/* Until every worker knows the gateway, which takes the master's help. */
static void introduce(void)
{
	for (unsigned i = 0; i < 10; i++) {
		turn_master();
		turn_workers();
	}
}

int main(int argc, char **argv)
{
	char **words = start_eal(argc, argv, 4);
	unsigned loop_count = strtoul(words[1], NULL, 10);
	uint32_t count = (loop_count - 1) * CLIENTS_PER_WORKER;
	bool calls_back = strcmp(words[0], "callback") == 0;
	bool admits = calls_back || strcmp(words[0], "admit") == 0;
	bool refuses = strcmp(words[0], "refuse") == 0;
	/* Handshakes may take a quarter of the limit before they are answered with cookies. */
	struct server_options options = { .loop_count = loop_count,
					  .has_one_queue = strcmp(words[0], "steer") == 0,
					  .has_admit_callback = calls_back,
					  .clients = refuses ? 9 * count : count,
					  .max_conns = 16 * count,
					  .listeners_max_conns = 8 * count,
					  .tcp.rto_min_ms = 5000 };

	server_start(&server, &options);
	server.crowd->delays_acks = !refuses;
	began_ns = mr_now_ns();
	introduce();
	turn_here = options.has_one_queue ? turn_master : turn_workers;
	turn_there = options.has_one_queue ? turn_workers : turn_master;

	pthread_t other = start_other_thread(strtoul(words[2], NULL, 10));

	uint32_t held = refuses ? options.listeners_max_conns : admits ? 0 : count;

	for (uint32_t first = 0; first < held; first += count)
		connect_from(first, count);
	measure(admits ? admit : refuses ? refuse : echo, strtod(words[3], NULL));
	is_over = true;
	pthread_join(other, NULL);
	must(server_counted(&server, MR_TCP_COOKIES_SENT) ? -EPROTO : 0, "do without cookies");
	server_stop(&server);
	return EXIT_SUCCESS;
}
