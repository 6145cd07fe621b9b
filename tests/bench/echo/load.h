/* The parts of the generator. */
#ifndef MR_BENCH_LOAD_H
#define MR_BENCH_LOAD_H

#include "wire.h"

#define FIRST_ADDR RTE_IPV4(10, 0, 1, 1)

enum {
	OWN_WINDOW = 65535,
	SWEEP_MS = 128, /* each connection's timer is looked at this often */
	RESEND_SWEEPS = 2,
	STALL_SWEEPS = 8, /* about a second without progress */
};

enum state { CLOSED, SYN_SENT, OPEN, FIN_SENT };

/* A UDP flow uses the same record, and counts its bytes as if it were a stream. */
struct conn {
	uint32_t id;
	uint32_t snd_una, snd_nxt, rcv_nxt;
	uint32_t echo_seq; /* our sequence number of the message now coming back */
	uint16_t echo_pos; /* how much of it has come */
	uint16_t peer_window;
	uint8_t state;
	uint8_t quiet_sweeps; /* since the last progress */
	bool queued, ack_due, peer_closed;
} __attribute__((aligned(32)));

extern struct conn *conns;
extern unsigned until_deep;

static inline uint32_t address_of(uint32_t id)
{
	return FIRST_ADDR + (id >> PORT_BITS) * ADDR_STEP;
}

static inline void enqueue(struct conn *c)
{
	if (!c->queued) {
		c->queued = true;
		line.slots[line.tail++ & line.mask] = c - conns;
	}
}

/* Takes the connection that has waited longest. */
static inline struct conn *dequeue(void)
{
	struct conn *c = &conns[line.slots[line.head++ & line.mask]];

	rte_prefetch0(&conns[line.slots[(line.head + BURST) & line.mask]]);
	c->queued = false;
	return c;
}

/* Counts a sweep in which c made no progress. True once it is time to send again. */
static inline bool quiet_too_long(struct conn *c)
{
	c->quiet_sweeps += c->quiet_sweeps < UINT8_MAX;
	count.stalls += c->quiet_sweeps == STALL_SWEEPS;
	return c->quiet_sweeps >= RESEND_SWEEPS;
}

/* Whether this frame is the one in DEEP_EVERY that is checked in full. Checks its checksums. */
static inline bool check_deeply(const struct frame *f)
{
	if (likely(--until_deep))
		return false;
	until_deep = DEEP_EVERY;
	if (!ip_checksums_hold(&f->ip))
		errors.checksum++;
	return true;
}

void tcp_open(uint32_t id);
void tcp_take(uint32_t id, const struct frame *f, uint32_t ip_len);
void tcp_serve_line(void);
void tcp_check_timer(struct conn *c);

void udp_open(uint32_t id);
void udp_take(uint32_t id, const struct frame *f, uint32_t ip_len);
void udp_serve_line(void);
void udp_check_timer(struct conn *c);

#endif
