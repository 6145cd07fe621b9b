/* One direction of an emulated Ethernet link. It is given the time, and does no I/O. */
#ifndef MR_TEST_LINK_MODEL_H
#define MR_TEST_LINK_MODEL_H

#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

struct link_settings {
	double mbit; /* 0: no limit, and so no queue */
	double queue_ms; /* a frame that would wait longer is dropped */
	double delay_ms; /* each way */
	double loss, reorder, mark; /* percentages; a mark is ECN's CE, on IPv4 */
	double reorder_ms; /* how much later a reordered frame comes */
	double mtu; /* longer packets vanish; 0: no limit */
	double vlan; /* frames have this tag on the near side, and none on the far side */
	double seed;
};

struct frame {
	STAILQ_ENTRY(frame) next;
	uint64_t due_ns;
	size_t len;
	uint8_t bytes[];
};

STAILQ_HEAD(frames, frame);

struct direction {
	const struct link_settings *settings;
	struct frames on_time, late;
	uint64_t busy_until_ns;
	unsigned short random[3];
	unsigned long offered, lost, overflowed, too_long, reordered, marked, longest;
};

void direction_init(struct direction *way, const struct link_settings *settings, unsigned index);

/* Copies the frame, unless the link drops it. */
void direction_offer(struct direction *way, const uint8_t *bytes, size_t len, uint64_t now_ns);

/* When the next frame arrives, or UINT64_MAX. */
uint64_t direction_due_ns(struct direction *way);

/* The next frame, which the caller frees. There must be one. */
struct frame *direction_take(struct direction *way);

#endif
