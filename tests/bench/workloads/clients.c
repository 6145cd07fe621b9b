#include "clients.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <millrace/loop.h>

#include "executors/measure.h"
#include "hosts.h"
#include "messages.h"

static struct mr_endpoint server;
static const struct mr_handler client;

static void connect_one(struct clients *clients)
{
	const struct mr_connect_options options = { .remote = server,
						    .handler = &client,
						    .arg = clients };

	if (!clients->is_stopping)
		must(mr_connect(&options, NULL), "connect");
}

static void ask(struct mr_ctx *ctx)
{
	const struct progress *progress = mr_ctx_state(ctx);

	must(mr_write_bytes(ctx, message_bytes(progress->number), messages.bytes), "ask");
	mr_flush(ctx);
}

static void begin(struct mr_ctx *ctx)
{
	struct clients *clients = mr_ctx_arg(ctx);
	char name[64];

	clients->opened++;
	if (!clients->tls) {
		ask(ctx);
		return;
	}
	/* A session is offered only to the name that it came from. */
	snprintf(name, sizeof(name), "n%" PRIu64 "." TLS_DOMAIN,
		 clients->never_resumes ? clients->opened : 0);
	must(mr_tls_add(ctx, clients->tls, name), "add TLS");
}

static void begin_over_tls(struct mr_ctx *ctx, const void *event)
{
	struct mr_tls_info info;

	if (event != &mr_tls_ready)
		return;
	must(mr_tls_get_info(ctx, &info), "read TLS's state");
	((struct clients *)mr_ctx_arg(ctx))->resumed += info.is_resumed;
	ask(ctx);
}

static void check_reply(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct clients *clients = mr_ctx_arg(ctx);
	struct progress *progress = mr_ctx_state(ctx);

	if (mr_buf_len(buf) > messages.bytes - progress->offset ||
	    memcmp(mr_buf_data(buf), message_bytes(progress->number) + progress->offset,
		   mr_buf_len(buf)) != 0)
		must(-EBADMSG, "accept a reply");
	if (!message_ends_with(progress, buf))
		return;
	clients->replies++;
	if (clients->reconnects)
		mr_close(ctx);
	else
		ask(ctx);
}

static void fail(struct mr_ctx *ctx, int error)
{
	if (!((struct clients *)mr_ctx_arg(ctx))->is_stopping)
		must(error, "keep a connection");
}

static void replace(struct mr_ctx *ctx)
{
	struct clients *clients = mr_ctx_arg(ctx);

	if (!clients->reconnects || !((struct progress *)mr_ctx_state(ctx))->number)
		fail(ctx, -EPIPE);
	connect_one(clients);
}

static const struct mr_handler client = {
	.state_bytes = sizeof(struct progress),
	.on_open = begin,
	.on_event = begin_over_tls,
	.on_read = check_reply,
	.on_error = fail,
	.on_closed = replace,
};

static int connect_all(struct mr_task *task)
{
	struct clients *clients = MR_CONTAINER_OF(task, struct clients, start);

	for (unsigned i = 0; i < clients->conns; i++)
		connect_one(clients);
	return 0;
}

void clients_start(struct clients *clients, struct mr_loop *loop)
{
	mr_endpoint_parse(&server, SERVER_ENDPOINT);
	clients->start.run = connect_all;
	must(mr_loop_execute(loop, &clients->start), "start the clients");
}
