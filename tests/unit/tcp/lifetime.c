/* How long a silent or stalled peer is kept: RFC 9293 sections 3.8.3 and 3.8.4. */
#include "unit/tcp/groups.h"
#include "unit/tcp/script.h"

static const struct mr_tcp_options watchful = {
	.keepalive_idle_ms = 10000,
	.keepalive_interval_ms = 1000,
	.keepalive_probes = 3,
};

/* Returns when the reset came, counting from now. */
static uint64_t ms_until_reset(void (*answer)(void))
{
	uint64_t start_ms = now_ms();

	while (!(next_segment().flags & RST))
		if (answer)
			answer();
	return now_ms() - start_ms;
}

static void keepalive_waits_two_hours_by_default(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	expect_after(7200000, ". 0 ack=1");
}

static void unanswered_keepalives_end_the_connection(void **state __rte_unused)
{
	script_start_with(watchful);
	peer_connects(PLAIN);
	expect_after(10000, ". 0 ack=1");
	expect_after(1000, ". 0 ack=1");
	expect_after(1000, ". 0 ack=1");
	expect_after(1000, "R. 1");
	assert_ended_with(ETIMEDOUT);
}

static void an_answer_starts_keepalive_afresh(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	assert_int_equal(app_sets(watchful), 0);
	for (unsigned i = 0; i < 5; i++) {
		expect_after(10000, ". 0");
		expect_after(1000, ". 0");
		peer_sends(". 1");
	}
	assert_state("ESTABLISHED");
}

static void the_peers_keepalive_is_answered(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	peer_sends(". 0");
	expect(". 1 ack=1");
	peer_sends(". 0:1");
	expect(". 1 ack=1");
	assert_int_equal(flow->received, 0);
}

/* RFC 7323, 5.5: by then the peer's clock may seem to have gone back. */
static void a_connection_survives_thirty_silent_days(void **state __rte_unused)
{
	script_start_with((struct mr_tcp_options){ .keepalive_idle_ms = MR_TCP_NEVER });
	peer_connects(WITH_TIMESTAMPS);
	expect_nothing_for(30 * UINT64_C(86400000));
	peer_sends(". 1:101");
	expect(". 1 ack=101");
	app_writes(100);
	expect(". 1:101");
	expect_after(RTO_MS, ". 1:101");
}

static void the_user_timeout_counts_from_the_last_progress(void **state __rte_unused)
{
	script_start_with((struct mr_tcp_options){ .user_timeout_ms = 5000 });
	peer_connects(PLAIN);
	pass_ms(20000);
	app_writes(500);
	pass_ms(4000);
	peer_sends(". 1 ack=101");
	assert_in_range(ms_until_reset(NULL), 4999, 5002);
	assert_ended_with(ETIMEDOUT);
}

static void a_user_timeout_may_be_shorter_than_a_retransmission(void **state __rte_unused)
{
	script_start_with((struct mr_tcp_options){ .user_timeout_ms = 150 });
	peer_connects(PLAIN);
	pass_ms(20000);
	app_writes(500);
	assert_in_range(ms_until_reset(NULL), 149, 152);
}

static void keep_window_shut(void)
{
	peer_sends(". 1 win=0");
}

static void a_closed_channel_lingers_only_so_long_on_a_shut_window(void **state __rte_unused)
{
	script_start_with((struct mr_tcp_options){ .linger_ms = 8000 });
	peer_connects(PLAIN);
	keep_window_shut();
	app_writes(500);
	app_does(mr_close);
	assert_in_range(ms_until_reset(keep_window_shut), 7999, 8002);
	assert_ended_with(ETIMEDOUT);
}

static void a_linger_may_be_shorter_than_a_retransmission(void **state __rte_unused)
{
	script_start_with((struct mr_tcp_options){ .linger_ms = 150 });
	peer_connects(PLAIN);
	app_does(mr_close);
	assert_in_range(ms_until_reset(NULL), 149, 152);
}

static void unanswered_window_probes_end_the_connection(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	keep_window_shut();
	app_writes(500);
	assert_in_range(ms_until_reset(NULL), 923999, 924002);
	assert_ended_with(ETIMEDOUT);
}

static void make_orphan(void)
{
	peer_connects(PLAIN);
	app_does(mr_close);
	expect("F. 1");
	peer_sends(". 1 ack=2");
	assert_ended_with(0);
}

static void an_orphan_waits_a_minute_for_the_peers_fin(void **state __rte_unused)
{
	script_start(NULL);
	make_orphan();
	expect_after(60000, "R. 2");
}

static void orphans_may_hold_half_of_the_table(void **state __rte_unused)
{
	script_start(&(struct script_options){ .host.net.max_conns = 16, .flow_count = 9 });
	for (unsigned i = 0; i < 9; i++) {
		expect_nothing();
		use_flow(i);
		make_orphan();
	}
	expect("R. 2");
}

static void options_out_of_range_are_refused(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	assert_int_equal(app_sets((struct mr_tcp_options){ .rto_min_ms = 120001 }), -EINVAL);
	assert_int_equal(app_sets((struct mr_tcp_options){ .congestion_control = 9 }), -EINVAL);
	assert_int_equal(app_sets((struct mr_tcp_options){ .low_watermark_bytes = 1 << 20 }),
			 -EINVAL);
	assert_int_equal(app_info().rto_ms, RTO_MS);
}

int test_lifetime(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(keepalive_waits_two_hours_by_default),
		SCRIPT(unanswered_keepalives_end_the_connection),
		SCRIPT(an_answer_starts_keepalive_afresh),
		SCRIPT(the_peers_keepalive_is_answered),
		SCRIPT(a_connection_survives_thirty_silent_days),
		SCRIPT(the_user_timeout_counts_from_the_last_progress),
		SCRIPT(a_user_timeout_may_be_shorter_than_a_retransmission),
		SCRIPT(a_closed_channel_lingers_only_so_long_on_a_shut_window),
		SCRIPT(a_linger_may_be_shorter_than_a_retransmission),
		SCRIPT(unanswered_window_probes_end_the_connection),
		SCRIPT(an_orphan_waits_a_minute_for_the_peers_fin),
		SCRIPT(orphans_may_hold_half_of_the_table),
		SCRIPT(options_out_of_range_are_refused),
	};

	return cmocka_run_group_tests_name("lifetime", tests, NULL, NULL);
}
