#include <stdlib.h>

#include "ip/notes.h"

#define LIFETIME_NS (600 * MR_NS_PER_SEC)
#define WAYS 8
#define SHARES_PER_SEC 1000

struct mr_path_mtu {
	struct mr_ip_addr remote;
	uint64_t expires_ns;
	uint16_t mtu;
};

/* The remote's entry, or else the oldest of those that it could replace. */
static struct mr_path_mtu *place_of(const struct mr_ip *ip, const struct mr_ip_addr *remote)
{
	size_t set = mr_ip_table_hash(ip, remote) % (MR_MAX_PATH_MTUS / WAYS);
	struct mr_path_mtu *ways = &ip->path_mtus.entries[set * WAYS], *oldest = ways;

	for (unsigned i = 0; i < WAYS; i++) {
		if (mr_ip_addr_equal(&ways[i].remote, remote))
			return &ways[i];
		if (ways[i].expires_ns < oldest->expires_ns)
			oldest = &ways[i];
	}
	return oldest;
}

static uint16_t known_mtu(const struct mr_ip *ip, const struct mr_ip_addr *remote)
{
	if (!ip->path_mtus.entries)
		return UINT16_MAX;

	const struct mr_path_mtu *entry = place_of(ip, remote);

	if (entry->expires_ns <= ip->now_ns || !mr_ip_addr_equal(&entry->remote, remote))
		return UINT16_MAX;
	return entry->mtu;
}

uint16_t mr_path_mtu(const struct mr_ip *ip, const struct mr_link *link,
		     const struct mr_ip_addr *remote)
{
	return RTE_MIN(link->mtu, known_mtu(ip, remote));
}

static void narrow_safe_payload(struct mr_ip *ip, bool v6, uint16_t mtu)
{
	/* At the IPv4 floor even small datagrams need a closer look: they lose don't-fragment. */
	uint16_t payload = !v6 && mtu <= MR_IPV4_MTU_FLOOR ? 0 : mtu - mr_ip_header_len(v6);

	ip->safe_payload[v6] = RTE_MIN(ip->safe_payload[v6], payload);
}

void mr_path_mtu_lower(struct mr_ip *ip, const struct mr_ip_addr *remote, uint16_t mtu)
{
	if (mtu >= known_mtu(ip, remote))
		return;
	if (!ip->path_mtus.entries)
		ip->path_mtus.entries = calloc(MR_MAX_PATH_MTUS, sizeof(struct mr_path_mtu));
	if (!ip->path_mtus.entries)
		return;
	*place_of(ip, remote) = (struct mr_path_mtu){ *remote, ip->now_ns + LIFETIME_NS, mtu };
	narrow_safe_payload(ip, mr_addr_is_v6(remote), mtu);
	mr_ip_wake(ip, MR_TIMER_PATH_MTU, ip->now_ns + LIFETIME_NS);
}

void mr_path_mtu_learn(struct mr_ip *ip, const struct mr_ip_addr *remote, uint16_t mtu)
{
	const struct mr_note note = { .kind = MR_NOTE_PATH_MTU, .addr = *remote, .mtu = mtu };

	mr_path_mtu_lower(ip, remote, mtu);
	/* Any loop may send there. One that misses this note provokes the error again. */
	if (!mr_rate_limit_take(&ip->path_mtus.share_limit, ip->now_ns, SHARES_PER_SEC,
				SHARES_PER_SEC))
		return;
	for (unsigned loop = 0; loop < ip->loop_count; loop++)
		if (loop != ip->loop)
			mr_note_post(ip, loop, &note);
}

void mr_path_mtus_fit_links(struct mr_ip *ip)
{
	for (unsigned v6 = 0; v6 < 2; v6++)
		for (unsigned i = 0; i < ip->addresses.link_count; i++)
			if (ip->addresses.links[i].first[v6])
				narrow_safe_payload(ip, v6, ip->addresses.links[i].mtu);
}

void mr_path_mtus_reset(struct mr_ip *ip)
{
	free(ip->path_mtus.entries);
	ip->path_mtus.entries = NULL;
	ip->safe_payload[false] = ip->safe_payload[true] = UINT16_MAX;
	mr_path_mtus_fit_links(ip);
}

void mr_path_mtus_run(struct mr_ip *ip)
{
	uint64_t last_ns = 0;

	for (unsigned i = 0; i < MR_MAX_PATH_MTUS; i++)
		last_ns = RTE_MAX(last_ns, ip->path_mtus.entries[i].expires_ns);
	if (last_ns > ip->now_ns)
		mr_ip_wake(ip, MR_TIMER_PATH_MTU, last_ns);
	else
		mr_path_mtus_reset(ip);
}
