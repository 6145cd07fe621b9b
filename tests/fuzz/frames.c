/*
 * Any frames at all, to a host with both families and a TCP and a UDP port. After a byte of set-up,
 * each record is a byte of repairs, a byte of time, two of length, and the frame.
 */
#include <netinet/in.h>
#include <string.h>

#include "fuzz/fuzz.h"
#include "wire/ip_header.h"

#define HOST_MAC 0x020000000001
#define MOST_BYTES 1514

enum { FIX_MAC = 1, FIX_LENGTH = 2, FIX_HEADER_SUM = 4, FIX_PAYLOAD_SUM = 8, FIX_ALL = 15 };

static void fix_payload_sum(uint8_t *ip, size_t len, bool v6)
{
	struct mr_ip_header header;

	if (mr_ip_header_parse(&header, v6, ip, len, len) != MR_PARSED)
		return;

	const struct test_packet packet = { .from = header.source,
					    .to = header.destination,
					    .protocol = header.protocol,
					    .payload = ip + header.len,
					    .len = header.payload_len };

	fill_in_checksum(&packet);
}

static void repair(uint8_t *frame, size_t len, unsigned repairs)
{
	size_t link_len = test_get(frame + 12, 2) == 0x8100 ? 18 : 14;
	uint8_t *ip = frame + link_len;
	uint16_t type = test_get(ip - 2, 2);
	bool v6 = type == 0x86dd;

	if (repairs & FIX_MAC)
		test_put(frame, 6, HOST_MAC);
	if ((!v6 && type != 0x0800) || len < link_len + mr_ip_header_len(v6))
		return;
	len -= link_len;
	if (repairs & FIX_LENGTH)
		test_put(ip + (v6 ? 4 : 2), 2, v6 ? len - 40 : len);
	if (repairs & FIX_HEADER_SUM && !v6)
		mr_ipv4_seal(ip);
	if (repairs & FIX_PAYLOAD_SUM)
		fix_payload_sum(ip, len, v6);
}

static void echo(struct mr_ctx *ctx, struct mr_buf *buf)
{
	mr_write(ctx, buf);
}

static void check_sum(const struct test_packet *packet)
{
	if (!packet->fragment && test_packet_checksum(packet))
		script.fault = "the host sent a wrong checksum";
}

static void start(unsigned setup)
{
	static const struct mr_handler sink, datagram_echo = { .on_read = echo };
	const struct mr_listen_options udp = { .protocol = MR_UDP,
					       .local.port = HOST_PORT,
					       .handler = &datagram_echo };

	script.v6 = setup & 1;
	script_start(&(struct script_options){
		.host = { .addresses = "192.0.2.2/24 2001:db8::2/64",
			  .loop_count = setup % 8 >= 6 ? 3 : 1,
			  .one_queue = setup & 8,
			  .net = { .max_conns = 16, .buffer_bytes = 1 << 20 } },
		.listen.handler = &sink,
	});
	script.on_other_packet = check_sum;
	assert_int_equal(mr_listen(script.host, &udp, NULL), 0);
}

void fuzz_one(struct input *input)
{
	unsigned frames = 0;

	start(take(input, 1));
	for (; has_more(input) && frames < 64; frames++) {
		uint8_t frame[MOST_BYTES] = { 0 };
		unsigned repairs = take(input, 1), time = take(input, 1);
		size_t len = take(input, 2) % (MOST_BYTES + 1);

		len = RTE_MIN(len, (size_t)(input->end - input->at));
		memcpy(frame, input->at, len);
		input->at += len;
		repair(frame, len, repairs);
		assert_int_equal(mr_sim_inject(script.sim, script.host, frame, len), 0);
		if (time)
			pass_ms(time * time);
	}
	settle();
	assert_true(counted(MR_RX_FRAMES) >= frames);
}

struct seed {
	uint8_t bytes[2048];
	size_t len;
};

static void add(struct seed *seed, struct test_packet packet, uint8_t protocol,
		const uint8_t *payload, size_t len)
{
	uint8_t *record = seed->bytes + seed->len;

	packet.protocol = protocol;
	packet.payload = payload;
	packet.len = len;
	len = test_packet_write(record + 4, &packet);
	test_put(record, 4, FIX_ALL << 24 | 1 << 16 | len);
	seed->len += 4 + len;
}

static void save(struct test_packet packet, uint8_t protocol, const uint8_t *payload, size_t len)
{
	struct seed seed = { .bytes = { !mr_ip_addr_is_v4(&packet.to) }, .len = 1 };

	add(&seed, packet, protocol, payload, len);
	fuzz_save_seed(seed.bytes, seed.len);
}

static void save_transports(struct test_packet packet)
{
	static const uint8_t udp[24] = { 0x9c, 0x40, 0, HOST_PORT, 0, 24 };
	bool v4 = mr_ip_addr_is_v4(&packet.to);
	uint8_t icmp = v4 ? IPPROTO_ICMP : IPPROTO_ICMPV6, bytes[128] = { v4 ? 8 : 128 };
	struct segment syn = segment_parse("S 0 ack=0 win=999 mss=1400 ws=7 sackok=1 ts=1 echo=0");
	const struct test_packet quoted = { .from = packet.to,
					    .to = packet.from,
					    .protocol = IPPROTO_UDP,
					    .payload =
						    (const uint8_t[8]){ 0, HOST_PORT, 0x9c, 0x40 },
					    .len = 8 };
	struct seed halves = { .len = 1 };

	save(packet, icmp, bytes, 16);
	save(packet, IPPROTO_UDP, udp, sizeof(udp));
	syn.host_port = HOST_PORT;
	syn.peer_port = FIRST_PEER_PORT;
	save(packet, IPPROTO_TCP, bytes, segment_write(bytes, &syn, (struct origins){ 0 }));

	size_t len = test_packet_write(bytes, &quoted) - 6;

	test_put(bytes + 6, 8, (uint64_t)(v4 ? 0x0304 : 0x0200) << 48 | 1300);
	save(packet, icmp, bytes + 6, len);

	packet.fragment = packet.more = true;
	add(&halves, packet, IPPROTO_UDP, udp, 16);
	packet.more = false;
	packet.offset = 16;
	add(&halves, packet, IPPROTO_UDP, udp + 16, 8);
	fuzz_save_seed(halves.bytes, halves.len);
}

static void save_ipv4(void)
{
	static const uint8_t arp[28] = { 0, 1, 8,    0,	  6, 4, 0, 1,	       2, 0, 0,
					 0, 0, 0xaa, 192, 0, 2, 1, [24] = 192, 0, 2, 2 };
	static const uint8_t router_alert[8] = { 148, 4, 0, 0, 1, 7, 3, 4 };
	struct test_packet packet = { .from_mac = PEER_MAC, .type = 0x0806 };

	save(packet, 0, arp, sizeof(arp));
	packet.type = 0;
	packet.from = test_addr("192.0.2.1");
	packet.to = test_addr("192.0.2.2");
	save_transports(packet);
	packet.options = router_alert;
	packet.options_len = sizeof(router_alert);
	save_transports(packet);
	packet.to = test_addr("224.0.0.1");
	packet.hop_limit = 1;
	save(packet, IPPROTO_IGMP, (const uint8_t[12]){ 0x11, 10 }, 12);
}

static void save_ipv6(void)
{
	uint8_t router_alert[8] = { IPPROTO_ICMPV6, 0, 5, 2, 0, 0, 1, 0 };
	uint8_t discovery[32] = { 135, [24] = 1, 1, 2, [31] = 0xaa };
	struct test_packet packet = { .from_mac = PEER_MAC,
				      .from = test_addr("2001:db8::1"),
				      .to = test_addr("2001:db8::2"),
				      .hop_limit = 255 };

	save_transports(packet);
	memcpy(discovery + 8, packet.to.bytes, 16);
	save(packet, IPPROTO_ICMPV6, discovery, sizeof(discovery));
	discovery[0] = 136;
	discovery[23] = 1;
	discovery[24] = 2;
	save(packet, IPPROTO_ICMPV6, discovery, sizeof(discovery));
	packet.options = router_alert;
	packet.options_len = sizeof(router_alert);
	save(packet, IPPROTO_ICMPV6, (const uint8_t[8]){ 128 }, 8);
	packet.from = test_addr("fe80::1");
	packet.to = test_addr("ff02::1");
	packet.hop_limit = 1;
	save(packet, IPPROTO_ICMPV6, (const uint8_t[28]){ 130, [5] = 100 }, 28);
}

void fuzz_make_seeds(void)
{
	save_ipv4();
	save_ipv6();
}
