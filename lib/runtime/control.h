/*
 * Answers mrctl, over DPDK's telemetry socket. Commands run on telemetry's threads, one for each
 * client, and touch a loop's state only through short calls on that loop.
 */
#ifndef MR_RUNTIME_CONTROL_H
#define MR_RUNTIME_CONTROL_H

#include <jansson.h>

#include "runtime/host.h"
#include "stack/stack.h"

/* How long a command that only reads waits for a loop. */
#define MR_CONTROL_PATIENCE_NS (2 * MR_NS_PER_SEC)

/* The main thread. Borrows host until mr_control_stop, which waits for commands to end. */
void mr_control_start(const struct mr_host *host);
void mr_control_stop(void);

/* Any thread. */
bool mr_control_is_stopping(void);

/* The master. The program has begun to end, so a drain can no longer be undone. */
void mr_control_refuse_for_good(struct mr_net *net);

/*
 * Runs fn on a loop, and waits. If it has not run, it never will: -ETIMEDOUT, -ESHUTDOWN or
 * -ENOMEM.
 */
int mr_control_call(const struct mr_net *net, unsigned loop, void (*fn)(void *arg), void *arg,
		    int64_t timeout_ns);

/* Replies that say why a command failed. */
json_t *mr_control_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
json_t *mr_control_call_error(const struct mr_net *net, unsigned loop, int error);

/* Takes text that need not be UTF-8. */
json_t *mr_control_text(const char *text);

/* A member of a request, or NULL if it is absent or no string. */
static inline const char *mr_control_word(const json_t *request, const char *name)
{
	return json_string_value(json_object_get(request, name));
}

/* Leaves *number alone if the member is absent. False if it is not a number in the range. */
bool mr_control_number(const json_t *request, const char *name, uint32_t min, uint32_t max,
		       uint32_t *number);

/* The commands. Each borrows its request, and gives a reply; NULL if memory is short. */
json_t *mr_control_stats(const struct mr_host *host, const json_t *request);
json_t *mr_control_conns(const struct mr_host *host, const json_t *request);
json_t *mr_control_capture(const struct mr_host *host, const json_t *request);
json_t *mr_control_addr(const struct mr_host *host, const json_t *request);
json_t *mr_control_route(const struct mr_host *host, const json_t *request);
json_t *mr_control_neigh(const struct mr_host *host, const json_t *request);

#endif
