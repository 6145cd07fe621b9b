/*
 * Scripts play the peer, and the application, of one simulated host. Times are virtual; each step
 * takes 20 us, in which the host does all that it can.
 */
#ifndef MR_TESTS_TCP_SCRIPT_H
#define MR_TESTS_TCP_SCRIPT_H

#include <errno.h>

#include <millrace/sim.h>

#include "support/check.h"
#include "unit/tcp/segment.h"

#define HOST_PORT 7
#define FIRST_PEER_PORT 40000
#define PEER_MAC 0x0200000000aa
#define RTT_MS 100
/* By RFC 6298, after that one sample: SRTT + 4 * RTTVAR. */
#define RTO_MS (3 * RTT_MS)
/* Options for the peer's SYN. Each leaves 1,000 bytes of data in a segment. */
#define PLAIN "mss=1000"
#define WITH_SACK "mss=1000 sackok=1"
#define WITH_TIMESTAMPS "mss=1012 ts=1000"
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

/* One connection, named by the peer's port. */
struct flow {
	uint16_t peer_port, host_port;
	uint32_t peer_isn, host_isn;
	/* What the peer's segments say unless the script does. */
	uint32_t ack, win, echo;
	bool uses_timestamps;
	/* The furthest that the host has sent, and its last acknowledgement. */
	uint32_t host_nxt, host_ack;

	/* What the application has done and heard. */
	struct mr_ctx *ctx;
	uint32_t written, received;
	unsigned opens, closes, eofs, unwritables, writables;
	int error;
};

/* Zeros are defaults. The listener gets the script's port and, unless it has one, its handler. */
struct script_options {
	struct mr_sim_host_options host;
	struct mr_listen_options listen;
	unsigned flow_count; /* 0: 4 */
	uint64_t seed, start_ns;
};

struct script {
	bool v6;
	struct mr_sim *sim;
	struct mr_net *host;
	struct mr_listener *listener;
	struct mr_ip_addr host_addr, peer_addr;
	struct flow *flows;
	unsigned flow_count;
	uint64_t mark_ns; /* of the last step, or of the last segment taken */
	const char *fault; /* seen inside a callback, where an assertion must not leave from */
	/* Sees every IP packet but TCP and neighbour discovery. May be NULL. */
	void (*on_other_packet)(const struct test_packet *packet);
};

extern struct script script;
extern struct flow *flow; /* the one that steps are about */
extern const struct mr_handler app_handler;

/* cmocka's fixtures. A test calls script_start itself; script_end checks for leaks. */
int script_use_v4(void **state);
int script_use_v6(void **state);
int script_end(void **state);

#define SCRIPT(test) cmocka_unit_test_setup_teardown(test, script_use_v4, script_end)
#define SCRIPT_IN_BOTH_FAMILIES(test) \
	SCRIPT(test), \
	{ \
		.name = #test " (IPv6)", .test_func = (test), .setup_func = script_use_v6, \
		.teardown_func = script_end \
	}

/* options may be NULL. */
void script_start(const struct script_options *options);
void script_start_with(struct mr_tcp_options tcp);
/* The defaults, and peer_connects. */
void script_start_connected(const char *options);
void use_flow(unsigned index);
/* NULL if the port is not a flow's. */
struct flow *flow_of(uint16_t peer_port);

void settle(void);
void pass_ms(uint64_t ms);
uint64_t now_ms(void);
uint64_t counted(enum mr_counter counter);

/* The peer. What is queued arrives in one burst with whatever is sent next. */

void peer_sends(const char *format, ...) PRINTF_LIKE(1);
void peer_queues(const char *format, ...) PRINTF_LIKE(1);
void peer_queues_segment(struct segment segment);
/* A packet from the peer to the host. peer_queues_packet fills in its checksum, in payload. */
struct test_packet peer_packet(uint8_t protocol, const uint8_t *payload, size_t len);
void peer_queues_packet(struct test_packet packet);
void fill_in_checksum(const struct test_packet *packet);

enum report { PORT_UNREACHABLE, HOST_UNREACHABLE, TOO_BIG };

/* An ICMP error about the flow's packet at seq. */
void router_reports(enum report report, uint8_t protocol, uint32_t seq, uint16_t mtu);

/* A handshake of RTT_MS, with these options in the peer's SYN or SYN-ACK. */
void peer_connects(const char *options);
void peer_connects_with_ecn(const char *options);
void peer_accepts(const char *options);

/* The host's segments, in the order that it sent them. */

size_t segments_waiting(void);
void discard_segments(void);
/* Waits for one, and fails after a week. */
struct segment next_segment(void);

#define expect(...) expect_at(__FILE__, __LINE__, 0, __VA_ARGS__)
/* To within 3 ms, counting from the last step or segment. */
#define expect_after(ms, ...) expect_at(__FILE__, __LINE__, ms, __VA_ARGS__)
#define expect_nothing_for(ms) expect_nothing_at(__FILE__, __LINE__, ms)
#define expect_nothing() expect_nothing_for(0)
/* Segments of size bytes that cover from to to. */
#define expect_data(from, to, size) expect_data_at(__FILE__, __LINE__, from, to, size)

struct segment expect_at(const char *file, int line, uint64_t ms, const char *format, ...)
	PRINTF_LIKE(4);
void expect_nothing_at(const char *file, int line, uint64_t ms);
void expect_data_at(const char *file, int line, uint32_t from, uint32_t to, uint32_t size);

/* The application. It checks every byte that it reads, and leaves closing to the script. */

int app_connects(struct mr_connect_options options);
void app_does(void (*operation)(struct mr_ctx *ctx));
/* Both flush, and return the write's result. */
int app_writes(size_t len);
int app_writes_buf(size_t len);
int app_sets(struct mr_tcp_options options);
struct mr_tcp_info app_info(void);

#define assert_state(name) assert_string_equal(app_info().state, name)
#define assert_ended_with(errno_value) \
	(assert_int_equal(flow->closes, 1), assert_int_equal(-flow->error, errno_value))

#endif
