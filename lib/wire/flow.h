/* What names a flow, for TCP and UDP in either family. */
#ifndef MR_WIRE_FLOW_H
#define MR_WIRE_FLOW_H

#include <rte_byteorder.h>

#include <millrace/address.h>

struct mr_flow_key {
	struct mr_ip_addr remote;
	union {
		struct {
			rte_be16_t remote_port, local_port;
			uint16_t local; /* the slot of our address, the same on every loop */
			uint16_t protocol; /* IPPROTO_TCP or IPPROTO_UDP */
		};
		uint64_t rest;
	};
};

static inline bool mr_flow_key_equal(const struct mr_flow_key *a, const struct mr_flow_key *b)
{
	return !((a->remote.words[0] ^ b->remote.words[0]) |
		 (a->remote.words[1] ^ b->remote.words[1]) | (a->rest ^ b->rest));
}

#endif
