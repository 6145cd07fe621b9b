#include "ip/claims.h"

#include <millrace/log.h>

#include "ip/arp.h"
#include "ip/discovery.h"
#include "ip/membership.h"
#include "ip/notes.h"

/* IPv4 announces twice. IPv6 probes, and then settles. */
#define STEPS 2
#define ANNOUNCE_INTERVAL_NS (2 * MR_NS_PER_SEC)
#define PROBE_WAIT_NS MR_NS_PER_SEC
#define DEFEND_INTERVAL_NS (10 * MR_NS_PER_SEC)

static void begin(struct mr_ip *ip, struct mr_local *local)
{
	local->claim_steps_left = STEPS;
	local->claim_at_ns = ip->now_ns;
	mr_ip_wake(ip, MR_TIMER_CLAIMS, ip->now_ns);
}

void mr_claims_start(struct mr_ip *ip)
{
	for (unsigned i = 0; i < ip->addresses.local_count; i++) {
		struct mr_local *local = &ip->addresses.locals[i];

		if (local->claimed)
			continue;
		local->claimed = true;
		local->optimistic = mr_addr_is_v6(&local->addr);
		begin(ip, local);
	}
	mr_membership_restate(ip);
}

void mr_claims_link_heard(struct mr_ip *ip, struct mr_link *link)
{
	if (link->heard)
		return;
	link->heard = true;
	for (unsigned i = 0; i < ip->addresses.local_count; i++)
		if (ip->addresses.locals[i].link == link)
			begin(ip, &ip->addresses.locals[i]);
	mr_membership_restate(ip);
}

void mr_ip_announce(struct mr_ip *ip, unsigned port)
{
	for (unsigned i = 0; i < ip->addresses.local_count; i++)
		if (ip->addresses.locals[i].link->port == port)
			begin(ip, &ip->addresses.locals[i]);
	mr_membership_restate(ip);
}

static void step(struct mr_ip *ip, struct mr_local *local)
{
	local->claim_steps_left--;
	if (!mr_addr_is_v6(&local->addr)) {
		mr_arp_request(ip, local, &local->addr, 0);
		local->claim_at_ns = ip->now_ns + ANNOUNCE_INTERVAL_NS;
	} else if (local->claim_steps_left) {
		mr_discovery_probe(ip, local);
		local->claim_at_ns = ip->now_ns + PROBE_WAIT_NS;
	} else {
		local->optimistic = false;
		mr_discovery_announce(ip, local);
	}
}

static void tell_workers(struct mr_ip *ip, struct mr_local *local)
{
	const struct mr_note note = { .kind = MR_NOTE_ADDRESS_WITHDRAWN, .index = local->slot };

	mr_note_post_to_workers(ip, &note, &local->told_loops, MR_TIMER_CLAIMS);
}

void mr_claims_run(struct mr_ip *ip)
{
	for (unsigned i = 0; i < ip->addresses.local_count; i++) {
		struct mr_local *local = &ip->addresses.locals[i];

		if (mr_local_is_withdrawn(local)) {
			tell_workers(ip, local);
			continue;
		}
		if (local->claim_steps_left && local->claim_at_ns <= ip->now_ns)
			step(ip, local);
		if (local->claim_steps_left)
			mr_ip_wake(ip, MR_TIMER_CLAIMS, local->claim_at_ns);
	}
}

static bool is_our_mac(const struct mr_ip *ip, uint64_t mac)
{
	for (unsigned i = 0; i < ip->addresses.link_count; i++)
		if (ip->addresses.links[i].mac == mac)
			return true;
	return false;
}

static void log_conflict(enum mr_log_level level, const struct mr_local *local, uint64_t mac,
			 const char *outcome)
{
	char addr_text[MR_ADDRESS_TEXT_BYTES], mac_text[RTE_ETHER_ADDR_FMT_SIZE];
	struct rte_ether_addr rival;

	mr_mac_store(&rival, mac);
	rte_ether_format_addr(mac_text, sizeof(mac_text), &rival);
	mr_log(level,
	       "address %s is also used by %s on port %u%s; give one of the two another address",
	       mr_ip_addr_format(&local->addr, addr_text), mac_text, local->link->port, outcome);
}

void mr_claim_contested(struct mr_ip *ip, struct mr_local *local, uint64_t mac)
{
	bool v6 = mr_addr_is_v6(&local->addr);

	/* Some links reflect our own frames. */
	if (is_our_mac(ip, mac))
		return;
	mr_count(ip->counters, MR_ADDRESS_CONFLICTS);
	if (v6 && local->claim_steps_left) {
		log_conflict(MR_LOG_ERROR, local, mac, ", and is withdrawn");
		mr_local_withdraw(local);
		mr_neighbours_void_tickets(ip);
		tell_workers(ip, local);
		return;
	}
	/* A server keeps its address, as RFC 5227 section 2.4 (c) allows. */
	if (ip->now_ns < local->defend_after_ns)
		return;
	local->defend_after_ns = ip->now_ns + DEFEND_INTERVAL_NS;
	log_conflict(MR_LOG_WARNING, local, mac, "");
	if (!v6)
		mr_arp_request(ip, local, &local->addr, 0);
}
