/* A port as the stack sees it: an ethdev, or the simulator's link. */
#ifndef MR_PORT_PORT_H
#define MR_PORT_PORT_H

#include <rte_ether.h>
#include <rte_mbuf.h>

#define MR_MIN_MTU 576
#define MR_MAX_MTU 16000

struct mr_port {
	/* Queue n belongs to loop n. Received mbufs are the caller's alone, and not chained. */
	uint16_t (*receive)(struct mr_port *port, uint16_t queue, struct rte_mbuf **frames,
			    uint16_t room);
	/*
	 * Returns how many it took. Frames may be shared or chained, and are not changed, but one
	 * that it leaves may have been swapped for a copy in the array.
	 */
	uint16_t (*transmit)(struct mr_port *port, uint16_t queue, struct rte_mbuf **frames,
			     uint16_t count);
	/* A loop past the last queue receives and transmits through the others. */
	uint16_t queue_count;
	uint16_t mtu;
	/*
	 * With this the stack leaves TCP's checksum to the port: it sets the mbuf's
	 * TX_TCP_CKSUM and l4_len, and puts the pseudo-header's sum in the field.
	 * On any port, it believes RX_L4_CKSUM_GOOD.
	 */
	bool fills_checksums;
	/* With that and these, it also sends chains marked TX_TCP_SEG, with tso_segsz set. */
	uint16_t tso_most_parts, tso_least_mss;
	struct rte_ether_addr mac;
};

#endif
