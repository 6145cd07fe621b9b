/* What the programs that play a benchmark's clients and servers share. */
#ifndef MR_BENCH_ENDS_H
#define MR_BENCH_ENDS_H

#include <millrace/runtime.h>
#include <millrace/tls.h>

#define RECORD_BYTES 16384
#define TLS_NAME "bench"

struct ends {
	struct mr_runtime *runtime;
	const struct mr_handler *server, *client; /* either may be NULL */
	struct mr_endpoint to;
	uint32_t conns, run_ms;
	bool is_stopping;
};

/* For a runtime of one lcore. */
extern struct ends ends;

/* An mr_option's parser, for ends.to. */
const char *ends_parse_target(void *arg, const char *value);

/* Listens, connects and runs: with a client for run_ms, and otherwise until a signal. */
bool ends_run(void);

/* An on_error that makes ends_run fail. */
void ends_note_error(struct mr_ctx *ctx, int error);

/* pem holds a self-signed certificate for TLS_NAME, and its key. NULL on failure. */
struct mr_tls *ends_make_tls(bool is_server, const char *pem, const char *cipher);

#endif
