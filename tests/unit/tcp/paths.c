/* ICMP errors and the size of segments: RFC 5927, 1191, 8201 and 2923. */
#include <netinet/in.h>

#include "unit/tcp/groups.h"
#include "unit/tcp/script.h"

static unsigned mss_for(unsigned mtu)
{
	return mtu - (script.v6 ? 60 : 40);
}

static void start_jumbo(void)
{
	script_start(&(struct script_options){ .host.mtu = 9000 });
	peer_connects("mss=9000");
}

/* Acknowledges until nothing is left, dropping segments past the MTU. */
static void carry_all(unsigned mtu)
{
	while (flow->ack != flow->written + 1) {
		struct segment segment = next_segment();

		assert_false(segment.flags & RST);
		if (segment.len <= mss_for(mtu) && segment.seq == flow->ack)
			peer_sends(". 1 ack=%u", segment.seq + segment.len);
	}
}

static void an_error_that_quotes_the_syn_fails_a_connect(void **state __rte_unused)
{
	script_start(NULL);
	app_connects((struct mr_connect_options){ 0 });
	router_reports(PORT_UNREACHABLE, IPPROTO_TCP, 1, 0);
	assert_state("SYN-SENT");
	router_reports(PORT_UNREACHABLE, IPPROTO_TCP, 0, 0);
	assert_ended_with(ECONNREFUSED);
}

static void an_error_only_names_the_cause_of_a_later_timeout(void **state __rte_unused)
{
	script_start_with((struct mr_tcp_options){ .user_timeout_ms = 3000 });
	peer_connects(PLAIN);
	app_writes(100);
	router_reports(PORT_UNREACHABLE, IPPROTO_TCP, 1, 0);
	router_reports(HOST_UNREACHABLE, IPPROTO_TCP, 1, 0);
	pass_ms(2900);
	assert_state("ESTABLISHED");
	pass_ms(200);
	assert_ended_with(EHOSTUNREACH);
}

static void an_error_is_forgotten_once_data_gets_through(void **state __rte_unused)
{
	script_start_with((struct mr_tcp_options){ .user_timeout_ms = 3000 });
	peer_connects(PLAIN);
	app_writes(100);
	router_reports(HOST_UNREACHABLE, IPPROTO_TCP, 1, 0);
	peer_sends(". 1 ack=101");
	pass_ms(60000);
	app_writes(100);
	pass_ms(4000);
	assert_ended_with(ETIMEDOUT);
}

static void too_big_resends_at_once_in_smaller_segments(void **state __rte_unused)
{
	script_start_connected("mss=1400");
	app_writes(4200);
	expect_data(1, 4201, 1400);
	router_reports(TOO_BIG, IPPROTO_TCP, 1, 1300);
	expect(". 1:%u", 1 + mss_for(1300));
	assert_int_equal(app_info().congestion_window_bytes, 14000);
	peer_sends(". 1 ack=%u", 1 + mss_for(1300));
	carry_all(1300);
	assert_int_equal(counted(MR_TCP_TIMEOUTS), 0);
}

static void too_big_must_quote_data_in_flight_and_cannot_raise_the_mss(void **state __rte_unused)
{
	script_start_connected("mss=1400");
	app_writes(2800);
	peer_sends(". 1 ack=1401");
	discard_segments();
	router_reports(TOO_BIG, IPPROTO_TCP, 1400, 1300);
	router_reports(TOO_BIG, IPPROTO_TCP, 2801, 1300);
	router_reports(TOO_BIG, IPPROTO_TCP, 1401, 9000);
	expect_nothing();
	assert_int_equal(app_info().mss_bytes, 1400);
	router_reports(TOO_BIG, IPPROTO_TCP, 1401, 68);
	assert_true(app_info().mss_bytes >= (script.v6 ? 1220 : 256));
}

static void the_full_size_is_tried_again_after_ten_minutes(void **state __rte_unused)
{
	script_start_connected("mss=1400");
	app_writes(1400);
	router_reports(TOO_BIG, IPPROTO_TCP, 1, 1000);
	carry_all(1000);
	pass_ms(590000);
	app_writes(1400);
	expect(". 1401:2361");
	expect(". 2361:2801");
	peer_sends(". 1 ack=2801");
	pass_ms(20000);
	app_writes(1400);
	expect(". 2801:4201");
}

static void a_black_hole_is_found_by_timeouts(void **state __rte_unused)
{
	start_jumbo();
	app_writes(50000);
	carry_all(1400);
	assert_in_range(app_info().mss_bytes, mss_for(1280), mss_for(1400));
}

static void a_path_below_the_floor_for_icmp_is_found_by_timeouts(void **state __rte_unused)
{
	script_start_connected("mss=1400");
	app_writes(5000);
	router_reports(TOO_BIG, IPPROTO_TCP, 1, 300);
	carry_all(300);
	assert_in_range(app_info().mss_bytes, mss_for(296), mss_for(300));
}

static void jumbo_segments_go_both_ways(void **state __rte_unused)
{
	start_jumbo();
	peer_sends(". 1:%u", 1 + mss_for(9000));
	expect(". 1 ack=%u", 1 + mss_for(9000));
	/* RFC 6928 allows two of this size. */
	app_writes(50000);
	expect_data(1, 1 + 2 * mss_for(9000), mss_for(9000));
	expect_nothing();
}

static void jumbo_segments_can_be_cut_anywhere(void **state __rte_unused)
{
	start_jumbo();
	app_writes(50000);
	discard_segments();
	router_reports(TOO_BIG, IPPROTO_TCP, 1, 4352);
	expect(". 1:%u", 1 + mss_for(4352));
	peer_sends(". 1 ack=%u", 1 + mss_for(4352));
	carry_all(4352);
}

int test_paths(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT_IN_BOTH_FAMILIES(an_error_that_quotes_the_syn_fails_a_connect),
		SCRIPT_IN_BOTH_FAMILIES(an_error_only_names_the_cause_of_a_later_timeout),
		SCRIPT(an_error_is_forgotten_once_data_gets_through),
		SCRIPT_IN_BOTH_FAMILIES(too_big_resends_at_once_in_smaller_segments),
		SCRIPT_IN_BOTH_FAMILIES(too_big_must_quote_data_in_flight_and_cannot_raise_the_mss),
		SCRIPT(the_full_size_is_tried_again_after_ten_minutes),
		SCRIPT_IN_BOTH_FAMILIES(a_black_hole_is_found_by_timeouts),
		SCRIPT(a_path_below_the_floor_for_icmp_is_found_by_timeouts),
		SCRIPT_IN_BOTH_FAMILIES(jumbo_segments_go_both_ways),
		SCRIPT(jumbo_segments_can_be_cut_anywhere),
	};

	return cmocka_run_group_tests_name("paths", tests, NULL, NULL);
}
