/* Packets that wait for a neighbour's address. Each starts at its IP header. */
#ifndef MR_IP_WAITING_H
#define MR_IP_WAITING_H

#include "base/list.h"
#include "ip/addresses.h"

/* In mbufs. */
#define MR_MAX_WAITING 512
#define MR_MAX_WAITING_EACH 384

/* One neighbour's. Zero is empty. */
struct mr_waiting_queue {
	uint16_t first, last, mbufs;
	struct mr_list age; /* while it is not empty */
};

/* A shared mbuf has no field to spare for a link, so the links are kept here, counted from 1. */
struct mr_waiting {
	struct mr_list queues; /* oldest first */
	uint16_t mbufs, first_free, places_used;
	uint16_t next[MR_MAX_WAITING + 1];
	struct rte_mbuf *packets[MR_MAX_WAITING + 1];
};

/* Takes m. At a limit, the oldest packet makes room (RFC 4861 section 7.2.2). */
void mr_waiting_add(struct mr_ip *ip, struct mr_waiting_queue *queue, struct rte_mbuf *m);

/* Each of these empties the queue. */
void mr_waiting_release(struct mr_ip *ip, struct mr_waiting_queue *queue,
			const struct mr_ethernet *ethernet, struct mr_tx_queue *tx);
void mr_waiting_drop(struct mr_ip *ip, struct mr_waiting_queue *queue);
unsigned mr_waiting_take(struct mr_ip *ip, struct mr_waiting_queue *queue,
			 struct rte_mbuf *packets[MR_MAX_WAITING_EACH]);

/* Frees packets, and tells their flows that the host is unreachable. */
void mr_waiting_fail(struct mr_ip *ip, struct rte_mbuf **packets, unsigned count);

#endif
