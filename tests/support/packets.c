#include "support/packets.h"

#include <netinet/in.h>
#include <string.h>

#include "support/check.h"

struct mr_ip_addr test_addr(const char *text)
{
	struct mr_ip_addr addr;

	assert_int_equal(mr_ip_addr_parse(&addr, text), 0);
	return addr;
}

uint64_t test_get(const uint8_t *at, unsigned len)
{
	uint64_t value = 0;

	while (len--)
		value = value << 8 | *at++;
	return value;
}

void test_put(uint8_t *at, unsigned len, uint64_t value)
{
	for (; len--; value >>= 8)
		at[len] = value;
}

static uint16_t add_words(uint64_t sum, const uint8_t *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++)
		sum += i % 2 ? bytes[i] : bytes[i] << 8;
	while (sum >> 16)
		sum = (sum >> 16) + (sum & 0xffff);
	return sum;
}

uint16_t test_packet_checksum(const struct test_packet *packet)
{
	unsigned skip = mr_ip_addr_is_v4(&packet->to) ? 12 : 0;
	uint16_t sum = 0;

	if (packet->protocol != IPPROTO_ICMP && packet->protocol != IPPROTO_IGMP) {
		sum = add_words(packet->protocol + packet->len, packet->from.bytes + skip,
				16 - skip);
		sum = add_words(sum, packet->to.bytes + skip, 16 - skip);
	}
	return ~add_words(sum, packet->payload, packet->len);
}

static size_t write_v4(uint8_t *at, const struct test_packet *packet)
{
	size_t len = 20 + packet->options_len;

	at[0] = 0x40 | len / 4;
	at[1] = packet->traffic_class;
	test_put(at + 2, 2, len + packet->len);
	test_put(at + 4, 2, packet->id);
	test_put(at + 6, 2, packet->dont_fragment << 14 | packet->more << 13 | packet->offset / 8);
	at[8] = packet->hop_limit ? packet->hop_limit : 64;
	test_put(at + 9, 3, packet->protocol << 16);
	memcpy(at + 12, packet->from.bytes + 12, 4);
	memcpy(at + 16, packet->to.bytes + 12, 4);
	if (packet->options)
		memcpy(at + 20, packet->options, packet->options_len);
	test_put(at + 10, 2, ~add_words(0, at, len));
	return len;
}

static size_t write_v6(uint8_t *at, const struct test_packet *packet)
{
	size_t len = 40 + packet->options_len;

	test_put(at, 4, 6 << 28 | packet->traffic_class << 20);
	at[6] = packet->fragment ? IPPROTO_FRAGMENT : packet->protocol;
	at[7] = packet->hop_limit ? packet->hop_limit : 64;
	memcpy(at + 8, packet->from.bytes, 16);
	memcpy(at + 24, packet->to.bytes, 16);
	if (packet->options) {
		at[6] = packet->first_extension;
		memcpy(at + 40, packet->options, packet->options_len);
	}
	if (packet->fragment) {
		test_put(at + len, 4,
			 (uint64_t)packet->protocol << 24 | packet->offset | packet->more);
		test_put(at + len + 4, 4, packet->id);
		len += 8;
	}
	test_put(at + 4, 2, len - 40 + packet->len);
	return len;
}

size_t test_packet_write(uint8_t *frame, const struct test_packet *packet)
{
	bool v4 = mr_ip_addr_is_v4(&packet->to);
	size_t len = packet->vlan ? 18 : 14;

	test_put(frame, 6, packet->to_mac);
	test_put(frame + 6, 6, packet->from_mac);
	test_put(frame + 12, 4, 0x81000000 | packet->vlan);
	test_put(frame + len - 2, 2, packet->type ? packet->type : v4 ? 0x0800 : 0x86dd);
	if (!mr_ip_addr_is_any(&packet->to))
		len += v4 ? write_v4(frame + len, packet) : write_v6(frame + len, packet);
	memcpy(frame + len, packet->payload, packet->len);
	return len + packet->len;
}

static size_t read_v4(struct test_packet *packet, const uint8_t *at)
{
	size_t len = (size_t)(at[0] & 0xf) * 4;

	assert_int_equal(at[0] >> 4, 4);
	assert_int_equal(test_get(at + 2, 2), packet->len);
	assert_int_equal(add_words(0, at, len), 0xffff);
	packet->from = packet->to = test_addr("0.0.0.0");
	memcpy(packet->from.bytes + 12, at + 12, 4);
	memcpy(packet->to.bytes + 12, at + 16, 4);
	packet->traffic_class = at[1];
	packet->id = test_get(at + 4, 2);
	packet->dont_fragment = at[6] & 0x40;
	packet->more = at[6] & 0x20;
	packet->offset = test_get(at + 6, 2) * 8;
	packet->fragment = packet->more || packet->offset;
	packet->hop_limit = at[8];
	packet->protocol = at[9];
	packet->options = at + 20;
	packet->options_len = len - 20;
	return len;
}

static size_t read_v6(struct test_packet *packet, const uint8_t *at)
{
	assert_int_equal(at[0] >> 4, 6);
	assert_int_equal(40 + test_get(at + 4, 2), packet->len);
	memcpy(packet->from.bytes, at + 8, 16);
	memcpy(packet->to.bytes, at + 24, 16);
	packet->traffic_class = test_get(at, 2) >> 4;
	packet->hop_limit = at[7];
	packet->protocol = at[6];
	if (at[6] != IPPROTO_HOPOPTS && at[6] != IPPROTO_FRAGMENT)
		return 40;
	packet->protocol = at[40];
	if (at[6] == IPPROTO_HOPOPTS) {
		packet->options = at + 40;
		packet->options_len = 8 + 8 * at[41];
		return 40 + packet->options_len;
	}
	packet->fragment = true;
	packet->more = at[43] & 1;
	packet->offset = test_get(at + 42, 2) & ~7;
	packet->id = test_get(at + 44, 4);
	return 48;
}

struct test_packet test_packet_read(const uint8_t *frame, size_t len)
{
	size_t at = test_get(frame + 12, 2) == 0x8100 ? 18 : 14;
	struct test_packet packet = {
		.to_mac = test_get(frame, 6),
		.from_mac = test_get(frame + 6, 6),
		.vlan = at == 18 ? test_get(frame + 14, 2) : 0,
		.type = test_get(frame + at - 2, 2),
		.len = len - at,
	};

	if (packet.type == 0x0800)
		at += read_v4(&packet, frame + at);
	else if (packet.type == 0x86dd)
		at += read_v6(&packet, frame + at);
	packet.payload = frame + at;
	packet.len = len - at;
	return packet;
}

struct rte_mbuf *test_mbuf_of(struct rte_mempool *pool, const uint8_t *bytes, size_t len)
{
	struct rte_mbuf *m = rte_pktmbuf_alloc(pool);

	assert_non_null(m);

	size_t here = RTE_MIN(len, (size_t)rte_pktmbuf_tailroom(m));

	memcpy(rte_pktmbuf_append(m, here), bytes, here);
	if (here < len)
		assert_int_equal(rte_pktmbuf_chain(m, test_mbuf_of(pool, bytes + here, len - here)),
				 0);
	return m;
}
