/* ARP for IPv4 over Ethernet (RFC 826). The master alone speaks it. */
#ifndef MR_IP_ARP_H
#define MR_IP_ARP_H

#include "ip/state.h"

/* Takes the frame. */
void mr_arp_receive(struct mr_ip *ip, const struct mr_arrival *arrival);

/* Broadcasts, unless known_mac is given. Asking for our own address announces it. */
void mr_arp_request(struct mr_ip *ip, const struct mr_local *local, const struct mr_ip_addr *target,
		    uint64_t known_mac);

#endif
