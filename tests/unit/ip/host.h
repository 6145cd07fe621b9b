/* A host of one or three IP layers, wired through their hooks on a virtual clock. */
#ifndef MR_TESTS_IP_HOST_H
#define MR_TESTS_IP_HOST_H

#include <errno.h>
#include <netinet/in.h>
#include <string.h>

#include "ip/ip.h"
#include "support/check.h"
#include "support/packets.h"

#define OUR_MAC UINT64_C(0x020000000002)
#define PEER_MAC UINT64_C(0x020000000001)
#define BROADCAST_MAC UINT64_C(0xffffffffffff)
#define JUMBO_MTU 9000 /* port 1's */
#define VLAN 300

/* Every test runs in both families, on one loop and on three. */
struct host {
	bool v6;
	unsigned loop_count, last; /* the last loop owns every flow */
	struct mr_ip *loops[3];
	struct mr_ip_addr us, peer, gateway, far, group;
	uint8_t icmp;
	uint16_t arrival_port;
	bool rings_full, errors_fit;

	unsigned received, errors;
	struct mr_packet packet; /* the last one received; its mbuf is gone */
	struct mr_ip_addr destination;
	uint8_t transport[TEST_MAX_FRAME];
	struct mr_ip_error error;
	char log[1024];
	uint8_t pattern[TEST_MAX_FRAME];
};

extern struct host host;

/* Runs tests in every variant, and returns how many failed. */
int run_on_hosts(const char *name, const struct CMUnitTest *tests, size_t count);
#define HOST_TEST(test) cmocka_unit_test_setup_teardown(test, start_host, stop_host)
int start_host(void **state);
int stop_host(void **state);

/* Replaces the host by one whose clock has just started. */
void restart_host(void);
int try_options(const struct mr_net_options *options);
unsigned mbufs_in_use(void);
uint64_t counted(enum mr_counter counter);
void pass_ms(uint64_t ms);

/* The address of this family. */
struct mr_ip_addr either(const char *v4, const char *v6);
/* The nth of many addresses in our subnet. */
struct mr_ip_addr on_link(unsigned n);

struct test_packet from_peer(uint8_t protocol, const uint8_t *payload, size_t len);
/* These arrive on the last loop. What reaches UDP port 9 is refused. */
void feed_bytes(const uint8_t *frame, size_t len);
void feed(struct test_packet packet);
/* Fills in the checksum of ICMP or IGMP first. */
void feed_sealed(struct test_packet packet);

/* ARP or neighbour discovery, as the family has it. */
void feed_question(struct mr_ip_addr from, uint64_t mac, struct mr_ip_addr about);
void feed_answer(struct mr_ip_addr from, uint64_t mac);
struct test_packet expect_question(struct mr_ip_addr about, uint64_t to_mac);
/* Makes a neighbour known to the last loop, and confirmed. */
void meet(struct mr_ip_addr addr, uint64_t mac);

struct mr_flow_key flow_to(struct mr_ip_addr remote, uint8_t protocol);
/* Sends the start of the pattern from the last loop. */
int send_on(struct mr_flow_key key, struct mr_path *path, size_t len);
int send_udp(struct mr_ip_addr remote, size_t len);

unsigned sent_count(void);
/* Valid until the next call. */
struct test_packet next_sent(void);
struct test_packet expect_icmp(uint8_t type, uint8_t code);
void discard_sent(void);

#define assert_addr_equal(a, b) assert_memory_equal((a).bytes, (b).bytes, 16)

int run_input_tests(void);
int run_neighbour_tests(void);
int run_fragment_tests(void);
int run_multicast_tests(void);
int run_live_tests(void);

#endif
