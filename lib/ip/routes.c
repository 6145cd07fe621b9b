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
		if ((!link || routes->all[i].link == link) &&
		    mr_ip_addr_equal(&routes->all[i].gateway, addr))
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

static bool has_gateway(const struct mr_route *route)
{
	return !mr_ip_addr_is_any(&route->gateway);
}

static int longest_first(const void *left, const void *right)
{
	const struct mr_route *a = left, *b = right;

	if (a->prefix_bits != b->prefix_bits)
		return b->prefix_bits - a->prefix_bits;
	if (has_gateway(a) != has_gateway(b))
		return has_gateway(a) - has_gateway(b);
	return (a->order > b->order) - (a->order < b->order);
}

static void append(struct mr_routes *routes, struct mr_route route)
{
	route.mask = mr_addr_mask(route.prefix_bits);
	route.v6 = mr_addr_is_v6(&route.prefix);
	route.order = routes->next_order++;
	routes->given_count += has_gateway(&route);
	routes->all[routes->count++] = route;
}

static void insert(struct mr_routes *routes, struct mr_route route)
{
	struct mr_route *place = &routes->all[routes->count];

	append(routes, route);
	for (route = *place; place > routes->all && longest_first(place - 1, &route) > 0; place--)
		*place = place[-1];
	*place = route;
}

/* Clouds hand out a /32 or /128 with a gateway outside it, which is then on that link. */
struct mr_link *mr_routes_link_of(const struct mr_addresses *addresses,
				  const struct mr_ip_addr *gateway)
{
	struct mr_link *of_lone_address = NULL;

	for (unsigned i = 0; i < addresses->local_count; i++) {
		const struct mr_local *local = &addresses->locals[i];

		if (local->removed || mr_addr_is_v6(&local->addr) != mr_addr_is_v6(gateway))
			continue;
		if (mr_addr_same_prefix(&local->addr, gateway, &local->mask))
			return local->link;
		if (local->prefix_bits == 128 && !of_lone_address)
			of_lone_address = local->link;
	}
	return of_lone_address;
}

static struct mr_route subnet_of(const struct mr_local *local)
{
	return (struct mr_route){ .prefix = local->addr,
				  .link = local->link,
				  .prefix_bits = local->prefix_bits };
}

static struct mr_route given(const struct mr_net_route *route, struct mr_link *link)
{
	struct mr_ip_addr prefix = route->destination;

	if (mr_ip_addr_is_v4(&route->gateway) && mr_ip_addr_is_any(&prefix) && !route->prefix_len)
		prefix = mr_addr_from_v4(0);
	return (struct mr_route){
		.prefix = prefix,
		.gateway = route->gateway,
		.link = link,
		.prefix_bits =
			route->prefix_len + (mr_addr_is_v6(&prefix) ? 0 : MR_MAPPED_PREFIX_BITS),
	};
}

const char *mr_routes_check(const struct mr_addresses *addresses, const struct mr_net_route *route)
{
	bool v6 = mr_addr_is_v6(&route->gateway);
	const struct mr_route wanted = given(route, mr_routes_link_of(addresses, &route->gateway));

	if (!mr_addresses_is_host(addresses, &route->gateway) ||
	    mr_local_find(addresses, NULL, &route->gateway))
		return "the gateway must be another host's unicast address";
	if (mr_addr_is_v6(&wanted.prefix) != v6)
		return "the gateway must be of the destination's family";
	if (route->prefix_len > (v6 ? 128 : 32))
		return "the prefix length must be at most 32 for IPv4, or 128 for IPv6";
	if (!wanted.link)
		return "the gateway is in none of our subnets; correct it, or add an address in "
		       "its subnet";
	return NULL;
}

void mr_routes_add(struct mr_routes *routes, const struct mr_addresses *addresses,
		   const struct mr_net_route *route)
{
	insert(routes, given(route, mr_routes_link_of(addresses, &route->gateway)));
}

struct mr_route *mr_routes_find(const struct mr_routes *routes, const struct mr_net_route *route)
{
	/* 0.0.0.0/0 and ::/0 are told apart by the destination alone. */
	const struct mr_route wanted =
		given(&(struct mr_net_route){ .destination = route->destination,
					      .prefix_len = route->prefix_len },
		      NULL);

	for (struct mr_route *have = routes->all; have < routes->all + routes->count; have++)
		if (has_gateway(have) && have->prefix_bits == wanted.prefix_bits &&
		    mr_addr_same_prefix(&have->prefix, &wanted.prefix, &have->mask))
			return have;
	return NULL;
}

void mr_routes_remove(struct mr_routes *routes, struct mr_route *route)
{
	routes->given_count -= has_gateway(route);
	memmove(route, route + 1, (routes->all + --routes->count - route) * sizeof(*route));
}

void mr_routes_add_subnet(struct mr_routes *routes, const struct mr_local *local)
{
	insert(routes, subnet_of(local));
}

static struct mr_link *link_without(const struct mr_route *route,
				    const struct mr_addresses *addresses,
				    const struct mr_local *gone)
{
	if (route->link != gone->link)
		return route->link;
	if (!has_gateway(route))
		return mr_ip_addr_equal(&route->prefix, &gone->addr) ? NULL : route->link;
	if (gone->prefix_bits == 128 ||
	    mr_addr_same_prefix(&gone->addr, &route->gateway, &gone->mask))
		return mr_routes_link_of(addresses, &route->gateway);
	return route->link;
}

void mr_routes_remove_subnet(struct mr_routes *routes, const struct mr_addresses *addresses,
			     const struct mr_local *local)
{
	unsigned kept = 0;

	for (unsigned i = 0; i < routes->count; i++) {
		struct mr_route route = routes->all[i];

		route.link = link_without(&route, addresses, local);
		if (route.link)
			routes->all[kept++] = route;
		else
			routes->given_count -= has_gateway(&route);
	}
	routes->count = kept;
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
	routes->all = malloc((MR_MAX_LOCALS + MR_MAX_ROUTES) * sizeof(*routes->all));
	if (!routes->all)
		return -ENOMEM;
	for (unsigned i = 0; i < addresses->local_count; i++)
		append(routes, subnet_of(&addresses->locals[i]));
	for (size_t i = 0; i < options->route_count; i++) {
		const struct mr_net_route *route = &options->routes[i];
		const char *fault = mr_routes_check(addresses, route);

		if (!fault) {
			append(routes, given(route, mr_routes_link_of(addresses, &route->gateway)));
			continue;
		}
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
