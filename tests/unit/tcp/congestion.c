/* The congestion window: RFC 5681, 6928, 9438, 9406, 2861 and 3168. */
#include <math.h>

#include "unit/tcp/groups.h"
#include "unit/tcp/script.h"

#define WIDE WITH_SACK " ws=7"

static uint32_t cwnd(void)
{
	return app_info().congestion_window_bytes;
}

/* Acknowledges the oldest segment, a round trip after it was sent. */
static void acknowledge_one(unsigned rtt_ms, const char *flags)
{
	struct segment segment = next_segment();
	uint64_t due_ns = segment.at_ns + rtt_ms * MR_NS_PER_MS, now_ns = mr_sim_now_ns(script.sim);

	mr_sim_run_for(script.sim, due_ns - RTE_MIN(due_ns, now_ns));
	peer_sends("%s 1 ack=%u", flags, segment.seq + segment.len);
}

static void acknowledge(unsigned count, unsigned rtt_ms)
{
	while (count--)
		acknowledge_one(rtt_ms, ".");
}

static void the_first_window_is_ten_segments(void **state __rte_unused)
{
	unsigned mss = script.v6 ? 1440 : 1460;

	script_start_connected("mss=1460");
	app_writes(50000);
	expect_data(1, 1 + 10 * mss, mss);
	expect_nothing_for(RTT_MS);
}

static void slow_start_doubles_each_round_trip(void **state __rte_unused)
{
	script_start_connected(WIDE);
	app_writes(200000);
	acknowledge(10, RTT_MS);
	assert_int_equal(cwnd(), 20000);
	acknowledge(20, RTT_MS);
	assert_int_equal(cwnd(), 40000);
}

static void splitting_acks_gains_nothing(void **state __rte_unused)
{
	script_start_connected(WIDE);
	app_writes(200000);
	for (unsigned ack = 11; ack <= 1001; ack += 10)
		peer_sends(". 1 ack=%u", ack);
	assert_int_equal(cwnd(), 11000);
}

static void slow_start_ends_when_a_queue_builds(void **state __rte_unused)
{
	script_start_connected(WIDE);
	app_writes(3000000);
	acknowledge(30, RTT_MS);
	acknowledge(1500, RTT_MS + 20);
	assert_in_range(cwnd(), 50000, 400000);
}

static void a_window_that_is_not_used_does_not_grow(void **state __rte_unused)
{
	script_start_connected(WIDE);
	for (unsigned i = 0; i < 30; i++) {
		app_writes(2000);
		acknowledge(2, RTT_MS);
	}
	assert_int_equal(cwnd(), 10000);
}

static void grow_and_drain(void)
{
	script_start_connected(WIDE);
	app_writes(200000);
	acknowledge(200, RTT_MS);
	assert_true(cwnd() >= 80000);
}

static void an_idle_flow_starts_again_from_the_first_window(void **state __rte_unused)
{
	grow_and_drain();
	pass_ms(3000);
	app_writes(100000);
	pass_ms(RTT_MS);
	assert_int_equal(segments_waiting(), 10);
}

static void a_large_window_is_spread_over_the_round_trip(void **state __rte_unused)
{
	grow_and_drain();

	uint64_t start_ms = now_ms();
	unsigned count = cwnd() / 1000;

	app_writes(cwnd());
	assert_in_range(segments_waiting(), 1, 10);
	while (count--)
		next_segment();
	assert_in_range(now_ms() - start_ms, RTT_MS / 3, RTT_MS);
}

/* Cuts a window of 100 segments by a mark, and then compares it with the curve each second. */
static void follow_curve(enum mr_congestion_control control, double (*segments_at)(double seconds))
{
	script_start_with((struct mr_tcp_options){ .congestion_control = control });
	peer_connects_with_ecn(WIDE);
	app_writes(10000000);
	acknowledge(90, RTT_MS);
	assert_int_equal(cwnd(), 100000);
	acknowledge_one(RTT_MS, ".E");

	uint64_t cut_ms = now_ms();

	for (unsigned second = 1; second <= 8; second++) {
		uint32_t wanted = (uint32_t)(1000 * segments_at(second));

		while (now_ms() < cut_ms + 1000 * second)
			acknowledge(1, RTT_MS);
		assert_in_range(cwnd(), wanted - 4000, wanted + 4000);
	}
	assert_int_equal(app_info().retransmits, 0);
}

/* RFC 9438, figures 1 and 2. */
static double cubic_segments(double seconds)
{
	return 0.4 * pow(seconds - cbrt((100 - 70) / 0.4), 3) + 100;
}

static double newreno_segments(double seconds)
{
	return 50 + seconds * 1000 / RTT_MS;
}

static void cubic_returns_to_the_old_window_and_then_probes_past_it(void **state __rte_unused)
{
	follow_curve(MR_CC_DEFAULT, cubic_segments);
}

/* On a short path CUBIC keeps up with Reno: RFC 9438, 4.3. The second cut converges fast. */
static void cubic_grows_at_half_renos_rate_until_it_is_back_at_the_cut(void **state __rte_unused)
{
	enum { SHORT_RTT_MS = 5, ACKS = 2000 };

	script_start(NULL);
	peer_connects_with_ecn(WIDE);
	app_writes(4000000);
	acknowledge(90, RTT_MS);
	for (unsigned cut = 0; cut < 2; cut++) {
		acknowledge_one(SHORT_RTT_MS, ".E");
		acknowledge(segments_waiting() + 1, SHORT_RTT_MS);
	}
	assert_int_equal(counted(MR_TCP_ECN_REDUCTIONS), 2);

	/* Each ACK adds alpha / W segments. */
	uint32_t wanted = (uint32_t)(1000 * sqrt(pow(cwnd() / 1000.0, 2) + 2 * 0.53 * ACKS));

	acknowledge(ACKS, SHORT_RTT_MS);
	assert_in_range(cwnd(), wanted - 1500, wanted + 1500);
}

static void newreno_halves_and_adds_a_segment_each_round_trip(void **state __rte_unused)
{
	follow_curve(MR_CC_NEWRENO, newreno_segments);
}

static void ecn_is_used_only_when_the_peer_asks(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	peer_sends(". 1:101 ecn=%d", CE);
	expect(". 1 ack=101");
	app_writes(100);
	expect(". 1:101 ecn=%d", NOT_ECT);
	peer_sends(".E 101 ack=101");
	assert_int_equal(cwnd(), 10000);
}

static void a_peer_that_repeats_its_syn_without_ecn_gets_none(void **state __rte_unused)
{
	script_start(NULL);
	peer_sends("SEW 0");
	expect("S.E 0");
	peer_connects(PLAIN);
	assert_false(app_info().ecn);
}

static void a_mark_is_echoed_until_the_peer_has_slowed(void **state __rte_unused)
{
	script_start(NULL);
	peer_connects_with_ecn(PLAIN);
	peer_sends(". 1:101 ecn=%d", CE);
	expect(".E 1 ack=101 ecn=%d", NOT_ECT);
	peer_sends(". 101:201 ecn=%d", ECT_0);
	expect(".E 1 ack=201");
	peer_sends(".W 201:301 ecn=%d", ECT_0);
	expect(". 1 ack=301");
}

static void only_new_data_is_ecn_capable(void **state __rte_unused)
{
	script_start(NULL);
	peer_connects_with_ecn(PLAIN);
	app_writes(100);
	expect(". 1:101 ecn=%d", ECT_0);
	expect_after(RTO_MS, ". 1:101 ecn=%d", NOT_ECT);
}

static void echoes_cut_the_window_once_until_new_data_has_said_so(void **state __rte_unused)
{
	script_start(NULL);
	peer_connects_with_ecn(PLAIN);
	app_writes(10000);
	for (unsigned i = 0; i < 10; i++)
		acknowledge_one(RTT_MS, ".E");
	for (unsigned seq = 1; seq < 6; seq++) {
		pass_ms(1000);
		peer_sends(".E %u:%u", seq, seq + 1);
	}
	assert_int_equal(counted(MR_TCP_ECN_REDUCTIONS), 1);
	assert_int_equal(cwnd(), 7000);
	discard_segments();
	app_writes(2000);
	expect(".W 10001:11001");
	expect(". 11001:12001");
}

int test_congestion(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT_IN_BOTH_FAMILIES(the_first_window_is_ten_segments),
		SCRIPT(slow_start_doubles_each_round_trip),
		SCRIPT(splitting_acks_gains_nothing),
		SCRIPT(slow_start_ends_when_a_queue_builds),
		SCRIPT(a_window_that_is_not_used_does_not_grow),
		SCRIPT(an_idle_flow_starts_again_from_the_first_window),
		SCRIPT(a_large_window_is_spread_over_the_round_trip),
		SCRIPT(cubic_returns_to_the_old_window_and_then_probes_past_it),
		SCRIPT(cubic_grows_at_half_renos_rate_until_it_is_back_at_the_cut),
		SCRIPT(newreno_halves_and_adds_a_segment_each_round_trip),
		SCRIPT(ecn_is_used_only_when_the_peer_asks),
		SCRIPT(a_peer_that_repeats_its_syn_without_ecn_gets_none),
		SCRIPT_IN_BOTH_FAMILIES(a_mark_is_echoed_until_the_peer_has_slowed),
		SCRIPT_IN_BOTH_FAMILIES(only_new_data_is_ecn_capable),
		SCRIPT(echoes_cut_the_window_once_until_new_data_has_said_so),
	};

	return cmocka_run_group_tests_name("congestion", tests, NULL, NULL);
}
