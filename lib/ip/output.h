/* Sending, for the protocols inside the IP layer. Every function takes the mbuf that it is given.
 */
#ifndef MR_IP_OUTPUT_H
#define MR_IP_OUTPUT_H

#include "ip/state.h"

/* What a packet's IP header will say. */
struct mr_envelope {
	struct mr_ip_addr source, destination;
	struct mr_ip_fields fields;
};

static inline uint16_t mr_ether_type(bool v6)
{
	return v6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4;
}

/* Grows m into its headroom, which the caller knows to be enough. */
static inline uint8_t *mr_output_prepend(struct rte_mbuf *m, uint16_t len)
{
	m->data_off -= len;
	m->data_len += len;
	m->pkt_len += len;
	return rte_pktmbuf_mtod(m, uint8_t *);
}

/* An mbuf of len zeros, or NULL, which is counted. */
struct rte_mbuf *mr_output_new(struct mr_ip *ip, uint16_t len);

/* Copies bytes to the end of a chain. False if the pool is empty. Does not take m. */
bool mr_output_append(struct mr_ip *ip, struct rte_mbuf *m, const uint8_t *bytes, size_t len);

/* Puts the IP header in front of all that m holds. Does not take m. */
void mr_output_wrap(struct rte_mbuf *m, const struct mr_envelope *envelope);

void mr_output_frame(struct mr_ip *ip, struct mr_tx_queue *tx, const struct mr_ethernet *ethernet,
		     uint16_t type, struct rte_mbuf *m);
void mr_output_to_mac(struct mr_ip *ip, const struct mr_link *link, uint64_t mac, uint16_t type,
		      struct rte_mbuf *m);

/* Routes, and fragments if need be, an ICMP message. */
void mr_output_routed(struct mr_ip *ip, const struct mr_local *source,
		      const struct mr_ip_addr *destination, uint8_t protocol, struct rte_mbuf *m);

#endif
