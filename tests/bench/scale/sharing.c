/*
 * Traces every memory access of a master and three workers. For each phase it prints, as JSON, the
 * cache lines that one loop wrote and another touched: who did, and where in the program.
 *
 * usage: sharing EAL-ARGUMENTS -- rss|one-queue
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "executors/measure.h"
#include "server.h"
#include "tracer.h"

enum { LOOPS = 4, CLIENTS = 48, TURN_NS = 1000, WARM_UP_ROUNDS = 100 };

extern const char __executable_start[];

static struct server server;
/* Every loop's turn writes this, so a tracer that does not report it is blind. */
static struct {
	_Alignas(RTE_CACHE_LINE_SIZE) volatile uint64_t turns;
} control;

static void have_all(enum move move)
{
	static uint64_t now_ns;

	for (uint32_t i = 0; i < CLIENTS; i++)
		crowd_tell(server.crowd, i, move);
	for (bool worked = true; worked;) {
		uint64_t turn_ns = now_ns += TURN_NS;

		worked = false;
		for (int i = 0; i < LOOPS; i++) {
			tracer_set_actor(i);
			control.turns++;
			worked |= server_turn(&server, i, turn_ns);
			tracer_set_actor(-1);
		}
	}
}

static void echo(void)
{
	have_all(SEND);
	crowd_expect(server.crowd, "echo", (struct tally){ .echoes = CLIENTS });
}

static void connect_all(void)
{
	have_all(CONNECT);
	crowd_expect(server.crowd, "open", (struct tally){ .accepts = CLIENTS, .echoes = CLIENTS });
}

static void reconnect(void)
{
	have_all(CLOSE);
	crowd_expect(server.crowd, "close", (struct tally){ .closes = CLIENTS });
	connect_all();
}

static bool is_shared(const struct traced_line *line)
{
	return line->writers && __builtin_popcount(line->writers | line->readers) > 1;
}

static void trace(const char *name, void (*phase)(void))
{
	unsigned touched = 0, control_writers = 0;
	const char *separator = "";

	for (unsigned i = 0; i < WARM_UP_ROUNDS; i++)
		phase();
	tracer_start(server.crowd, server.crowd->bytes);
	phase();

	const struct traced_line *lines = tracer_stop();

	printf("{\"phase\":\"%s\",\"shared\":[", name);
	for (const struct traced_line *line = lines; line < lines + TRACER_LINES; line++) {
		touched += line->readers || line->writers;
		if (line->address == (uintptr_t)&control) {
			control_writers = __builtin_popcount(line->writers);
		} else if (is_shared(line)) {
			printf("%s{\"writers\":%u,\"readers\":%u,\"written_at\":\"%" PRIxPTR
			       "\",\"read_at\":\"%" PRIxPTR "\"}",
			       separator, line->writers, line->readers,
			       line->written_at - (uintptr_t)__executable_start,
			       line->read_at - (uintptr_t)__executable_start);
			separator = ",";
		}
	}
	printf("],\"touched\":%u}\n", touched);
	must(control_writers == LOOPS ? 0 : -EPROTO, "see the line that every loop writes");
}

int main(int argc, char **argv)
{
	bool has_one_queue = strcmp(start_eal(argc, argv, 1)[0], "one-queue") == 0;

	server_start(&server, &(struct server_options){ .loop_count = LOOPS,
							.has_one_queue = has_one_queue,
							.clients = CLIENTS,
							.max_conns = 64 * CLIENTS });
	connect_all();
	trace("echo", echo);
	trace("churn", reconnect);
	server_stop(&server);
	return EXIT_SUCCESS;
}
