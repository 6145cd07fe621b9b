/* Puts fragments together (RFC 791, RFC 8200 section 4.5). They are copied, and pin no mbuf. */
#ifndef MR_IP_REASSEMBLY_H
#define MR_IP_REASSEMBLY_H

#include "base/list.h"
#include "ip/addresses.h"

#define MR_MAX_REASSEMBLIES 1024
#define MR_MAX_REASSEMBLY_BYTES (4 << 20)
#define MR_MAX_FRAGMENTS 256 /* of one datagram */

struct mr_arrival;

struct mr_reassembly {
	struct mr_list oldest_first;
	struct mr_partial **buckets; /* NULL until the first fragment */
	size_t bytes;
	uint32_t begun;
};

/* Takes the fragment. Returns a frame with the whole datagram, if that is now complete. */
struct rte_mbuf *mr_reassemble(struct mr_ip *ip, const struct mr_arrival *arrival);

void mr_reassembly_run(struct mr_ip *ip);
void mr_reassembly_free(struct mr_ip *ip);

#endif
