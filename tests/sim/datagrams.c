#include "datagrams.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FLOWS 2
#define MAX_DATAGRAMS 8
#define RETRY_NS (2 * MR_NS_PER_SEC)

struct flow {
	struct world *world;
	struct route route;
	struct mr_ctx *ctx;
	struct mr_timer timer;
	unsigned count, echoed;
	uint32_t lens[MAX_DATAGRAMS], patterns[MAX_DATAGRAMS];
};

struct datagrams {
	unsigned count;
	struct flow flows[MAX_FLOWS];
};

static void send_next(struct flow *flow)
{
	uint32_t len = flow->lens[flow->echoed];
	int err = mr_write_bytes(flow->ctx, pattern_at(flow->patterns[flow->echoed]), len);

	if (err && err != -ENOBUFS && !mr_loop_is_shutting_down(flow->route.loop))
		world_fail(flow->world, "a datagram of %u bytes was refused: %s", len,
			   strerror(-err));
	mr_timer_start(flow->route.loop, &flow->timer, RETRY_NS);
}

static bool is_datagram(const struct flow *flow, unsigned index, const struct mr_buf *buf)
{
	return mr_buf_len(buf) == flow->lens[index] && pattern_matches(buf, flow->patterns[index]);
}

static void on_echo(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct flow *flow = mr_ctx_arg(ctx);
	bool awaited = flow->echoed < flow->count && is_datagram(flow, flow->echoed, buf);
	bool known = awaited;

	for (unsigned i = 0; i < flow->echoed; i++)
		known |= is_datagram(flow, i, buf);
	if (!known)
		world_fail(flow->world, "a datagram of %zu bytes is not one that was sent",
			   mr_buf_len(buf));
	flow->world->result->bytes_checked += mr_buf_len(buf);
	mr_buf_free(buf);
	if (!awaited)
		return;
	if (++flow->echoed < flow->count)
		send_next(flow);
	else
		mr_close(ctx);
}

/* The next try follows whatever ICMP had to say. */
static void on_error(struct mr_ctx *ctx, int error)
{
	struct flow *flow = mr_ctx_arg(ctx);

	if (error != -EMSGSIZE && error != -EHOSTUNREACH)
		world_fail(flow->world, "a UDP flow failed: %s", strerror(-error));
}

static void on_closed(struct mr_ctx *ctx)
{
	struct flow *flow = mr_ctx_arg(ctx);

	mr_timer_cancel(flow->route.loop, &flow->timer);
}

static int on_timer(struct mr_task *task)
{
	static const struct mr_handler client = { .on_read = on_echo,
						  .on_error = on_error,
						  .on_closed = on_closed };
	struct flow *flow = MR_CONTAINER_OF(task, struct flow, timer.task);
	const struct mr_connect_options options = { MR_UDP, flow->route.remote, .handler = &client,
						    .arg = flow };
	int err = flow->ctx ? 0 : mr_connect(&options, &flow->ctx);

	if (err)
		world_fail(flow->world, "a UDP flow cannot connect: %s", strerror(-err));
	else if (flow->echoed < flow->count)
		send_next(flow);
	return 0;
}

static void echo(struct mr_ctx *ctx, struct mr_buf *buf)
{
	mr_write(ctx, buf);
}

static void draw_flow(struct world *world, struct flow *flow)
{
	*flow = (struct flow){ world, world_pick_route(world), .timer.task.run = on_timer };
	flow->count = any_scale(world, 1, MAX_DATAGRAMS);
	for (unsigned i = 0; i < flow->count; i++) {
		flow->lens[i] = one_in(world, 8) ? world->largest_datagram
						 : any_scale(world, 1, world->largest_datagram) - 1;
		flow->patterns[i] = mr_random_below(&world->random, UINT32_MAX);
	}
}

struct datagrams *datagrams_start(struct world *world)
{
	static const struct mr_handler server = { .on_read = echo };
	const struct mr_listen_options options = { MR_UDP, .local.port = SERVICE_PORT,
						   .handler = &server };
	struct datagrams *datagrams = calloc(1, sizeof(*datagrams));

	if (!datagrams)
		abort();
	datagrams->count = mr_random_below(&world->random, MAX_FLOWS + 1);
	for (unsigned host = 0; host < world->host_count; host++)
		world_listen(world, host, &options);
	for (unsigned i = 0; i < datagrams->count; i++) {
		struct flow *flow = &datagrams->flows[i];

		draw_flow(world, flow);
		world_schedule(world, flow->route.loop, &flow->timer,
			       any_scale(world, MR_NS_PER_MS, MR_NS_PER_SEC));
	}
	return datagrams;
}

static const struct flow *first_unfinished(const struct datagrams *datagrams)
{
	for (unsigned i = 0; i < datagrams->count; i++)
		if (datagrams->flows[i].echoed < datagrams->flows[i].count)
			return &datagrams->flows[i];
	return NULL;
}

bool datagrams_are_finished(const struct datagrams *datagrams)
{
	return !first_unfinished(datagrams);
}

void datagrams_fail_unfinished(const struct datagrams *datagrams)
{
	const struct flow *flow = first_unfinished(datagrams);

	if (flow)
		world_fail(flow->world,
			   "a datagram of %u bytes from host %u to %u, IPv%d, never came back",
			   flow->lens[flow->echoed], flow->route.from, flow->route.to,
			   mr_ip_addr_is_v4(&flow->route.remote.addr) ? 4 : 6);
}
