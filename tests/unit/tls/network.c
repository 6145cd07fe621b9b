/* TLS over TCP in the simulator, with several loops at each end. */
#include <errno.h>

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
static size_t late_bytes;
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

static void greet(struct mr_ctx *ctx)
{
	assert_int_equal(mr_tls_add(ctx, client.tls, SERVER_NAME), 0);
}

static void ask(struct mr_ctx *ctx)
{
	greet(ctx);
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

static void close_when_ready(struct mr_ctx *ctx, const void *event __rte_unused)
{
	mr_close(ctx);
}

static void answer_late(struct mr_ctx *ctx)
{
	if (late_bytes)
		assert_int_equal(mr_write_bytes(ctx, message, late_bytes), 0);
	mr_close(ctx);
}

static void keep_error(struct mr_ctx *ctx __rte_unused, int error)
{
	server.error = error;
}

static void
a_reset_of_the_last_close_notify_is_an_error_only_if_data_was_lost(void **state __rte_unused)
{
	static const struct mr_handler leaver = { .on_open = greet, .on_event = close_when_ready };
	static const struct mr_handler stayer = { .on_open = accept_call,
						  .on_eof = answer_late,
						  .on_error = keep_error };

	for (size_t unread = 0; unread < 2; unread++) {
		const struct mr_listen_options listen = { .local.port = 443, .handler = &stayer };
		struct mr_connect_options options = { .handler = &leaver };
		struct mr_net *server_host;
		struct mr_counters counters;

		configure((struct mr_tls_options){ .only_version = MR_TLS_1_2 },
			  (struct mr_tls_options){ 0 });
		late_bytes = unread;
		assert_int_equal(
			mr_sim_create(&sim,
				      &(struct mr_sim_options){ .link.delay_ns = MR_NS_PER_MS }),
			0);
		assert_int_equal(
			mr_sim_add_host(
				sim, &(struct mr_sim_host_options){ .addresses = "192.0.2.1/24" },
				&client_host),
			0);
		assert_int_equal(
			mr_sim_add_host(
				sim, &(struct mr_sim_host_options){ .addresses = "192.0.2.2/24" },
				&server_host),
			0);
		assert_int_equal(mr_listen(server_host, &listen, NULL), 0);
		assert_int_equal(mr_endpoint_parse(&options.remote, "192.0.2.2:443"), 0);
		assert_int_equal(mr_sim_connect(sim, client_host, &options, NULL), 0);
		mr_sim_run_for(sim, 10 * MR_NS_PER_SEC);
		mr_net_read_counters(server_host, 0, &counters);
		assert_int_equal(counters.values[MR_TCP_RESETS_RECEIVED], 1);
		assert_int_equal(server.error, unread ? -ECONNRESET : 0);
		assert_int_equal(mr_sim_destroy(sim), 0);
	}
}

int run_network_tests(void)
{
	const struct CMUnitTest networks[] = {
		cmocka_unit_test(sessions_resume_on_any_loop_through_loss_with_few_buffers),
		cmocka_unit_test(
			a_reset_of_the_last_close_notify_is_an_error_only_if_data_was_lost),
	};

	return cmocka_run_group_tests(networks, NULL, part);
}
