/*
 * What a workload's clients send, and must get back. A message is a run of units, each a 4-byte
 * length and then noise. A connection's messages differ in turn, so that a mix-up shows.
 */
#ifndef MR_BENCH_MESSAGES_H
#define MR_BENCH_MESSAGES_H

#include <millrace/channel.h>

#define LENGTH_BYTES 4

struct messages {
	size_t unit_bytes, bytes;
	struct mr_buf *text; /* of one part; every message lies in it */
};

extern struct messages messages;

void messages_make(size_t unit_bytes, size_t units);

/* Where a connection's message begins in the text. */
size_t message_offset(uint64_t number);
const uint8_t *message_bytes(uint64_t number);

/* How far one connection has read. */
struct progress {
	uint64_t number;
	size_t offset;
};

/* Takes buf. Returns whether it ended a message; only one is ever on its way. */
bool message_ends_with(struct progress *progress, struct mr_buf *buf);

#endif
