/* Taking data: RFC 9293 sections 3.8.6 and 3.10.7.4, RFC 2018, RFC 2883, RFC 7323. */
#include <netinet/in.h>

#include "unit/tcp/groups.h"
#include "unit/tcp/script.h"

static void start_with_window(uint32_t bytes, const char *options)
{
	script_start_with((struct mr_tcp_options){ .receive_window_max_bytes = bytes });
	peer_connects(options);
}

static void begin_dialogue(void)
{
	app_writes(10);
	expect(". 1:11");
	peer_sends(". 1 ack=11");
}

static void an_ack_is_delayed_for_one_segment_but_not_for_two(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	begin_dialogue();
	peer_sends(". 1:1001");
	expect_nothing();
	peer_sends(". 1001:2001");
	expect(". 11 ack=2001");
	peer_sends(". 2001:2101");
	expect_after(40, ". 11 ack=2101");
	expect_nothing_for(1000);
}

static void a_reply_carries_the_ack(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	begin_dialogue();
	peer_sends(". 1:101");
	app_writes(10);
	expect(". 11:21 ack=101");
	expect_nothing_for(RTT_MS);
}

static void a_burst_gets_one_ack(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	for (unsigned seq = 1; seq < 8001; seq += 1000)
		peer_queues(". %u:%u", seq, seq + 1000);
	settle();
	expect(". 1 ack=8001");
	expect_nothing_for(1000);
}

static void gaps_are_reported_at_once_and_newest_first(void **state __rte_unused)
{
	script_start_connected(WITH_SACK);
	begin_dialogue();
	peer_sends(". 1001:2001");
	expect(". 11 ack=1 sack=1001:2001");
	peer_sends(". 5001:6001");
	expect(". 11 ack=1 sack=5001:6001,1001:2001");
	peer_sends(". 3001:4001");
	expect(". 11 ack=1 sack=3001:4001,5001:6001,1001:2001");
	peer_sends(". 4001:5001");
	expect(". 11 ack=1 sack=3001:6001,1001:2001");
	assert_int_equal(flow->received, 0);
	peer_sends(". 1:1001");
	expect(". 11 ack=2001 sack=3001:6001");
	peer_sends(". 2001:3001");
	expect(". 11 ack=6001");
	assert_int_equal(flow->received, 6000);
}

static void timestamps_leave_room_for_three_blocks(void **state __rte_unused)
{
	script_start_connected(WITH_TIMESTAMPS " sackok=1");
	for (unsigned seq = 11; seq < 81; seq += 20)
		peer_sends(". %u:%u", seq, seq + 10);
	discard_segments();
	peer_sends(". 91:101");
	expect(". 1 ack=1 sack=91:101,71:81,51:61");
}

static void blocks_never_push_a_segment_past_the_mss(void **state __rte_unused)
{
	script_start_connected(WITH_SACK);
	peer_sends(". 11:21");
	discard_segments();
	app_writes(1500);
	expect(". 1:1001");
	expect(". 1001:1501 sack=11:21");
}

static void without_sack_each_stray_segment_gets_a_duplicate_ack(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	for (unsigned seq = 1001; seq < 4001; seq += 1000)
		peer_queues(". %u:%u", seq, seq + 1000);
	settle();
	for (unsigned i = 0; i < 3; i++)
		expect(". 1 ack=1 win=65535");
}

static void duplicates_are_reported_once(void **state __rte_unused)
{
	script_start_connected(WITH_SACK);
	peer_sends(". 1:1001");
	peer_sends(". 1001:2001");
	discard_segments();
	peer_sends(". 1:1001");
	expect(". 1 ack=2001 sack=1:1001");
	peer_sends(". 1501:2501");
	expect(". 1 ack=2501 sack=1501:2001");
	peer_sends(". 3001:4001");
	expect(". 1 ack=2501 sack=3001:4001");
	peer_sends(". 3201:3301");
	expect(". 1 ack=2501 sack=3201:3301,3001:4001");
	assert_int_equal(flow->received, 2500);
}

static void any_order_and_overlap_gives_the_stream_once(void **state __rte_unused)
{
	struct mr_random random = test_random();

	script_start(NULL);
	for (unsigned i = 0; i < 4; i++) {
		use_flow(i);
		peer_connects(i & 1 ? WITH_SACK : PLAIN);
		while (flow->host_ack < 100000) {
			uint32_t seq = flow->host_ack + mr_random_below(&random, 6000) - 1000;

			seq = (int32_t)seq < 1 ? 1 : seq;
			peer_sends(". %u:%u", seq, seq + 1 + mr_random_below(&random, 1000));
			if (i & 2 && !mr_random_below(&random, 20))
				app_does(mr_random_below(&random, 2) ? mr_pause_reads
								     : mr_resume_reads);
		}
		app_does(mr_resume_reads);
		pass_ms(100);
		assert_int_equal(flow->received, flow->host_ack - 1);
		discard_segments();
	}
}

static void what_lies_outside_the_window_is_cut_off(void **state __rte_unused)
{
	start_with_window(1500, PLAIN);
	app_does(mr_pause_reads);
	peer_sends(". 1600:1700");
	expect(". 1 ack=1");
	peer_sends(". 1:1001");
	expect(". 1 ack=1001 win=500");
	peer_sends("F. 1001:2001");
	expect(". 1 ack=1501 win=0");
	app_does(mr_resume_reads);
	assert_int_equal(flow->received, 1500);
	assert_int_equal(flow->eofs, 0);
}

static void a_paused_reader_shuts_the_window_and_reopens_it_in_one_step(void **state __rte_unused)
{
	start_with_window(4000, PLAIN);
	app_does(mr_pause_reads);
	for (unsigned end = 1001; end <= 4001; end += 1000) {
		peer_sends(". %u:%u", end - 1000, end);
		expect(". 1 ack=%u win=%u", end, 4001 - end);
	}
	peer_sends(". 4001:4002");
	expect(". 1 ack=4001 win=0");
	expect_nothing_for(10000);
	app_does(mr_resume_reads);
	expect(". 1 ack=4001 win=4000");
	expect_nothing();
	/* That update is lost, so the peer probes. */
	peer_sends(". 4000");
	expect(". 1 ack=4001 win=4000");
}

static void a_shut_window_still_takes_acks_and_resets(void **state __rte_unused)
{
	start_with_window(2000, PLAIN);
	app_does(mr_pause_reads);
	peer_sends(". 1:1001");
	peer_sends(". 1001:2001");
	app_writes(100);
	peer_sends(". 2001:2002 ack=101");
	assert_int_equal(app_info().unacknowledged_bytes, 0);
	peer_sends("R 2001");
	assert_ended_with(ECONNRESET);
}

static uint32_t window_after_rounds(unsigned rounds)
{
	while (rounds--) {
		uint32_t edge = flow->host_ack + app_info().receive_window_bytes;

		for (uint32_t seq = flow->host_ack; seq + 1000 <= edge; seq += 1000)
			peer_sends(". %u:%u", seq, seq + 1000);
		pass_ms(RTT_MS);
		discard_segments();
	}
	return app_info().receive_window_bytes;
}

static void the_window_grows_with_the_path_up_to_its_limit(void **state __rte_unused)
{
	start_with_window(500000, PLAIN " ws=0");
	assert_in_range(window_after_rounds(0), 65535, 65536);
	assert_in_range(window_after_rounds(6), 498000, 500000);
}

static void the_window_does_not_grow_for_a_trickle(void **state __rte_unused)
{
	script_start_connected(PLAIN " ws=0");
	for (unsigned seq = 1; seq < 200000; seq += 1000) {
		peer_sends(". %u:%u", seq, seq + 1000);
		pass_ms(RTT_MS);
	}
	assert_int_equal(app_info().receive_window_bytes, 65536);
}

static void the_echo_is_of_the_oldest_segment_not_yet_acknowledged(void **state __rte_unused)
{
	script_start_connected(WITH_TIMESTAMPS);
	begin_dialogue();
	peer_sends(". 1:101 ts=5001");
	peer_sends(". 101:201 ts=5002");
	expect(". 11 ack=201 echo=5001");
	peer_sends(". 301:401 ts=5004");
	expect(". 11 ack=201 echo=5001");
	peer_sends(". 201:301 ts=5005");
	expect(". 11 ack=401 echo=5005");
}

static void an_old_timestamp_rejects_data_but_not_a_reset(void **state __rte_unused)
{
	script_start_connected(WITH_TIMESTAMPS);
	peer_sends(". 1:101 ts=2147480000");
	peer_sends(". 101:201 ts=4294960000");
	peer_sends(". 201:301 ts=50");
	discard_segments();
	peer_sends(". 301:401 ts=4294967000");
	expect(". 1 ack=301 echo=50");
	assert_int_equal(flow->received, 300);
	assert_int_equal(counted(MR_DROP_TCP_PAWS), 1);
	peer_sends("R 301 ts=1");
	assert_ended_with(ECONNRESET);
}

static void urgent_data_is_read_in_line(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	peer_sends("U. 1:101");
	assert_int_equal(flow->received, 100);
}

static void a_wrong_checksum_is_dropped_and_counted(void **state __rte_unused)
{
	uint8_t tcp[200], frame[300];
	struct segment segment = segment_parse(". 1:101 ack=1 win=9000");

	script_start_connected(PLAIN);
	segment.peer_port = flow->peer_port;
	segment.host_port = HOST_PORT;

	size_t len =
		segment_write(tcp, &segment, (struct origins){ flow->peer_isn, flow->host_isn });
	struct test_packet packet = peer_packet(IPPROTO_TCP, tcp, len);

	fill_in_checksum(&packet);
	tcp[len - 1] ^= 1;
	mr_sim_inject(script.sim, script.host, frame, test_packet_write(frame, &packet));
	expect_nothing_for(1000);
	assert_int_equal(counted(MR_DROP_TCP_CHECKSUM), 1);
	assert_int_equal(flow->received, 0);
}

static void data_without_the_ack_flag_is_dropped(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	peer_sends("P 1:101");
	expect_nothing_for(1000);
	assert_int_equal(flow->received, 0);
}

int test_receiving(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(an_ack_is_delayed_for_one_segment_but_not_for_two),
		SCRIPT(a_reply_carries_the_ack),
		SCRIPT(a_burst_gets_one_ack),
		SCRIPT_IN_BOTH_FAMILIES(gaps_are_reported_at_once_and_newest_first),
		SCRIPT(timestamps_leave_room_for_three_blocks),
		SCRIPT(blocks_never_push_a_segment_past_the_mss),
		SCRIPT(without_sack_each_stray_segment_gets_a_duplicate_ack),
		SCRIPT(duplicates_are_reported_once),
		SCRIPT(any_order_and_overlap_gives_the_stream_once),
		SCRIPT(what_lies_outside_the_window_is_cut_off),
		SCRIPT(a_paused_reader_shuts_the_window_and_reopens_it_in_one_step),
		SCRIPT(a_shut_window_still_takes_acks_and_resets),
		SCRIPT(the_window_grows_with_the_path_up_to_its_limit),
		SCRIPT(the_window_does_not_grow_for_a_trickle),
		SCRIPT(the_echo_is_of_the_oldest_segment_not_yet_acknowledged),
		SCRIPT(an_old_timestamp_rejects_data_but_not_a_reset),
		SCRIPT(urgent_data_is_read_in_line),
		SCRIPT_IN_BOTH_FAMILIES(a_wrong_checksum_is_dropped_and_counted),
		SCRIPT(data_without_the_ack_flag_is_dropped),
	};

	return cmocka_run_group_tests_name("receiving", tests, NULL, NULL);
}
