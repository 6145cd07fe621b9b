/*
 * A side's end of stream becomes the other's shutdown, so once both have ended TCP closes both
 * channels by itself. Every other ending is a reset: a stream that was cut must not look whole.
 */
#include "relay.h"

#include <errno.h>
#include <string.h>

#include <millrace/log.h>
#include <millrace/loop.h>
#include <millrace/net.h>

#include "proxy_header.h"

/* Each handler's state begins with one. */
struct side {
	struct mr_ctx *other; /* NULL until both are connected, and once it has gone */
	bool has_ended;
};

struct client {
	struct side side;
	struct search search;
	struct mr_ctx *connecting;
};

struct server {
	struct side side;
	struct mr_ctx *waiting_client;
	struct upstream *upstream;
};

static const struct mr_handler relay_server;

static struct side *side_of(struct mr_ctx *ctx)
{
	return mr_ctx_state(ctx);
}

static uint64_t now_ns(const struct mr_ctx *ctx)
{
	return mr_loop_now_ns(mr_ctx_loop(ctx));
}

static void warn(struct mr_ctx *client, const char *what, const char *why)
{
	struct proxy *proxy = mr_ctx_arg(client);
	const struct mr_endpoint remote = mr_remote_endpoint(client);
	char text[MR_ADDRESS_TEXT_BYTES];

	if (now_ns(client) < proxy->quiet_until_ns)
		return;
	proxy->quiet_until_ns = now_ns(client) + MR_NS_PER_SEC;
	mr_log(MR_LOG_WARNING, "client %s: %s: %s", mr_endpoint_format(&remote, text), what, why);
}

/* Either side. */

static void reset_other(struct mr_ctx *ctx)
{
	struct mr_ctx *other = side_of(ctx)->other;

	if (other)
		mr_abort(other);
}

static void reset_both(struct mr_ctx *ctx)
{
	reset_other(ctx);
	mr_abort(ctx);
}

static void pass_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct mr_ctx *other = side_of(ctx)->other;

	if (!other)
		mr_buf_free(buf);
	if (!other || mr_write(other, buf) < 0)
		reset_both(ctx);
}

static void pass_flush(struct mr_ctx *ctx)
{
	if (side_of(ctx)->other)
		mr_flush(side_of(ctx)->other);
}

static void pass_eof(struct mr_ctx *ctx)
{
	side_of(ctx)->has_ended = true;
	if (side_of(ctx)->other)
		mr_shutdown_output(side_of(ctx)->other);
}

static void pause_other(struct mr_ctx *ctx)
{
	if (side_of(ctx)->other)
		mr_pause_reads(side_of(ctx)->other);
}

static void resume_other(struct mr_ctx *ctx)
{
	if (side_of(ctx)->other)
		mr_resume_reads(side_of(ctx)->other);
}

static void leave(struct mr_ctx *ctx)
{
	struct side *side = side_of(ctx);

	if (!side->other)
		return;
	side_of(side->other)->other = NULL;
	if (!side->has_ended)
		mr_abort(side->other);
}

/* Finding an upstream. */

static int start_connecting(struct mr_ctx *ctx, struct upstream *upstream)
{
	struct proxy *proxy = mr_ctx_arg(ctx);
	struct client *client = mr_ctx_state(ctx);
	const struct mr_connect_options options = {
		.remote = upstream->endpoint,
		.handler = &relay_server,
		.arg = proxy,
		.tcp.connect_timeout_ms = proxy->connect_timeout_ms,
	};
	int error = mr_connect(&options, &client->connecting);

	if (!error)
		*(struct server *)mr_ctx_state(client->connecting) =
			(struct server){ .waiting_client = ctx, .upstream = upstream };
	return error;
}

static const char *advice_for(int error)
{
	if (error == -EADDRNOTAVAIL)
		return "no source port is free; give the upstream more ports or addresses";
	if (error == -EMFILE)
		return "the connection table is full; raise --max-conns, of which a client takes "
		       "two";
	return error ? strerror(-error) : "all are down";
}

static void find_upstream(struct mr_ctx *ctx)
{
	struct balancer *balancer = &((struct proxy *)mr_ctx_arg(ctx))->balancer;
	struct client *client = mr_ctx_state(ctx);
	struct upstream *upstream;
	int error = 0;

	/* What the client sends waits in TCP, so a try that fails has lost nothing. */
	mr_pause_reads(ctx);
	while ((upstream = balancer_next(balancer, &client->search, now_ns(ctx)))) {
		error = start_connecting(ctx, upstream);
		if (!error)
			return;
		balancer_release(upstream);
		/* The other errors are our own shortages. */
		if (error == -ENETUNREACH)
			balancer_note_failure(balancer, upstream, error, now_ns(ctx));
	}
	warn(ctx, "no upstream", advice_for(error));
	mr_close(ctx);
}

/* The upstream's side. */

static void server_opened(struct mr_ctx *ctx)
{
	const struct proxy *proxy = mr_ctx_arg(ctx);
	struct server *server = mr_ctx_state(ctx);
	struct mr_ctx *client_ctx = server->waiting_client;

	balancer_note_success(server->upstream);
	if (!client_ctx)
		return;

	struct client *client = mr_ctx_state(client_ctx);

	server->waiting_client = client->connecting = NULL;
	server->side.other = client_ctx;
	client->side.other = ctx;
	mr_resume_reads(client_ctx);
	if (proxy->sends_proxy_header && proxy_header_write(ctx, client_ctx) < 0)
		reset_both(ctx);
	mr_flush(ctx);
}

static void server_failed(struct mr_ctx *ctx, int error)
{
	const struct proxy *proxy = mr_ctx_arg(ctx);
	const struct server *server = mr_ctx_state(ctx);

	if (server->waiting_client && error != -ESHUTDOWN)
		balancer_note_failure(&proxy->balancer, server->upstream, error, now_ns(ctx));
	reset_other(ctx);
}

static void server_closed(struct mr_ctx *ctx)
{
	const struct server *server = mr_ctx_state(ctx);

	balancer_release(server->upstream);
	leave(ctx);
	if (!server->waiting_client)
		return;
	((struct client *)mr_ctx_state(server->waiting_client))->connecting = NULL;
	if (mr_is_open(server->waiting_client))
		find_upstream(server->waiting_client);
}

static const struct mr_handler relay_server = {
	.state_bytes = sizeof(struct server),
	.on_open = server_opened,
	.on_closed = server_closed,
	.on_read = pass_read,
	.on_read_complete = pass_flush,
	.on_eof = pass_eof,
	.on_unwritable = pause_other,
	.on_writable = resume_other,
	.on_error = server_failed,
	/* Only the runtime closes from beyond us, when the time to drain is up. */
	.close = reset_both,
};

/* The client's side. */

static void client_opened(struct mr_ctx *ctx)
{
	const struct proxy *proxy = mr_ctx_arg(ctx);

	if (!proxy->tls)
		find_upstream(ctx);
	else if (mr_tls_add(ctx, proxy->tls, NULL) < 0)
		mr_abort(ctx);
}

static void client_event(struct mr_ctx *ctx, const void *event)
{
	if (event == &mr_tls_ready)
		find_upstream(ctx);
}

static void client_failed(struct mr_ctx *ctx, int error)
{
	struct mr_tls_info tls;

	/* Health checks connect and leave all day. */
	if (error != -ECONNABORTED && mr_tls_get_info(ctx, &tls) == 0 && tls.failure)
		warn(ctx, "TLS failed", tls.failure);
	reset_other(ctx);
}

static void client_closed(struct mr_ctx *ctx)
{
	struct client *client = mr_ctx_state(ctx);

	leave(ctx);
	if (!client->connecting)
		return;
	((struct server *)mr_ctx_state(client->connecting))->waiting_client = NULL;
	mr_abort(client->connecting);
}

const struct mr_handler relay_client = {
	.state_bytes = sizeof(struct client),
	.on_open = client_opened,
	.on_closed = client_closed,
	.on_read = pass_read,
	.on_read_complete = pass_flush,
	.on_eof = pass_eof,
	.on_unwritable = pause_other,
	.on_writable = resume_other,
	.on_error = client_failed,
	.on_event = client_event,
	.close = reset_both,
};
