/* Broadcast, multicast, IGMP and MLD. */
#include "host.h"

#define LINKS 3

static void feed_to_many(struct mr_ip_addr to)
{
	static const uint8_t to_closed_port[8] = { 0x13, 0x88, 0, 9, 0, 8 };
	struct test_packet packet = from_peer(IPPROTO_UDP, to_closed_port, 8);

	packet.to = to;
	packet.to_mac = BROADCAST_MAC;
	feed(packet);
}

static void feed_query(bool old, uint16_t within_ms, uint8_t alert_in)
{
	static const uint8_t alert[] = { IPPROTO_ICMPV6, 0, 5, 2, 0, 0, 1, 0 };
	const uint8_t igmp[12] = { 0x11, within_ms / 100 };
	const uint8_t mld[28] = { 130, [4] = within_ms >> 8, within_ms & 0xff };
	struct test_packet packet = host.v6 ? from_peer(IPPROTO_ICMPV6, mld, old ? 24 : 28)
					    : from_peer(IPPROTO_IGMP, igmp, old ? 8 : 12);

	packet.from = either("0.0.0.0", "fe80::1");
	packet.to = either("224.0.0.1", "ff02::1");
	packet.hop_limit = 1;
	packet.first_extension = alert_in;
	packet.options = host.v6 ? alert : NULL;
	packet.options_len = host.v6 ? sizeof(alert) : 0;
	feed_sealed(packet);
}

static void feed_general_query(bool old)
{
	discard_sent();
	feed_query(old, 1000, IPPROTO_HOPOPTS);
	pass_ms(1000);
}

static struct test_packet expect_report(uint8_t igmp_type, uint8_t mld_type, size_t group_at)
{
	struct test_packet sent = next_sent();

	assert_int_equal(sent.payload[0], host.v6 ? mld_type : igmp_type);
	assert_true(sent.hop_limit == 1 && !test_packet_checksum(&sent));
	assert_int_equal(sent.options[host.v6 ? 2 : 0], host.v6 ? 5 : 148);
	assert_memory_equal(sent.payload + group_at, host.group.bytes + (host.v6 ? 0 : 12),
			    host.v6 ? 16 : 4);
	return sent;
}

static void a_group_is_heard_while_anyone_has_joined(void **state __rte_unused)
{
	feed_to_many(host.group);
	host.rings_full = true;
	assert_int_equal(mr_ip_join(host.loops[0], &host.group), 0);
	assert_int_equal(mr_ip_join(host.loops[0], &host.group), 0);
	host.rings_full = false;
	for (unsigned i = 0; i < 3; i++) {
		pass_ms(20);
		feed_to_many(host.group);
		mr_ip_leave(host.loops[0], &host.group);
	}
	assert_true(host.received == 2 && !counted(MR_ICMP_ERRORS_SENT));
	assert_addr_equal(host.destination, host.group);
}

static void a_broadcast_is_heard_but_never_refused(void **state __rte_unused)
{
	feed_to_many(either("255.255.255.255", "ff02::1"));
	feed_to_many(either("10.255.255.255", "ff02::1:ff00:2"));
	assert_true(host.received == 2 && host.packet.to_many && !host.packet.key.local);
	assert_int_equal(sent_count(), 0);
}

static void sending_to_many_needs_no_neighbour(void **state __rte_unused)
{
	send_udp(host.group, 8);

	struct test_packet sent = next_sent();

	assert_int_equal(sent.to_mac, host.v6 ? 0x333300010003 : 0x01005e010203);
	assert_int_equal(sent.hop_limit, 1);
	send_udp(either("10.255.255.255", "ff02::1"), 8);
	assert_int_equal(next_sent().to_mac, host.v6 ? 0x333300000001 : BROADCAST_MAC);
	assert_int_equal(send_on(flow_to(host.group, IPPROTO_TCP), &(struct mr_path){ 0 }, 20),
			 -ENETUNREACH);
}

static void changes_are_reported_twice_and_queries_once(void **state __rte_unused)
{
	mr_ip_join(host.loops[0], &host.group);
	pass_ms(5000);
	assert_int_equal(sent_count(), 2 * LINKS);
	assert_int_equal(expect_report(0x22, 143, 12).payload[8], 4);
	feed_general_query(false);
	assert_int_equal(sent_count(), 1);
	assert_int_equal(expect_report(0x22, 143, 12).payload[8], 2);
	mr_ip_leave(host.loops[0], &host.group);
	pass_ms(0);
	assert_int_equal(expect_report(0x22, 143, 12).payload[8], 3);
}

static void an_old_querier_is_answered_in_its_version(void **state __rte_unused)
{
	mr_ip_join(host.loops[0], &host.group);
	pass_ms(5000);
	feed_general_query(true);
	assert_addr_equal(expect_report(0x16, 131, host.v6 ? 8 : 4).to, host.group);
	discard_sent();
	mr_ip_leave(host.loops[0], &host.group);
	pass_ms(0);
	expect_report(0x17, 132, host.v6 ? 8 : 4);
	pass_ms(260000);
	discard_sent();
	mr_ip_join(host.loops[0], &host.group);
	pass_ms(0);
	expect_report(0x22, 143, 12);
}

static void a_flood_of_urgent_queries_gets_ten_answers_a_second(void **state __rte_unused)
{
	mr_ip_join(host.loops[0], &host.group);
	pass_ms(5000);
	discard_sent();
	for (unsigned i = 0; i < 1000; i++) {
		feed_query(false, 0, IPPROTO_HOPOPTS);
		pass_ms(1);
	}
	assert_int_equal(sent_count(), 10);
}

static void a_query_in_ipv6_needs_its_alert_hop_by_hop(void **state __rte_unused)
{
	feed_query(false, 0, IPPROTO_DSTOPTS);
	assert_int_equal(counted(MR_DROP_MEMBERSHIP), host.v6);
}

static void groups_narrower_than_a_link_stay_off_the_wire(void **state __rte_unused)
{
	static const char *const groups[] = { "ff00::3", "ff01::3", "ff11::3" };

	for (size_t i = 0; i < RTE_DIM(groups); i++) {
		struct mr_ip_addr group = host.v6 ? test_addr(groups[i]) : host.group;

		mr_ip_join(host.loops[0], &group);
		pass_ms(0);
		feed_to_many(group);
		assert_int_equal(send_udp(group, 8), host.v6 ? -ENETUNREACH : 0);
	}
	assert_int_equal(host.received, host.v6 ? 0 : RTE_DIM(groups));
}

static void the_group_table_fills_and_recovers(void **state __rte_unused)
{
	struct mr_ip_addr group = host.group;

	for (unsigned i = 0; i < 10240; i++) {
		test_put(group.bytes + 14, 2, test_get(host.group.bytes + 14, 2) + i);
		assert_int_equal(mr_ip_join(host.loops[0], &group), i < 1024 ? 0 : -ENOSPC);
	}
	mr_ip_leave(host.loops[0], &host.group);
	assert_int_equal(mr_ip_join(host.loops[0], &group), 0);
	pass_ms(0);
	feed_to_many(host.group);
	feed_to_many(group);
	assert_int_equal(host.received, 1);
}

int run_multicast_tests(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(a_group_is_heard_while_anyone_has_joined),
		HOST_TEST(a_broadcast_is_heard_but_never_refused),
		HOST_TEST(sending_to_many_needs_no_neighbour),
		HOST_TEST(changes_are_reported_twice_and_queries_once),
		HOST_TEST(an_old_querier_is_answered_in_its_version),
		HOST_TEST(a_flood_of_urgent_queries_gets_ten_answers_a_second),
		HOST_TEST(a_query_in_ipv6_needs_its_alert_hop_by_hop),
		HOST_TEST(groups_narrower_than_a_link_stay_off_the_wire),
		HOST_TEST(the_group_table_fills_and_recovers),
	};

	return run_on_hosts("multicast", tests, RTE_DIM(tests));
}
