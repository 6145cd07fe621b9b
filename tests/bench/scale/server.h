/* An echo server on stepped loops, with a crowd for its port. Every failure ends the program. */
#ifndef MR_BENCH_SERVER_H
#define MR_BENCH_SERVER_H

#include <millrace/loop.h>
#include <millrace/net.h>

#include "crowd.h"

struct server_options {
	unsigned loop_count;
	bool has_one_queue; /* otherwise each loop has its own */
	bool has_admit_callback;
	uint32_t clients, max_conns;
	uint32_t listeners_max_conns; /* 0: as many */
	uint64_t idle_timeout_ns; /* if not 0, channels also get this and a handler with state */
	struct mr_tcp_options tcp;
};

struct server {
	struct server_options options;
	struct crowd *crowd;
	struct mr_steering *steering;
	struct mr_net *net;
	struct mr_loop *loops[MOST_LOOPS];
	struct rte_mempool *pools[MOST_LOOPS];
};

/* Starts EAL, and returns the arguments after its own, of which there must be count. */
char **start_eal(int argc, char **argv, int count);

void server_start(struct server *server, const struct server_options *options);

/* Fails if a buffer has leaked. */
void server_stop(struct server *server);

/* One turn of a loop, as its lcore. Returns whether it did anything. */
bool server_turn(struct server *server, unsigned loop, uint64_t now_ns);

/* The same, giving the cycles that it took outside the crowd, or 0 if it did nothing. */
uint64_t server_time_turn(struct server *server, unsigned loop, uint64_t now_ns);

/* Over all loops. */
uint64_t server_counted(const struct server *server, enum mr_counter counter);

double cycles_to_ns(uint64_t cycles);

#endif
