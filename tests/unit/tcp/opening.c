/* Handshakes and what they agree: RFC 9293 sections 3.5 and 3.7.1, RFC 7323, RFC 6528. */
#include <netinet/in.h>

#include "unit/tcp/groups.h"
#include "unit/tcp/script.h"

static void a_passive_open_answers_each_option_offered(void **state __rte_unused)
{
	script_start(NULL);
	peer_sends("S 0 mss=1400 ws=3 sackok=1 ts=77");
	expect("S. 0 ack=1 mss=%d ws=7 sackok=1 echo=77 win=65535", script.v6 ? 1440 : 1460);
	assert_int_equal(flow->opens, 0);
	peer_sends(". 1 ack=1 win=100");
	assert_int_equal(flow->opens, 1);
	assert_int_equal(app_info().send_window_bytes, 800);
	assert_int_equal(app_info().mss_bytes, 1400 - 12);
	expect_nothing_for(5000);
}

static void a_bare_syn_gets_no_options_and_the_default_mss(void **state __rte_unused)
{
	script_start(NULL);
	peer_sends("S 0");
	expect("S. 0 ack=1 ws=none sackok=none ts=none");
	peer_sends(". 1 ack=1 win=5000");
	assert_int_equal(app_info().send_window_bytes, 5000);
	app_writes(2000);
	expect_data(1, 2001, script.v6 ? 1220 : 536);
}

static void an_active_open_sends_what_was_written_meanwhile(void **state __rte_unused)
{
	script_start(NULL);
	app_connects((struct mr_connect_options){ 0 });
	expect("S 0 mss=%d ws=7 sackok=1 echo=0", script.v6 ? 1440 : 1460);
	app_writes(1500);
	assert_state("SYN-SENT");
	expect_nothing();
	/* The window of a SYN is never scaled. */
	peer_sends("S. 0 ack=1 mss=1000 ws=5 win=1000");
	expect(". 1 ack=1 ts=none mss=none");
	expect(". 1:1001");
	expect_nothing();
	assert_int_equal(flow->opens, 1);
}

static void a_simultaneous_open_makes_one_connection(void **state __rte_unused)
{
	script_start(NULL);
	app_connects((struct mr_connect_options){ 0 });
	expect("S 0");
	peer_sends("S 0 " PLAIN);
	expect("S. 0 ack=1");
	assert_state("SYN-RECEIVED");
	peer_sends("S. 0 ack=1 " PLAIN);
	expect(". 1 ack=1");
	assert_state("ESTABLISHED");
	assert_int_equal(flow->opens, 1);
}

static void a_reset_refuses_a_simultaneous_open(void **state __rte_unused)
{
	script_start(NULL);
	app_connects((struct mr_connect_options){ 0 });
	peer_sends("S 0");
	peer_sends("R 1");
	assert_ended_with(ECONNREFUSED);
}

static void a_closed_port_resets_all_but_resets(void **state __rte_unused)
{
	script_start(NULL);
	flow->host_port = 9;
	peer_sends("S 0:10");
	expect("R. 0 ack=11");
	peer_sends(". 5:9 ack=777");
	expect("R 777");
	peer_sends("R 5");
	expect_nothing();
}

static void a_listener_resets_an_ack_and_ignores_the_rest(void **state __rte_unused)
{
	script_start(NULL);
	peer_sends(". 1 ack=50");
	expect("R 50");
	peer_sends("S. 0 ack=60");
	expect("R 60");
	peer_sends("R 0");
	peer_sends("SR 0");
	peer_sends("SF 0");
	peer_sends("F 0");
	peer_sends("- 0:10");
	expect_nothing_for(5000);
}

static void syn_sent_believes_only_what_acknowledges_its_syn(void **state __rte_unused)
{
	script_start(NULL);
	app_connects((struct mr_connect_options){ 0 });
	expect("S 0");
	peer_sends("R 0");
	peer_sends("R. 0 ack=2");
	peer_sends(". 0 ack=1");
	expect_nothing();
	peer_sends("S. 0 ack=0");
	expect("R 0");
	assert_state("SYN-SENT");
	peer_sends("R. 0 ack=1");
	assert_ended_with(ECONNREFUSED);
	assert_int_equal(flow->opens, 0);
}

static void a_syn_is_repeated_for_three_minutes(void **state __rte_unused)
{
	script_start(NULL);
	app_connects((struct mr_connect_options){ 0 });
	expect("S 0");
	for (unsigned wait_ms = 1000; wait_ms <= 64000; wait_ms *= 2)
		expect_after(wait_ms, "S 0");
	expect_nothing_for(180000 - 127000 - 100);
	assert_state("SYN-SENT");
	pass_ms(200);
	assert_ended_with(ETIMEDOUT);
}

static void a_syn_ack_is_repeated_and_then_forgotten(void **state __rte_unused)
{
	script_start(NULL);
	peer_sends("S 0");
	expect("S. 0 ack=1");
	for (unsigned wait_ms = 1000; wait_ms <= 16000; wait_ms *= 2)
		expect_after(wait_ms, "S. 0 ack=1");
	expect_nothing_for(33000);
	peer_sends(". 1 ack=1");
	expect("R 1");
	assert_int_equal(flow->opens + flow->closes, 0);
}

static void a_repeated_syn_gets_the_same_answer(void **state __rte_unused)
{
	script_start(NULL);
	peer_sends("S 0");
	expect("S. 0 ack=1");

	uint32_t first_isn = flow->host_isn;

	pass_ms(50);
	peer_sends("S 0");
	expect("S. 0 ack=1");
	assert_int_equal(flow->host_isn, first_isn);
	assert_int_equal(counted(MR_FLOWS_ADMITTED), 1);
}

static void syn_received_resets_a_wrong_ack_and_goes_on(void **state __rte_unused)
{
	script_start(NULL);
	peer_sends("S 0");
	expect("S. 0 ack=1");
	peer_sends(". 1 ack=2");
	expect("R 2");
	peer_sends("F. 1:101 ack=1");
	expect(". 1 ack=102");
	assert_state("CLOSE-WAIT");
	assert_int_equal(flow->received, 100);
	assert_int_equal(flow->eofs, 1);
}

static void a_reset_in_syn_received_is_not_shown_to_the_application(void **state __rte_unused)
{
	script_start(NULL);
	peer_sends("S 0");
	expect("S. 0 ack=1");
	peer_sends("R 1");
	expect_nothing_for(5000);
	assert_int_equal(flow->opens + flow->closes, 0);
	peer_connects(PLAIN);
}

static void a_lost_syn_ack_leaves_a_timeout_of_three_seconds(void **state __rte_unused)
{
	script_start(NULL);
	peer_sends("S 0 " PLAIN);
	expect("S. 0");
	expect_after(1000, "S. 0");
	peer_sends(". 1 ack=1");
	app_writes(10);
	expect(". 1:11");
	expect_after(3000, ". 1:11");
}

static void the_mss_lies_between_its_floor_and_the_link(void **state __rte_unused)
{
	script_start_connected("mss=1");
	assert_int_equal(app_info().mss_bytes, 48);
	use_flow(1);
	peer_connects("mss=65535");
	assert_int_equal(app_info().mss_bytes, script.v6 ? 1440 : 1460);
}

static void a_window_shift_past_14_counts_as_14(void **state __rte_unused)
{
	script_start_connected("ws=200");
	peer_sends(". 1 win=3");
	assert_int_equal(app_info().send_window_bytes, 3 << 14);
}

static void send_syn_with(const uint8_t options[12])
{
	uint8_t tcp[32] = { [12] = 8 << 4, SYN, 0xff };

	test_put(tcp, 4, (uint32_t)flow->peer_port << 16 | HOST_PORT);
	test_put(tcp + 4, 4, flow->peer_isn);
	memcpy(tcp + 20, options, 12);
	peer_queues_packet(peer_packet(IPPROTO_TCP, tcp, sizeof(tcp)));
	settle();
}

static void unknown_options_are_skipped_and_impossible_lengths_dropped(void **state __rte_unused)
{
	script_start(NULL);
	send_syn_with((const uint8_t[12]){ 99, 0 });
	send_syn_with((const uint8_t[12]){ 1, 2, 12 });
	expect_nothing();
	assert_int_equal(counted(MR_DROP_TCP_HEADER), 2);
	/* An MSS of 768 at an odd place; the SACK option lies after the end. */
	send_syn_with((const uint8_t[12]){ 99, 3, 0, 2, 4, 3, 0, 0, 4, 2 });
	expect("S. 0 ack=1 sackok=none");
	peer_sends(". 1 ack=1");
	assert_int_equal(app_info().mss_bytes, 768);
}

static uint32_t isn_now(void)
{
	peer_sends("S 0");
	expect("S. 0");
	peer_sends("R 1");
	return flow->host_isn;
}

static void initial_numbers_follow_a_clock_from_a_secret_start(void **state __rte_unused)
{
	script_start(NULL);

	uint32_t first = isn_now();

	pass_ms(1000);
	/* No slower than the RFC's 4 us tick, and not round in less than two minutes. */
	assert_in_range(isn_now() - first, 250000, UINT32_MAX / 120);
	use_flow(1);
	assert_in_range(isn_now() - first, 1 << 26, UINT32_MAX - (1 << 26));
	script_end(NULL);
	script_start(&(struct script_options){ .seed = 2 });
	assert_in_range(isn_now() - first, 1 << 20, UINT32_MAX - (1 << 20));
}

int test_opening(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT_IN_BOTH_FAMILIES(a_passive_open_answers_each_option_offered),
		SCRIPT_IN_BOTH_FAMILIES(a_bare_syn_gets_no_options_and_the_default_mss),
		SCRIPT_IN_BOTH_FAMILIES(an_active_open_sends_what_was_written_meanwhile),
		SCRIPT(a_simultaneous_open_makes_one_connection),
		SCRIPT(a_reset_refuses_a_simultaneous_open),
		SCRIPT_IN_BOTH_FAMILIES(a_closed_port_resets_all_but_resets),
		SCRIPT(a_listener_resets_an_ack_and_ignores_the_rest),
		SCRIPT(syn_sent_believes_only_what_acknowledges_its_syn),
		SCRIPT(a_syn_is_repeated_for_three_minutes),
		SCRIPT(a_syn_ack_is_repeated_and_then_forgotten),
		SCRIPT(a_repeated_syn_gets_the_same_answer),
		SCRIPT(syn_received_resets_a_wrong_ack_and_goes_on),
		SCRIPT(a_reset_in_syn_received_is_not_shown_to_the_application),
		SCRIPT(a_lost_syn_ack_leaves_a_timeout_of_three_seconds),
		SCRIPT_IN_BOTH_FAMILIES(the_mss_lies_between_its_floor_and_the_link),
		SCRIPT(a_window_shift_past_14_counts_as_14),
		SCRIPT(unknown_options_are_skipped_and_impossible_lengths_dropped),
		SCRIPT(initial_numbers_follow_a_clock_from_a_secret_start),
	};

	return cmocka_run_group_tests_name("opening", tests, NULL, NULL);
}
