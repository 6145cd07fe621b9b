/* Forged segments and floods: RFC 5961, RFC 4987. */
#include "unit/tcp/groups.h"
#include "unit/tcp/script.h"

static void start_with_full_backlog(unsigned loop_count)
{
	script_start(&(struct script_options){
		.listen.backlog = 1, .host.loop_count = loop_count, .flow_count = 2000 });
	for (unsigned i = 10; i < 30; i++) {
		use_flow(i);
		peer_sends("S 0");
	}
	use_flow(0);
	discard_segments();
}

static void only_an_exact_reset_is_believed(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	peer_sends("R 70000");
	peer_sends("R 0");
	expect_nothing();
	peer_sends("R 2");
	expect(". 1 ack=1");
	assert_state("ESTABLISHED");
	peer_sends("R 1");
	assert_ended_with(ECONNRESET);
}

static void a_syn_on_a_connection_is_challenged(void **state __rte_unused)
{
	static const int numbers[] = { 1, 500, 1000000, 0 };

	script_start_connected(PLAIN);
	for (size_t i = 0; i < RTE_DIM(numbers); i++) {
		peer_sends("S %d", numbers[i]);
		expect(". 1 ack=1");
		pass_ms(1000);
	}
	assert_state("ESTABLISHED");
}

static void data_with_an_impossible_ack_is_challenged(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	peer_sends(". 1:101 ack=2");
	expect(". 1 ack=1");
	pass_ms(1000);
	peer_sends(". 1:101 ack=-65535");
	expect(". 1 ack=1");
	assert_int_equal(flow->received, 0);
	peer_sends(". 1:101 ack=-65534");
	assert_int_equal(flow->received, 100);
}

static void challenges_are_limited_for_each_connection_alone(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	for (unsigned i = 0; i < 200; i++) {
		peer_sends("R 9");
		pass_ms(9);
	}
	assert_int_equal(segments_waiting(), 4);
	discard_segments();
	use_flow(1);
	peer_connects(PLAIN);
	peer_sends("R 9");
	expect(". 1 ack=1");
}

static void resets_for_a_closed_port_are_limited_and_resume(void **state __rte_unused)
{
	script_start(NULL);
	flow->host_port = 9;
	for (unsigned burst = 0; burst < 500; burst++) {
		for (unsigned i = 0; i < 100; i++)
			peer_queues("S 0");
		settle();
	}
	/* 5,000 at once, and 20 for each of the 10 ms. */
	assert_in_range(segments_waiting(), 5000, 5201);
	pass_ms(1);
	discard_segments();
	peer_sends("S 0");
	expect("R. 0 ack=1");
}

static void a_cookie_keeps_mss_scaling_sack_and_timestamps(void **state __rte_unused)
{
	start_with_full_backlog(1);
	peer_sends("S 0 mss=1400 ws=9 sackok=1 ts=5");
	expect("S. 0 ack=1 ws=7 sackok=1 echo=5");
	pass_ms(RTT_MS);
	peer_sends(". 1:101 ack=1 win=10");
	expect(". 1 ack=101 win=512");
	assert_int_equal(counted(MR_TCP_COOKIES_ACCEPTED), 1);
	assert_int_equal(flow->received, 100);

	struct mr_tcp_info info = app_info();

	assert_int_equal(info.mss_bytes, 1400 - 12);
	assert_int_equal(info.send_window_bytes, 10 << 9);
	assert_true(info.sack && info.timestamps);
}

static void a_cookie_never_raises_the_mss(void **state __rte_unused)
{
	start_with_full_backlog(1);
	for (unsigned mss = 100, i = 100; mss <= 1500; mss += 35, i++) {
		use_flow(i);
		peer_sends("S 0 mss=%u", mss);
		peer_sends(". 1 ack=1");
		assert_in_range(app_info().mss_bytes, mss < 536 ? 48 : mss * 4 / 10, mss);
	}
}

static void an_altered_or_old_cookie_is_refused(void **state __rte_unused)
{
	start_with_full_backlog(1);
	peer_sends("S 0 " PLAIN);
	for (unsigned bit = 0; bit < 32; bit++)
		peer_sends(". 1 ack=%u", (flow->host_isn ^ 1u << bit) - flow->host_isn + 1);
	/* Were this taken, the stream would lack its first bytes. */
	peer_sends(". 11:21 ack=1");
	pass_ms(129000);
	use_flow(1);
	peer_sends("S 0");
	use_flow(2);
	peer_sends("S 0");
	use_flow(0);
	peer_sends(". 1 ack=1");
	assert_int_equal(counted(MR_TCP_COOKIES_ACCEPTED), 0);
}

static void a_flood_neither_reaches_the_master_nor_shuts_clients_out(void **state __rte_unused)
{
	start_with_full_backlog(3);
	for (unsigned i = 30; i < 2000; i++) {
		use_flow(i);
		peer_sends("S 0");
	}
	assert_int_equal(counted(MR_FLOWS_ADMITTED), 2);
	use_flow(0);
	peer_sends("S 0 " PLAIN);
	peer_sends("F. 1:101 ack=1");
	assert_int_equal(flow->received, 100);
	assert_int_equal(flow->eofs, 1);
	assert_int_equal(counted(MR_FLOWS_ADMITTED), 3);
}

static void a_syn_from_a_broadcast_or_multicast_source_is_not_answered(void **state __rte_unused)
{
	static const char *const sources[] = { "192.0.2.255", "255.255.255.255", "224.0.0.5" };

	script_start(NULL);
	for (size_t i = 0; i < RTE_DIM(sources); i++) {
		script.peer_addr = test_addr(sources[i]);
		peer_sends("S 0");
	}
	expect_nothing_for(1000);
	assert_int_equal(counted(MR_DROP_IP_SOURCE), RTE_DIM(sources));
}

int test_defence(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT_IN_BOTH_FAMILIES(only_an_exact_reset_is_believed),
		SCRIPT(a_syn_on_a_connection_is_challenged),
		SCRIPT(data_with_an_impossible_ack_is_challenged),
		SCRIPT(challenges_are_limited_for_each_connection_alone),
		SCRIPT(resets_for_a_closed_port_are_limited_and_resume),
		SCRIPT_IN_BOTH_FAMILIES(a_cookie_keeps_mss_scaling_sack_and_timestamps),
		SCRIPT(a_cookie_never_raises_the_mss),
		SCRIPT(an_altered_or_old_cookie_is_refused),
		SCRIPT(a_flood_neither_reaches_the_master_nor_shuts_clients_out),
		SCRIPT(a_syn_from_a_broadcast_or_multicast_source_is_not_answered),
	};

	return cmocka_run_group_tests_name("defence", tests, NULL, NULL);
}
