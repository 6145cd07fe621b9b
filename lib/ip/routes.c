#include <stdlib.h>

#include <millrace/log.h>

#include "ip/state.h"

static const struct mr_route *longest_match(const struct mr_routes *routes,
					    const struct mr_link *preferred,
					    const struct mr_ip_addr *remote)
{
	const struct mr_route *elsewhere = NULL;
	bool v6 = mr_addr_is_v6(remote);

	for (unsigned i = 0; i < routes->count; i++) {
		const struct mr_route *route = &routes->all[i];

		if (route->v6 != v6 || !mr_addr_same_prefix(&route->prefix, remote, &route->mask))
			continue;
		if (!preferred || route->link == preferred)
			return route;
		if (!elsewhere)
			elsewhere = route;
	}
	return elsewhere;
}

static bool route_to_many(const struct mr_ip *ip, const struct mr_local *source,
			  const struct mr_ip_addr *remote, struct mr_hop *hop)
{
	const struct mr_local *local = mr_local_of_broadcast(&ip->addresses, NULL, remote);

	if (!local)
		local = source;
	hop->to_many = true;
	if (local) {
		hop->link = local->link;
		return true;
	}

	const struct mr_route *route = longest_match(&ip->routes, NULL, remote);

	if (route) {
		hop->link = route->link;
		return true;
	}
	local = mr_local_choose(&ip->addresses, NULL, remote, remote);
	hop->link = local ? local->link : NULL;
	return local;
}

bool mr_route(const struct mr_ip *ip, const struct mr_local *source,
	      const struct mr_ip_addr *remote, struct mr_hop *hop)
{
	struct mr_link *own_link = source ? source->link : NULL;

	if (source && (mr_local_is_withdrawn(source) ||
		       mr_addr_is_v6(&source->addr) != mr_addr_is_v6(remote)))
		return false;
	*hop = (struct mr_hop){ .link = own_link, .addr = *remote };
	if (mr_ip_is_to_many(ip, remote))
		return !mr_addr_is_inner_group(remote) && route_to_many(ip, source, remote, hop);

	bool stays_on_link =
		source && (mr_addr_is_link_local(remote) || mr_addr_is_link_local(&source->addr));

	if (!mr_addr_is_unicast(remote) ||
	    mr_local_find(&ip->addresses, stays_on_link ? own_link : NULL, remote))
		return false;
	if (stays_on_link)
		return true;

	const struct mr_route *route = longest_match(&ip->routes, own_link, remote);

	if (!route)
		return false;
	hop->link = route->link;
	if (!mr_ip_addr_is_any(&route->gateway))
		hop->addr = route->gateway;
	return true;
}

bool mr_routes_is_gateway(const struct mr_routes *routes, const struct mr_link *link,
			  const struct mr_ip_addr *addr)
{
	for (unsigned i = 0; i < routes->count; i++)
		if (routes->all[i].link == link && mr_ip_addr_equal(&routes->all[i].gateway, addr))
			return true;
	return false;
}

int mr_ip_choose_local(const struct mr_ip *ip, const struct mr_ip_addr *remote)
{
	struct mr_hop hop;

	if (!mr_route(ip, NULL, remote, &hop))
		return -ENETUNREACH;

	const struct mr_local *local = mr_local_choose(&ip->addresses, hop.link, remote, &hop.addr);

	return local ? local->slot : -ENETUNREACH;
}

uint16_t mr_ip_link_payload(const struct mr_ip *ip, const struct mr_flow_key *key)
{
	const struct mr_local *local = &ip->addresses.locals[key->local];
	const struct mr_link *link = local->link;
	struct mr_hop hop;

	if (ip->addresses.link_count > 1 && mr_route(ip, local, &key->remote, &hop))
		link = hop.link;
	return link->mtu - mr_ip_header_len(mr_addr_is_v6(&key->remote));
}

static void add(struct mr_routes *routes, struct mr_link *link, const struct mr_ip_addr *prefix,
		unsigned prefix_bits, const struct mr_ip_addr *gateway)
{
	routes->all[routes->count] = (struct mr_route){
		.prefix = *prefix,
		.mask = mr_addr_mask(prefix_bits),
		.gateway = *gateway,
		.link = link,
		.prefix_bits = prefix_bits,
		.v6 = mr_addr_is_v6(prefix),
		.order = routes->count,
	};
	routes->count++;
}

/* Clouds hand out a /32 or /128 with a gateway outside it, which is then on that link. */
static struct mr_link *link_of_gateway(const struct mr_addresses *addresses,
				       const struct mr_ip_addr *gateway)
{
	struct mr_link *of_lone_address = NULL;

	for (unsigned i = 0; i < addresses->local_count; i++) {
		const struct mr_local *local = &addresses->locals[i];

		if (mr_addr_is_v6(&local->addr) != mr_addr_is_v6(gateway))
			continue;
		if (mr_addr_same_prefix(&local->addr, gateway, &local->mask))
			return local->link;
		if (local->prefix_bits == 128 && !of_lone_address)
			of_lone_address = local->link;
	}
	return of_lone_address;
}

static const char *add_given(struct mr_routes *routes, const struct mr_addresses *addresses,
			     const struct mr_net_route *route)
{
	bool v6 = mr_addr_is_v6(&route->gateway);
	struct mr_ip_addr prefix = route->destination;
	struct mr_link *link = link_of_gateway(addresses, &route->gateway);

	if (!v6 && mr_ip_addr_is_any(&prefix) && !route->prefix_len)
		prefix = mr_addr_from_v4(0);
	if (!mr_addresses_is_host(addresses, &route->gateway) ||
	    mr_local_find(addresses, NULL, &route->gateway))
		return "the gateway must be another host's unicast address";
	if (mr_addr_is_v6(&prefix) != v6)
		return "the gateway must be of the destination's family";
	if (route->prefix_len > (v6 ? 128 : 32))
		return "the prefix length must be at most 32 for IPv4, or 128 for IPv6";
	if (!link)
		return "the gateway is in none of our subnets; correct it, or add an address in "
		       "its subnet";
	add(routes, link, &prefix, route->prefix_len + (v6 ? 0 : MR_MAPPED_PREFIX_BITS),
	    &route->gateway);
	return NULL;
}

static int longest_first(const void *left, const void *right)
{
	const struct mr_route *a = left, *b = right;

	return a->prefix_bits != b->prefix_bits ? b->prefix_bits - a->prefix_bits
						: a->order - b->order;
}

int mr_routes_init(struct mr_routes *routes, const struct mr_addresses *addresses,
		   const struct mr_net_options *options)
{
	char destination[MR_ADDRESS_TEXT_BYTES], gateway[MR_ADDRESS_TEXT_BYTES];

	if (options->route_count > MR_MAX_ROUTES) {
		mr_log(MR_LOG_ERROR, "%zu routes were given; give at most %d", options->route_count,
		       MR_MAX_ROUTES);
		return -EINVAL;
	}
	routes->all =
		malloc((addresses->local_count + options->route_count) * sizeof(*routes->all));
	if (!routes->all)
		return -ENOMEM;
	for (unsigned i = 0; i < addresses->local_count; i++) {
		const struct mr_local *local = &addresses->locals[i];

		add(routes, local->link, &local->addr, local->prefix_bits,
		    &(struct mr_ip_addr){ 0 });
	}
	for (size_t i = 0; i < options->route_count; i++) {
		const struct mr_net_route *route = &options->routes[i];
		const char *fault = add_given(routes, addresses, route);

		if (!fault)
			continue;
		mr_log(MR_LOG_ERROR, "route to %s/%u through gateway %s: %s",
		       mr_ip_addr_format(&route->destination, destination), route->prefix_len,
		       mr_ip_addr_format(&route->gateway, gateway), fault);
		return -EINVAL;
	}
	qsort(routes->all, routes->count, sizeof(*routes->all), longest_first);
	return 0;
}

void mr_routes_free(struct mr_routes *routes)
{
	free(routes->all);
}
