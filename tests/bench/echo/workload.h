/*
 * What both load generators share: the command line, the messages and the report.
 *
 * A connection's stream is a series of messages of one size: a 4-byte stamp, made of the
 * connection's id and the message's sequence number, and then a fixed pattern. So any byte can be
 * checked or sent again without having been stored.
 */
#ifndef MR_BENCH_WORKLOAD_H
#define MR_BENCH_WORKLOAD_H

#include <arpa/inet.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
	SERVER_PORT = 7,
	PORT_BITS = 15, /* an id is a client's address and one of its upper 2^15 ports */
	PORTS = 1 << PORT_BITS,
	ADDR_STEP = 256, /* x.0.1.1, x.0.2.1, ...: neighbours collide in simple hashes */
	MAX_CONNS = 1 << 24,
	CHURN_IDS = 1 << 20, /* churn comes back to an address and port after this many */
	MSS = 1460,
	STAMP = 4,
	BULK_MESSAGES = 32, /* outstanding on each bulk connection */
	MAX_ON_WIRE = 512, /* messages, in all: half a ring, so the link drops none */
	MAX_OPENING = 128, /* handshakes at once before the measurement */
	DEEP_EVERY = 61, /* one frame in so many has its checksums and every byte checked */
};

enum mode { ECHO, BULK, CHURN, IDLE, UDP, HOLD, MODES };
enum phase { OPENING, HOLDING, LOADING };

struct workload {
	enum mode mode;
	enum phase phase;
	uint32_t conns, size;
	uint32_t depth; /* bytes outstanding on one connection */
	double seconds;
	uint32_t started, settled; /* connections, while OPENING */
};

/* Cleared when the warm-up ends. */
struct counts {
	uint64_t done, rx_frames, retransmits, out_of_order, stalls, flood_frames;
	uint64_t polls, idle_polls, idle_ticks;
};

/* Never cleared. */
struct errors {
	uint64_t payload, checksum, protocol, resets;
};

struct generator {
	void (*open)(uint32_t id);
	/* Returns how long it really ran, in seconds. */
	double (*poll_for)(double seconds);
	/* Puts an open connection in line for its turn to send. */
	void (*enqueue)(uint32_t id);
	double ticks_per_second;
};

/* Connections that wait for their turn to send, oldest first, each at most once. */
struct line {
	uint32_t *slots;
	uint32_t head, tail;
	uint32_t mask; /* id & mask is a connection's slot */
	uint32_t on_wire; /* messages */
};

extern struct workload work;
extern struct line line;
extern struct counts count;
extern struct errors errors;
extern uint8_t pattern[MSS];

_Noreturn void fail(const char *why);

/* Reads MODE CONNS SIZE SECONDS from argv[1] on. */
void workload_parse(int argc, char **argv);

/* Opens the connections, warms up, measures and prints one line of JSON. Returns the exit status.
 */
int workload_run(const struct generator *chosen);

/* A connection of the opening phase has had its first echo, or has failed. Opens the next. */
void workload_settle(void);

/* For one connection with one message outstanding, the time between echoes is the round trip. */
void workload_note_echo(uint64_t now_ticks);

static inline bool times_round_trips(void)
{
	return work.conns == 1 && work.mode == ECHO;
}

/* Whether a connection waits in line, and the link has room for it. */
static inline bool someone_may_send(void)
{
	return line.head != line.tail && line.on_wire < MAX_ON_WIRE;
}

/* The id that takes over this one's slot in churn. */
static inline uint32_t successor_of(uint32_t id)
{
	return (id + line.mask + 1) % CHURN_IDS;
}

static inline uint32_t stamp_of(uint32_t id, uint32_t seq)
{
	return id * 0x9e3779b1u + seq;
}

/*
 * Checks n bytes from offset pos of a message: its stamp and the last byte, or if deep, every byte.
 */
static inline bool piece_is_wrong(const uint8_t *data, uint32_t pos, uint32_t n, uint32_t stamp,
				  bool deep)
{
	uint32_t wire_stamp = htonl(stamp);
	uint32_t in_stamp = pos >= STAMP ? 0 : n < STAMP - pos ? n : STAMP - pos;
	bool wrong =
		__builtin_expect(in_stamp == STAMP, 1)
			? memcmp(data, &wire_stamp, STAMP) != 0
			: in_stamp && memcmp(data, (uint8_t *)&wire_stamp + pos, in_stamp) != 0;

	if (n == in_stamp)
		return wrong;
	if (__builtin_expect(deep, 0))
		return wrong |
		       (memcmp(data + in_stamp, pattern + pos + in_stamp, n - in_stamp) != 0);
	return wrong | (data[n - 1] != pattern[pos + n - 1]);
}

#endif
