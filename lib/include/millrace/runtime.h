/*
 * The runtime: reads the command line, starts DPDK, and runs a network on its ports, with the
 * master loop on the main lcore and a worker on each other. A process has one, once.
 */
#ifndef MILLRACE_RUNTIME_H
#define MILLRACE_RUNTIME_H

#include <stdio.h>

#include <millrace/net.h>

MR_BEGIN_DECLS

struct mr_group;
struct mr_runtime;

/* An option, for the command line and for --config files. Set one of flag, number, text and parse.
 */
struct mr_option {
	const char *name; /* without the dashes */
	const char *value_name; /* for --help; a flag has none */
	const char *help;

	bool *flag;
	uint32_t *number;
	uint32_t min, max;
	const char **text; /* lasts as long as argv */
	/* Called each time that the option is given. Returns NULL, or what it expected instead. */
	const char *(*parse)(void *arg, const char *value);
	void *arg;
};

struct mr_runtime_options {
	const char *summary; /* for --help */
	/* The program's own options, beside the common ones. The last has no name. */
	const struct mr_option *options;
	/* Called once they are read, before DPDK starts. An error ends the start; log why. */
	int (*check)(void *arg);
	void *arg;

	uint16_t port; /* the default of --port */
	uint32_t drain_seconds; /* the default of --drain */
	struct mr_tcp_options tcp; /* the network's settings, which options override */
};

/*
 * The main thread. Reads `PROGRAM [EAL arguments] -- [options]`, starts the ports and takes over
 * SIGINT and SIGTERM. Borrows argv for good; options may be NULL. Logs why it failed. After --help
 * or --version it returns 0 with *runtime NULL, and there is nothing left to do.
 */
int mr_runtime_create(struct mr_runtime **runtime, int argc, char **argv,
		      const struct mr_runtime_options *options);

/*
 * The main thread. Prints a line with `ready` and runs the master loop until a signal or
 * mr_runtime_stop; then shuts down, prints the counters and frees runtime. -EBUSY if memory leaked.
 */
int mr_runtime_run(struct mr_runtime *runtime);

/* The main thread, before it runs. Borrows out for `ready`, rates and counters, in place of stdout.
 */
void mr_runtime_print_to(struct mr_runtime *runtime, FILE *out);

/* The main thread. Frees a runtime that will not be run. Accepts NULL. */
void mr_runtime_destroy(struct mr_runtime *runtime);

/* Any thread, until mr_runtime_run returns. Does what a first SIGTERM does. */
void mr_runtime_stop(struct mr_runtime *runtime);

/* Any thread. The runtime owns both. */
struct mr_net *mr_runtime_net(const struct mr_runtime *runtime);
struct mr_group *mr_runtime_workers(const struct mr_runtime *runtime);

/* Any thread. What --port and --admit-on-worker ask for; add a handler and call mr_listen. */
struct mr_listen_options mr_runtime_listen_options(const struct mr_runtime *runtime,
						   enum mr_protocol protocol);

MR_END_DECLS

#endif
