/* What the loops' IP layers tell each other. */
#ifndef MR_IP_NOTES_H
#define MR_IP_NOTES_H

#include "ip/state.h"

#define MR_NOTE_RETRY_NS (10 * MR_NS_PER_MS)

enum mr_note_kind {
	MR_NOTE_NEIGHBOUR_WANTED, /* to the master */
	MR_NOTE_NEIGHBOUR_FOUND,
	MR_NOTE_NEIGHBOUR_LOST,
	MR_NOTE_ADDRESS_WITHDRAWN,
	MR_NOTE_GROUP,
	MR_NOTE_ERROR, /* to a flow's owner */
	MR_NOTE_PATH_MTU,
};

struct mr_note {
	struct mr_ip_addr addr;
	union {
		uint64_t mac;
		uint64_t flow_rest;
	};
	union {
		uint32_t index; /* of a link, an address or a group */
		uint32_t tcp_seq;
	};
	uint16_t mtu;
	uint8_t kind : 7;
	bool flag : 1; /* a confirmed neighbour, a joined group, a hard error */
	uint8_t error;
};

bool mr_note_post(struct mr_ip *ip, unsigned loop, const struct mr_note *note);

/*
 * Posts to each worker after the first *told_loops, and counts them there. If a ring is full,
 * returns false and wakes the timer to go on.
 */
bool mr_note_post_to_workers(struct mr_ip *ip, const struct mr_note *note, unsigned *told_loops,
			     enum mr_ip_timer timer);

/* True if this is the master. Otherwise the frame has been passed to it. */
bool mr_ip_keep_on_master(struct mr_ip *ip, struct rte_mbuf *m);

#endif
