/* Closes, TIME-WAIT and resets: RFC 9293 sections 3.5.3 and 3.6, RFC 6191. */
#include "unit/tcp/groups.h"
#include "unit/tcp/script.h"

static void enter_time_wait(void)
{
	app_does(mr_close);
	expect("F. 1 ack=1");
	peer_sends("F. 1 ack=2");
	expect(". 2 ack=2");
	assert_null(flow->ctx);
}

static void an_active_close_passes_through_both_fin_waits(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	app_does(mr_shutdown_output);
	expect("F. 1 ack=1");
	assert_state("FIN-WAIT-1");
	assert_int_equal(app_writes(1), -EPIPE);
	peer_sends(". 1 ack=2");
	assert_state("FIN-WAIT-2");
	/* Half-closed, it may go on reading for as long as it likes. */
	expect_nothing_for(3600000);
	peer_sends("F. 1:501");
	expect(". 2 ack=502");
	assert_int_equal(flow->received, 500);
	assert_int_equal(flow->eofs, 1);
	assert_ended_with(0);
}

static void a_passive_close_may_send_on_and_leaves_no_time_wait(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	peer_sends("F. 1");
	expect(". 1 ack=2");
	assert_state("CLOSE-WAIT");
	app_writes(300);
	expect("P. 1:301");
	app_does(mr_close);
	expect("F. 301");
	peer_sends(". 2 ack=301");
	assert_state("LAST-ACK");
	peer_sends(". 2 ack=302");
	assert_ended_with(0);
	peer_sends("F. 1");
	expect("R 302");
}

static void a_simultaneous_close_passes_through_closing(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	app_does(mr_shutdown_output);
	expect("F. 1");
	peer_sends("F. 1 ack=1");
	expect(". 2 ack=2");
	assert_state("CLOSING");
	expect_after(RTO_MS, "F. 1 ack=2");
	peer_sends(". 2 ack=2");
	assert_ended_with(0);
	peer_sends("F. 1");
	expect(". 2 ack=2");
}

static void the_fin_waits_for_the_data_and_is_resent_with_it(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	peer_sends(". 1 win=1000");
	app_writes(1400);
	app_does(mr_close);
	expect(". 1:1001");
	expect_nothing_for(RTT_MS);
	peer_sends(". 1 ack=1001");
	expect("F. 1001:1401");
	expect_after(RTO_MS, "F. 1001:1401");
	peer_sends(". 1 ack=1401");
	assert_int_equal(flow->closes, 0);
	assert_int_equal(next_segment().flags, FIN | ACK);
	peer_sends(". 1 ack=1402");
	assert_ended_with(0);
}

static void a_fin_beyond_a_gap_waits_for_it(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	peer_sends("F. 101:201");
	expect(". 1 ack=1");
	assert_int_equal(flow->eofs, 0);
	peer_sends(". 1:101");
	expect(". 1 ack=202");
	assert_int_equal(flow->received, 200);
	assert_int_equal(flow->eofs, 1);
}

static void data_after_a_fin_is_not_read(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	peer_sends(". 201:301");
	peer_sends("F. 1:201");
	peer_sends(". 202:302");
	assert_int_equal(flow->received, 200);
	assert_int_equal(flow->host_ack, 202);
}

static void unread_data_outlives_a_clean_close(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	app_does(mr_pause_reads);
	app_does(mr_shutdown_output);
	peer_sends("F. 1:901 ack=2");
	pass_ms(600000);
	assert_int_equal(flow->received + flow->eofs + flow->closes, 0);
	app_does(mr_resume_reads);
	assert_int_equal(flow->received, 900);
	assert_int_equal(flow->eofs, 1);
	assert_ended_with(0);
}

static void time_wait_lasts_a_minute_from_the_last_fin(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	enter_time_wait();
	pass_ms(59000);
	peer_sends("F. 1");
	expect(". 2 ack=2");
	pass_ms(59000);
	peer_sends(". 1:2");
	expect(". 2 ack=2");
	pass_ms(1100);
	peer_sends("F. 1");
	expect("R 2");
}

static void time_wait_yields_to_a_syn_with_a_higher_number(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	enter_time_wait();

	uint32_t old_end = flow->host_isn + 2;

	peer_sends("S 0");
	expect(". 2 ack=2");
	flow->peer_isn += 5000;
	peer_connects(PLAIN);
	assert_true((int32_t)(flow->host_isn - old_end) > 0);
}

static void time_wait_judges_a_syn_by_its_timestamp_first(void **state __rte_unused)
{
	script_start_connected(WITH_TIMESTAMPS);
	enter_time_wait();
	peer_sends("S 5000 ts=999");
	expect(". 2 ack=2");
	flow->peer_isn -= 5000;
	peer_sends("S 0 ts=9000");
	expect("S. 0 ack=1");
}

static void time_wait_ignores_an_inexact_reset(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	enter_time_wait();
	peer_sends("R 3");
	peer_sends("F. 1");
	expect(". 2 ack=2");
}

static void our_port_is_reused_from_time_wait_only_with_timestamps(void **state __rte_unused)
{
	script_start(NULL);
	for (unsigned stamps = 0; stamps < 2; stamps++) {
		use_flow(stamps);
		peer_accepts(stamps ? WITH_TIMESTAMPS : PLAIN);
		enter_time_wait();

		const struct mr_connect_options again = { .local.port = flow->host_port };

		assert_int_equal(app_connects(again), -EADDRINUSE);
		pass_ms(1100);
		assert_int_equal(app_connects(again), stamps ? 0 : -EADDRINUSE);
	}
}

static void a_full_time_wait_table_drops_its_oldest(void **state __rte_unused)
{
	script_start(&(struct script_options){ .flow_count = 257 });
	for (unsigned i = 0; i < 257; i++) {
		use_flow(i);
		peer_connects(PLAIN);
		enter_time_wait();
	}
	assert_int_equal(counted(MR_TCP_TIME_WAIT_EVICTED), 1);
	use_flow(0);
	peer_sends("F. 1");
	expect("R 2");
	use_flow(1);
	peer_sends("F. 1");
	expect(". 2 ack=2");
}

static void a_reset_ends_each_open_state_with_an_error(void **state __rte_unused)
{
	script_start(NULL);
	for (unsigned i = 0; i < 4; i++) {
		use_flow(i);
		peer_connects(PLAIN);
		app_writes(100);
		if (i == 1 || i == 2)
			app_does(mr_shutdown_output);
		if (i >= 2)
			peer_sends(i == 2 ? ". 1 ack=102" : "F. 1");
		discard_segments();
		peer_sends("R %d", i == 3 ? 2 : 1);
		assert_ended_with(ECONNRESET);
		expect_nothing_for(5000);
	}
}

static void an_abort_resets_and_discards(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	app_writes(20000);
	expect_data(1, 10001, 1000);
	app_does(mr_abort);
	expect("R. 10001");
	assert_ended_with(0);
	expect_nothing_for(5000);
}

static void an_abort_is_numbered_within_a_window_that_has_shrunk(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	app_writes(3000);
	expect_data(1, 3001, 1000);
	peer_sends(". 1 ack=1001 win=0");
	app_does(mr_abort);
	expect("R. 1001");
}

static void closing_before_the_handshake_ends_sends_nothing_more(void **state __rte_unused)
{
	script_start(NULL);
	app_connects((struct mr_connect_options){ 0 });
	expect("S 0");
	app_does(mr_close);
	assert_ended_with(0);
	expect_nothing_for(5000);
}

static void data_for_a_closed_channel_is_reset_once_ours_has_arrived(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	app_writes(100);
	app_does(mr_close);
	discard_segments();
	peer_sends(". 1:51");
	expect_after(40, ". 102 ack=51");
	peer_sends(". 51:61 ack=102");
	expect("R. 102");
	assert_int_equal(flow->received, 0);
}

int test_closing(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT_IN_BOTH_FAMILIES(an_active_close_passes_through_both_fin_waits),
		SCRIPT_IN_BOTH_FAMILIES(a_passive_close_may_send_on_and_leaves_no_time_wait),
		SCRIPT(a_simultaneous_close_passes_through_closing),
		SCRIPT(the_fin_waits_for_the_data_and_is_resent_with_it),
		SCRIPT(a_fin_beyond_a_gap_waits_for_it),
		SCRIPT(data_after_a_fin_is_not_read),
		SCRIPT(unread_data_outlives_a_clean_close),
		SCRIPT_IN_BOTH_FAMILIES(time_wait_lasts_a_minute_from_the_last_fin),
		SCRIPT(time_wait_yields_to_a_syn_with_a_higher_number),
		SCRIPT(time_wait_judges_a_syn_by_its_timestamp_first),
		SCRIPT(time_wait_ignores_an_inexact_reset),
		SCRIPT(our_port_is_reused_from_time_wait_only_with_timestamps),
		SCRIPT(a_full_time_wait_table_drops_its_oldest),
		SCRIPT(a_reset_ends_each_open_state_with_an_error),
		SCRIPT(an_abort_resets_and_discards),
		SCRIPT(an_abort_is_numbered_within_a_window_that_has_shrunk),
		SCRIPT(closing_before_the_handshake_ends_sends_nothing_more),
		SCRIPT(data_for_a_closed_channel_is_reset_once_ours_has_arrived),
	};

	return cmocka_run_group_tests_name("closing", tests, NULL, NULL);
}
