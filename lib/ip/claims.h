/*
 * The master's claims to our addresses: announcing and defending them in IPv4 (RFC 5227), and
 * optimistic duplicate address detection in IPv6 (RFC 4862, RFC 4429).
 */
#ifndef MR_IP_CLAIMS_H
#define MR_IP_CLAIMS_H

#include "ip/state.h"

/* Claims the addresses that are new. */
void mr_claims_start(struct mr_ip *ip);
void mr_claims_run(struct mr_ip *ip);

/* A neighbour spoke. The first one shows that the link is up, which it may not have been before. */
void mr_claims_link_heard(struct mr_ip *ip, struct mr_link *link);

/* The host at mac says that the address is its own. */
void mr_claim_contested(struct mr_ip *ip, struct mr_local *local, uint64_t mac);

#endif
