#include "streams.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#define MAX_FLOWS 40
#define MOST_PAUSES 20

enum manner {
	HALF_CLOSES, /* shuts its output down when it has written everything */
	CLOSES_WHEN_DONE, /* and has read everything too */
	ECHOES, /* writes the buffers that it reads, as l4echo does */
	CLOSES_EARLY,
	ABORTS,
};

struct end {
	struct flow *flow;
	struct end *peer;
	struct mr_ctx *ctx;
	enum manner manner;
	uint64_t pattern; /* where its stream starts in the pattern */
	uint64_t to_write, written, read;
	uint32_t largest_write, write_pauses, read_pauses;
	bool opened, ended_output, saw_eof, closed;
	int error;
	struct mr_timer write_timer, read_timer, quit_timer;
};

struct flow {
	struct streams *streams;
	struct route route;
	struct mr_endpoint local;
	struct mr_timer start_timer;
	bool may_be_cut;
	struct end client, server;
};

struct streams {
	struct world *world;
	bool uses_cookies;
	unsigned count;
	struct flow flows[MAX_FLOWS];
};

static struct world *world_of(const struct end *end)
{
	return end->flow->streams->world;
}

static const char *describe(const struct end *end)
{
	static char text[128];
	const struct flow *flow = end->flow;

	snprintf(text, sizeof(text),
		 "flow %td %s (port %u, wrote %" PRIu64 "/%" PRIu64 ", read %" PRIu64 "/%" PRIu64
		 ")",
		 flow - flow->streams->flows, end == &flow->client ? "client" : "server",
		 flow->local.port, end->written, end->to_write, end->read, end->peer->to_write);
	return text;
}

static void check(const struct end *end, bool holds, const char *otherwise)
{
	if (!holds)
		world_fail(world_of(end), "%s %s", describe(end), otherwise);
}

static void start_timer(struct end *end, struct mr_timer *timer, uint64_t most_ns)
{
	mr_timer_start(mr_ctx_loop(end->ctx), timer,
		       any_scale(world_of(end), MR_NS_PER_US, most_ns));
}

static void end_if_done(struct end *end)
{
	bool has_read_all =
		end->manner == CLOSES_WHEN_DONE ? end->read == end->peer->to_write : end->saw_eof;

	if (end->written < end->to_write)
		return;
	if (has_read_all)
		mr_close(end->ctx);
	else if (end->manner == HALF_CLOSES && !end->ended_output)
		mr_shutdown_output(end->ctx);
	end->ended_output |= has_read_all || end->manner == HALF_CLOSES;
}

static int write_chunk(struct end *end, size_t len)
{
	const uint8_t *bytes = pattern_at(end->pattern + end->written);
	struct mr_buf *buf;

	if (one_in(world_of(end), 2))
		return mr_write_bytes(end->ctx, bytes, len);
	if ((buf = mr_buf_new(end->ctx)) && mr_buf_append(buf, bytes, len) == 0)
		return mr_write(end->ctx, buf);
	mr_buf_free(buf);
	return -ENOBUFS;
}

/* Returns whether to go on writing now. */
static bool write_once(struct end *end)
{
	struct world *world = world_of(end);
	uint64_t len = any_scale(world, 1 + end->largest_write / 64, end->largest_write);

	len = RTE_MIN(len, end->to_write - end->written);

	int err = write_chunk(end, len);

	if (err) {
		check(end, err == -ENOBUFS || end->flow->may_be_cut, "had a write refused");
		start_timer(end, &end->write_timer, 100 * MR_NS_PER_MS);
		return false;
	}
	end->written += len;
	if (one_in(world, 3))
		mr_flush(end->ctx);
	if (!end->write_pauses || !one_in(world, 4))
		return true;
	end->write_pauses--;
	start_timer(end, &end->write_timer, MR_NS_PER_SEC);
	return false;
}

static void write_more(struct end *end)
{
	if (!mr_is_open(end->ctx) || mr_timer_is_pending(&end->write_timer))
		return;
	while (end->written < end->to_write && mr_is_writable(end->ctx) && write_once(end))
		continue;
	mr_flush(end->ctx);
	end_if_done(end);
}

static int resume_writing(struct mr_task *task)
{
	write_more(MR_CONTAINER_OF(task, struct end, write_timer.task));
	return 0;
}

static int resume_reading(struct mr_task *task)
{
	mr_resume_reads(MR_CONTAINER_OF(task, struct end, read_timer.task)->ctx);
	return 0;
}

static int quit(struct mr_task *task)
{
	struct end *end = MR_CONTAINER_OF(task, struct end, quit_timer.task);

	world_note(world_of(end), "%s quits", describe(end));
	end->ended_output |= end->manner == CLOSES_EARLY;
	(end->manner == ABORTS ? mr_abort : mr_close)(end->ctx);
	return 0;
}

static struct end *end_of(struct mr_ctx *ctx)
{
	return mr_ctx_arg(ctx);
}

static void on_open(struct mr_ctx *ctx)
{
	struct end *end = end_of(ctx);

	check(end, !end->opened, "opened twice");
	world_note(world_of(end), "%s opens", describe(end));
	end->ctx = ctx;
	end->opened = true;
	if (end->manner == ABORTS || end->manner == CLOSES_EARLY)
		start_timer(end, &end->quit_timer, 2 * MR_NS_PER_SEC);
	if (end->manner != ECHOES)
		write_more(end);
}

static void echo(struct end *end, struct mr_buf *buf)
{
	size_t len = mr_buf_len(buf);
	int err = mr_write(end->ctx, buf);

	check(end, !err || (err == -EPIPE && end->flow->may_be_cut), "could not echo what it read");
	end->written += len;
}

static void on_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct end *end = end_of(ctx);

	check(end, end->opened && !end->saw_eof && !end->error, "read outside its stream");
	check(end, !mr_timer_is_pending(&end->read_timer), "read while paused");
	check(end, end->read + mr_buf_len(buf) <= end->peer->written,
	      "read what was never written");
	check(end, pattern_matches(buf, end->peer->pattern + end->read), "read the wrong bytes");
	end->read += mr_buf_len(buf);
	world_of(end)->result->bytes_checked += mr_buf_len(buf);
	if (end->manner == ECHOES) {
		echo(end, buf);
		return;
	}
	mr_buf_free(buf);
	if (end->read_pauses && one_in(world_of(end), 4)) {
		end->read_pauses--;
		mr_pause_reads(ctx);
		start_timer(end, &end->read_timer, 2 * MR_NS_PER_SEC);
	}
	end_if_done(end);
}

static void on_eof(struct mr_ctx *ctx)
{
	struct end *end = end_of(ctx);

	check(end, !end->saw_eof, "saw two ends of its stream");
	check(end, end->read == end->peer->written, "saw its stream end short");
	check(end, end->peer->ended_output, "saw the end of a stream that was not ended");
	end->saw_eof = true;
	if (end->manner == ECHOES) {
		end->ended_output = true;
		mr_close(ctx);
	} else {
		end_if_done(end);
	}
}

static void on_unwritable(struct mr_ctx *ctx)
{
	if (end_of(ctx)->manner == ECHOES)
		mr_pause_reads(ctx);
}

static void on_writable(struct mr_ctx *ctx)
{
	if (end_of(ctx)->manner == ECHOES)
		mr_resume_reads(ctx);
	else
		write_more(end_of(ctx));
}

static void on_error(struct mr_ctx *ctx, int error)
{
	struct end *end = end_of(ctx);

	check(end, !end->error, "got two errors");
	world_note(world_of(end), "%s fails: %s", describe(end), strerror(-error));
	end->error = error;
}

static void on_closed(struct mr_ctx *ctx)
{
	struct end *end = end_of(ctx);
	struct mr_loop *loop = mr_ctx_loop(ctx);

	check(end, !end->closed, "closed twice");
	world_note(world_of(end), "%s closes", describe(end));
	mr_timer_cancel(loop, &end->write_timer);
	mr_timer_cancel(loop, &end->read_timer);
	mr_timer_cancel(loop, &end->quit_timer);
	/* As on Linux, a connect fails when a storm keeps the neighbour from answering. */
	if (!end->opened && end->error == -EHOSTUNREACH) {
		end->error = 0;
		mr_timer_start(loop, &end->flow->start_timer, MR_NS_PER_SEC);
		return;
	}
	end->closed = true;
	if (end->flow->may_be_cut)
		return;
	if (end->error)
		world_fail(world_of(end), "%s failed: %s", describe(end), strerror(-end->error));
	check(end, end->read == end->peer->to_write && end->written == end->to_write,
	      "closed early");
}

static const struct mr_handler end_handler = {
	.on_open = on_open,
	.on_read = on_read,
	.on_read_complete = mr_flush,
	.on_eof = on_eof,
	.on_unwritable = on_unwritable,
	.on_writable = on_writable,
	.on_error = on_error,
	.on_closed = on_closed,
};

static bool same_endpoint(struct mr_endpoint a, struct mr_endpoint b)
{
	return a.port == b.port && mr_ip_addr_equal(&a.addr, &b.addr);
}

/* The listener's handler: gives the connection to the flow whose client made it. */
static void find_flow(struct mr_ctx *ctx)
{
	struct streams *streams = mr_ctx_arg(ctx);
	struct flow *found = NULL;

	for (struct flow *flow = streams->flows; flow < streams->flows + streams->count; flow++)
		if (same_endpoint(flow->local, mr_remote_endpoint(ctx)) && !flow->server.opened &&
		    same_endpoint(flow->route.remote, mr_local_endpoint(ctx)))
			found = flow;
	if (found && mr_handler_add(ctx, MR_LAST, &end_handler, &found->server, NULL) == 0)
		return;
	/* A late copy of a cookie's ACK cannot be told from a new connection. */
	if (found || !streams->uses_cookies)
		world_fail(streams->world, "a connection from port %u has no flow to serve",
			   mr_remote_endpoint(ctx).port);
	mr_abort(ctx);
}

static int connect_flow(struct mr_task *task)
{
	struct flow *flow = MR_CONTAINER_OF(task, struct flow, start_timer.task);
	const struct mr_connect_options options = { .protocol = MR_TCP,
						    .remote = flow->route.remote,
						    .handler = &end_handler,
						    .arg = &flow->client };
	int err = mr_connect(&options, &flow->client.ctx);

	if (err)
		world_fail(flow->streams->world, "%s cannot connect: %s", describe(&flow->client),
			   strerror(-err));
	else
		flow->local = mr_local_endpoint(flow->client.ctx);
	return 0;
}

static void draw_end(struct flow *flow, struct end *end, struct end *peer, uint64_t most_bytes)
{
	struct world *world = flow->streams->world;

	*end = (struct end){ flow, peer, .write_timer.task.run = resume_writing,
			     .read_timer.task.run = resume_reading, .quit_timer.task.run = quit };
	end->manner = one_in(world, 2) ? HALF_CLOSES : CLOSES_WHEN_DONE;
	if (one_in(world, 12))
		end->manner = one_in(world, 2) ? ABORTS : CLOSES_EARLY;
	end->pattern = mr_random_below(&world->random, UINT32_MAX);
	end->to_write =
		one_in(world, 8) ? 0 : any_scale(world, one_in(world, 2) ? 1 : 4000, most_bytes);
	end->largest_write = any_scale(world, 1 + end->to_write / 500, PATTERN_RUN_BYTES);
	end->write_pauses = one_in(world, 3) ? any_scale(world, 1, MOST_PAUSES) : 0;
	end->read_pauses = one_in(world, 3) ? any_scale(world, 1, MOST_PAUSES) : 0;
}

static void draw_flow(struct streams *streams, struct flow *flow, uint64_t most_bytes)
{
	struct world *world = streams->world;

	*flow = (struct flow){ streams, world_pick_route(world),
			       .start_timer.task.run = connect_flow };
	draw_end(flow, &flow->client, &flow->server, most_bytes);
	draw_end(flow, &flow->server, &flow->client, most_bytes);
	if (one_in(world, 3)) {
		flow->server.manner = ECHOES;
		flow->server.pattern = flow->client.pattern;
		flow->server.to_write = flow->client.to_write;
	}
	flow->may_be_cut =
		flow->client.manner >= CLOSES_EARLY || flow->server.manner >= CLOSES_EARLY;
	world_note(world, "%s: host %u to %u, IPv%d, manners %d and %d", describe(&flow->client),
		   flow->route.from, flow->route.to,
		   mr_ip_addr_is_v4(&flow->route.remote.addr) ? 4 : 6, flow->client.manner,
		   flow->server.manner);
}

struct streams *streams_start(struct world *world)
{
	static const struct mr_handler door = { .on_open = find_flow };
	struct streams *streams = calloc(1, sizeof(*streams));

	if (!streams)
		abort();
	streams->world = world;
	streams->count = any_scale(world, 1, one_in(world, 8) ? MAX_FLOWS : 5);
	streams->uses_cookies = one_in(world, 6);
	for (unsigned host = 0; host < world->host_count; host++)
		world_listen(world, host,
			     &(struct mr_listen_options){ MR_TCP, .local.port = SERVICE_PORT,
							  .handler = &door, .arg = streams,
							  .admit_on_worker = one_in(world, 3),
							  .backlog = streams->uses_cookies });

	uint64_t most_bytes = (one_in(world, 16) ? 4000000 : 400000) / streams->count;
	uint64_t spread_ns = any_scale(world, MR_NS_PER_US, 3 * MR_NS_PER_SEC);

	for (struct flow *flow = streams->flows; flow < streams->flows + streams->count; flow++) {
		draw_flow(streams, flow, most_bytes);
		world_schedule(world, flow->route.loop, &flow->start_timer,
			       any_scale(world, 1 + spread_ns / 100, spread_ns));
	}
	return streams;
}

/* A flow that is cut may never have had a server's end. */
static const struct end *unfinished_end(const struct flow *flow)
{
	if (!flow->client.closed)
		return &flow->client;
	if (!flow->server.closed && (flow->server.opened || !flow->may_be_cut))
		return &flow->server;
	return NULL;
}

int streams_first_unfinished(const struct streams *streams)
{
	for (unsigned i = 0; i < streams->count; i++)
		if (unfinished_end(&streams->flows[i]))
			return (int)i;
	return -1;
}

void streams_fail_unfinished(const struct streams *streams)
{
	int index = streams_first_unfinished(streams);

	if (index >= 0)
		check(unfinished_end(&streams->flows[index]), false, "never finished");
}

void streams_expect_shutdown(struct streams *streams)
{
	for (struct flow *flow = streams->flows; flow < streams->flows + streams->count; flow++)
		flow->may_be_cut = flow->client.ended_output = flow->server.ended_output = true;
}
