/*
 * Authentication away from the workers. A new flow's first handlers run on an acceptor loop, and
 * only a flow that they admit ever reaches the handler that serves it. TCP stays on the worker.
 */
#ifndef MILLRACE_LOGIN_H
#define MILLRACE_LOGIN_H

#include <millrace/channel.h>

MR_BEGIN_DECLS

struct mr_group;
struct mr_login;

struct mr_login_options {
	/* NULL: the network's master, or an embedded channel's loop. Task-only loops will do. */
	struct mr_group *acceptors;
	/*
	 * Runs on an acceptor, with any handlers that it adds. It calls mr_login_admit, or refuses
	 * by closing. It must not block: pause reads, and use mr_offload.
	 */
	const struct mr_handler *login_handler;
	void *login_arg;
	/* Joins the channel, on its worker, once it is admitted. */
	const struct mr_handler *handler;
	void *arg;
	/* A flow that is neither admitted nor closed by then is reset; 0: 10 s. */
	uint64_t timeout_ns;
	/* Flows past this many pending are reset at once; 0: 4,096. */
	uint32_t max_pending;
};

struct mr_login_stats {
	uint64_t pending, admitted;
	uint64_t refused; /* closed by either side before it was admitted */
	uint64_t timed_out;
	uint64_t turned_away; /* past max_pending */
};

/*
 * Any thread. The caller owns login. Copies options, and borrows what they point to. Listen for
 * TCP with mr_login_gate as the handler and login as its arg.
 */
int mr_login_create(struct mr_login **login, const struct mr_login_options *options);

extern const struct mr_handler mr_login_gate;

/* Any thread, once no channel can use it any more. Takes login, which may be NULL. */
void mr_login_destroy(struct mr_login *login);

/*
 * For a login handler. Removes it and the others on the acceptor, and hands the flow over with
 * every byte that they have not consumed. Copies len bytes of state, such as who has logged in,
 * to the start of the serving handler's; if that has fewer state_bytes, the flow is reset.
 * -EINVAL for any other ctx; -EPIPE if it is closing; -EALREADY; -ENOMEM.
 */
int mr_login_admit(struct mr_ctx *ctx, const void *state, size_t len);

/* Any thread. Borrows login. */
struct mr_login_stats mr_login_stats(const struct mr_login *login);

MR_END_DECLS

#endif
