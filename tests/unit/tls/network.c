/* TLS over TCP in the simulator, with several loops at each end. */
#include <rte_common.h>

#include <millrace/sim.h>

#include "party.h"

#define MESSAGE_BYTES 40000
/* Fewer than a loop has connections. */
#define POOL_BUFFERS 128
#define CALLS 300

static struct mr_sim *sim;
static struct mr_net *client_host;
static unsigned dialled, finished, resumed;
static uint8_t message[MESSAGE_BYTES];

static void accept_call(struct mr_ctx *ctx)
{
	assert_int_equal(mr_tls_add(ctx, server.tls, NULL), 0);
}

static void echo(struct mr_ctx *ctx, struct mr_buf *buf)
{
	assert_int_equal(mr_write(ctx, buf), 0);
}

static void forbid_error(struct mr_ctx *ctx __rte_unused, int error)
{
	assert_int_equal(error, 0);
}

static const struct mr_handler echoer = { .on_open = accept_call,
					  .on_read = echo,
					  .on_read_complete = mr_flush,
					  .on_error = forbid_error };

static void ask(struct mr_ctx *ctx)
{
	assert_int_equal(mr_tls_add(ctx, client.tls, SERVER_NAME), 0);
	assert_int_equal(mr_write_bytes(ctx, message, sizeof(message)), 0);
	mr_shutdown_output(ctx);
}

static void compare(struct mr_ctx *ctx, struct mr_buf *buf)
{
	size_t *received = mr_ctx_state(ctx);

	assert_in_range(mr_buf_len(buf), 1, sizeof(message) - *received);
	assert_memory_equal(mr_buf_data(buf), message + *received, mr_buf_len(buf));
	*received += mr_buf_len(buf);
	mr_buf_free(buf);
}

static void finish(struct mr_ctx *ctx)
{
	struct mr_tls_info info;

	assert_int_equal(*(size_t *)mr_ctx_state(ctx), sizeof(message));
	assert_int_equal(mr_tls_get_info(ctx, &info), 0);
	resumed += info.is_resumed;
	finished++;
}

static const struct mr_handler asker = { .state_bytes = sizeof(size_t),
					 .on_open = ask,
					 .on_read = compare,
					 .on_eof = finish,
					 .on_error = forbid_error };

static bool have_all_finished(void *arg __rte_unused)
{
	return finished == dialled;
}

static void call(unsigned count)
{
	struct mr_connect_options options = { .handler = &asker };

	assert_int_equal(mr_endpoint_parse(&options.remote, "192.0.2.2:443"), 0);
	for (dialled += count; count; count--)
		assert_int_equal(mr_sim_connect(sim, client_host, &options, NULL), 0);
	assert_int_equal(mr_sim_run_until(sim, have_all_finished, NULL, 900 * MR_NS_PER_SEC), 0);
}

static void sessions_resume_on_any_loop_through_loss_with_few_buffers(void **state __rte_unused)
{
	struct mr_random random = test_random();
	const struct mr_sim_options world = {
		.seed = mr_random_below(&random, UINT32_MAX),
		.link = { .delay_ns = MR_NS_PER_MS, .loss = 0.01, .reordering = 0.05 },
	};
	struct mr_sim_host_options host = { .addresses = "192.0.2.1/24",
					    .loop_count = 3,
					    .net.max_conns = 4 * CALLS };
	const struct mr_listen_options listen = { .local.port = 443, .handler = &echoer };
	const struct mr_tls_options patient = { .handshake_timeout_ms = 900000 };
	struct mr_net *server_host;

	for (size_t i = 0; i < sizeof(message); i++)
		message[i] = mr_random_below(&random, 256);
	configure(patient, patient);
	assert_int_equal(mr_sim_create(&sim, &world), 0);
	assert_int_equal(mr_sim_add_host(sim, &host, &client_host), 0);
	host.addresses = "192.0.2.2/24";
	host.buffers = POOL_BUFFERS;
	assert_int_equal(mr_sim_add_host(sim, &host, &server_host), 0);
	assert_int_equal(mr_listen(server_host, &listen, NULL), 0);
	call(1);
	call(CALLS);
	assert_int_equal(resumed, CALLS);
	mr_sim_run_for(sim, 60 * MR_NS_PER_SEC);
	assert_int_equal(mr_sim_destroy(sim), 0);
}

int run_network_tests(void)
{
	const struct CMUnitTest networks[] = {
		cmocka_unit_test(sessions_resume_on_any_loop_through_loss_with_few_buffers),
	};

	return cmocka_run_group_tests(networks, NULL, part);
}
