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
	uint32_t order; /* as given, which settles ties */
};

/* Longest prefix first. */
struct mr_routes {
	struct mr_route *all;
	unsigned count, given_count; /* the latter have a gateway */
	uint32_t next_order;
};

struct mr_hop {
	struct mr_link *link;
	struct mr_ip_addr addr;
	bool to_many;
};

int mr_routes_init(struct mr_routes *routes, const struct mr_addresses *addresses,
		   const struct mr_net_options *options);
void mr_routes_free(struct mr_routes *routes);

/* Why the route cannot be added, or NULL. */
const char *mr_routes_check(const struct mr_addresses *addresses, const struct mr_net_route *route);
void mr_routes_add(struct mr_routes *routes, const struct mr_addresses *addresses,
		   const struct mr_net_route *route);
/* The route to that prefix through any gateway, or NULL. */
struct mr_route *mr_routes_find(const struct mr_routes *routes, const struct mr_net_route *route);
void mr_routes_remove(struct mr_routes *routes, struct mr_route *route);

void mr_routes_add_subnet(struct mr_routes *routes, const struct mr_local *local);
/* For an address that has been removed. Routes whose gateways only it reached go too. */
void mr_routes_remove_subnet(struct mr_routes *routes, const struct mr_addresses *addresses,
			     const struct mr_local *local);

/* The link on which a gateway or other neighbour is, or NULL. */
struct mr_link *mr_routes_link_of(const struct mr_addresses *addresses,
				  const struct mr_ip_addr *gateway);

/* False without a route. The source, which may be NULL, prefers routes on its own link. */
bool mr_route(const struct mr_ip *ip, const struct mr_local *source,
	      const struct mr_ip_addr *remote, struct mr_hop *hop);

/* Takes NULL for any link. */
bool mr_routes_is_gateway(const struct mr_routes *routes, const struct mr_link *link,
			  const struct mr_ip_addr *addr);

#endif
