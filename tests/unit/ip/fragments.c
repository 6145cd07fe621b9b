/* Fragments in and out. */
#include "host.h"

static struct test_packet fragment(uint32_t id, size_t start, size_t end, bool more)
{
	struct test_packet packet = from_peer(IPPROTO_UDP, host.pattern + start, end - start);

	packet.fragment = true;
	packet.id = id;
	packet.offset = start;
	packet.more = more;
	return packet;
}

static void the_largest_datagram_waits_for_a_new_neighbour(void **state __rte_unused)
{
	size_t len = host.v6 ? 65535 : 65515, done = 0;

	assert_int_equal(send_udp(on_link(1), len), 0);
	expect_question(on_link(1), 0);
	feed_answer(on_link(1), PEER_MAC);
	for (uint32_t id = 0; sent_count();) {
		struct test_packet sent = next_sent();

		assert_true(sent.offset == done && (!done || sent.id == id) && !sent.dont_fragment);
		assert_true(sent.len + (host.v6 ? 48 : 20) <= 1500);
		assert_memory_equal(sent.payload, host.pattern + done, sent.len);
		id = sent.id;
		done += sent.len;
		assert_int_equal(sent.more, done < len);
	}
	assert_int_equal(done, len);
	assert_int_equal(send_udp(host.peer, len + 1), -EMSGSIZE);
}

static void any_cut_in_any_order_comes_together(void **state __rte_unused)
{
	struct mr_random random = test_random();
	struct test_packet pieces[256];

	for (unsigned id = 0; id < 200; id++) {
		size_t len = id ? 1500 + mr_random_below(&random, 64000) : 65515;
		unsigned count = 0;

		for (size_t start = 0, end; start < len; start = end, count++) {
			unsigned place = mr_random_below(&random, count + 1);

			end = RTE_MIN(len, start + 8 * (33 + mr_random_below(&random, 148)));
			pieces[count] = fragment(id, start, end, end < len);
			RTE_SWAP(pieces[count], pieces[place]);
		}
		for (unsigned i = 0; i < count; i++) {
			assert_int_equal(host.received, id);
			if (i && !mr_random_below(&random, 8))
				feed(pieces[mr_random_below(&random, i)]);
			feed(pieces[i]);
		}
		assert_true(host.received == id + 1 && host.packet.transport_len == len);
		assert_memory_equal(host.transport, host.pattern, len);
	}
}

static void an_overlap_or_a_second_end_spoils_the_datagram(void **state __rte_unused)
{
	const struct test_packet spoilers[] = { fragment(0, 56, 72, true), fragment(1, 8, 16, true),
						fragment(2, 200, 208, false),
						fragment(3, 200, 208, true) };

	for (unsigned id = 0; id < RTE_DIM(spoilers); id++) {
		feed(fragment(id, 0, 64, true));
		feed(fragment(id, 128, 130, false));
		feed(spoilers[id]);
		feed(fragment(id, 64, 128, true));
	}
	assert_int_equal(host.received, 0);
	assert_int_equal(counted(MR_DROP_FRAGMENT), 3 * RTE_DIM(spoilers));
}

static void a_first_fragment_in_ipv6_must_hold_every_header(void **state __rte_unused)
{
	static const uint8_t options_then_udp[16] = { IPPROTO_UDP, 0, 1, 4 };

	for (unsigned len = 16; len; len -= 8) {
		struct test_packet packet = fragment(len, 0, len, true);

		packet.protocol = IPPROTO_DSTOPTS;
		packet.payload = options_then_udp;
		feed(packet);
		assert_int_equal(sent_count(), host.v6 && len == 8);
	}
	if (host.v6)
		expect_icmp(4, 3);
}

static void a_congestion_mark_survives(void **state __rte_unused)
{
	struct test_packet first = fragment(1, 0, 64, true), last = fragment(1, 64, 70, false);

	first.traffic_class = MR_ECT_0;
	last.traffic_class = MR_ECN_CE;
	feed(first);
	feed(last);
	assert_true(host.received && host.packet.ecn == MR_ECN_CE);
}

static void only_a_first_fragment_earns_a_timeout_error(void **state __rte_unused)
{
	feed(fragment(1, 0, 64, true));
	feed(fragment(2, 64, 128, true));
	pass_ms(60001);
	feed_answer(host.peer, PEER_MAC);
	assert_int_equal(counted(MR_DROP_FRAGMENT_TIMEOUT), 2);
	assert_int_equal(counted(MR_ICMP_ERRORS_SENT), 1);
	for (struct test_packet sent = { 0 };
	     !sent.payload || sent.payload[0] != (host.v6 ? 3 : 11);)
		sent = next_sent();
}

static void unfinished_datagrams_give_way(void **state __rte_unused)
{
	for (unsigned id = 0; id < 20480; id++)
		feed(fragment(id, 0, 8, true));
	assert_true(counted(MR_DROP_FRAGMENT_EVICTED) >= 20480 - 2 * 1024);
	for (unsigned i = 0; i < 60000; i++)
		feed(fragment(30000 + i / 40, i % 40 * 1400, i % 40 * 1400 + 1400, true));
	assert_true(counted(MR_DROP_FRAGMENT_EVICTED) >= 80480 - 2 * (4 << 20) / 1400);
	for (unsigned i = 0; i < 2560; i++)
		feed(fragment(40000, i * 16, i * 16 + 8, true));
	assert_true(counted(MR_DROP_FRAGMENT) >= 2560 - 256);
	assert_int_equal(mbufs_in_use(), 0);
	feed(fragment(50000, 64, 70, false));
	feed(fragment(50000, 0, 64, true));
	assert_int_equal(host.received, 1);
}

int run_fragment_tests(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(the_largest_datagram_waits_for_a_new_neighbour),
		HOST_TEST(any_cut_in_any_order_comes_together),
		HOST_TEST(an_overlap_or_a_second_end_spoils_the_datagram),
		HOST_TEST(a_first_fragment_in_ipv6_must_hold_every_header),
		HOST_TEST(a_congestion_mark_survives),
		HOST_TEST(only_a_first_fragment_earns_a_timeout_error),
		HOST_TEST(unfinished_datagrams_give_way),
	};

	return run_on_hosts("fragments", tests, RTE_DIM(tests));
}
