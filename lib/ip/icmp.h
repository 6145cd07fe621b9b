/* ICMP (RFC 792) and ICMPv6 (RFC 4443): echoes, and errors in both directions. */
#ifndef MR_IP_ICMP_H
#define MR_IP_ICMP_H

#include "ip/state.h"

#define MR_ICMP_LEN 8

enum mr_complaint {
	MR_COMPLAINT_PORT,
	MR_COMPLAINT_PROTOCOL,
	MR_COMPLAINT_HEADER, /* the problem that the parser found */
	MR_COMPLAINT_REASSEMBLY,
};

static inline uint8_t mr_icmp_protocol(bool v6)
{
	return v6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP;
}

/* Takes the frame. */
void mr_icmp_receive(struct mr_ip *ip, struct mr_arrival *arrival);

/* Tells the sender, if the rules and the rate limit allow. Does not use arrival->m. */
void mr_icmp_complain(struct mr_ip *ip, const struct mr_arrival *arrival,
		      enum mr_complaint complaint);

/* These two serve IGMP too, whose checksum is made as ICMP's is. */
bool mr_icmp_is_intact(const struct mr_arrival *arrival);
void mr_icmp_seal(struct rte_mbuf *m, const struct mr_ip_addr *source,
		  const struct mr_ip_addr *destination);

#endif
