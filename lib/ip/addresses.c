#include <stdlib.h>

#include <millrace/log.h>

#include "ip/state.h"

#define MAX_SUBNET_WITH_BROADCAST (MR_MAPPED_PREFIX_BITS + 30) /* RFC 3021 */

struct mr_link *mr_link_find(const struct mr_addresses *addresses, uint16_t port, uint16_t vlan)
{
	struct mr_link *link = addresses->by_vlan[(uint8_t)vlan];

	while (link && (link->port != port || link->vlan != vlan))
		link = link->next_alike;
	return link;
}

static bool is_usable_on(const struct mr_local *local, const struct mr_link *link)
{
	return !mr_local_is_withdrawn(local) && (!link || local->link == link);
}

/* Other threads walk these chains while they grow. */
static struct mr_local *first_alike(const struct mr_addresses *addresses,
				    const struct mr_ip_addr *addr)
{
	return __atomic_load_n(&addresses->by_last_byte[mr_addr_is_v6(addr)][addr->bytes[15]],
			       __ATOMIC_ACQUIRE);
}

struct mr_local *mr_local_find(const struct mr_addresses *addresses, const struct mr_link *link,
			       const struct mr_ip_addr *addr)
{
	struct mr_local *local = first_alike(addresses, addr);

	while (local && !(mr_ip_addr_equal(&local->addr, addr) && is_usable_on(local, link)))
		local = __atomic_load_n(&local->next_alike, __ATOMIC_ACQUIRE);
	return local;
}

struct mr_local *mr_local_slot_of(const struct mr_addresses *addresses,
				  const struct mr_net_address *address)
{
	const struct mr_link *link = mr_link_find(addresses, address->port, address->vlan);
	const struct mr_ip_addr *addr = &address->addr;
	struct mr_local *local = first_alike(addresses, addr);

	while (local && !(mr_ip_addr_equal(&local->addr, addr) &&
			  (local->link == link || !mr_addr_is_link_local(addr))))
		local = local->next_alike;
	return local;
}

static bool has_broadcast(const struct mr_local *local)
{
	return !mr_addr_is_v6(&local->addr) && local->prefix_bits <= MAX_SUBNET_WITH_BROADCAST;
}

static rte_be32_t broadcast_of(const struct mr_local *local)
{
	return mr_addr_v4(&local->addr) | ~mr_addr_v4(&local->mask);
}

const struct mr_local *mr_local_of_broadcast(const struct mr_addresses *addresses,
					     const struct mr_link *link,
					     const struct mr_ip_addr *addr)
{
	if (mr_addr_is_v6(addr) || !addresses->ends_a_broadcast[addr->bytes[15]])
		return NULL;
	for (unsigned i = 0; i < __atomic_load_n(&addresses->local_count, __ATOMIC_ACQUIRE); i++) {
		const struct mr_local *local = &addresses->locals[i];

		if (is_usable_on(local, link) && has_broadcast(local) &&
		    broadcast_of(local) == mr_addr_v4(addr))
			return local;
	}
	return NULL;
}

bool mr_addresses_is_host(const struct mr_addresses *addresses, const struct mr_ip_addr *addr)
{
	return mr_addr_is_unicast(addr) && !mr_local_of_broadcast(addresses, NULL, addr);
}

static bool has_link_scope(const struct mr_ip_addr *addr)
{
	return mr_addr_is_link_local(addr) ||
	       (addr->bytes[0] == 0xff && (addr->bytes[1] & 0xf) <= 2);
}

/* After RFC 6724 section 5: the right scope, then the remote's subnet, then the next hop's. */
static unsigned fitness(const struct mr_local *local, const struct mr_ip_addr *remote,
			const struct mr_ip_addr *next_hop)
{
	return 1 + 4 * (has_link_scope(&local->addr) == has_link_scope(remote)) +
	       2 * mr_addr_same_prefix(&local->addr, remote, &local->mask) +
	       mr_addr_same_prefix(&local->addr, next_hop, &local->mask);
}

const struct mr_local *mr_local_choose(const struct mr_addresses *addresses,
				       const struct mr_link *link, const struct mr_ip_addr *remote,
				       const struct mr_ip_addr *next_hop)
{
	const struct mr_local *best = NULL;
	unsigned best_fitness = 0;

	for (unsigned i = 0; i < addresses->local_count; i++) {
		const struct mr_local *local = &addresses->locals[i];

		if (mr_addr_is_v6(&local->addr) != mr_addr_is_v6(remote) ||
		    !is_usable_on(local, link) || fitness(local, remote, next_hop) <= best_fitness)
			continue;
		best = local;
		best_fitness = fitness(local, remote, next_hop);
	}
	return best;
}

void mr_local_withdraw(struct mr_local *local)
{
	local->untagged_port = MR_NO_PORT;
	__atomic_store_n(&local->withdrawn, true, __ATOMIC_RELAXED);
}

static struct mr_link *add_link(struct mr_addresses *addresses,
				const struct mr_net_address *address)
{
	const struct mr_ip_port *port = &addresses->ports[address->port];
	struct mr_link *link = &addresses->links[addresses->link_count];
	struct mr_link **chain = &addresses->by_vlan[(uint8_t)address->vlan];

	*link = (struct mr_link){
		.next_alike = *chain,
		.tx = port->tx,
		.mac = mr_mac_load(&port->mac),
		.index = addresses->link_count++,
		.port = address->port,
		.vlan = address->vlan,
		.mtu = port->mtu,
	};
	*chain = link;
	return link;
}

static struct mr_local *add_slot(struct mr_addresses *addresses, const struct mr_ip_addr *addr)
{
	struct mr_local *local = &addresses->locals[addresses->local_count];
	struct mr_local **chain = &addresses->by_last_byte[mr_addr_is_v6(addr)][addr->bytes[15]];

	*local = (struct mr_local){
		.addr = *addr,
		.sum = mr_sum_addr(addr),
		.slot = addresses->local_count,
		.withdrawn = true,
	};
	while (*chain)
		chain = &(*chain)->next_alike;
	__atomic_store_n(chain, local, __ATOMIC_RELEASE);
	__atomic_store_n(&addresses->local_count, local->slot + 1, __ATOMIC_RELEASE);
	return local;
}

static unsigned prefix_bits_of(const struct mr_net_address *address)
{
	return address->prefix_len + (mr_addr_is_v6(&address->addr) ? 0 : MR_MAPPED_PREFIX_BITS);
}

struct mr_local *mr_addresses_add(struct mr_addresses *addresses,
				  const struct mr_net_address *address)
{
	struct mr_link *link = mr_link_find(addresses, address->port, address->vlan);
	struct mr_local *local = mr_local_slot_of(addresses, address);
	bool v6 = mr_addr_is_v6(&address->addr);

	if (!link)
		link = add_link(addresses, address);
	if (!local)
		local = add_slot(addresses, &address->addr);
	local->link = link;
	local->mac = link->mac;
	local->untagged_port = link->vlan ? MR_NO_PORT : link->port;
	local->prefix_bits = prefix_bits_of(address);
	local->mask = mr_addr_mask(local->prefix_bits);
	local->removed = local->claimed = false;
	local->claim_steps_left = local->told_loops = 0;
	__atomic_store_n(&local->withdrawn, false, __ATOMIC_RELEASE);
	if (!link->first[v6])
		link->first[v6] = local;
	if (!link->link_local && mr_addr_is_link_local(&local->addr))
		link->link_local = local;
	if (has_broadcast(local))
		addresses->ends_a_broadcast[broadcast_of(local) >> 24] = true;
	return local;
}

/* The modified EUI-64 of RFC 4291 appendix A. */
struct mr_local *mr_addresses_complete_link(struct mr_addresses *addresses, struct mr_link *link)
{
	struct mr_net_address address = { { .bytes = { 0xfe, 0x80 } }, 64, link->port, link->vlan };

	if (!link->first[true] || link->link_local)
		return NULL;
	address.addr.words[1] =
		((link->mac & 0xffffff) ^ 2) | UINT64_C(0xfeff) << 24 | link->mac >> 24 << 40;
	return mr_addresses_add(addresses, &address);
}

void mr_addresses_remove(struct mr_addresses *addresses, struct mr_local *local)
{
	bool v6 = mr_addr_is_v6(&local->addr);
	struct mr_local **first = &local->link->first[v6];

	mr_local_withdraw(local);
	local->removed = true;
	*first = NULL;
	for (unsigned i = 0; i < addresses->local_count && !*first; i++) {
		struct mr_local *other = &addresses->locals[i];

		if (other->link == local->link && !other->removed &&
		    mr_addr_is_v6(&other->addr) == v6)
			*first = other;
	}
}

const char *mr_addresses_check(const struct mr_addresses *addresses,
			       const struct mr_net_address *address)
{
	const struct mr_ip_addr *addr = &address->addr;
	bool v6 = mr_addr_is_v6(addr);

	if (!mr_addr_is_unicast(addr))
		return "it is not a unicast address; give one that a host can have";
	if (!address->prefix_len || address->prefix_len > (v6 ? 128 : 32))
		return "the prefix length must be 1 to 32 for IPv4, or 1 to 128 for IPv6";
	if (address->port >= addresses->port_count)
		return "there is no such port; ports are counted from 0";
	if (address->vlan > MR_MAX_VLAN)
		return "the VLAN must be 1 to 4094, or 0 for none";
	if (addresses->ports[address->port].mtu < (v6 ? MR_IPV6_MIN_MTU : MR_IPV4_MIN_MTU))
		return "the port's MTU is too small; IPv6 needs 1280, and IPv4 68";

	const struct mr_link *link = mr_link_find(addresses, address->port, address->vlan);
	const struct mr_local *slot = mr_local_slot_of(addresses, address);
	const struct mr_local wanted = { .addr = *addr,
					 .mask = mr_addr_mask(prefix_bits_of(address)),
					 .prefix_bits = prefix_bits_of(address) };

	if (!link && addresses->link_count == MR_MAX_LINKS)
		return "too many VLANs; use at most " RTE_STR(MR_MAX_LINKS) " over all ports";
	if (slot && !slot->removed)
		return "it is given twice; remove one";
	if (addresses->local_count + !slot + (v6 && !(link && link->link_local)) > MR_MAX_LOCALS)
		return "too many different addresses since the start; restart the program";
	if (has_broadcast(&wanted) && broadcast_of(&wanted) == mr_addr_v4(addr))
		return "it is its subnet's broadcast address; choose another";
	return NULL;
}

int mr_addresses_init(struct mr_addresses *addresses, const struct mr_ip_setup *setup)
{
	const struct mr_net_options *options = setup->options;
	char text[MR_ADDRESS_TEXT_BYTES];

	if (!options->address_count || options->address_count > MR_MAX_ADDRESSES) {
		mr_log(MR_LOG_ERROR, "%zu addresses were given; give 1 to %d, such as 192.0.2.2/24",
		       options->address_count, MR_MAX_ADDRESSES);
		return -EINVAL;
	}
	memcpy(addresses->ports, setup->ports, sizeof(addresses->ports));
	addresses->port_count = setup->port_count;
	addresses->locals =
		aligned_alloc(RTE_CACHE_LINE_SIZE, MR_MAX_LOCALS * sizeof(struct mr_local));
	addresses->links = malloc(MR_MAX_LINKS * sizeof(struct mr_link));
	if (!addresses->locals || !addresses->links)
		return -ENOMEM;
	for (size_t i = 0; i < options->address_count; i++) {
		const struct mr_net_address *address = &options->addresses[i];
		const char *fault = mr_addresses_check(addresses, address);

		if (!fault) {
			mr_addresses_add(addresses, address);
			continue;
		}
		mr_log(MR_LOG_ERROR, "address %s/%u (port %u, VLAN %u): %s",
		       mr_ip_addr_format(&address->addr, text), address->prefix_len, address->port,
		       address->vlan, fault);
		return -EINVAL;
	}
	for (unsigned i = 0; i < addresses->link_count; i++)
		mr_addresses_complete_link(addresses, &addresses->links[i]);
	return 0;
}

void mr_addresses_free(struct mr_addresses *addresses)
{
	free(addresses->locals);
	free(addresses->links);
}

const struct mr_ip_addr *mr_ip_local_addr(const struct mr_ip *ip, uint16_t slot)
{
	return &ip->addresses.locals[slot].addr;
}

int mr_ip_find_local(const struct mr_ip *ip, const struct mr_ip_addr *addr)
{
	const struct mr_local *local = mr_local_find(&ip->addresses, NULL, addr);

	return local ? local->slot : -EADDRNOTAVAIL;
}

bool mr_ip_is_to_many(const struct mr_ip *ip, const struct mr_ip_addr *addr)
{
	return mr_addr_is_multicast(addr) || mr_addr_is_limited_broadcast(addr) ||
	       mr_local_of_broadcast(&ip->addresses, NULL, addr);
}

uint64_t mr_ip_pseudo_sum(const struct mr_ip *ip, const struct mr_flow_key *key,
			  uint16_t transport_len)
{
	return ip->addresses.locals[key->local].sum + mr_sum_addr(&key->remote) +
	       mr_pseudo_rest(key->protocol, transport_len);
}
