/* Windows, small segments and timeouts: RFC 9293 sections 3.7.4 and 3.8.6, RFC 6298. */
#include "unit/tcp/groups.h"
#include "unit/tcp/script.h"

static void a_write_is_cut_to_the_mss_and_pushed_at_its_end(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	app_writes(2500);
	assert_int_equal(expect(". 1:1001").flags, ACK);
	expect(". 1001:2001");
	expect("P. 2001:2501");
	app_writes_buf(4500);
	expect_data(2501, 7001, 1000);
}

static struct mr_random random_writes;

static void write_many_without_a_flush(struct mr_ctx *ctx)
{
	uint8_t bytes[2048];

	for (uint32_t end = flow->written + 3000; flow->written < end;) {
		size_t len =
			mr_random_below(&random_writes, 1 << mr_random_below(&random_writes, 12));
		struct mr_buf *buf = mr_random_below(&random_writes, 4) ? NULL : mr_buf_new(ctx);

		stream_fill(bytes, 1 + flow->written, len);
		if (buf ? mr_buf_append(buf, bytes, len) | mr_write(ctx, buf)
			: mr_write_bytes(ctx, bytes, len))
			script.fault = "a write was refused";
		flow->written += len;
	}
}

/* The script checks the bytes of every segment. */
static void writes_of_any_size_and_kind_go_once_and_in_order(void **state __rte_unused)
{
	uint32_t next = 1;

	random_writes = test_random();
	script_start_connected(PLAIN);
	for (unsigned round = 0; round < 200; round++) {
		app_does(write_many_without_a_flush);
		expect_nothing();
		app_does(mr_flush);
		while (next != 1 + flow->written) {
			struct segment segment = next_segment();

			assert_int_equal(segment.seq, next);
			next += segment.len;
			if (!segments_waiting())
				peer_sends(". 1 ack=%u", next);
		}
	}
}

static void write_chains_until_refused(struct mr_ctx *ctx)
{
	static uint8_t bytes[8192];

	for (unsigned refusals = 0; refusals < 50;) {
		struct mr_buf *chain = NULL;
		uint32_t total = 0;

		for (unsigned parts = 2 + mr_random_below(&random_writes, 20); parts; parts--) {
			size_t len =
				256 + mr_random_below(&random_writes,
						      1 << mr_random_below(&random_writes, 13));

			stream_fill(bytes, 1 + flow->written + total, len);
			mr_buf_chain(&chain, mr_buf_from(bytes, len));
			total += len;
		}
		if (mr_write(ctx, chain) < 0)
			refusals++;
		else
			flow->written += total;
	}
	if (mr_write_bytes(ctx, NULL, 1) != -EINVAL)
		script.fault = "a write of no memory was taken";
	mr_flush(ctx);
}

static void expect_only_whole_chains(struct mr_net_options net)
{
	random_writes = test_random();
	script_start(&(struct script_options){ .host.net = net });
	peer_connects(PLAIN);
	app_does(write_chains_until_refused);
	assert_true(flow->written > 100000);
	assert_int_equal(app_info().unsent_bytes + app_info().unacknowledged_bytes, flow->written);
	expect_data(1, 10001, 1000);
	discard_segments();
}

static void a_chain_past_the_limit_is_refused_whole(void **state __rte_unused)
{
	expect_only_whole_chains((struct mr_net_options){ .tcp.write_limit_bytes = 200000 });
}

static void a_chain_that_the_store_cannot_hold_is_refused_whole(void **state __rte_unused)
{
	expect_only_whole_chains((struct mr_net_options){ .buffer_bytes = 1 << 20 });
}

static void write_a_byte_at_a_time(struct mr_ctx *ctx)
{
	for (uint8_t byte; flow->written < 3500; flow->written++) {
		stream_fill(&byte, 1 + flow->written, 1);
		mr_write_bytes(ctx, &byte, 1);
	}
	mr_flush(ctx);
}

static void small_writes_before_a_flush_fill_whole_segments(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	app_does(write_a_byte_at_a_time);
	expect_data(1, 3501, 1000);
}

static void sending_stops_at_the_peers_window(void **state __rte_unused)
{
	script_start_connected(PLAIN " ws=2");
	peer_sends(". 1 win=500");
	app_writes(5000);
	expect_data(1, 2001, 1000);
	expect_nothing();
	peer_sends(". 1 ack=1001");
	expect(". 2001:3001");
	expect_nothing();
}

static void an_overtaken_segment_does_not_set_the_window(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	peer_sends(". 101:201 win=9000");
	peer_sends(". 1:101 win=100");
	assert_int_equal(app_info().send_window_bytes, 9000);
}

static void any_segment_may_open_a_shut_window(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	peer_sends(". 101:201 win=0");
	app_writes(100);
	discard_segments();
	peer_sends(". 1:51 win=9000");
	expect(". 1:101 ack=51");
}

static void a_shut_window_is_probed_for_as_long_as_the_peer_answers(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	peer_sends(". 1 win=0");
	app_writes(100);
	for (uint64_t i = 0, wait_ms = RTO_MS; i < 300; i++) {
		expect_after(wait_ms, ". 0");
		peer_sends(". 1 win=0");
		wait_ms = RTE_MIN(2 * wait_ms, 120000u);
	}
	/* The update itself was lost; the answer to a probe brings the news. */
	expect_after(120000, ". 0");
	peer_sends(". 1 win=5000");
	expect(". 1:101");
	expect_after(RTO_MS, ". 1:101");
}

static void data_beyond_a_window_taken_back_is_resent_when_it_opens(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	app_writes(3000);
	peer_sends(". 1 ack=1001 win=0");
	for (unsigned i = 0; i < 20; i++) {
		discard_segments();
		assert_int_equal(next_segment().seq, 1001);
		peer_sends(". 1 win=0");
	}
	peer_sends(". 1 win=5000");
	expect(". 1001:2001");
}

static void a_sliver_of_window_is_used_only_after_a_wait(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	peer_sends(". 1 win=1300");
	app_writes(5000);
	expect(". 1:1001");
	expect_nothing_for(RTT_MS);
	peer_sends(". 1 ack=1001 win=300");
	expect_after(RTO_MS, ". 1001:1301");
}

static void half_of_a_small_peers_window_is_worth_sending(void **state __rte_unused)
{
	script_start(NULL);
	peer_connects(PLAIN " win=600");
	app_writes(5000);
	expect(". 1:601");
	peer_sends(". 1 ack=301");
	expect(". 601:901");
}

static void small_writes_go_at_once_by_default(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	app_writes(10);
	app_writes(10);
	expect_data(1, 21, 10);
}

static void nagle_holds_small_writes_while_any_data_is_out(void **state __rte_unused)
{
	script_start_with((struct mr_tcp_options){ .nagle = true });
	peer_connects(PLAIN);
	for (unsigned i = 0; i < 3; i++)
		app_writes(10);
	expect(". 1:11");
	expect_nothing_for(RTT_MS);
	peer_sends(". 1 ack=11");
	expect(". 11:31");
	app_writes(1010);
	expect(". 31:1031");
	expect_nothing();
	app_does(mr_close);
	expect("F. 1031:1041");
}

static void the_timeout_doubles_up_to_two_minutes(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	app_writes(200);
	expect(". 1:201");
	for (uint64_t i = 0; i < 12; i++)
		expect_after(RTE_MIN((uint64_t)RTO_MS << i, 120000u), ". 1:201");
}

static void the_timeout_follows_the_samples(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	app_writes(500);
	pass_ms(200);
	peer_sends(". 1 ack=501");
	/* RTTVAR = 3/4 * 50 + 1/4 * 100, and SRTT = 7/8 * 100 + 1/8 * 200. */
	assert_int_equal(app_info().rtt_us / 100, 1125);
	assert_int_equal(app_info().rto_ms, 362);
}

static void the_timeout_has_a_floor(void **state __rte_unused)
{
	script_start_with((struct mr_tcp_options){ .rto_min_ms = 1000 });
	peer_connects(PLAIN);
	assert_in_range(app_info().rto_ms, 1000, 1000 + RTT_MS);
}

static void the_timer_restarts_for_an_ack_of_new_data_alone(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	app_writes(100);
	pass_ms(RTT_MS / 2);
	app_writes(100);
	pass_ms(RTT_MS / 2);
	peer_sends(". 1 ack=101");
	pass_ms(50);
	app_writes(100);
	discard_segments();
	expect_after(RTO_MS - 50, ". 101:301");
}

/* Karn's algorithm: RFC 6298, sections 3 and 5. */
static void an_ack_of_resent_data_gives_no_sample_and_keeps_the_back_off(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	app_writes(100);
	expect(". 1:101");
	expect_after(RTO_MS, ". 1:101");
	peer_sends(". 1 ack=101");
	assert_int_equal(app_info().rtt_us / 1000, RTT_MS);
	pass_ms(5000);
	app_writes(100);
	expect(". 101:201");
	expect_after(2 * RTO_MS, ". 101:201");
	peer_sends(". 1 ack=201");
	app_writes(100);
	pass_ms(RTT_MS);
	peer_sends(". 1 ack=301");
	assert_int_equal(app_info().rto_ms, RTO_MS);
}

static void a_path_that_turns_slow_is_learnt(void **state __rte_unused)
{
	static const char *const options[] = { PLAIN, WITH_SACK, WITH_TIMESTAMPS,
					       WITH_TIMESTAMPS " sackok=1" };

	script_start(NULL);
	for (unsigned i = 0; i < RTE_DIM(options); i++) {
		size_t copies = 0;

		use_flow(i);
		peer_connects(options[i]);
		for (unsigned round = 0; round < 12; round++) {
			app_writes(100);

			uint32_t echo = next_segment().ts;

			pass_ms(2000);
			copies = segments_waiting();
			discard_segments();
			peer_sends(". 1 ack=%u echo=%u", flow->written + 1, echo);
		}
		assert_int_equal(copies, 0);
	}
}

static void writability_follows_the_watermarks_and_the_limit_refuses(void **state __rte_unused)
{
	script_start_with(
		(struct mr_tcp_options){ .high_watermark_bytes = 4000, .write_limit_bytes = 6000 });
	peer_connects(PLAIN " win=0");
	app_writes(4000);
	assert_int_equal(flow->unwritables, 0);
	app_writes(1000);
	assert_int_equal(flow->unwritables, 1);
	assert_int_equal(app_writes(1001), -ENOBUFS);
	peer_sends(". 1 win=2000");
	assert_int_equal(flow->writables, 0);
	peer_sends(". 1 win=3000");
	assert_int_equal(flow->writables, 1);
}

int test_sending(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT_IN_BOTH_FAMILIES(a_write_is_cut_to_the_mss_and_pushed_at_its_end),
		SCRIPT(writes_of_any_size_and_kind_go_once_and_in_order),
		SCRIPT(a_chain_past_the_limit_is_refused_whole),
		SCRIPT(a_chain_that_the_store_cannot_hold_is_refused_whole),
		SCRIPT(small_writes_before_a_flush_fill_whole_segments),
		SCRIPT(sending_stops_at_the_peers_window),
		SCRIPT(an_overtaken_segment_does_not_set_the_window),
		SCRIPT(any_segment_may_open_a_shut_window),
		SCRIPT(a_shut_window_is_probed_for_as_long_as_the_peer_answers),
		SCRIPT(data_beyond_a_window_taken_back_is_resent_when_it_opens),
		SCRIPT(a_sliver_of_window_is_used_only_after_a_wait),
		SCRIPT(half_of_a_small_peers_window_is_worth_sending),
		SCRIPT(small_writes_go_at_once_by_default),
		SCRIPT(nagle_holds_small_writes_while_any_data_is_out),
		SCRIPT(the_timeout_doubles_up_to_two_minutes),
		SCRIPT(the_timeout_follows_the_samples),
		SCRIPT(the_timeout_has_a_floor),
		SCRIPT(the_timer_restarts_for_an_ack_of_new_data_alone),
		SCRIPT(an_ack_of_resent_data_gives_no_sample_and_keeps_the_back_off),
		SCRIPT(a_path_that_turns_slow_is_learnt),
		SCRIPT(writability_follows_the_watermarks_and_the_limit_refuses),
	};

	return cmocka_run_group_tests_name("sending", tests, NULL, NULL);
}
