/*
 * Prints, as JSON, the nanoseconds that each host spends on a message and its reply: with the
 * named server and with plain echo, which take turns.
 *
 * usage: workload EAL-ARGUMENTS -- SERVER keep|reconnect|resume CONNECTIONS UNIT-BYTES UNITS
 *                 SECONDS SECOND-CPU PEM
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>
#include <rte_eal.h>

#include "apps/ends.h"
#include "clients.h"
#include "executors/measure.h"
#include "hosts.h"
#include "messages.h"
#include "other_thread.h"
#include "servers.h"

#define SLICES 9
#define STALL_NS 10e9
#define CIPHER "TLS_AES_128_GCM_SHA256"

enum { NAME = 1, LIFE, CONNS, UNIT_BYTES, UNITS, SECONDS, SECOND_CPU, PEM, ARGUMENTS };

struct contender {
	struct hosts *hosts;
	struct clients clients;
	struct mr_tls *server_tls;
	double ns[SIDES][SLICES];
};

static const struct mr_handler *server_named(const char *name)
{
	static const struct {
		const char *name;
		const struct mr_handler *handler;
	} servers[] = {
		{ "echo", &echo_server },     { "new", &new_buf_server },
		{ "heap", &heap_buf_server }, { "bytes", &bytes_server },
		{ "units", &units_server },   { "slice", &slice_server },
		{ "chain", &chain_server },   { "framed", &framed_server },
		{ "tls", &tls_server },	      { "thread", &other_thread_server },
	};

	for (size_t i = 0; i < RTE_DIM(servers); i++)
		if (strcmp(name, servers[i].name) == 0)
			return servers[i].handler;
	return NULL;
}

static void start(struct contender *contender, const struct mr_handler *server, char **argv)
{
	struct mr_listen_options listen = { .handler = server };

	contender->hosts = hosts_create();
	contender->clients = (struct clients){ .conns = strtoul(argv[CONNS], NULL, 10),
					       .reconnects = strcmp(argv[LIFE], "keep") != 0,
					       .never_resumes = strcmp(argv[LIFE], "resume") != 0 };
	if (server == &tls_server) {
		listen.arg = contender->server_tls = ends_make_tls(true, argv[PEM], CIPHER);
		contender->clients.tls = ends_make_tls(false, argv[PEM], CIPHER);
		must(listen.arg && contender->clients.tls ? 0 : -EINVAL, "set up TLS");
	}
	mr_endpoint_parse(&listen.local, SERVER_ENDPOINT);
	must(mr_listen(hosts_net(contender->hosts, SERVER), &listen, NULL), "listen");
	clients_start(&contender->clients, mr_net_loop(hosts_net(contender->hosts, CLIENT), 0));
}

/* Connections move in step, so a slice is a whole number of rounds. */
static void run_slice(struct contender *contender, double length_ns, unsigned slice)
{
	const struct clients *clients = &contender->clients;
	uint64_t began_ns = wall_ns(), before = clients->replies, goal = before;
	double busy_ns[SIDES] = { 0 };

	do {
		for (goal += clients->conns; clients->replies < goal;) {
			hosts_take_turns(contender->hosts, busy_ns);
			if ((double)(wall_ns() - began_ns) > length_ns + STALL_NS)
				must(-ETIMEDOUT, "get the replies");
		}
	} while ((double)(wall_ns() - began_ns) < length_ns);
	for (enum side side = 0; side < SIDES; side++)
		contender->ns[side][slice] = busy_ns[side] / (double)(clients->replies - before);
}

static void finish(struct contender *contender, const char *name)
{
	struct clients *clients = &contender->clients;

	if (clients->tls &&
	    (clients->never_resumes ? clients->resumed : clients->resumed < clients->opened / 2))
		must(-EPROTO, "make the kind of handshake that was asked for");
	clients->is_stopping = true;
	hosts_destroy(contender->hosts);
	mr_tls_destroy(contender->server_tls);
	mr_tls_destroy(clients->tls);
	printf("\"%s_server\": %.1f, \"%s_client\": %.1f, ", name,
	       percentile(contender->ns[SERVER], SLICES, 0.5), name,
	       percentile(contender->ns[CLIENT], SLICES, 0.5));
}

int main(int argc, char **argv)
{
	static struct contender named, echo;
	int used = rte_eal_init(argc, argv);

	if (used < 0 || argc - used != ARGUMENTS)
		return 2;
	argv += used;

	const struct mr_handler *server = server_named(argv[NAME]);
	double slice_ns = strtod(argv[SECONDS], NULL) * 1e9 / SLICES;
	bool has_thread = server == &other_thread_server;

	messages_make(strtoul(argv[UNIT_BYTES], NULL, 10), strtoul(argv[UNITS], NULL, 10));
	start(&named, server, argv);
	start(&echo, &echo_server, argv);
	if (has_thread)
		other_thread_start(strtoul(argv[SECOND_CPU], NULL, 10));
	/* The first two are a warm-up, and are overwritten. */
	for (unsigned slice = SLICES - 2; slice < 2 * SLICES; slice++) {
		run_slice(&named, slice_ns, slice % SLICES);
		run_slice(&echo, slice_ns, slice % SLICES);
	}

	double thread_ns = has_thread ? other_thread_stop() : 0;

	printf("{");
	finish(&named, "named");
	finish(&echo, "echo");
	printf("\"thread\": %.1f}\n", thread_ns);
	mr_buf_free(messages.text);
	return 0;
}
