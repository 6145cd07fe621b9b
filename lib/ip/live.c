#include "ip/live.h"

#include "ip/claims.h"

static struct mr_net_address at(const struct mr_ip_addr *addr, unsigned prefix_bits,
				const struct mr_link *link)
{
	return (struct mr_net_address){
		.addr = *addr,
		.prefix_len = prefix_bits - (mr_addr_is_v6(addr) ? 0 : MR_MAPPED_PREFIX_BITS),
		.port = link->port,
		.vlan = link->vlan,
	};
}

static bool describe_address(const struct mr_local *local, struct mr_ip_entry *entry)
{
	*entry = (struct mr_ip_entry){ .at = at(&local->addr, local->prefix_bits, local->link),
				       .mac = local->mac,
				       .state = local->optimistic ? "probing" : "active" };
	if (mr_local_is_withdrawn(local))
		entry->state = "duplicate";
	return !local->removed;
}

static bool describe_route(const struct mr_route *route, struct mr_ip_entry *entry)
{
	const struct mr_ip_addr prefix = { .words = { route->prefix.words[0] & route->mask.words[0],
						      route->prefix.words[1] &
							      route->mask.words[1] } };

	*entry = (struct mr_ip_entry){ .at = at(&prefix, route->prefix_bits, route->link),
				       .gateway = route->gateway };
	return true;
}

static bool describe_neighbour(const struct mr_neighbour *neighbour, struct mr_ip_entry *entry)
{
	static const char *const states[] = {
		[MR_INCOMPLETE] = "incomplete", [MR_REACHABLE] = "reachable",
		[MR_STALE] = "stale",		[MR_DELAY] = "delay",
		[MR_PROBE] = "probe",		[MR_PERMANENT] = "permanent",
	};

	*entry = (struct mr_ip_entry){ .at = at(&neighbour->addr, 128, neighbour->link),
				       .mac = neighbour->mac,
				       .state = states[neighbour->state] };
	return neighbour->state != MR_FREE;
}

/* Returns the end of the slice that began at *place. */
static uint32_t take_slice(uint32_t *place, uint32_t size)
{
	uint32_t end = RTE_MIN(*place + MR_IP_SLICE_ENTRIES, size);

	*place = end < size ? end : 0;
	return end;
}

unsigned mr_ip_list(const struct mr_ip *ip, enum mr_ip_table table, uint32_t *place,
		    struct mr_ip_entry entries[MR_IP_SLICE_ENTRIES])
{
	const uint32_t sizes[] = { ip->addresses.local_count, ip->routes.count,
				   ip->neighbours.slot_count - 1 };
	unsigned count = 0;

	for (uint32_t i = *place, end = take_slice(place, sizes[table]); i < end; i++) {
		if (table == MR_IP_ADDRESSES)
			count += describe_address(&ip->addresses.locals[i], &entries[count]);
		else if (table == MR_IP_ROUTES)
			count += describe_route(&ip->routes.all[i], &entries[count]);
		else
			count += describe_neighbour(&ip->neighbours.slots[i + 1], &entries[count]);
	}
	return count;
}

void mr_ip_flush_neighbours(struct mr_ip *ip, uint32_t *place)
{
	for (uint32_t i = *place, end = take_slice(place, ip->neighbours.slot_count - 1); i < end;
	     i++) {
		struct mr_neighbour *neighbour = &ip->neighbours.slots[i + 1];

		/* Packets wait on one that is being resolved. */
		if (neighbour->state > MR_INCOMPLETE && neighbour->state != MR_PERMANENT)
			mr_neighbour_delete(ip, neighbour);
	}
}

static const char *check_address(const struct mr_ip *ip, struct mr_ip_change *change)
{
	const struct mr_net_address *address = &change->entry.at;
	const struct mr_local *local = mr_local_slot_of(&ip->addresses, address);

	if (change->action != MR_IP_DELETE) {
		if (local && !local->removed)
			return "the host has this address already; delete it first";
		if (mr_routes_is_gateway(&ip->routes, NULL, &address->addr))
			return "it is a route's gateway; delete that route first";
		return mr_addresses_check(&ip->addresses, address);
	}
	if (!local || local->removed)
		return "the host has no such address";
	if (local == local->link->link_local)
		return "IPv6 needs each link's first link-local address, so it stays";
	change->slot = local->slot;
	return NULL;
}

static struct mr_net_route route_of(const struct mr_ip_entry *entry)
{
	return (struct mr_net_route){ entry->at.addr, entry->at.prefix_len, entry->gateway };
}

static const char *check_route(const struct mr_ip *ip, const struct mr_ip_change *change)
{
	const struct mr_net_route route = route_of(&change->entry);
	const struct mr_route *present = mr_routes_find(&ip->routes, &route);

	if (change->action == MR_IP_DELETE) {
		if (!present || !(mr_ip_addr_is_any(&route.gateway) ||
				  mr_ip_addr_equal(&route.gateway, &present->gateway)))
			return "there is no such route through a gateway; a subnet's own goes with "
			       "its address";
		return NULL;
	}
	if (present && change->action == MR_IP_ADD)
		return "the prefix has a route already; use replace";
	if (!present && ip->routes.given_count == MR_MAX_ROUTES)
		return "the table is full, at " RTE_STR(MR_MAX_ROUTES) " routes; delete some";
	return mr_routes_check(&ip->addresses, &route);
}

static struct mr_link *link_of_neighbour(const struct mr_ip *ip, const struct mr_ip_change *change)
{
	const struct mr_net_address *address = &change->entry.at;

	return change->names_link ? mr_link_find(&ip->addresses, address->port, address->vlan)
				  : mr_routes_link_of(&ip->addresses, &address->addr);
}

static const char *check_neighbour(const struct mr_ip *ip, const struct mr_ip_change *change)
{
	const struct mr_ip_addr *addr = &change->entry.at.addr;
	const struct mr_link *link = link_of_neighbour(ip, change);

	if (!link)
		return change->names_link ? "the host has no address on that port and VLAN"
					  : "it is in none of our subnets; correct it, or give dev";

	const struct mr_neighbour *neighbour = mr_neighbour_find(ip, link, addr);

	if (change->action == MR_IP_DELETE)
		return neighbour ? NULL : "there is no such neighbour";
	if (!mr_addresses_is_host(&ip->addresses, addr) ||
	    mr_local_find(&ip->addresses, link, addr))
		return "a neighbour must be another host's unicast address";
	if (!mr_mac_is_unicast(change->entry.mac))
		return "its MAC address must be unicast, and not zero";
	if (neighbour && neighbour->state == MR_PERMANENT)
		return NULL;
	if (ip->neighbours.permanent_count == MR_MAX_PERMANENT_NEIGHBOURS)
		return "there are " RTE_STR(
			MR_MAX_PERMANENT_NEIGHBOURS) " permanent neighbours already; delete some";
	return neighbour || mr_neighbours_have_room(&ip->neighbours)
		       ? NULL
		       : "the table is full of neighbours that are in use; flush it";
}

const char *mr_ip_check_change(const struct mr_ip *ip, struct mr_ip_change *change)
{
	if (change->table == MR_IP_ADDRESSES)
		return check_address(ip, change);
	return change->table == MR_IP_ROUTES ? check_route(ip, change)
					     : check_neighbour(ip, change);
}

static void add_address(struct mr_ip *ip, const struct mr_net_address *address)
{
	const struct mr_local *local = mr_addresses_add(&ip->addresses, address);
	const struct mr_local *link_local = mr_addresses_complete_link(&ip->addresses, local->link);

	mr_routes_add_subnet(&ip->routes, local);
	if (link_local)
		mr_routes_add_subnet(&ip->routes, link_local);
	mr_path_mtus_fit_links(ip);
}

static void delete_address(struct mr_ip *ip, struct mr_local *local)
{
	mr_addresses_remove(&ip->addresses, local);
	/* Every loop does this itself, and a note could arrive after the address had come back. */
	local->told_loops = ip->loop_count;
	mr_routes_remove_subnet(&ip->routes, &ip->addresses, local);
}

static void change_route(struct mr_ip *ip, const struct mr_ip_change *change)
{
	const struct mr_net_route route = route_of(&change->entry);
	struct mr_route *present = mr_routes_find(&ip->routes, &route);

	if (present)
		mr_routes_remove(&ip->routes, present);
	if (change->action == MR_IP_DELETE)
		return;
	mr_routes_add(&ip->routes, &ip->addresses, &route);
	mr_neighbour_promote(ip, mr_routes_link_of(&ip->addresses, &route.gateway), &route.gateway);
}

static void change_neighbour(struct mr_ip *ip, const struct mr_ip_change *change)
{
	const struct mr_ip_addr *addr = &change->entry.at.addr;
	struct mr_link *link = link_of_neighbour(ip, change);

	if (change->action == MR_IP_DELETE)
		mr_neighbour_delete(ip, mr_neighbour_find(ip, link, addr));
	else
		mr_neighbour_pin(ip, link, addr, change->entry.mac);
}

void mr_ip_apply_change(struct mr_ip *ip, const struct mr_ip_change *change)
{
	/* Workers hear of a neighbour from the master, as they always do. */
	if (change->table == MR_IP_NEIGHBOURS) {
		if (mr_ip_is_master(ip))
			change_neighbour(ip, change);
		return;
	}
	if (change->table == MR_IP_ROUTES)
		change_route(ip, change);
	else if (change->action == MR_IP_DELETE)
		delete_address(ip, &ip->addresses.locals[change->slot]);
	else
		add_address(ip, &change->entry.at);
	mr_neighbours_void_tickets(ip);
}

/* Only now, because a probe may end in a note to the workers about the new slot. */
void mr_ip_announce_change(struct mr_ip *ip, const struct mr_ip_change *change)
{
	if (change->table == MR_IP_ADDRESSES && change->action != MR_IP_DELETE)
		mr_claims_start(ip);
}
