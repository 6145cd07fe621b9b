/* Connections that each send a message, check every byte of the reply, and go on to the next. */
#ifndef MR_BENCH_WORKLOAD_CLIENTS_H
#define MR_BENCH_WORKLOAD_CLIENTS_H

#include <millrace/task.h>
#include <millrace/tls.h>

/* The certificate covers every name below this. */
#define TLS_DOMAIN "bench.test"

struct clients {
	unsigned conns;
	bool reconnects; /* for each message */
	struct mr_tls *tls; /* or NULL */
	bool never_resumes;

	uint64_t replies, opened, resumed;
	bool is_stopping;
	struct mr_task start;
};

struct mr_loop;

/* For clients whose first four fields are set. A wrong reply ends the program. */
void clients_start(struct clients *clients, struct mr_loop *loop);

#endif
