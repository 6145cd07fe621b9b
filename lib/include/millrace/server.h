/* A whole server in a few lines: the runtime, with handlers on one port. */
#ifndef MILLRACE_SERVER_H
#define MILLRACE_SERVER_H

#include <millrace/runtime.h>

MR_BEGIN_DECLS

struct mr_server;

struct mr_server_options {
	const char *summary; /* for --help */
	uint16_t port; /* the default of --port; 0 makes that option required */
	/* Each channel's first handler. Either may be NULL. */
	const struct mr_handler *tcp, *udp;
	void *arg; /* for both handlers */
	const struct mr_option *options; /* as in struct mr_runtime_options */
};

/*
 * The main thread. Does mr_runtime_create and listens. Borrows argv, the handlers and arg until
 * mr_server_wait returns. Logs why it failed. After --help or --version *server is NULL.
 */
int mr_server_start(struct mr_server **server, int argc, char **argv,
		    const struct mr_server_options *options);

/* The main thread. Serves until SIGINT or SIGTERM, as mr_runtime_run, and frees server. Accepts
 * NULL. */
int mr_server_wait(struct mr_server *server);

/* Any thread. The server owns its runtime. */
struct mr_runtime *mr_server_runtime(const struct mr_server *server);

MR_END_DECLS

#endif
