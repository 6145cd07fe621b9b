/* Outgoing connections: where their replies land, ARP, and source ports. */
#include <errno.h>

#include <rte_common.h>

#include <millrace/loop.h>
#include <millrace/sim.h>

#include "support/check.h"

#define DELAY_NS (100 * MR_NS_PER_US)
/* Many round trips, and yet less than any retransmission would take. */
#define PROMPT_NS (100 * DELAY_NS)
#define SOURCE_PORTS (65536 - 1024)

static struct mr_sim *sim;
static struct mr_net *client, *server;
static unsigned opened, closed;

/* One call of mr_connect, on a chosen loop. */
struct call {
	struct mr_connect_options options;
	struct mr_loop *loop;
	struct mr_ctx *ctx;
	int error;
};

static void note_open(struct mr_ctx *ctx)
{
	assert_ptr_equal(mr_loop_current(), mr_ctx_arg(ctx));
	opened++;
}

static void note_closed(struct mr_ctx *ctx __rte_unused)
{
	closed++;
}

static const struct mr_handler caller = { .on_open = note_open, .on_closed = note_closed };
static const struct mr_handler silent, closer = { .on_open = mr_close };

static void start(unsigned loop_count, bool one_queue, uint32_t max_conns)
{
	const struct mr_sim_options world = { .link.delay_ns = DELAY_NS };
	struct mr_sim_host_options host = { .addresses = "192.0.2.2/24 2001:db8::2/64",
					    .net.max_conns = 1024 };

	opened = closed = 0;
	assert_int_equal(mr_sim_create(&sim, &world), 0);
	assert_int_equal(mr_sim_add_host(sim, &host, &server), 0);
	host = (struct mr_sim_host_options){ .addresses = "192.0.2.1/24 2001:db8::1/64",
					     .loop_count = loop_count,
					     .one_queue = one_queue,
					     .buffers = 1024,
					     .net.max_conns = max_conns };
	assert_int_equal(mr_sim_add_host(sim, &host, &client), 0);
	for (uint16_t port = 7; port <= 8; port++) {
		const struct mr_listen_options listen = { .local.port = port,
							  .handler =
								  port == 7 ? &silent : &closer };

		assert_int_equal(mr_listen(server, &listen, NULL), 0);
	}
	/* IPv6 addresses cannot be used before duplicate detection has ended. */
	mr_sim_run_for(sim, 5 * MR_NS_PER_SEC);
}

static void connect_here(void *arg)
{
	struct call *call = arg;

	call->error = mr_connect(&call->options, &call->ctx);
}

static struct call dial(unsigned worker, const char *remote, uint16_t source_port)
{
	struct mr_loop *loop = mr_net_loop(client, mr_net_loop_count(client) - 1 -
							   worker % mr_net_worker_count(client));
	struct call call = { .loop = loop,
			     .options = {
				     .handler = &caller, .arg = loop, .local.port = source_port } };

	assert_int_equal(mr_endpoint_parse(&call.options.remote, remote), 0);
	assert_int_equal(mr_sim_call(sim, loop, connect_here, &call), 0);
	return call;
}

/* Also the neighbour is unknown at first, and whichever loop hears its answer is not the caller. */
static void first_connections_open_at_once_on_their_own_loop(void **state __rte_unused)
{
	for (unsigned round = 0; round < 2 * 8; round++) {
		start(1 + round / 2, round % 2, 1024);
		for (unsigned i = 0; i < 100; i++)
			assert_int_equal(
				dial(i / 2, i % 2 ? "192.0.2.2:7" : "[2001:db8::2]:7", 0).error, 0);
		mr_sim_run_for(sim, PROMPT_NS);
		assert_int_equal(opened, 100);
		assert_int_equal(closed, 0);
		assert_int_equal(mr_sim_destroy(sim), 0);
	}
}

static void abort_here(void *ctx)
{
	mr_abort(ctx);
}

static void source_ports_run_out_for_one_destination_with_a_prompt_error(void **state __rte_unused)
{
	const char *const crowded = "192.0.2.2:9";
	struct call first = { 0 }, call;
	unsigned count = 0;

	start(3, false, 2 * SOURCE_PORTS);
	mr_sim_set_link(sim, NULL, &(struct mr_sim_link){ .partitioned = true });
	for (unsigned worker = 0; worker < 2; worker++) {
		for (; !(call = dial(worker, crowded, 0)).error; count++)
			first = count ? first : call;
		assert_int_equal(call.error, -EADDRNOTAVAIL);
	}
	assert_int_equal(count, SOURCE_PORTS);
	assert_int_equal(dial(0, "192.0.2.2:10", 0).error, 0);
	assert_int_equal(dial(0, "192.0.2.3:9", 0).error, 0);

	assert_int_equal(mr_sim_call(sim, first.loop, abort_here, first.ctx), 0);
	mr_sim_run_for(sim, PROMPT_NS);
	assert_int_equal(dial(0, crowded, 0).error, 0);
	assert_int_equal(dial(0, crowded, 0).error, -EADDRNOTAVAIL);
	assert_int_equal(mr_sim_destroy(sim), 0);
}

static void a_four_tuple_opens_again_while_the_server_is_in_time_wait(void **state __rte_unused)
{
	start(1, false, 1024);
	for (unsigned round = 1; round <= 20; round++) {
		assert_int_equal(dial(0, "192.0.2.2:8", 5000).error, 0);
		assert_int_equal(dial(0, "192.0.2.2:8", 5000).error, -EADDRINUSE);
		mr_sim_run_for(sim, PROMPT_NS);
		assert_int_equal(opened, round);
		assert_int_equal(closed, round);
	}
	assert_int_equal(mr_sim_destroy(sim), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(first_connections_open_at_once_on_their_own_loop),
		cmocka_unit_test(source_ports_run_out_for_one_destination_with_a_prompt_error),
		cmocka_unit_test(a_four_tuple_opens_again_while_the_server_is_in_time_wait),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
