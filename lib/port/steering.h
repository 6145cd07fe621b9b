/* Which loop owns a flow: the NIC's RSS function, computed in software. Frozen once loops run. */
#ifndef MR_PORT_STEERING_H
#define MR_PORT_STEERING_H

#include <rte_byteorder.h>

#include <millrace/address.h>

struct mr_steering;

/* Spreads flows evenly over the workers: loops 1 and up, or loop 0 alone. NULL if out of memory. */
struct mr_steering *mr_steering_create(unsigned loop_count, const uint64_t secret[2]);
void mr_steering_destroy(struct mr_steering *steering);

/* Any thread. The loop for packets that come from the remote end. */
unsigned mr_steering_owner(const struct mr_steering *steering, const struct mr_ip_addr *remote,
			   const struct mr_ip_addr *local, rte_be16_t remote_port,
			   rte_be16_t local_port);

#endif
