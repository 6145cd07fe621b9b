/* Builds and reads frames byte by byte, with none of the library's wire code. */
#ifndef MR_TESTS_PACKETS_H
#define MR_TESTS_PACKETS_H

#include <rte_mbuf.h>

#include <millrace/address.h>

#define TEST_MAX_FRAME 65700

/* A frame. Without addresses, its payload follows the Ethernet header. Zeros are defaults. */
struct test_packet {
	uint64_t to_mac, from_mac; /* as written: 0x020000000001 */
	uint16_t vlan, type;
	struct mr_ip_addr from, to;
	uint8_t protocol, hop_limit, traffic_class;
	/* IPv4 options, or IPv6 extension headers that lead on to protocol. */
	const uint8_t *options;
	size_t options_len;
	uint8_t first_extension;
	bool fragment, more, dont_fragment;
	uint16_t offset;
	uint32_t id;
	const uint8_t *payload;
	size_t len;
};

struct mr_ip_addr test_addr(const char *text);

/* Big-endian numbers of up to 8 bytes. */
uint64_t test_get(const uint8_t *at, unsigned len);
void test_put(uint8_t *at, unsigned len, uint64_t value);

/* For the payload of TCP, UDP, ICMP or IGMP. Zero if it already holds the right one. */
uint16_t test_packet_checksum(const struct test_packet *packet);

/* Returns the frame's length. */
size_t test_packet_write(uint8_t *frame, const struct test_packet *packet);

/* Asserts that the lengths and the header's checksum are right. The result points into frame. */
struct test_packet test_packet_read(const uint8_t *frame, size_t len);

/* A chain, if the bytes need one. */
struct rte_mbuf *test_mbuf_of(struct rte_mempool *pool, const uint8_t *bytes, size_t len);

#endif
