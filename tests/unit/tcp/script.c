/* The simulated host, and the peer's side of the wire. */
#include "unit/tcp/script.h"

#include <netinet/icmp6.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#define STEP_NS (20 * MR_NS_PER_US)
#define WEEK_NS (7 * 86400 * MR_NS_PER_SEC)
#define LATENESS_MS 3
#define FRAME_BYTES 9300

struct script script;
struct flow *flow;

static struct {
	struct segment *all;
	size_t taken, count, room;
} sent;

static uint64_t host_mac(void)
{
	return test_get(mr_sim_mac(script.sim, script.host), 6);
}

struct test_packet peer_packet(uint8_t protocol, const uint8_t *payload, size_t len)
{
	return (struct test_packet){
		.to_mac = host_mac(),
		.from_mac = PEER_MAC,
		.from = script.peer_addr,
		.to = script.host_addr,
		.protocol = protocol,
		.payload = payload,
		.len = len,
	};
}

static void inject(const struct test_packet *packet)
{
	static uint8_t frame[FRAME_BYTES];

	if (mr_sim_inject(script.sim, script.host, frame, test_packet_write(frame, packet)) < 0)
		script.fault = "the host's port refused a frame";
}

void fill_in_checksum(const struct test_packet *packet)
{
	size_t at = packet->protocol == IPPROTO_TCP ? 16 : packet->protocol == IPPROTO_UDP ? 6 : 2;
	uint8_t *checksum = (uint8_t *)packet->payload + at;

	if (at + 2 > packet->len)
		return;
	test_put(checksum, 2, 0);

	uint16_t sum = test_packet_checksum(packet);

	test_put(checksum, 2, sum ? sum : UINT16_MAX);
}

void peer_queues_packet(struct test_packet packet)
{
	fill_in_checksum(&packet);
	inject(&packet);
}

static void answer_arp(const uint8_t *request)
{
	uint8_t reply[28] = { 0, 1, 8, 0, 6, 4, 0, 2 };

	if (request[7] != 1 || memcmp(request + 24, script.peer_addr.bytes + 12, 4) != 0)
		return;
	test_put(reply + 8, 6, PEER_MAC);
	memcpy(reply + 14, request + 24, 4);
	memcpy(reply + 18, request + 8, 10);
	inject(&(struct test_packet){ .to_mac = host_mac(),
				      .from_mac = PEER_MAC,
				      .type = 0x0806,
				      .payload = reply,
				      .len = sizeof(reply) });
}

static void answer_solicitation(const uint8_t *request)
{
	uint8_t reply[32] = { ND_NEIGHBOR_ADVERT, [4] = 0x60, [24] = ND_OPT_TARGET_LINKADDR, 1 };
	struct test_packet packet = peer_packet(IPPROTO_ICMPV6, reply, sizeof(reply));

	if (memcmp(request + 8, script.peer_addr.bytes, 16) != 0)
		return;
	memcpy(reply + 8, request + 8, 16);
	test_put(reply + 26, 6, PEER_MAC);
	packet.hop_limit = 255;
	peer_queues_packet(packet);
}

struct flow *flow_of(uint16_t peer_port)
{
	unsigned index = peer_port - FIRST_PEER_PORT;

	return index < script.flow_count ? &script.flows[index] : NULL;
}

static void follow(struct flow *its, const struct segment *segment)
{
	uint32_t end = segment->seq + segment->len + !!(segment->flags & (SYN | FIN));

	if (segment->flags & RST)
		return;
	if (segment->flags & SYN || (int32_t)(end - its->host_nxt) > 0)
		its->host_nxt = end;
	if (segment->flags & ACK)
		its->host_ack = segment->ack;
	if (segment->ts >= 0)
		its->echo = segment->ts;
}

static void keep_segment(const struct test_packet *packet)
{
	struct flow stranger = { 0 }, *its = flow_of(test_get(packet->payload + 2, 2));

	if (!its)
		its = &stranger;
	if (packet->payload[13] & SYN) {
		its->host_port = test_get(packet->payload, 2);
		its->host_isn = test_get(packet->payload + 4, 4);
	}

	struct segment segment =
		segment_read(packet, (struct origins){ its->host_isn, its->peer_isn });

	if (test_packet_checksum(packet))
		script.fault = "the host sent a wrong checksum";
	if (!stream_matches(packet->payload + packet->len - segment.len, segment.seq, segment.len))
		script.fault = "the host sent bytes other than those written";
	follow(its, &segment);
	if (sent.count == sent.room) {
		sent.room = 2 * sent.room + 64;
		sent.all = reallocarray(sent.all, sent.room, sizeof(segment));
	}
	segment.at_ns = mr_sim_now_ns(script.sim);
	sent.all[sent.count++] = segment;
}

static size_t without_padding(const uint8_t *frame, size_t len)
{
	size_t ip_len = test_get(frame + 12, 2) == 0x0800 ? test_get(frame + 16, 2) : len;

	return len == 60 ? RTE_MIN(len, 14 + ip_len) : len;
}

static bool capture(void *arg __rte_unused, struct mr_net *sender __rte_unused, const void *frame,
		    size_t len)
{
	struct test_packet packet = test_packet_read(frame, without_padding(frame, len));

	if (packet.type == 0x0806)
		answer_arp(packet.payload);
	else if (packet.protocol == IPPROTO_TCP)
		keep_segment(&packet);
	else if (packet.protocol == IPPROTO_ICMPV6 && !packet.fragment &&
		 packet.payload[0] == ND_NEIGHBOR_SOLICIT)
		answer_solicitation(packet.payload);
	else if (script.on_other_packet)
		script.on_other_packet(&packet);
	return false;
}

int script_use_v4(void **state __rte_unused)
{
	script = (struct script){ .v6 = false };
	return 0;
}

int script_use_v6(void **state __rte_unused)
{
	script = (struct script){ .v6 = true };
	return 0;
}

static void make_flows(unsigned count)
{
	script.flow_count = count;
	script.flows = calloc(count, sizeof(*script.flows));
	assert_non_null(script.flows);
	/* So close to wrapping that most scripts cross it. */
	for (unsigned i = 0; i < count; i++)
		script.flows[i] = (struct flow){ .peer_port = FIRST_PEER_PORT + i,
						 .host_port = HOST_PORT,
						 .peer_isn = UINT32_MAX - 1500,
						 .win = UINT16_MAX };
	use_flow(0);
}

void script_start(const struct script_options *options)
{
	struct script_options own = options ? *options : (struct script_options){ 0 };
	const struct mr_sim_options sim = { .seed = own.seed, .start_ns = own.start_ns };

	script.host_addr = test_addr(script.v6 ? "2001:db8::2" : "192.0.2.2");
	script.peer_addr = test_addr(script.v6 ? "2001:db8::1" : "192.0.2.1");
	make_flows(own.flow_count ? own.flow_count : 4);
	if (!own.host.addresses)
		own.host.addresses = script.v6 ? "2001:db8::2/64" : "192.0.2.2/24";
	own.listen.local.port = HOST_PORT;
	if (!own.listen.handler)
		own.listen.handler = &app_handler;
	assert_int_equal(mr_sim_create(&script.sim, &sim), 0);
	assert_int_equal(mr_sim_add_host(script.sim, &own.host, &script.host), 0);
	assert_int_equal(mr_listen(script.host, &own.listen, &script.listener), 0);
	mr_sim_capture(script.sim, capture, NULL);
	/* Past duplicate address detection. */
	pass_ms(1001);
}

void script_start_with(struct mr_tcp_options tcp)
{
	script_start(&(struct script_options){ .host.net.tcp = tcp });
}

void script_start_connected(const char *options)
{
	script_start(NULL);
	peer_connects(options);
}

int script_end(void **state __rte_unused)
{
	int error = mr_sim_destroy(script.sim);
	const char *fault = script.fault;

	free(script.flows);
	free(sent.all);
	memset(&sent, 0, sizeof(sent));
	script = (struct script){ .v6 = script.v6 };
	if (fault)
		fail_msg("%s", fault);
	assert_int_equal(error, 0);
	return 0;
}

void use_flow(unsigned index)
{
	assert_in_range(index, 0, script.flow_count - 1);
	flow = &script.flows[index];
}

void settle(void)
{
	script.mark_ns = mr_sim_now_ns(script.sim);
	mr_sim_run_for(script.sim, STEP_NS);
}

void pass_ms(uint64_t ms)
{
	mr_sim_run_for(script.sim, ms * MR_NS_PER_MS);
	script.mark_ns = mr_sim_now_ns(script.sim);
}

uint64_t now_ms(void)
{
	return mr_sim_now_ns(script.sim) / MR_NS_PER_MS;
}

uint64_t counted(enum mr_counter counter)
{
	struct mr_counters counters;
	uint64_t sum = 0;

	for (unsigned i = 0; i < mr_net_loop_count(script.host); i++) {
		mr_net_read_counters(script.host, i, &counters);
		sum += counters.values[counter];
	}
	return sum;
}

static void fill_in(struct segment *segment)
{
	if (segment->flags & SYN)
		flow->uses_timestamps = segment->ts >= 0;
	if (segment->ts == UNSAID && flow->uses_timestamps)
		segment->ts = (uint32_t)(now_ms() + 1000);
	if (segment->echo == UNSAID)
		segment->echo = flow->echo;
	segment->ack = flow->ack = segment->ack == UNSAID ? flow->ack : segment->ack;
	segment->win = flow->win = segment->win == UNSAID ? flow->win : segment->win;
	segment->peer_port = flow->peer_port;
	segment->host_port = flow->host_port;
}

void peer_queues_segment(struct segment segment)
{
	static uint8_t tcp[FRAME_BYTES];

	fill_in(&segment);

	size_t len =
		segment_write(tcp, &segment, (struct origins){ flow->peer_isn, flow->host_isn });
	struct test_packet packet = peer_packet(IPPROTO_TCP, tcp, len);

	packet.traffic_class = segment.ecn > 0 ? segment.ecn : NOT_ECT;
	peer_queues_packet(packet);
}

static struct segment parse_format(const char *format, va_list args)
{
	char text[SEGMENT_TEXT_BYTES];

	vsnprintf(text, sizeof(text), format, args);
	return segment_parse(text);
}

void peer_queues(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	peer_queues_segment(parse_format(format, args));
	va_end(args);
}

void peer_sends(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	peer_queues_segment(parse_format(format, args));
	va_end(args);
	settle();
}

void router_reports(enum report report, uint8_t protocol, uint32_t seq, uint16_t mtu)
{
	static const uint16_t types_and_codes[][2] = {
		[PORT_UNREACHABLE] = { 0x0303, 0x0104 },
		[HOST_UNREACHABLE] = { 0x0301, 0x0103 },
		[TOO_BIG] = { 0x0304, 0x0200 },
	};
	uint8_t transport[8], icmp[80];
	const struct test_packet quoted = { .from = script.host_addr,
					    .to = script.peer_addr,
					    .protocol = protocol,
					    .payload = transport,
					    .len = sizeof(transport) };

	test_put(transport, 4, (uint32_t)flow->host_port << 16 | flow->peer_port);
	test_put(transport + 4, 4, flow->host_isn + seq);

	/* The ICMP header takes the place of the quoted frame's Ethernet header. */
	size_t len = test_packet_write(icmp, &quoted) - 6;

	test_put(icmp + 6, 8, (uint64_t)types_and_codes[report][script.v6] << 48 | mtu);
	peer_queues_packet(peer_packet(script.v6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP, icmp + 6, len));
	settle();
}

static void finish_handshake(void)
{
	pass_ms(RTT_MS);
	peer_sends(". 1 ack=1");
	assert_state("ESTABLISHED");
}

void peer_connects(const char *options)
{
	peer_sends("S 0 %s", options);
	expect("S. 0 ack=1");
	finish_handshake();
}

void peer_connects_with_ecn(const char *options)
{
	peer_sends("SEW 0 %s", options);
	expect("S.E 0 ack=1 ecn=%d", NOT_ECT);
	finish_handshake();
}

void peer_accepts(const char *options)
{
	assert_int_equal(app_connects((struct mr_connect_options){ 0 }), 0);
	expect("S 0");
	pass_ms(RTT_MS);
	peer_sends("S. 0 ack=1 %s", options);
	expect(". 1 ack=1");
	assert_state("ESTABLISHED");
}

size_t segments_waiting(void)
{
	return sent.count - sent.taken;
}

void discard_segments(void)
{
	sent.taken = sent.count = 0;
}

static bool has_segment(void *arg __rte_unused)
{
	return segments_waiting();
}

struct segment next_segment(void)
{
	if (!segments_waiting()) {
		discard_segments();
		assert_int_equal(mr_sim_run_until(script.sim, has_segment, NULL, WEEK_NS), 0);
	}
	script.mark_ns = RTE_MAX(script.mark_ns, sent.all[sent.taken].at_ns);
	return sent.all[sent.taken++];
}

struct segment expect_at(const char *file, int line, uint64_t ms, const char *format, ...)
{
	char texts[2][SEGMENT_TEXT_BYTES] = { "nothing" };
	uint64_t mark_ns = script.mark_ns, after_ms = 0;
	struct segment wanted, got = { 0 };
	va_list args;

	va_start(args, format);
	wanted = parse_format(format, args);
	va_end(args);
	if (ms && !segments_waiting())
		mr_sim_run_until(script.sim, has_segment, NULL, (2 * ms + 1000) * MR_NS_PER_MS);
	if (segments_waiting()) {
		got = next_segment();
		after_ms = (script.mark_ns - mark_ns) / MR_NS_PER_MS;
		if (segment_matches(&got, &wanted) && got.peer_port == flow->peer_port &&
		    after_ms + LATENESS_MS >= ms && after_ms <= ms + LATENESS_MS)
			return got;
		segment_format(&got, texts[0]);
	}
	print_error("wanted \"%s\" after %llu ms, but got \"%s\" after %llu ms\n",
		    segment_format(&wanted, texts[1]), (unsigned long long)ms, texts[0],
		    (unsigned long long)after_ms);
	_fail(file, line);
	return got;
}

void expect_nothing_at(const char *file, int line, uint64_t ms)
{
	char text[SEGMENT_TEXT_BYTES];

	if (ms)
		pass_ms(ms);
	if (!segments_waiting())
		return;
	print_error("wanted nothing, but got \"%s\"\n",
		    segment_format(&sent.all[sent.taken], text));
	_fail(file, line);
}

void expect_data_at(const char *file, int line, uint32_t from, uint32_t to, uint32_t size)
{
	for (; from < to; from += size)
		expect_at(file, line, 0, ". %u:%u", from, RTE_MIN(from + size, to));
}
