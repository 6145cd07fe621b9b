/* Resolution, ageing, limits, and claims to our own addresses. */
#include "host.h"

#define NEW_MAC UINT64_C(0x020000000099)

static void a_question_is_answered_and_teaches_the_asker(void **state __rte_unused)
{
	feed_question(on_link(1), NEW_MAC, on_link(2));
	assert_int_equal(sent_count(), 0);
	feed_question(on_link(1), NEW_MAC, host.us);

	struct test_packet sent = host.v6 ? expect_icmp(136, 0) : next_sent();

	assert_int_equal(sent.to_mac, NEW_MAC);
	assert_int_equal(sent.payload[host.v6 ? 4 : 7], host.v6 ? 0x60 : 2);
	assert_int_equal(test_get(sent.payload + (host.v6 ? 26 : 8), 6), OUR_MAC);
	send_udp(on_link(1), 8);
	assert_int_equal(next_sent().to_mac, NEW_MAC);
}

static void a_burst_waits_in_order_for_one_answer(void **state __rte_unused)
{
	for (unsigned i = 0; i < 300; i++)
		send_udp(on_link(1), 8 + i);
	expect_question(on_link(1), 0);
	assert_int_equal(sent_count(), 0);
	feed_answer(on_link(1), NEW_MAC);
	for (unsigned i = 0; i < 300; i++)
		assert_int_equal(next_sent().len, 8 + i);
}

static void silence_fails_the_flows_after_three_questions(void **state __rte_unused)
{
	struct mr_flow_key key = flow_to(host.far, IPPROTO_TCP);

	send_on(key, &(struct mr_path){ 0 }, 20);
	pass_ms(2990);
	assert_true(sent_count() == 3 && !host.errors);
	pass_ms(50);
	assert_true(host.errors == 1 && host.error.error == -EHOSTUNREACH && !host.error.hard);
	assert_true(mr_flow_key_equal(&host.error.key, &key));
}

static void lost_notes_only_delay(void **state __rte_unused)
{
	host.rings_full = true;
	send_udp(on_link(1), 8);
	host.rings_full = false;
	pass_ms(150);
	expect_question(on_link(1), 0);
	host.rings_full = true;
	feed_answer(on_link(1), NEW_MAC);
	host.rings_full = false;
	pass_ms(150);
	assert_int_equal(next_sent().to_mac, NEW_MAC);
}

static void a_moved_neighbour_is_followed_and_a_dead_one_dropped(void **state __rte_unused)
{
	struct mr_flow_key key = flow_to(host.peer, IPPROTO_TCP);
	struct mr_path path = { 0 };

	send_on(key, &path, 20);
	feed_answer(host.peer, NEW_MAC);
	discard_sent();
	pass_ms(46000);
	send_on(key, &path, 20);
	assert_int_equal(next_sent().to_mac, NEW_MAC);
	pass_ms(8100);
	for (unsigned i = 0; i < 3; i++)
		expect_question(host.peer, NEW_MAC);
	meet(on_link(1), NEW_MAC + 2); /* takes the slot that the ticket names */
	send_on(key, &path, 20);
	expect_question(host.peer, 0);
}

static void an_idle_host_has_no_timers(void **state __rte_unused)
{
	pass_ms(120000);
	assert_int_equal(sent_count(), 0);
	for (unsigned i = 0; i < host.loop_count; i++)
		assert_int_equal(mr_ip_next_deadline_ns(host.loops[i]), UINT64_MAX);
}

static void forged_sources_push_out_nothing_in_use(void **state __rte_unused)
{
	feed_question(on_link(0), NEW_MAC, host.us);
	send_udp(on_link(0), 8);
	for (unsigned i = 1; i <= 40960; i++) {
		if (i % 2)
			feed_question(on_link(i), NEW_MAC + 2, host.us);
		else
			send_udp(on_link(i), 8);
		discard_sent();
	}
	assert_in_range(mbufs_in_use(), 1, 512);
	assert_true(counted(MR_NEIGHBOURS_EVICTED) > 36000);
	send_udp(host.peer, 8);
	assert_int_equal(next_sent().to_mac, PEER_MAC);
	send_udp(on_link(0), 8);
	assert_int_equal(next_sent().to_mac, NEW_MAC);
	send_udp(host.far, 8);
	expect_question(host.gateway, 0);
	feed_answer(host.gateway, NEW_MAC + 4);
	assert_int_equal(next_sent().to_mac, NEW_MAC + 4);
}

static void fill_with_neighbours_that_answer(void)
{
	for (unsigned i = 1; i < 4096; i++)
		meet(on_link(i), NEW_MAC);
	assert_int_equal(send_udp(on_link(0), 8), -ENOBUFS);
}

static void a_gateway_finds_room_in_a_full_table_and_keeps_it(void **state __rte_unused)
{
	fill_with_neighbours_that_answer();
	assert_int_equal(send_udp(host.far, 8), 0);
	expect_question(host.gateway, 0);
	send_udp(on_link(5000), 8);
	feed_answer(host.gateway, NEW_MAC + 4);
	assert_int_equal(next_sent().to_mac, NEW_MAC + 4);
}

static void idle_neighbours_make_room_and_busy_ones_stay(void **state __rte_unused)
{
	fill_with_neighbours_that_answer();
	pass_ms(46000);
	for (unsigned i = 2; i < 4096; i++) {
		send_udp(on_link(i), 8);
		discard_sent();
	}
	meet(on_link(0), NEW_MAC + 2);
	assert_int_equal(send_udp(on_link(5000), 8), -ENOBUFS);
	assert_int_equal(counted(MR_NEIGHBOURS_EVICTED), host.loop_count > 1 ? 2 : 1);
}

static void one_neighbour_keeps_its_newest_packets(void **state __rte_unused)
{
	for (unsigned i = 0; i < 3840; i++)
		send_udp(on_link(1), i < 3456 ? 8 : 9);
	discard_sent();
	feed_answer(on_link(1), NEW_MAC);
	assert_int_equal(sent_count(), 384);
	assert_int_equal(next_sent().len, 9);
}

static void a_settled_address_is_kept_against_a_rival(void **state __rte_unused)
{
	feed_answer(host.us, NEW_MAC);
	feed_answer(host.us, NEW_MAC);
	assert_non_null(strstr(host.log, "02:00:00:00:00:99"));
	assert_int_equal(sent_count(), !host.v6);
	assert_int_equal(mr_ip_find_local(host.loops[host.last], &host.us), 0);
}

static void a_new_address_works_at_once_and_yields_in_ipv6(void **state __rte_unused)
{
	unsigned claims = 0;

	restart_host();
	while (sent_count()) {
		struct test_packet sent = next_sent();

		claims += host.v6 ? sent.payload[0] == 135 && mr_ip_addr_is_any(&sent.from)
				  : !memcmp(sent.payload + 14, sent.payload + 24, 4);
	}
	assert_int_equal(claims, host.v6 ? 6 : 3); /* with a link-local address on each link */
	feed_question(host.peer, PEER_MAC, host.us);
	assert_int_equal(next_sent().payload[host.v6 ? 4 : 7], host.v6 ? 0x40 : 2);
	host.rings_full = true;
	feed_answer(host.us, NEW_MAC);
	host.rings_full = false;
	pass_ms(20);
	feed(from_peer(IPPROTO_UDP, host.pattern, 8));
	assert_int_equal(host.received, !host.v6);
	assert_int_equal(strstr(host.log, "withdrawn") != NULL, host.v6);
}

static void malformed_questions_are_dropped(void **state __rte_unused)
{
	uint8_t nd[32] = { 135, [24] = 1, 1, 2 };
	struct test_packet packet = from_peer(IPPROTO_ICMPV6, nd, sizeof(nd));

	feed_question(host.peer, BROADCAST_MAC, host.us);
	memcpy(nd + 8, host.us.bytes, 16);
	if (host.v6) {
		feed_sealed(packet); /* from beyond the link */
		packet.hop_limit = 255;
		packet.fragment = true;
		feed_sealed(packet);
		packet.fragment = false;
		nd[25] = 0;
		feed_sealed(packet);
	}
	assert_int_equal(counted(host.v6 ? MR_DROP_DISCOVERY : MR_DROP_ARP), host.v6 ? 4 : 1);
	assert_int_equal(sent_count(), 0);
}

int run_neighbour_tests(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(a_question_is_answered_and_teaches_the_asker),
		HOST_TEST(a_burst_waits_in_order_for_one_answer),
		HOST_TEST(silence_fails_the_flows_after_three_questions),
		HOST_TEST(lost_notes_only_delay),
		HOST_TEST(a_moved_neighbour_is_followed_and_a_dead_one_dropped),
		HOST_TEST(an_idle_host_has_no_timers),
		HOST_TEST(forged_sources_push_out_nothing_in_use),
		HOST_TEST(a_gateway_finds_room_in_a_full_table_and_keeps_it),
		HOST_TEST(idle_neighbours_make_room_and_busy_ones_stay),
		HOST_TEST(one_neighbour_keeps_its_newest_packets),
		HOST_TEST(a_settled_address_is_kept_against_a_rival),
		HOST_TEST(a_new_address_works_at_once_and_yields_in_ipv6),
		HOST_TEST(malformed_questions_are_dropped),
	};

	return run_on_hosts("neighbours", tests, RTE_DIM(tests));
}
