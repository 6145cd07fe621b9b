/*
 * A port with several queues, whose far side is a crowd of clients played from memory. They make
 * the moves that they are told to, and answer the server. One thread at a time may use the queues
 * that clients are on.
 */
#ifndef MR_BENCH_CROWD_H
#define MR_BENCH_CROWD_H

#include "port/port.h"
#include "port/steering.h"

enum { MOST_LOOPS = 32, MESSAGE_BYTES = 64, MOST_MOVES = 1 << 16 };

enum move { CONNECT, SEND, ACKNOWLEDGE, CLOSE };

/* What the clients have had from the server. */
struct tally {
	uint64_t accepts, echoes, repeats, probes, closes, resets;
	uint64_t errors;
};

struct client {
	uint32_t snd_nxt, rcv_nxt;
	uint8_t queue;
	bool has_closed;
};

struct crowd_queue {
	struct rte_mempool *pool;
	uint64_t own_cycles; /* spent as the driver and the clients, and not in the stack */
	uint32_t head, tail;
	struct {
		uint32_t client : 30, move : 2;
	} moves[MOST_MOVES];
} __rte_cache_aligned;

struct crowd {
	struct mr_port port;
	size_t bytes; /* all of it lies in so many, which are whole pages */
	uint32_t count;
	bool delays_acks; /* an echo is acknowledged only by the client's next move, or if repeated
			   */
	bool ignores_probes;
	uint16_t owed_arp; /* the operation that the gateway is to send, or 0 */
	struct tally tally __rte_cache_aligned;
	struct crowd_queue queues[MOST_LOOPS];
	struct client clients[];
};

/* With more than one queue, each client's frames come to its owner's, as by RSS. */
struct crowd *crowd_create(uint32_t count, unsigned queue_count,
			   const struct mr_steering *steering);
void crowd_destroy(struct crowd *crowd);

/* A client that connects sends a message once it is accepted. */
void crowd_tell(struct crowd *crowd, uint32_t client, enum move move);

/* Moves that the server has yet to receive. */
uint32_t crowd_waiting(const struct crowd *crowd);

/* Ends the program unless the tally is as wanted. Clears it. */
void crowd_expect(struct crowd *crowd, const char *when, struct tally wanted);

#endif
