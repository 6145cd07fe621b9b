/* Which loop owns a flow: the NIC's RSS function, computed in software. Frozen once loops run. */
#ifndef MR_PORT_STEERING_H
#define MR_PORT_STEERING_H

#include <rte_byteorder.h>

#include <millrace/address.h>

/* Room for any key size that a driver can report. */
#define MR_RSS_KEY_BYTES 256

struct mr_steering;

/* Spreads flows evenly over the workers: loops 1 and up, or loop 0 alone. NULL if out of memory. */
struct mr_steering *mr_steering_create(unsigned loop_count, const uint64_t secret[2]);
void mr_steering_destroy(struct mr_steering *steering);

/* Any thread. The loop for packets that come from the remote end. */
unsigned mr_steering_owner(const struct mr_steering *steering, const struct mr_ip_addr *remote,
			   const struct mr_ip_addr *local, rte_be16_t remote_port,
			   rte_be16_t local_port);

/* Any thread. The Toeplitz hash that a NIC with the same key gives those packets. */
uint32_t mr_steering_hash(const struct mr_steering *steering, const struct mr_ip_addr *remote,
			  const struct mr_ip_addr *local, rte_be16_t remote_port,
			  rte_be16_t local_port);

/* Any thread. The loop for a hash, which is also the loop for that entry of a NIC's table. */
unsigned mr_steering_owner_of_hash(const struct mr_steering *steering, uint32_t hash);

/* MR_RSS_KEY_BYTES. A NIC takes as many as it needs; only the first 40 affect the hash. */
const uint8_t *mr_steering_key(const struct mr_steering *steering);

/* Before loops run. Replaces the start of the key. */
void mr_steering_set_key(struct mr_steering *steering, const uint8_t *key, uint8_t len);

/* Before loops run. Shrinks the table until a NIC's can repeat it. False if it never could. */
bool mr_steering_fit_table(struct mr_steering *steering, unsigned nic_entries);

#endif
