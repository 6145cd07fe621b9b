/* Neighbour solicitations and advertisements (RFC 4861). The master alone speaks them. */
#ifndef MR_IP_DISCOVERY_H
#define MR_IP_DISCOVERY_H

#include "ip/state.h"

/* Takes the frame, whose checksum is right. */
void mr_discovery_receive(struct mr_ip *ip, const struct mr_arrival *arrival);

/* Multicasts, unless known_mac is given. */
void mr_discovery_solicit(struct mr_ip *ip, const struct mr_local *local,
			  const struct mr_ip_addr *target, uint64_t known_mac);

/* Asks whether anybody else has the address. */
void mr_discovery_probe(struct mr_ip *ip, const struct mr_local *local);

/* Tells every node where the address is now. */
void mr_discovery_announce(struct mr_ip *ip, const struct mr_local *local);

#endif
