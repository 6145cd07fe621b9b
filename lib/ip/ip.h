/*
 * One loop's link and IP layers, for both families: what TCP, UDP and the stack see of them.
 * Everything here runs on that loop's thread.
 */
#ifndef MR_IP_IP_H
#define MR_IP_IP_H

#include <rte_ether.h>

#include <millrace/net.h>

#include "buf/frames.h"
#include "wire/flow.h"

#define MR_MAX_PORTS 8
#define MR_MASTER 0

/* What a transport must leave in front of its header: Ethernet, a VLAN tag and IPv6. */
#define MR_IP_HEADROOM 58

enum mr_ecn { MR_NOT_ECT, MR_ECT_1, MR_ECT_0, MR_ECN_CE };

struct mr_ip;

/* A flow's memory of its next hop. Zero means none; a stale one is noticed and renewed. */
struct mr_path {
	uint32_t ticket;
};

/* A TCP segment or UDP datagram for us, whose own header and checksum are not yet checked. */
struct mr_packet {
	struct mr_flow_key key;
	/* Still a whole frame, so that another loop can receive it again. May be a chain. */
	struct rte_mbuf *m;
	uint8_t *transport; /* in the first mbuf, with at least 20 bytes for TCP or 8 for UDP */
	uint64_t pseudo_sum; /* of the pseudo-header */
	uint16_t transport_len; /* by the IP header; the frame may have padding after it */
	uint8_t ecn;
	/* UDP to a broadcast or multicast address. key.local is then an address to answer from. */
	bool to_many;
};

/* An ICMP error about a packet that we sent. */
struct mr_ip_error {
	struct mr_flow_key key;
	int error; /* a negative errno; -EMSGSIZE comes with mtu */
	bool hard; /* port or protocol unreachable, or prohibited */
	uint16_t mtu;
	uint32_t tcp_seq;
};

/* From one loop's IP layer to another's. */
struct mr_ip_note {
	uint64_t words[4];
};

struct mr_ip_hooks {
	void *arg;
	/* The loop that owns a flow. */
	unsigned (*owner)(void *arg, const struct mr_flow_key *key);
	/* Gives a received frame to another loop's mr_ip_receive, or drops and counts it. */
	void (*pass_frame)(void *arg, unsigned loop, struct rte_mbuf *m);
	/* Copies a note to another loop's mr_ip_take_note. False if its ring is full. */
	bool (*post)(void *arg, unsigned loop, const struct mr_ip_note *note);
	/* Called on the flow's owner. Returns whether the error fits something that was sent. */
	bool (*on_error)(void *arg, const struct mr_ip_error *error);
	/* May be NULL. Lends a frame that the kernel may want. Returns whether it is there for it.
	 */
	bool (*show_kernel)(void *arg, const struct rte_mbuf *m);
};

struct mr_ip_port {
	struct rte_ether_addr mac;
	uint16_t mtu;
	struct mr_tx_queue *tx;
};

struct mr_ip_setup {
	const struct mr_net_options *options; /* its addresses and routes are copied */
	struct mr_ip_port ports[MR_MAX_PORTS];
	unsigned port_count;
	unsigned loop, loop_count;
	int numa_node;
	uint64_t secret[2]; /* the same on every loop; the only source of randomness */
	struct mr_frames *frames;
	struct mr_counters *counters;
	struct mr_ip_hooks hooks;
};

/* Any thread. Logs the cause and the fix when addresses or routes make no sense. */
int mr_ip_create(struct mr_ip **ip, const struct mr_ip_setup *setup);
void mr_ip_destroy(struct mr_ip *ip);

/* Gives the time, and runs what is due. Called every turn, so cheap when nothing is. */
void mr_ip_advance(struct mr_ip *ip, uint64_t now_ns);
uint64_t mr_ip_next_deadline_ns(const struct mr_ip *ip);
void mr_ip_take_note(struct mr_ip *ip, unsigned from_loop, const struct mr_ip_note *note);

/*
 * Takes a frame, whose m->port is an index into the setup's ports. True if it holds, or completes,
 * TCP or UDP for us: the caller then owns packet->m. Anything else is dealt with here.
 */
bool mr_ip_receive(struct mr_ip *ip, struct rte_mbuf *m, struct mr_packet *packet);

/* Where a packet was sent: differs from key.local's address when to_many. */
struct mr_ip_addr mr_ip_destination(const struct mr_packet *packet);

/* Takes packet->m and answers with port-unreachable, within the rate limit. */
void mr_ip_refuse_port(struct mr_ip *ip, struct mr_packet *packet);

const struct mr_ip_addr *mr_ip_local_addr(const struct mr_ip *ip, uint16_t slot);

/* The slot of one of our addresses, or -EADDRNOTAVAIL. Any thread. */
int mr_ip_find_local(const struct mr_ip *ip, const struct mr_ip_addr *addr);

/* The slot of the address to reach remote from, or -ENETUNREACH. */
int mr_ip_choose_local(const struct mr_ip *ip, const struct mr_ip_addr *remote);

/* Whether addr is a multicast address, or a broadcast address of ours. Any thread. */
bool mr_ip_is_to_many(const struct mr_ip *ip, const struct mr_ip_addr *addr);

/* The longest transport header and payload that the flow's first link carries in one frame. */
uint16_t mr_ip_link_payload(const struct mr_ip *ip, const struct mr_flow_key *key);

uint64_t mr_ip_pseudo_sum(const struct mr_ip *ip, const struct mr_flow_key *key,
			  uint16_t transport_len);

/*
 * Takes m, which starts at a finished transport header, and queues it for its port, or until the
 * next hop is resolved. TCP is sent with don't-fragment, and its mbuf may be shared: only the
 * headroom is written. UDP may be a chain, and is fragmented to the path's MTU.
 * -ENETUNREACH without a route.
 */
int mr_ip_send(struct mr_ip *ip, const struct mr_flow_key *key, struct mr_path *path,
	       struct rte_mbuf *m, enum mr_ecn ecn);

/* The master's thread. Claims a port's addresses anew, so that switches learn where it is. */
void mr_ip_announce(struct mr_ip *ip, unsigned port);

/* The master's thread. Joins are counted, and hold for every loop and link. -ENOSPC. */
int mr_ip_join(struct mr_ip *ip, const struct mr_ip_addr *group);
void mr_ip_leave(struct mr_ip *ip, const struct mr_ip_addr *group);

#endif
