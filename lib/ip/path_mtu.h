/* The paths that are known to be narrower than our link (RFC 1191, RFC 8201), for UDP. */
#ifndef MR_IP_PATH_MTU_H
#define MR_IP_PATH_MTU_H

#include "base/rate_limit.h"
#include "ip/addresses.h"

#define MR_MAX_PATH_MTUS 4096
/* As in Linux. Over a narrower path, routers fragment for us. */
#define MR_IPV4_MTU_FLOOR 552

struct mr_path_mtus {
	struct mr_path_mtu *entries; /* NULL while there are none */
	struct mr_rate_limit share_limit;
};

static inline uint16_t mr_mtu_floor(bool v6)
{
	return v6 ? MR_IPV6_MIN_MTU : MR_IPV4_MTU_FLOOR;
}

/* Forgets every path. */
void mr_path_mtus_reset(struct mr_ip *ip);
/* After a link has gained a family. */
void mr_path_mtus_fit_links(struct mr_ip *ip);
void mr_path_mtus_run(struct mr_ip *ip);

uint16_t mr_path_mtu(const struct mr_ip *ip, const struct mr_link *link,
		     const struct mr_ip_addr *remote);

/* On this loop alone, and on every loop. */
void mr_path_mtu_lower(struct mr_ip *ip, const struct mr_ip_addr *remote, uint16_t mtu);
void mr_path_mtu_learn(struct mr_ip *ip, const struct mr_ip_addr *remote, uint16_t mtu);

#endif
