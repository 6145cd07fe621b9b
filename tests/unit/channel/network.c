/* The reactor models and the channel rules, on simulated hosts. */
#include <millrace/group.h>
#include <millrace/handle.h>

#include "unit/channel/rig.h"
#include "unit/channel/suites.h"

enum { PEERS = 24, MOST_LOOPS = 4 };

static const uint8_t bulk[200000];

/* Where a server's callbacks ran. */
struct census {
	struct mr_net *net;
	unsigned admitted[MOST_LOOPS], opened[MOST_LOOPS], strays;
};

static unsigned current_index(const struct mr_net *net)
{
	unsigned index = 0;

	while (index < MOST_LOOPS - 1 && mr_net_loop(net, index) != mr_loop_current())
		index++;
	return index;
}

static bool count_admission(void *arg, const struct mr_endpoint *remote)
{
	struct census *census = arg;

	(void)remote;
	census->admitted[current_index(census->net)]++;
	return true;
}

static void count_open(struct mr_ctx *ctx)
{
	struct census *census = mr_ctx_arg(ctx);

	census->opened[current_index(census->net)]++;
	*(struct mr_loop **)mr_ctx_state(ctx) = mr_loop_current();
	mr_handler_add(ctx, MR_LAST, &echo, NULL, NULL);
}

static void count_strays(struct mr_ctx *ctx)
{
	struct mr_loop *first = *(struct mr_loop **)mr_ctx_state(ctx);

	((struct census *)mr_ctx_arg(ctx))->strays +=
		first != mr_loop_current() || first != mr_ctx_loop(ctx);
	mr_fire_read_complete(ctx);
}

static const struct mr_handler counted_echo = { .state_bytes = sizeof(struct mr_loop *),
						.on_open = count_open,
						.on_read_complete = count_strays,
						.on_closed = count_strays };

static struct census take_census(unsigned loops, bool admit_on_worker)
{
	struct world world = make_world(loops, NULL);
	struct census census = { .net = world.server };
	const struct mr_listen_options options = { .local.port = SERVER_PORT,
						   .handler = &counted_echo,
						   .arg = &census,
						   .admit = count_admission,
						   .admit_on_worker = admit_on_worker };
	struct peer peers[PEERS];

	assert_int_equal(mr_listen(world.server, &options, NULL), 0);
	for (unsigned i = 0; i < PEERS; i++)
		connect_peer(&world, &peers[i]);
	for (unsigned i = 0; i < 2 * PEERS; i++) {
		peer_send(&peers[i % PEERS], "ab", 2);
		run_ms(&world, 10);
	}
	for (unsigned i = 0; i < PEERS; i++)
		assert_string_equal(peers[i].text, "abab");
	end_world(&world);
	return census;
}

static void r1_one_loop_accepts_connects_reads_and_writes(void **state)
{
	struct census census = take_census(1, false);

	(void)state;
	assert_int_equal(census.admitted[0], PEERS);
	assert_int_equal(census.opened[0], PEERS);
}

static void r2_the_acceptor_only_accepts_and_the_workers_do_the_rest(void **state)
{
	struct census census = take_census(3, false);

	(void)state;
	assert_int_equal(census.admitted[0], PEERS);
	assert_int_equal(census.opened[0], 0);
	assert_int_equal(census.opened[1] + census.opened[2], PEERS);
}

static void r7_the_same_handler_serves_under_every_model(void **state)
{
	(void)state;
	for (unsigned loops = 1; loops <= MOST_LOOPS; loops++) {
		struct census census = take_census(loops, true);

		assert_memory_equal(census.admitted, census.opened, sizeof(census.opened));
	}
}

static void c1_a_loop_serves_many_channels_and_a_channel_has_one_loop(void **state)
{
	struct census census = take_census(3, false);

	(void)state;
	assert_true(census.opened[1] > 1 && census.opened[2] > 1);
	assert_int_equal(census.strays, 0);
}

static void r5_a_flows_tuple_picks_its_worker_and_no_byte_is_lost_or_reordered(void **state)
{
	const struct mr_sim_link link = { .delay_ns = MR_NS_PER_MS,
					  .loss = 0.02,
					  .reordering = 0.1 };
	struct world world = make_world(MOST_LOOPS, &link);
	struct census census = { .net = world.server };
	struct mr_random random = test_random();
	uint8_t *bytes = random_bytes(&random, 30000);
	struct peer peer;

	(void)state;
	serve(&world, &counted_echo, &census);
	for (unsigned i = 0; i < 12; i++) {
		struct mr_connect_options options = to_server(&peer_handler, &peer);

		/* Round robin would spread each port's three visits over the three workers. */
		options.local.port = 5000 + i / 3;
		peer = (struct peer){ .world = &world, .loop = mr_net_loop(world.client, 0) };
		assert_int_equal(mr_sim_connect(world.sim, world.client, &options, &peer.ctx), 0);
		peer_send(&peer, bytes, 30000);
		peer_do(&peer, mr_shutdown_output);
		run_ms(&world, 200000);
		assert_true(peer.digest == digest_of(0, bytes, 30000));
		for (unsigned loop = 0; i % 3 == 2 && loop < MOST_LOOPS; loop++)
			assert_int_equal(census.opened[loop] % 3, 0);
	}
	end_world(&world);
	free(bytes);
}

/* The host with several loops is the one that connects. */
static struct mr_connect_options to_echo_at_client(struct world *world, struct peer *peer)
{
	const struct mr_listen_options listen = { .local.port = SERVER_PORT, .handler = &echo };
	struct mr_connect_options options = to_server(&peer_handler, peer);

	*peer = (struct peer){ .world = world };
	mr_listen(world->client, &listen, NULL);
	assert_int_equal(mr_ip_addr_parse(&options.remote.addr, "192.0.2.1"), 0);
	return options;
}

static void c2_register_completes_a_new_or_a_supplied_promise(void **state)
{
	struct world world = make_world(3, NULL);
	struct peer peers[2];

	(void)state;
	for (unsigned i = 0; i < 2; i++) {
		const struct mr_connect_options options = to_echo_at_client(&world, &peers[i]);
		struct mr_loop *worker = mr_net_loop(world.server, 1 + i);
		struct mr_future *supplied = NULL, *future;
		struct mr_channel *channel;

		if (i)
			assert_int_equal(mr_promise_create(&supplied, NULL), 0);
		assert_int_equal(mr_channel_create(&channel, world.server, &options), 0);
		assert_int_equal(mr_channel_send_bytes(channel, "no", 2, NULL), -ENOTCONN);
		assert_int_equal(
			mr_channel_register(channel, mr_loop_as_group(worker), supplied, &future),
			0);
		assert_int_equal(mr_channel_send_bytes(channel, "hi", 2, NULL), 0);
		assert_true(!supplied || future == supplied);
		run_ms(&world, 20);
		assert_int_equal(mr_future_result(future, NULL), 0);
		assert_int_equal(mr_future_result(mr_channel_opened(channel), NULL), 0);
		assert_ptr_equal(peers[i].loop, worker);
		assert_string_equal(peers[i].text, "hi");
		mr_future_release(supplied);
		mr_future_release(future);
		mr_channel_release(channel);
	}
	end_world(&world);
}

static void expect_refusal(struct mr_channel *channel, struct mr_loop *loop, int error)
{
	struct mr_future *promise;

	assert_int_equal(mr_promise_create(&promise, NULL), 0);
	assert_int_equal(mr_channel_register(channel, mr_loop_as_group(loop), promise, NULL),
			 error);
	assert_int_equal(mr_future_result(promise, NULL), error);
	mr_future_release(promise);
}

static void c2_register_fails_a_second_time_or_on_a_loop_that_is_shut_down(void **state)
{
	struct world world = make_world(3, NULL);
	struct peer peer;
	const struct mr_connect_options options = to_echo_at_client(&world, &peer);
	struct mr_loop *living = mr_net_loop(world.server, 1), *dead = mr_net_loop(world.server, 2);
	struct mr_channel *channel;

	(void)state;
	assert_int_equal(mr_channel_create(&channel, world.server, &options), 0);
	mr_loop_shutdown(dead);
	expect_refusal(channel, dead, -ESHUTDOWN);
	expect_refusal(channel, mr_net_loop(world.server, 0), -EPERM);
	assert_int_equal(mr_channel_register(channel, mr_loop_as_group(living), NULL, NULL), 0);
	expect_refusal(channel, living, -EALREADY);
	end_world(&world);
	assert_true(mr_future_is_done(mr_channel_closed(channel)));
	mr_channel_release(channel);
}

static void g2_a_group_registers_with_each_worker_in_turn_and_all_connect(void **state)
{
	struct world world = make_world(MOST_LOOPS, NULL);
	struct mr_loop *loops[MOST_LOOPS];
	struct mr_group *group;
	struct peer peers[12];

	(void)state;
	for (unsigned i = 0; i < MOST_LOOPS; i++)
		loops[i] = mr_net_loop(world.server, i);
	assert_int_equal(mr_group_create_from(&group, loops, MOST_LOOPS), 0);
	for (unsigned i = 0; i < COUNT_OF(peers); i++) {
		const struct mr_connect_options options = to_echo_at_client(&world, &peers[i]);
		struct mr_channel *channel;

		assert_int_equal(mr_channel_create(&channel, world.server, &options), 0);
		assert_int_equal(mr_channel_register(channel, i < 6 ? group : NULL, NULL, NULL), 0);
		mr_channel_release(channel);
	}
	run_ms(&world, 20);
	for (unsigned i = 0; i < COUNT_OF(peers); i += 3) {
		assert_int_equal(peers[i].opens + peers[i + 1].opens + peers[i + 2].opens, 3);
		assert_true(peers[i].loop != peers[i + 1].loop &&
			    peers[i].loop != peers[i + 2].loop &&
			    peers[i + 1].loop != peers[i + 2].loop);
	}
	mr_group_destroy(group);
	end_world(&world);
}

static void a_connect_future_says_why_it_failed(void **state)
{
	const struct {
		const char *remote;
		int error;
	} cases[] = { { "192.0.2.2:7", -ECONNREFUSED },
		      { "198.51.100.1:7", -ENETUNREACH },
		      { "192.0.2.9:7", -ETIMEDOUT } };
	struct world world = make_world(1, NULL);

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct mr_connect_options options = { .handler = &echo,
						      .tcp.connect_timeout_ms = 500 };
		struct mr_channel *channel;

		assert_int_equal(mr_endpoint_parse(&options.remote, cases[i].remote), 0);
		assert_int_equal(mr_channel_connect(&channel, world.client, &options), 0);
		run_ms(&world, 600);
		assert_int_equal(mr_future_result(mr_channel_opened(channel), NULL),
				 cases[i].error);
		assert_int_equal(mr_future_result(mr_channel_closed(channel), NULL), 0);
		mr_channel_release(channel);
	}
	end_world(&world);
}

static void greet(struct mr_ctx *ctx)
{
	mr_write_bytes(ctx, "hello", 5);
	mr_flush(ctx);
}

static void note_progress(struct mr_ctx *ctx, const char *what)
{
	struct mr_tcp_info info;

	assert_int_equal(mr_tcp_get_info(ctx, &info), 0);
	note("%s:%u ", what, info.unsent_bytes);
}

static void note_open(struct mr_ctx *ctx)
{
	note_progress(ctx, "open");
}

static void note_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	note_progress(ctx, "read");
	mr_buf_free(buf);
}

static void c5_a_channel_finishes_connecting_then_flushes_then_reads(void **state)
{
	static const struct mr_handler greeter = { .on_open = greet };
	static const struct mr_handler watcher = { .on_open = note_open, .on_read = note_read };
	const struct mr_connect_options options = to_server(&watcher, NULL);
	struct world world = make_world(1, NULL);
	struct mr_channel *channel;

	(void)state;
	serve(&world, &greeter, NULL);
	assert_int_equal(mr_channel_connect(&channel, world.client, &options), 0);
	assert_int_equal(mr_channel_send_bytes(channel, "early", 5, NULL), 0);
	run_ms(&world, 20);
	expect_journal("open:5 read:0 ");
	mr_channel_release(channel);
	end_world(&world);
}

static void expect_idle(struct world *world)
{
	struct mr_loop *loop = mr_net_loop(world->client, 0);
	struct mr_loop_io *io = mr_loop_io(loop);
	uint64_t now_ns = mr_sim_now_ns(world->sim);

	mr_loop_turn(loop, now_ns);
	assert_false(mr_loop_turn(loop, now_ns));
	assert_true(io->next_deadline_ns(io) > now_ns);
}

static void c6_connecting_is_told_once_and_a_drained_channel_costs_nothing(void **state)
{
	const struct mr_sim_link link = { .delay_ns = MR_NS_PER_MS, .duplication = 1 };
	struct world world = make_world(1, &link);
	struct peer peer;

	(void)state;
	serve(&world, &echo, NULL);
	connect_peer(&world, &peer);
	peer_send(&peer, bulk, sizeof(bulk));
	run_ms(&world, 5000);
	assert_int_equal(peer.opens, 1);
	assert_int_equal(peer.received, sizeof(bulk));
	expect_idle(&world);
	end_world(&world);
}

static void note_eof(struct mr_ctx *ctx)
{
	((struct peer *)mr_ctx_arg(ctx))->eofs++;
}

static void keep_eof(struct mr_ctx *ctx)
{
	static const struct mr_handler keeper = { .on_eof = note_eof };

	mr_handler_add(ctx, MR_FIRST, &keeper, mr_ctx_arg(ctx), NULL);
}

static void c7_a_reset_a_timeout_or_an_end_of_stream_is_told_once_without_spinning(void **state)
{
	static const struct mr_handler servers[] = { { .on_open = mr_abort },
						     { .on_open = mr_pause_reads },
						     { .on_open = mr_shutdown_output } };
	const int errors[] = { -ECONNRESET, -ETIMEDOUT, 0 };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(servers); i++) {
		struct world world = make_world(1, &(struct mr_sim_link){ .duplication = 1 });
		struct peer peer;

		serve(&world, &servers[i], NULL);
		connect_peer(&world, &peer);
		peer_do(&peer, keep_eof);
		run_ms(&world, 20);
		if (errors[i] == -ETIMEDOUT)
			mr_sim_set_link(world.sim, NULL,
					&(struct mr_sim_link){ .partitioned = true });
		run_ms(&world, 3 * 3600 * 1000);
		assert_int_equal(peer.errors + peer.eofs, 1);
		assert_int_equal(peer.error, errors[i]);
		assert_int_equal(peer.closes, errors[i] != 0);
		expect_idle(&world);
		end_world(&world);
	}
}

static void close_on_zeros(struct mr_ctx *ctx, struct mr_buf *buf)
{
	if (*(char *)mr_buf_data(buf)) {
		echo.on_read(ctx, buf);
		return;
	}
	++*(unsigned *)mr_ctx_arg(ctx);
	mr_buf_free(buf);
	mr_close(ctx);
}

static void c8_a_channel_closed_mid_burst_reads_no_more_and_harms_no_other(void **state)
{
	static const struct mr_handler picky = { .on_read = close_on_zeros,
						 .on_read_complete = mr_flush };
	struct world world = make_world(1, NULL);
	struct peer bad, good;
	unsigned bad_reads = 0;

	(void)state;
	serve(&world, &picky, &bad_reads);
	connect_peer(&world, &bad);
	connect_peer(&world, &good);
	run_ms(&world, 20);
	peer_send(&bad, bulk, 8000);
	peer_send(&good, "fine", 4);
	run_ms(&world, 1000);
	assert_int_equal(bad_reads, 1);
	assert_int_equal(bad.closes, 1);
	assert_string_equal(good.text, "fine");
	assert_int_equal(good.closes, 0);
	end_world(&world);
}

struct bursts {
	unsigned reads, completions;
};

static void count_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	((struct bursts *)mr_ctx_arg(ctx))->reads++;
	echo.on_read(ctx, buf);
}

static void count_completion(struct mr_ctx *ctx)
{
	((struct bursts *)mr_ctx_arg(ctx))->completions++;
	mr_flush(ctx);
}

static struct bursts echo_at(uint64_t bits_per_second, const uint8_t *bytes, size_t len)
{
	static const struct mr_handler counter = { .on_read = count_read,
						   .on_read_complete = count_completion };
	const struct mr_sim_link link = { bits_per_second, .delay_ns = MR_NS_PER_MS };
	struct world world = make_world(1, &link);
	struct bursts bursts = { 0 };
	struct peer peers[4];

	serve(&world, &counter, &bursts);
	for (size_t i = 0; i < COUNT_OF(peers); i++) {
		connect_peer(&world, &peers[i]);
		peer_send(&peers[i], bytes, len);
	}
	run_ms(&world, 5000);
	for (size_t i = 0; i < COUNT_OF(peers); i++)
		assert_true(peers[i].digest == digest_of(0, bytes, len));
	end_world(&world);
	return bursts;
}

static void c9_a_burst_shares_one_completion_and_its_size_changes_no_byte(void **state)
{
	struct mr_random random = test_random();
	uint8_t *bytes = random_bytes(&random, 40000);
	struct bursts singly = echo_at(10000000, bytes, 40000), together = echo_at(0, bytes, 40000);

	(void)state;
	assert_int_equal(singly.completions, singly.reads);
	assert_true(together.completions * 2 < together.reads);
	free(bytes);
}

static void answer_in_parts(struct mr_ctx *ctx, struct mr_buf *buf)
{
	assert_int_equal(mr_buf_chain(&buf, mr_buf_from(bulk, 5000)), 0);
	assert_int_equal(mr_buf_prepend(&buf, "you said: ", 10), 0);
	assert_int_equal(mr_write(ctx, buf), 0);
	mr_flush(ctx);
}

static void chains_in_ordinary_memory_are_sent_over_tcp_and_udp(void **state)
{
	static const struct mr_handler handler = { .on_read = answer_in_parts };
	struct world world = make_world(2, NULL);
	struct peer peers[2];

	(void)state;
	for (enum mr_protocol protocol = MR_TCP; protocol <= MR_UDP; protocol++) {
		const struct mr_listen_options listen = { protocol, .local.port = SERVER_PORT,
							  .handler = &handler };
		struct peer *peer = &peers[protocol];
		struct mr_connect_options options = to_server(&peer_handler, peer);

		options.protocol = protocol;
		*peer = (struct peer){ .world = &world };
		assert_int_equal(mr_listen(world.server, &listen, NULL), 0);
		assert_int_equal(mr_sim_connect(world.sim, world.client, &options, NULL), 0);
		run_ms(&world, 20);
		peer_send(peer, "hi", 2);
		run_ms(&world, 20);
		assert_string_equal(peer->text, "you said: hi");
		assert_int_equal(peer->received, 5012);
	}
	end_world(&world);
}

static void hoard(struct mr_ctx *ctx, struct mr_buf *buf)
{
	*(struct mr_buf **)mr_ctx_arg(ctx) = mr_buf_keep(buf);
}

static void the_simulator_reports_a_leaked_buffer_in_ordinary_memory(void **state)
{
	static const struct mr_handler hoarder = { .on_read = hoard };
	struct world world = make_world(1, NULL);
	struct mr_buf *kept = NULL;
	struct peer peer;

	(void)state;
	serve(&world, &hoarder, (void *)&kept);
	connect_peer(&world, &peer);
	peer_send(&peer, "hi", 2);
	run_ms(&world, 20);
	assert_int_equal(mr_sim_destroy(world.sim), -EBUSY);
	expect_text(kept, "hi");
}

int run_network_tests(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(r1_one_loop_accepts_connects_reads_and_writes),
		cmocka_unit_test(r2_the_acceptor_only_accepts_and_the_workers_do_the_rest),
		cmocka_unit_test(r7_the_same_handler_serves_under_every_model),
		cmocka_unit_test(c1_a_loop_serves_many_channels_and_a_channel_has_one_loop),
		cmocka_unit_test(
			r5_a_flows_tuple_picks_its_worker_and_no_byte_is_lost_or_reordered),
		cmocka_unit_test(c2_register_completes_a_new_or_a_supplied_promise),
		cmocka_unit_test(c2_register_fails_a_second_time_or_on_a_loop_that_is_shut_down),
		cmocka_unit_test(g2_a_group_registers_with_each_worker_in_turn_and_all_connect),
		cmocka_unit_test(a_connect_future_says_why_it_failed),
		cmocka_unit_test(c5_a_channel_finishes_connecting_then_flushes_then_reads),
		cmocka_unit_test(c6_connecting_is_told_once_and_a_drained_channel_costs_nothing),
		cmocka_unit_test(
			c7_a_reset_a_timeout_or_an_end_of_stream_is_told_once_without_spinning),
		cmocka_unit_test(c8_a_channel_closed_mid_burst_reads_no_more_and_harms_no_other),
		cmocka_unit_test(c9_a_burst_shares_one_completion_and_its_size_changes_no_byte),
		cmocka_unit_test(chains_in_ordinary_memory_are_sent_over_tcp_and_udp),
		cmocka_unit_test(the_simulator_reports_a_leaked_buffer_in_ordinary_memory),
	};

	return cmocka_run_group_tests_name("network", tests, NULL, NULL);
}
