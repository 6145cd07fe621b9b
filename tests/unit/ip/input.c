/* Headers, addresses, routes and ICMP. */
#include "host.h"
#include "wire/checksum.h"

static const uint8_t to_closed_port[12] = { 0x13, 0x88, 0, 9, 0, 12 };

static void a_segment_is_described_alike_with_and_without_options(void **state __rte_unused)
{
	static const uint8_t v4[] = { 1, 7, 3, 4 }, v6[] = { IPPROTO_TCP, 0, 0x1e, 4, 0, 0, 0, 0 };
	struct test_packet packet = from_peer(IPPROTO_TCP, host.pattern, 33);

	packet.traffic_class = 0xb0 | MR_ECN_CE;
	for (unsigned round = 1; round <= 2; round++) {
		feed(packet);
		assert_int_equal(host.received, round);
		assert_addr_equal(host.packet.key.remote, host.peer);
		assert_addr_equal(*mr_ip_local_addr(host.loops[0], host.packet.key.local), host.us);
		assert_int_equal(host.packet.key.remote_port, RTE_BE16(5000));
		assert_int_equal(host.packet.key.protocol, IPPROTO_TCP);
		assert_int_equal(host.packet.transport_len, 33);
		assert_int_equal(host.packet.ecn, MR_ECN_CE);
		assert_int_equal(mr_checksum(host.packet.pseudo_sum + mr_sum(host.transport, 33)),
				 rte_bswap16(test_packet_checksum(&packet)));
		assert_int_equal(
			mr_sum_fold(host.packet.pseudo_sum),
			mr_sum_fold(mr_ip_pseudo_sum(host.loops[0], &host.packet.key, 33)));
		packet.options = host.v6 ? v6 : v4;
		packet.options_len = host.v6 ? sizeof(v6) : sizeof(v4);
	}
}

static void a_frame_cut_anywhere_is_dropped(void **state __rte_unused)
{
	struct test_packet packet = from_peer(IPPROTO_UDP, host.pattern, 20);
	uint8_t frame[128] = { 0 };
	size_t len = test_packet_write(frame, &packet);

	for (size_t cut = 0; cut < len; cut++)
		feed_bytes(frame, cut);
	assert_int_equal(counted(MR_DROP_TRUNCATED), len);
	feed_bytes(frame, len + 6);
	assert_int_equal(host.received, 1);
	assert_int_equal(host.packet.transport_len, 20);
}

static void impossible_sources_get_no_answer(void **state __rte_unused)
{
	const struct mr_ip_addr sources[] = {
		either("0.0.0.0", "::"),
		either("127.0.0.1", "::1"),
		host.group,
		host.us,
		either("255.255.255.255", "::ffff:10.0.0.1"),
		either("203.0.113.255", "ff02::1"),
	};
	struct test_packet packet = from_peer(IPPROTO_UDP, to_closed_port, 12);

	for (size_t i = 0; i < RTE_DIM(sources); i++) {
		packet.from = sources[i];
		feed(packet);
	}
	assert_int_equal(counted(MR_DROP_IP_SOURCE) + counted(MR_DROP_IP_HEADER), RTE_DIM(sources));
	assert_int_equal(host.received + sent_count(), 0);
}

static void an_address_answers_only_on_its_own_link(void **state __rte_unused)
{
	struct test_packet packet = from_peer(IPPROTO_UDP, host.pattern, 8);

	packet.vlan = VLAN;
	feed(packet);
	packet.to = either("198.51.100.2", "2001:db8:1::2");
	feed(packet);
	assert_int_equal(host.packet.key.local, 1);
	packet.vlan = 0;
	feed(packet);
	packet.to = host.us;
	packet.to_mac = BROADCAST_MAC;
	feed(packet);
	packet.to_mac = OUR_MAC;
	host.arrival_port = 1;
	feed(packet);
	assert_int_equal(host.received, 1);
	assert_int_equal(counted(MR_DROP_NOT_FOR_US), 4);
}

static void the_longest_prefix_picks_the_next_hop(void **state __rte_unused)
{
	struct mr_ip_addr tagged = either("198.51.100.9", "2001:db8:1::9");
	struct mr_flow_key jumbo = flow_to(either("203.0.113.9", "2001:db8:2::9"), IPPROTO_TCP);

	send_udp(host.far, 8);
	expect_question(host.gateway, 0);
	send_udp(either("192.0.2.200", "2001:db8:f:c0::1"), 8);
	assert_int_equal(next_sent().to_mac, PEER_MAC);
	send_udp(tagged, 8);
	assert_int_equal(expect_question(tagged, 0).vlan, VLAN);
	assert_int_equal(mr_ip_link_payload(host.loops[0], &jumbo),
			 JUMBO_MTU - (host.v6 ? 40 : 20));
	assert_int_equal(send_udp(host.us, 8), -ENETUNREACH);
	assert_int_equal(send_udp(either("2001:db8::1", "10.0.0.1"), 8), -ENETUNREACH);
}

static void a_ticket_gives_the_same_frame_as_a_lookup(void **state __rte_unused)
{
	struct mr_path path = { 0 };

	meet(host.gateway, PEER_MAC + 8);
	for (unsigned round = 0; round < 3; round++) {
		send_on(flow_to(host.far, IPPROTO_TCP), &path, 21);

		struct test_packet sent = next_sent();

		assert_true(path.ticket && (host.v6 || sent.dont_fragment));
		assert_true(sent.to_mac == PEER_MAC + 8 && sent.from_mac == OUR_MAC);
		assert_true(sent.traffic_class == MR_ECT_0 && sent.hop_limit == 64 &&
			    sent.len == 21);
		assert_addr_equal(sent.from, host.us);
		assert_addr_equal(sent.to, host.far);
		assert_memory_equal(sent.payload, host.pattern, 21);
	}
}

static void an_echo_comes_back_unless_damaged(void **state __rte_unused)
{
	test_put(host.pattern, 2, host.v6 ? 0x8000 : 0x0800);
	feed(from_peer(host.icmp, host.pattern, 101));
	assert_int_equal(counted(MR_DROP_ICMP), 1);
	feed_sealed(from_peer(host.icmp, host.pattern, 101));
	assert_memory_equal(expect_icmp(host.v6 ? 129 : 0, 0).payload + 4, host.pattern + 4, 97);
}

static void a_closed_port_is_reported_within_the_rate_limit(void **state __rte_unused)
{
	memcpy(host.pattern, to_closed_port, 4);
	for (unsigned i = 0; i < 500; i++)
		feed(from_peer(IPPROTO_UDP, host.pattern, 1400));
	assert_int_equal(sent_count(), 50);

	struct test_packet sent = host.v6 ? expect_icmp(1, 4) : expect_icmp(3, 3);

	assert_int_equal(sent.len, host.v6 ? 1280 - 40 : 576 - 20);
	assert_memory_equal(sent.payload + 8 + (host.v6 ? 40 : 20), host.pattern, 500);
}

static void bad_options_and_protocols_are_pointed_at(void **state __rte_unused)
{
	static const uint8_t v4[] = { 1, 7, 9, 4 }, v6[] = { IPPROTO_UDP, 0, 0x9e, 4, 0, 0, 0, 0 };
	static const uint8_t routed_v4[] = { 131, 3, 4, 0 },
			     routed_v6[8] = { IPPROTO_UDP, 0, 0, 1 };
	struct test_packet packet = from_peer(IPPROTO_UDP, host.pattern, 8);

	feed(from_peer(253, host.pattern, 8));
	assert_int_equal((host.v6 ? expect_icmp(4, 1) : expect_icmp(3, 2)).payload[7], 6 * host.v6);
	packet.options = host.v6 ? v6 : v4;
	packet.options_len = host.v6 ? 8 : 4;
	feed(packet);
	assert_int_equal(host.v6 ? expect_icmp(4, 2).payload[7] : expect_icmp(12, 0).payload[4],
			 host.v6 ? 42 : 21);
	packet.options = host.v6 ? routed_v6 : routed_v4;
	packet.first_extension = IPPROTO_ROUTING;
	feed(packet);
	assert_int_equal(host.received, 0);
}

static void an_error_behind_a_bad_option_earns_no_error(void **state __rte_unused)
{
	static const uint8_t v4[] = { 1, 7, 9, 4 };
	static const uint8_t v6[16] = {
		IPPROTO_DSTOPTS, 0, 0x9e, 4, [8] = IPPROTO_ICMPV6, 0, 1, 4
	};
	struct test_packet packet = from_peer(host.icmp, host.pattern, 64);

	packet.options = host.v6 ? v6 : v4;
	packet.options_len = host.v6 ? sizeof(v6) : sizeof(v4);
	host.pattern[0] = 3;
	feed_sealed(packet);
	assert_int_equal(sent_count(), 0);
	host.pattern[0] = host.v6 ? 128 : 8;
	feed_sealed(packet);
	assert_int_equal(counted(MR_ICMP_ERRORS_SENT), 1);
}

static void feed_error(uint16_t type_and_code, uint32_t detail, struct mr_ip_addr sender,
		       uint8_t protocol)
{
	uint8_t bytes[256];
	struct test_packet quoted = { .from = sender,
				      .to = host.peer,
				      .protocol = protocol,
				      .payload = host.pattern,
				      .len = 99 };

	/* The ICMP header takes the place of the end of the Ethernet header. */
	test_packet_write(bytes, &quoted);
	test_put(bytes + 6, 8, (uint64_t)type_and_code << 48 | detail);
	feed_sealed(from_peer(host.icmp, bytes + 6, 8 + (host.v6 ? 40 : 20) + 8));
}

static void errors_reach_the_flow_that_they_quote(void **state __rte_unused)
{
	struct mr_flow_key key = flow_to(host.peer, IPPROTO_TCP);

	feed_error(host.v6 ? 0x0104 : 0x0303, 0, host.far, IPPROTO_TCP);
	assert_int_equal(host.errors, 0);
	feed_error(host.v6 ? 0x0104 : 0x0303, 0, host.us, IPPROTO_TCP);
	assert_true(host.errors == 1 && host.error.hard && host.error.error == -ECONNREFUSED);
	assert_true(mr_flow_key_equal(&host.error.key, &key));
	assert_int_equal(host.error.tcp_seq, test_get(host.pattern + 4, 4));
}

static unsigned frames_for(size_t len)
{
	discard_sent();
	send_udp(host.peer, len);
	return sent_count();
}

static void a_narrow_path_is_learnt_for_ten_minutes(void **state __rte_unused)
{
	uint16_t too_big = host.v6 ? 0x0200 : 0x0304;

	host.errors_fit = false;
	feed_error(too_big, 1300, host.us, IPPROTO_UDP);
	assert_int_equal(frames_for(1400), 1);
	host.errors_fit = true;
	feed_error(too_big, 1300, host.us, IPPROTO_UDP);
	feed_error(too_big, 1500, host.us, IPPROTO_UDP);
	assert_int_equal(frames_for(1400), 2);
	feed_error(too_big, 68, host.us, IPPROTO_UDP);
	assert_int_equal(frames_for(532), 1);
	assert_false(next_sent().dont_fragment);
	pass_ms(600001);
	meet(host.peer, PEER_MAC);
	assert_int_equal(frames_for(1400), 1);
}

/* IPv4 leaves it to the routers to cut an echo. */
static void an_echo_gets_through_a_narrow_path(void **state __rte_unused)
{
	uint16_t too_big = host.v6 ? 0x0200 : 0x0304;

	host.pattern[0] = host.v6 ? 129 : 0;
	feed_error(too_big, 1300, host.far, host.icmp);
	assert_int_equal(frames_for(1400), 1);
	feed_error(too_big, 1300, host.us, host.icmp);
	discard_sent();
	test_put(host.pattern, 2, host.v6 ? 0x8000 : 0x0800);
	feed_sealed(from_peer(host.icmp, host.pattern, 1400));
	assert_int_equal(sent_count(), host.v6 ? 2 : 1);
	assert_false(next_sent().dont_fragment);
	assert_int_equal(host.errors, 0);
}

static void senseless_settings_are_refused_by_name(void **state __rte_unused)
{
	struct mr_net_address addresses[] = { { host.us, 24, 0, 0 }, { host.us, 24, 0, 0 } };
	struct mr_net_route route = { either("0.0.0.0", "::"), 0, either("192.0.2.1", "3fff::1") };
	struct mr_net_options options = { .addresses = addresses,
					  .address_count = 2,
					  .routes = &route };

	assert_int_equal(try_options(&options), -EINVAL);
	assert_non_null(strstr(host.log, "twice"));
	options.address_count = options.route_count = 1;
	assert_int_equal(try_options(&options), -EINVAL);
	assert_non_null(strstr(host.log, host.v6 ? "3fff::1" : "192.0.2.1"));
	addresses[0].prefix_len = host.v6 ? 128 : 32;
	assert_int_equal(try_options(&options), 0);
}

/* Whatever is sent in answer is checked as it is discarded. */
static void damaged_frames_do_no_harm(void **state __rte_unused)
{
	static const uint8_t protocols[] = { 0, 1, 2, 6, 17, 43, 44, 58, 60 };
	static const uint8_t types[] = { 0, 1, 2, 3, 8, 17, 44, 58, 60, 128, 130, 135, 136 };
	struct mr_random random = test_random();
	uint8_t payload[96], frame[256];

	for (unsigned round = 0; round < 30000; round++) {
		struct test_packet packet = from_peer(protocols[mr_random_below(&random, 9)],
						      payload, 4 + mr_random_below(&random, 92));

		for (size_t i = 0; i < sizeof(payload); i++)
			payload[i] = types[mr_random_below(&random, i % 8 ? 2 : sizeof(types))];
		packet.hop_limit = 255;
		packet.more = packet.fragment = !mr_random_below(&random, 8);
		feed_sealed(packet);

		size_t len = test_packet_write(frame, &packet);

		frame[mr_random_below(&random, len)] = mr_random_next(&random);
		feed_bytes(frame, len);
		pass_ms(1);
		discard_sent();
	}
	assert_true(host.received && counted(MR_ICMP_ECHOES) && counted(MR_DROP_IP_HEADER));
}

int run_input_tests(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(a_segment_is_described_alike_with_and_without_options),
		HOST_TEST(a_frame_cut_anywhere_is_dropped),
		HOST_TEST(impossible_sources_get_no_answer),
		HOST_TEST(an_address_answers_only_on_its_own_link),
		HOST_TEST(the_longest_prefix_picks_the_next_hop),
		HOST_TEST(a_ticket_gives_the_same_frame_as_a_lookup),
		HOST_TEST(an_echo_comes_back_unless_damaged),
		HOST_TEST(a_closed_port_is_reported_within_the_rate_limit),
		HOST_TEST(bad_options_and_protocols_are_pointed_at),
		HOST_TEST(an_error_behind_a_bad_option_earns_no_error),
		HOST_TEST(errors_reach_the_flow_that_they_quote),
		HOST_TEST(a_narrow_path_is_learnt_for_ten_minutes),
		HOST_TEST(an_echo_gets_through_a_narrow_path),
		HOST_TEST(senseless_settings_are_refused_by_name),
		HOST_TEST(damaged_frames_do_no_harm),
	};

	return run_on_hosts("input", tests, RTE_DIM(tests));
}
