/* Repairing loss: RFC 5681, 6582, 6675, 6937, 8985, 3522 and 3708. */
#include "unit/tcp/groups.h"
#include "unit/tcp/script.h"

static uint32_t cwnd(void)
{
	return app_info().congestion_window_bytes;
}

/* Writes len bytes, and waits until the first answer is due. */
static void send_flight(uint32_t len)
{
	app_writes(len);
	expect_data(1, 1 + RTE_MIN(len, 10000u), 1000);
	expect_nothing_for(RTT_MS);
}

static void start_newreno(const char *options)
{
	script_start_with((struct mr_tcp_options){ .congestion_control = MR_CC_NEWRENO });
	peer_connects(options);
}

static void
three_duplicate_acks_resend_and_each_partial_ack_resends_the_next(void **state __rte_unused)
{
	start_newreno(PLAIN);
	send_flight(12000);
	/* Limited transmit: RFC 3042. */
	peer_sends(". 1");
	expect(". 10001:11001");
	peer_sends(". 1");
	expect(". 11001:12001");
	peer_sends(". 1");
	expect(". 1:1001");
	for (unsigned i = 0; i < 7; i++)
		peer_sends(". 1");
	expect_nothing_for(RTT_MS);
	peer_sends(". 1 ack=4001");
	expect(". 4001:5001");
	expect_nothing_for(RTT_MS);
	peer_sends(". 1 ack=12001");
	assert_int_equal(cwnd(), 5000);
	assert_int_equal(counted(MR_TCP_FAST_RECOVERIES), 1);
}

static void window_updates_and_data_are_not_duplicate_acks(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	send_flight(5000);
	for (unsigned i = 0; i < 4; i++)
		peer_sends(". 1 win=%u", 30000 + i);
	for (unsigned seq = 1; seq < 5; seq++)
		peer_sends(". %u:%u", seq, seq + 1);
	assert_int_equal(app_info().retransmits, 0);
}

static void recover_two_holes(void)
{
	send_flight(10000);
	peer_sends(". 1 sack=1001:2001");
	peer_sends(". 1 sack=1001:3001");
	expect_nothing();
	peer_sends(". 1 sack=1001:4001");
	expect(". 1:1001");
	peer_sends(". 1 sack=5001:10001,1001:4001");
	expect(". 4001:5001");
	expect_nothing_for(RTT_MS);
	peer_sends(". 1 ack=10001");
	assert_int_equal(cwnd(), 7000);
	expect_nothing_for(5000);
}

static void sack_resends_the_holes_and_nothing_else(void **state __rte_unused)
{
	script_start_connected(WITH_SACK);
	recover_two_holes();
}

static void recovery_works_across_the_wrap_of_our_numbers(void **state __rte_unused)
{
	uint64_t at_ns = 0;

	script_start(NULL);
	/* The first answer waits for the neighbour; the second shows where the clock is. */
	for (unsigned i = 0; i < 2; i++) {
		peer_sends("S 0");
		at_ns = expect("S. 0").at_ns;
		peer_sends("R 1");
	}
	at_ns += (uint64_t)(-3500 - flow->host_isn) * 64;
	mr_sim_run_for(script.sim, at_ns - mr_sim_now_ns(script.sim));
	peer_connects(WITH_SACK);
	assert_in_range(-flow->host_isn, 3000, 4000);
	recover_two_holes();
}

static void
rack_waits_a_quarter_of_a_round_trip_for_one_overtaken_segment(void **state __rte_unused)
{
	script_start_connected(WITH_SACK);
	send_flight(2000);
	peer_sends(". 1 sack=1001:2001");
	expect_after(RTT_MS / 4, ". 1:1001");
}

static void once_reordering_is_seen_three_sacks_are_not_a_loss(void **state __rte_unused)
{
	script_start_connected(WITH_SACK);
	send_flight(10000);
	peer_sends(". 1 sack=1001:2001");
	pass_ms(5);
	peer_sends(". 1 ack=2001");
	peer_sends(". 1 sack=3001:10001");
	expect_nothing_for(10);
	peer_sends(". 1 ack=10001");
	expect_nothing_for(5000);
}

static void rack_finds_a_lost_retransmission(void **state __rte_unused)
{
	script_start_connected(WITH_SACK);
	send_flight(10000);
	peer_sends(". 1 sack=1001:10001");
	expect(". 1:1001");
	app_writes(1000);
	expect(". 10001:11001");
	pass_ms(RTT_MS);
	peer_sends(". 1 sack=1001:11001");
	expect(". 1:1001");
	assert_int_equal(counted(MR_TCP_TIMEOUTS), 0);
}

static void a_probe_turns_a_lost_tail_into_fast_recovery(void **state __rte_unused)
{
	script_start_connected(WITH_SACK);
	send_flight(3000);
	expect_after(RTT_MS + 1, ". 2001:3001");
	pass_ms(RTT_MS + 1);
	peer_sends(". 1 sack=2001:3001");
	expect(". 1:1001");
	assert_int_equal(counted(MR_TCP_TIMEOUTS), 0);
}

static void a_probe_is_new_data_if_there_is_any_and_is_sent_once(void **state __rte_unused)
{
	script_start_connected(WITH_SACK);
	send_flight(20000);
	expect_after(RTT_MS + 1, ". 10001:11001");
	expect_after(RTO_MS, ". 1:1001");
	assert_int_equal(cwnd(), 1000);
}

static void a_lost_probe_and_all_before_it_are_resent_in_order(void **state __rte_unused)
{
	script_start_connected(WITH_SACK);
	send_flight(5000);
	expect_after(RTT_MS + 1, ". 4001:5001");
	app_writes(3000);
	expect_data(5001, 8001, 1000);
	pass_ms(RTT_MS);
	peer_sends(". 1 sack=5001:8001");
	expect_data(1, 3001, 1000);
	pass_ms(RTT_MS);
	peer_sends(". 1 ack=3001 sack=5001:8001");
	expect_data(3001, 5001, 1000);
}

static void a_probe_that_repaired_a_loss_cuts_the_window(void **state __rte_unused)
{
	script_start(NULL);
	for (unsigned was_needless = 0; was_needless < 2; was_needless++) {
		use_flow(was_needless);
		peer_connects(WITH_SACK);
		send_flight(3000);
		expect_after(RTT_MS + 1, ". 2001:3001");
		peer_sends(". 1 ack=3001 %s", was_needless ? "sack=2001:3001" : "");
		app_writes(1000);
		expect(". 3001:4001");
		peer_sends(". 1 ack=4001");
		assert_int_equal(cwnd(), was_needless ? 10000 : 7000);
	}
}

static void rate_reduction_spreads_half_a_window_over_the_round_trip(void **state __rte_unused)
{
	start_newreno(WITH_SACK);
	send_flight(40000);

	size_t total = 0, longest_silence = 0;

	for (size_t end = 2001, silence = 0; end <= 10001; end += 1000) {
		peer_sends(". 1 sack=1001:%zu", end);
		assert_in_range(segments_waiting(), 0, 1);
		total += segments_waiting();
		silence = segments_waiting() ? 0 : silence + 1;
		longest_silence = RTE_MAX(longest_silence, silence);
		discard_segments();
	}
	assert_int_equal(total, 5);
	assert_in_range(longest_silence, 1, 3);
}

static void a_timeout_starts_slowly_and_skips_what_the_peer_holds(void **state __rte_unused)
{
	script_start_connected(WITH_SACK);
	send_flight(6000);
	peer_sends(". 1 sack=1001:2001,3001:6001");
	discard_segments();
	expect_after(RTO_MS, ". 1:1001");
	expect_nothing_for(RTT_MS);
	peer_sends(". 1 ack=2001 sack=3001:6001");
	expect(". 2001:3001");
	expect_nothing();
}

static void what_the_peer_takes_back_is_sent_again(void **state __rte_unused)
{
	script_start_connected(WITH_SACK);
	send_flight(5000);
	peer_sends(". 1 sack=1001:5001");
	expect(". 1:1001");
	pass_ms(RTT_MS);
	peer_sends(". 1 ack=1001");
	assert_int_equal(next_segment().seq, 1001);
}

static void a_duplicate_report_undoes_a_needless_recovery(void **state __rte_unused)
{
	script_start_connected(WITH_SACK);
	send_flight(10000);
	peer_sends(". 1 sack=1001:4001");
	expect(". 1:1001");
	peer_sends(". 1 ack=10001");
	assert_int_equal(cwnd(), 7000);
	peer_sends(". 1 sack=1:1001");
	assert_int_equal(cwnd(), 10000);
}

static void an_old_echo_undoes_a_needless_timeout(void **state __rte_unused)
{
	script_start(NULL);
	for (unsigned was_needless = 0; was_needless < 2; was_needless++) {
		use_flow(was_needless);
		peer_connects(WITH_TIMESTAMPS);
		send_flight(5000);

		uint32_t first_ts = flow->echo;
		uint32_t second_ts = expect_after(RTO_MS - RTT_MS, ". 1:1001").ts;

		peer_sends(". 1 ack=1001 echo=%u", was_needless ? first_ts : second_ts);
		if (!was_needless)
			expect_data(1001, 3001, 1000);
		expect_nothing();
		assert_int_equal(counted(MR_TCP_UNDOS), was_needless);
		peer_sends("R 1");
	}
}

static void blocks_outside_the_flight_are_ignored(void **state __rte_unused)
{
	script_start_connected(WITH_SACK);
	send_flight(5000);
	peer_sends(". 1 sack=1001:9001,4001:2001,-5000:4001,2147483000:2147484000");
	expect_nothing_for(RTT_MS / 2);
}

int test_recovery(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT_IN_BOTH_FAMILIES(
			three_duplicate_acks_resend_and_each_partial_ack_resends_the_next),
		SCRIPT(window_updates_and_data_are_not_duplicate_acks),
		SCRIPT_IN_BOTH_FAMILIES(sack_resends_the_holes_and_nothing_else),
		SCRIPT(recovery_works_across_the_wrap_of_our_numbers),
		SCRIPT(rack_waits_a_quarter_of_a_round_trip_for_one_overtaken_segment),
		SCRIPT(once_reordering_is_seen_three_sacks_are_not_a_loss),
		SCRIPT(rack_finds_a_lost_retransmission),
		SCRIPT(a_probe_turns_a_lost_tail_into_fast_recovery),
		SCRIPT(a_probe_is_new_data_if_there_is_any_and_is_sent_once),
		SCRIPT(a_lost_probe_and_all_before_it_are_resent_in_order),
		SCRIPT(a_probe_that_repaired_a_loss_cuts_the_window),
		SCRIPT(rate_reduction_spreads_half_a_window_over_the_round_trip),
		SCRIPT(a_timeout_starts_slowly_and_skips_what_the_peer_holds),
		SCRIPT(what_the_peer_takes_back_is_sent_again),
		SCRIPT(a_duplicate_report_undoes_a_needless_recovery),
		SCRIPT(an_old_echo_undoes_a_needless_timeout),
		SCRIPT(blocks_outside_the_flight_are_ignored),
	};

	return cmocka_run_group_tests_name("recovery", tests, NULL, NULL);
}
