/* Authentication on the master, on simulated hosts. */
#include <millrace/framers.h>
#include <millrace/handle.h>
#include <millrace/handlers.h>
#include <millrace/login.h>

#include "unit/channel/rig.h"
#include "unit/handler/suites.h"

struct site {
	struct world world;
	struct mr_login *login;
	struct by_hand checker;
	unsigned logins_on_master, logins_elsewhere, served_on_workers, served_elsewhere;
	struct mr_ctx *paused;
	size_t bytes_after_quit;
};

struct user {
	char initial;
};

static bool is_on_master(const struct site *site)
{
	return mr_loop_in_loop(mr_net_loop(site->world.server, 0));
}

static void admit(struct mr_ctx *ctx, char initial)
{
	assert_int_equal(mr_login_admit(ctx, &(struct user){ initial }, sizeof(struct user)), 0);
	assert_int_equal(mr_login_admit(ctx, NULL, 0), -EALREADY);
}

static int check_slowly(void *arg, void **result)
{
	(void)arg;
	(void)result;
	return 0;
}

static void admit_after_check(struct mr_ctx *ctx, void *site, int error, void *result)
{
	(void)error;
	(void)result;
	assert_true(is_on_master(site));
	if (ctx)
		admit(ctx, 's');
}

/*
 * A name's first letter says what happens: s is checked slowly, n refused, p paused by its server,
 * and q paused and told that nothing more will come.
 */
static void read_name(struct mr_ctx *ctx, struct mr_buf *line)
{
	struct site *site = mr_ctx_arg(ctx);
	char initial = *(char *)mr_buf_data(line);

	mr_buf_free(line);
	++*(is_on_master(site) ? &site->logins_on_master : &site->logins_elsewhere);
	if (initial == 's') {
		mr_pause_reads(ctx);
		assert_int_equal(mr_offload(ctx, &site->checker.executor,
					    (struct mr_call){ .fn = check_slowly, .arg = site },
					    admit_after_check),
				 0);
	} else if (initial == 'n') {
		mr_write_bytes(ctx, "no", 2);
		mr_close(ctx);
	} else {
		admit(ctx, initial);
	}
}

static void expect_lines(struct mr_ctx *ctx)
{
	assert_int_equal(mr_line_framer_add(ctx, MR_BEFORE, 64, NULL), 0);
}

static void count_bytes(struct mr_ctx *ctx, struct mr_buf *buf)
{
	((struct site *)mr_ctx_arg(ctx))->bytes_after_quit += mr_buf_len(buf);
	mr_buf_free(buf);
}

static void greet_user(struct mr_ctx *ctx)
{
	static const struct mr_handler counter = { .on_read = count_bytes };
	const struct user *user = mr_ctx_state(ctx);
	struct site *site = mr_ctx_arg(ctx);

	++*(is_on_master(site) ? &site->served_elsewhere : &site->served_on_workers);
	assert_int_equal(mr_login_admit(ctx, NULL, 0), -EINVAL);
	mr_write_bytes(ctx, &user->initial, 1);
	mr_flush(ctx);
	mr_handler_add(ctx, MR_LAST, user->initial == 'q' ? &counter : &echo, site, NULL);
	if (user->initial == 'q')
		mr_shutdown_output(ctx);
	if (user->initial == 'p' || user->initial == 'q')
		mr_pause_reads(site->paused = ctx);
}

/* An acceptor of 0 is left to the default. */
static void open_site_on(struct site *site, unsigned loops, unsigned acceptor,
			 const struct mr_sim_link *link)
{
	static const struct mr_handler login = { .on_open = expect_lines, .on_read = read_name };
	static const struct mr_handler server = { sizeof(struct user), .on_open = greet_user };

	*site = (struct site){ .world = make_world(loops, link) };
	start_by_hand(&site->checker);

	const struct mr_login_options options = {
		.acceptors = acceptor ? mr_loop_as_group(mr_net_loop(site->world.server, acceptor))
				      : NULL,
		.login_handler = &login,
		.login_arg = site,
		.handler = &server,
		.arg = site,
		.timeout_ns = 30 * MR_NS_PER_SEC,
		.max_pending = 4,
	};

	assert_int_equal(mr_login_create(&site->login, &options), 0);
	serve(&site->world, &mr_login_gate, site->login);
}

static void open_site(struct site *site, unsigned loops, const struct mr_sim_link *link)
{
	open_site_on(site, loops, 0, link);
}

static struct mr_login_stats close_site(struct site *site)
{
	end_world(&site->world);

	struct mr_login_stats stats = mr_login_stats(site->login);

	assert_int_equal(stats.pending, 0);
	mr_login_destroy(site->login);
	return stats;
}

static void visit(struct site *site, struct peer *peer, const char *text)
{
	connect_peer(&site->world, peer);
	peer_send(peer, text, strlen(text));
	run_ms(&site->world, 20);
}

static void r3_the_master_runs_the_login_and_the_workers_all_that_follows(void **state)
{
	struct peer peers[8];
	struct site site;

	(void)state;
	open_site(&site, 3, NULL);
	for (size_t i = 0; i < COUNT_OF(peers); i++)
		visit(&site, &peers[i], "ada\n");

	struct mr_loop *master = mr_net_loop(site.world.server, 0);
	uint64_t tasks_run = mr_loop_stats(master).tasks_run;

	for (size_t i = 0; i < COUNT_OF(peers); i++) {
		peer_send(&peers[i], "-hi", 3);
		run_ms(&site.world, 20);
		assert_string_equal(peers[i].text, "a-hi");
	}
	assert_int_equal(mr_loop_stats(master).tasks_run, tasks_run);
	assert_int_equal(site.logins_on_master, COUNT_OF(peers));
	assert_int_equal(site.served_on_workers, COUNT_OF(peers));
	assert_int_equal(close_site(&site).admitted, COUNT_OF(peers));
}

static void acceptors_that_are_given_take_the_masters_place(void **state)
{
	struct site site;
	struct peer peer;

	(void)state;
	open_site_on(&site, 3, 2, NULL);
	visit(&site, &peer, "ada\n-hi");
	assert_string_equal(peer.text, "a-hi");
	assert_int_equal(site.logins_elsewhere, 1);
	close_site(&site);
}

static void admit_at_once(struct mr_ctx *ctx)
{
	assert_int_equal(mr_login_admit(ctx, NULL, 0), 0);
}

static struct mr_login *open_door(void)
{
	static const struct mr_handler doorman = { .on_open = admit_at_once };
	const struct mr_login_options options = { .login_handler = &doorman, .handler = &echo };
	struct mr_login *login;

	assert_int_equal(mr_login_create(&login, &options), 0);
	return login;
}

static void a_login_runs_on_an_embedded_channels_own_loop(void **state)
{
	struct mr_login *login = open_door();

	add_last(*state, &mr_login_gate, login);
	feed_text(*state, "hi");
	expect_written(*state, "hi");
	assert_int_equal(mr_login_stats(login).admitted, 1);
	mr_login_destroy(login);
}

static void a_gate_on_a_pool_lets_nobody_in(void **state)
{
	struct mr_login *login = open_door();
	struct by_hand pool;
	const struct mr_off_loop options = { &mr_login_gate, login,
					     .executor = start_by_hand(&pool) };

	assert_int_equal(mr_off_loop_add(mr_embedded_ctx(*state), MR_LAST, &options), 0);
	do
		mr_embedded_run(*state);
	while (run_by_hand(&pool));
	assert_true(mr_embedded_was_aborted(*state));
	mr_login_destroy(login);
}

static void r4_a_refused_flow_is_never_seen_by_the_serving_handler(void **state)
{
	struct peer refused, gone;
	struct site site;

	(void)state;
	open_site(&site, 3, NULL);
	visit(&site, &refused, "nobody\nada\nsecret");
	visit(&site, &gone, "ad");
	peer_do(&gone, mr_shutdown_output);
	run_ms(&site.world, 1000);
	assert_string_equal(refused.text, "no");
	assert_int_equal(refused.closes + gone.closes, 2);
	assert_int_equal(site.logins_on_master, 1);
	assert_int_equal(site.served_on_workers + site.served_elsewhere, 0);
	assert_int_equal(close_site(&site).refused, 2);
}

static void resume(void *ctx)
{
	mr_resume_reads(ctx);
}

static void send_across_hand_off(struct mr_random *random, const char *name, unsigned loops)
{
	const struct mr_sim_link link = { .delay_ns = MR_NS_PER_MS,
					  .loss = 0.01,
					  .reordering = 0.1 };
	size_t len = 1 + mr_random_below(random, mr_random_below(random, 2) ? 100 : 150000);
	uint8_t *bytes = random_bytes(random, len);
	struct site site;
	struct peer peer;

	open_site(&site, loops, &link);
	mr_sim_set_faults(site.world.sim, site.world.server,
			  &(struct mr_sim_faults){ .stall = 0.2 });
	connect_peer(&site.world, &peer);
	peer_send(&peer, name, strlen(name));
	for (size_t at = 0, count; at < len; at += count) {
		count = 1 + mr_random_below(random, len - at);
		peer_send(&peer, bytes + at, count);
		run_ms(&site.world, mr_random_below(random, 3));
	}
	peer_do(&peer, mr_shutdown_output);
	for (unsigned second = 0; second < 100 && !peer.closes; second++) {
		run_ms(&site.world, 1000);
		run_by_hand(&site.checker);
		if (!site.paused)
			continue;
		assert_in_range(peer.received, 0, 1);
		mr_sim_call(site.world.sim, mr_ctx_loop(site.paused), resume, site.paused);
		site.paused = NULL;
	}
	assert_int_equal(peer.received, 1 + len);
	assert_true(peer.digest == digest_of(digest_of(0, name, 1), bytes, len));
	assert_int_equal(peer.eofs, 1);
	close_site(&site);
	free(bytes);
}

static void r5_the_hand_off_loses_repeats_and_reorders_no_byte(void **state)
{
	static const char *const names[] = { "ada\n", "slow\n", "paused\n" };
	struct mr_random random = test_random();

	(void)state;
	for (unsigned round = 0; round < 36; round++)
		send_across_hand_off(&random, names[round % 3], 1 + round % 4);
}

static void quit_at_once(struct mr_ctx *ctx)
{
	mr_write_bytes(ctx, "quit\nhello", 10);
	mr_shutdown_output(ctx);
}

static void bytes_at_the_gate_outlive_a_connection_that_both_ends_have_finished(void **state)
{
	struct site site;
	struct peer peer;

	(void)state;
	open_site(&site, 2, NULL);
	visit(&site, &peer, "");
	peer_do(&peer, quit_at_once);
	run_ms(&site.world, 100);
	assert_int_equal(peer.closes, 1);
	assert_int_equal(site.bytes_after_quit, 0);
	mr_sim_call(site.world.sim, mr_ctx_loop(site.paused), resume, site.paused);
	run_ms(&site.world, 100);
	assert_int_equal(site.bytes_after_quit, 5);
	close_site(&site);
}

static void r6_a_pending_login_holds_up_neither_accepts_nor_channels(void **state)
{
	struct peer before, slow, silent, after;
	struct site site;

	(void)state;
	open_site(&site, 2, NULL);
	visit(&site, &before, "bea\n");
	visit(&site, &slow, "slow\nwait");
	visit(&site, &silent, "");
	visit(&site, &after, "ada\n1");
	peer_send(&before, "2", 1);
	run_ms(&site.world, 20);
	assert_string_equal(after.text, "a1");
	assert_string_equal(before.text, "b2");
	assert_string_equal(slow.text, "");
	assert_int_equal(mr_login_stats(site.login).pending, 2);
	run_by_hand(&site.checker);
	run_ms(&site.world, 20);
	assert_string_equal(slow.text, "swait");
	close_site(&site);
}

static void pending_flows_are_bounded_in_number_and_in_time(void **state)
{
	struct peer peers[6];
	struct site site;

	(void)state;
	open_site(&site, 3, NULL);
	for (size_t i = 0; i < 5; i++)
		visit(&site, &peers[i], i ? "" : "slow\n");
	assert_int_equal(peers[4].error, -ECONNRESET);
	run_ms(&site.world, 29000);
	assert_int_equal(peers[0].closes, 0);
	run_ms(&site.world, 1000);
	for (size_t i = 0; i < 4; i++)
		assert_int_equal(peers[i].error, -ECONNRESET);
	run_by_hand(&site.checker);
	visit(&site, &peers[5], "ada\n");
	assert_string_equal(peers[5].text, "a");

	struct mr_login_stats stats = close_site(&site);

	assert_int_equal(stats.timed_out, 4);
	assert_int_equal(stats.turned_away, 1);
	assert_int_equal(stats.admitted, 1);
}

int run_login_tests(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(r3_the_master_runs_the_login_and_the_workers_all_that_follows),
		cmocka_unit_test(acceptors_that_are_given_take_the_masters_place),
		EMBEDDED_TEST(a_login_runs_on_an_embedded_channels_own_loop),
		EMBEDDED_TEST(a_gate_on_a_pool_lets_nobody_in),
		cmocka_unit_test(r4_a_refused_flow_is_never_seen_by_the_serving_handler),
		cmocka_unit_test(r5_the_hand_off_loses_repeats_and_reorders_no_byte),
		cmocka_unit_test(
			bytes_at_the_gate_outlive_a_connection_that_both_ends_have_finished),
		cmocka_unit_test(r6_a_pending_login_holds_up_neither_accepts_nor_channels),
		cmocka_unit_test(pending_flows_are_bounded_in_number_and_in_time),
	};

	return cmocka_run_group_tests_name("login", tests, NULL, NULL);
}
