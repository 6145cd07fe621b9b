/* Datagrams whose own length is not that of their packet. */
#include <netinet/in.h>

#include "unit/stack/groups.h"
#include "unit/tcp/script.h"

#define PACKET_BYTES 6000
#define FRAGMENT_BYTES 1200

static struct {
	unsigned count;
	size_t len, len_of_parts;
	uint8_t bytes[PACKET_BYTES];
} heard;

static void on_read(struct mr_ctx *ctx __rte_unused, struct mr_buf *buf)
{
	heard.count++;
	heard.len = mr_buf_copy_out(buf, 0, heard.bytes, sizeof(heard.bytes));
	heard.len_of_parts = 0;
	for (const struct mr_buf *part = buf; part; part = mr_buf_next_part(part))
		heard.len_of_parts += mr_buf_part_len(part);
	mr_buf_free(buf);
}

static void send_in_fragments(uint16_t udp_len)
{
	static uint8_t bytes[PACKET_BYTES];
	struct test_packet packet = peer_packet(IPPROTO_UDP, bytes, udp_len);

	test_put(bytes, 8, (uint64_t)FIRST_PEER_PORT << 48 | (uint64_t)HOST_PORT << 32);
	test_put(bytes + 4, 2, udp_len);
	stream_fill(bytes + 8, 1, sizeof(bytes) - 8);
	fill_in_checksum(&packet);
	packet.fragment = true;
	packet.id = udp_len;
	packet.len = FRAGMENT_BYTES;
	for (; packet.offset < PACKET_BYTES; packet.offset += FRAGMENT_BYTES) {
		uint8_t frame[2 * FRAGMENT_BYTES];

		packet.payload = bytes + packet.offset;
		packet.more = packet.offset + FRAGMENT_BYTES < PACKET_BYTES;
		assert_int_equal(mr_sim_inject(script.sim, script.host, frame,
					       test_packet_write(frame, &packet)),
				 0);
	}
	settle();
}

static void a_reassembled_datagram_ends_where_it_says(void **state __rte_unused)
{
	static const struct mr_handler handler = { .on_read = on_read };
	/* 1,994 and 2,014 end with the first buffer, in IPv6 and in IPv4. */
	static const uint16_t lens[] = { 8, 9, 1994, 1995, 2014, 2015, 5999, PACKET_BYTES };

	heard.count = 0;
	script_start(
		&(struct script_options){ .listen = { .protocol = MR_UDP, .handler = &handler } });
	for (size_t i = 0; i < RTE_DIM(lens); i++) {
		send_in_fragments(lens[i]);
		assert_int_equal(heard.count, i + 1);
		assert_int_equal(heard.len, lens[i] - 8);
		assert_int_equal(heard.len_of_parts, heard.len);
		assert_true(stream_matches(heard.bytes, 1, heard.len));
	}
}

int test_udp(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT_IN_BOTH_FAMILIES(a_reassembled_datagram_ends_where_it_says),
	};

	return cmocka_run_group_tests_name("udp", tests, NULL, NULL);
}
