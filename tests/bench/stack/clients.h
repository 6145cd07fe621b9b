/* A port whose far side is a crowd of echo clients, played from memory with no driver. */
#ifndef MR_BENCH_CLIENTS_H
#define MR_BENCH_CLIENTS_H

#include <stdbool.h>

#include "client_frames.h"
#include "port/port.h"

struct clients {
	struct mr_port port;
	struct rte_mempool *pool;
	uint32_t count, size;
	bool like_linux; /* they ask for timestamps, SACK and scaling */
	uint32_t address_step; /* between one client's address and the next's */

	uint64_t echoes, errors;
	uint64_t own_cycles; /* spent in here, and not in the stack */

	struct client *all;
	uint32_t *turns; /* the order in which they send */
	uint32_t next_turn, opened;
	bool knows_gateway;
};

/* For clients whose first five fields after port are set. False if out of memory. */
bool clients_start(struct clients *clients);
void clients_stop(struct clients *clients);

#endif
