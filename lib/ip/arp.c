#include "ip/arp.h"

#include "ip/claims.h"
#include "ip/notes.h"
#include "ip/output.h"

enum { OPERATION = 6, SENDER_MAC = 8, SENDER = 14, TARGET_MAC = 18, TARGET = 24, ARP_LEN = 28 };
enum { REQUEST = 1, REPLY = 2 };

/* Ethernet, IPv4, and the lengths of their addresses. */
static const uint8_t preamble[] = { 0, 1, 8, 0, 6, 4 };

static void send_arp(struct mr_ip *ip, const struct mr_local *local, uint16_t operation,
		     const struct mr_ip_addr *target, uint64_t target_mac)
{
	struct rte_mbuf *m = mr_output_new(ip, ARP_LEN);

	if (!m)
		return;

	uint8_t *arp = rte_pktmbuf_mtod(m, uint8_t *);

	memcpy(arp, preamble, sizeof(preamble));
	mr_put16(arp + OPERATION, operation);
	mr_mac_store(arp + SENDER_MAC, local->mac);
	mr_addr_store(arp + SENDER, &local->addr);
	mr_mac_store(arp + TARGET_MAC, operation == REPLY ? target_mac : 0);
	mr_addr_store(arp + TARGET, target);
	mr_output_to_mac(ip, local->link, target_mac ? target_mac : MR_MAC_BROADCAST,
			 RTE_ETHER_TYPE_ARP, m);
}

void mr_arp_request(struct mr_ip *ip, const struct mr_local *local, const struct mr_ip_addr *target,
		    uint64_t known_mac)
{
	send_arp(ip, local, REQUEST, target, known_mac);
}

static bool is_valid(const struct mr_ip *ip, const struct mr_arrival *arrival)
{
	const uint8_t *arp = arrival->network;

	if (arrival->len < ARP_LEN || memcmp(arp, preamble, sizeof(preamble)) != 0)
		return false;

	uint16_t operation = mr_get16(arp + OPERATION);
	uint64_t mac = mr_mac_load(arp + SENDER_MAC);
	struct mr_ip_addr sender = mr_addr_load(arp + SENDER, false);

	return (operation == REQUEST || operation == REPLY) && mr_mac_is_unicast(mac) &&
	       (mr_addresses_is_host(&ip->addresses, &sender) || mr_addr_is_unspecified(&sender));
}

static void heed(struct mr_ip *ip, const struct mr_arrival *arrival)
{
	const uint8_t *arp = arrival->network;
	bool is_request = mr_get16(arp + OPERATION) == REQUEST;
	uint64_t mac = mr_mac_load(arp + SENDER_MAC);
	struct mr_ip_addr sender = mr_addr_load(arp + SENDER, false);
	struct mr_ip_addr target = mr_addr_load(arp + TARGET, false);
	struct mr_local *claimed = mr_local_find(&ip->addresses, arrival->link, &sender);
	const struct mr_local *asked = mr_local_find(&ip->addresses, arrival->link, &target);
	unsigned powers = MR_HEARD_OVERRIDES;

	if (claimed) {
		mr_claim_contested(ip, claimed, mac);
		return;
	}
	if (asked && is_request) {
		send_arp(ip, asked, REPLY, &sender, mac);
		powers |= MR_HEARD_CREATES;
	} else if (asked && arrival->to_our_mac) {
		powers |= MR_HEARD_SOLICITED;
	}
	/* A probe (RFC 5227) has no sender to learn. */
	if (!mr_addr_is_unspecified(&sender))
		mr_neighbour_heard(ip, arrival->link, &sender, mac, powers);
}

void mr_arp_receive(struct mr_ip *ip, const struct mr_arrival *arrival)
{
	if (!is_valid(ip, arrival)) {
		mr_ip_drop(ip, arrival->m, MR_DROP_ARP);
		return;
	}
	if (!mr_ip_keep_on_master(ip, arrival->m))
		return;
	mr_ip_show_kernel(ip, arrival->m);
	heed(ip, arrival);
	mr_claims_link_heard(ip, arrival->link);
	mr_frame_free(ip->frames, arrival->m);
}
