/* Which link and next hop a destination is behind. */
#ifndef MR_IP_ROUTES_H
#define MR_IP_ROUTES_H

#include "ip/addresses.h"

#define MR_MAX_ROUTES 4096

struct mr_route {
	struct mr_ip_addr prefix, mask;
	struct mr_ip_addr gateway; /* zeros for one of our own subnets */
	struct mr_link *link;
	uint8_t prefix_bits; /* of 128 */
	bool v6;
	uint16_t order; /* as given, which settles ties */
};

/* Longest prefix first. */
struct mr_routes {
	struct mr_route *all;
	unsigned count;
};

struct mr_hop {
	struct mr_link *link;
	struct mr_ip_addr addr;
	bool to_many;
};

int mr_routes_init(struct mr_routes *routes, const struct mr_addresses *addresses,
		   const struct mr_net_options *options);
void mr_routes_free(struct mr_routes *routes);

/* False without a route. The source, which may be NULL, prefers routes on its own link. */
bool mr_route(const struct mr_ip *ip, const struct mr_local *source,
	      const struct mr_ip_addr *remote, struct mr_hop *hop);

bool mr_routes_is_gateway(const struct mr_routes *routes, const struct mr_link *link,
			  const struct mr_ip_addr *addr);

#endif
