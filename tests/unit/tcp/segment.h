/*
 * TCP segments as scripts write them, and as the wire has them. None of the library's code is used.
 *
 *     "S 0 mss=1000 sackok=1 ws=7"      "P. 1:101 ack=1 win=500 sack=2001:3001,4001:5001"
 *
 * The flags are F, S, R, P, "." (ACK), U, E (ECE) and W (CWR); "-" is none. Then come the sequence
 * numbers of the data, and any of the fields below. "ts=none" leaves an option out.
 */
#ifndef MR_TESTS_TCP_SEGMENT_H
#define MR_TESTS_TCP_SEGMENT_H

#include "support/packets.h"

enum { FIN = 1, SYN = 2, RST = 4, PSH = 8, ACK = 16, URG = 32, ECE = 64, CWR = 128 };
enum { ABSENT = -1, UNSAID = -2 };
enum { NOT_ECT, ECT_1, ECT_0, CE };

#define SEGMENT_FIELDS 8
#define SEGMENT_TEXT_BYTES 256

/* Its numbers count from each side's initial one. */
struct segment {
	uint64_t at_ns;
	uint16_t host_port, peer_port;
	uint8_t flags;
	uint32_t seq, len;
	union {
		struct {
			int64_t ack, win, mss, ws, sackok, ts, echo, ecn;
		};
		int64_t fields[SEGMENT_FIELDS];
	};
	unsigned sack_count;
	uint32_t sacks[4][2];
};

struct origins {
	uint32_t sender, receiver;
};

/* Every stream holds the same bytes, so that each can be checked wherever it turns up. */
static inline uint8_t stream_byte(uint32_t seq)
{
	return seq * 2654435761u >> 24;
}

void stream_fill(uint8_t *bytes, uint32_t seq, size_t len);
bool stream_matches(const uint8_t *bytes, uint32_t seq, size_t len);

struct segment segment_parse(const char *text);
const char *segment_format(const struct segment *segment, char text[SEGMENT_TEXT_BYTES]);

/* What wanted leaves unsaid may be anything, and so may PSH. SACK blocks must be the same. */
bool segment_matches(const struct segment *segment, const struct segment *wanted);

/* From the peer. Leaves the checksum zero, and returns the length. */
size_t segment_write(uint8_t *tcp, const struct segment *segment, struct origins origins);

/* From the host. */
struct segment segment_read(const struct test_packet *packet, struct origins origins);

#endif
