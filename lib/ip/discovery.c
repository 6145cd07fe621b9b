#include "ip/discovery.h"

#include <netinet/icmp6.h>

#include "ip/claims.h"
#include "ip/icmp.h"
#include "ip/notes.h"
#include "ip/output.h"

#define ON_LINK_HOP_LIMIT 255
#define OPTION_UNIT 8

enum { TYPE, CODE, FLAGS = 4, TARGET = 8, OPTIONS = 24 };
enum { SOLICITED = 0x40, OVERRIDE = 0x20 };

struct message {
	struct mr_ip_addr source, destination, target;
	uint8_t type, flags;
	uint64_t mac; /* of the link-layer address option; 0: none */
};

static uint8_t mac_option_of(uint8_t type)
{
	return type == ND_NEIGHBOR_SOLICIT ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR;
}

static void send_message(struct mr_ip *ip, const struct mr_link *link,
			 const struct message *message, uint64_t to_mac)
{
	struct rte_mbuf *m = mr_output_new(ip, OPTIONS + (message->mac ? OPTION_UNIT : 0));
	const struct mr_envelope envelope = {
		.source = message->source,
		.destination = message->destination,
		.fields = { .protocol = IPPROTO_ICMPV6, .hop_limit = ON_LINK_HOP_LIMIT },
	};

	if (!m)
		return;

	uint8_t *bytes = rte_pktmbuf_mtod(m, uint8_t *);

	bytes[TYPE] = message->type;
	bytes[FLAGS] = message->flags;
	mr_addr_store(bytes + TARGET, &message->target);
	if (message->mac) {
		bytes[OPTIONS] = mac_option_of(message->type);
		bytes[OPTIONS + 1] = 1;
		mr_mac_store(bytes + OPTIONS + 2, message->mac);
	}
	mr_icmp_seal(m, &message->source, &message->destination);
	mr_output_wrap(m, &envelope);
	mr_output_to_mac(ip, link, to_mac ? to_mac : mr_mac_of_many(&message->destination),
			 RTE_ETHER_TYPE_IPV6, m);
}

void mr_discovery_solicit(struct mr_ip *ip, const struct mr_local *local,
			  const struct mr_ip_addr *target, uint64_t known_mac)
{
	const struct message message = {
		.type = ND_NEIGHBOR_SOLICIT,
		.source = local->addr,
		.destination = known_mac ? *target : mr_addr_solicited_node(target),
		.target = *target,
		.mac = local->mac,
	};

	send_message(ip, local->link, &message, known_mac);
}

void mr_discovery_probe(struct mr_ip *ip, const struct mr_local *local)
{
	const struct message message = {
		.type = ND_NEIGHBOR_SOLICIT,
		.destination = mr_addr_solicited_node(&local->addr),
		.target = local->addr,
	};

	send_message(ip, local->link, &message, 0);
}

/* To the asker, or without one to every node. */
static void advertise(struct mr_ip *ip, const struct mr_local *local,
		      const struct mr_ip_addr *asker, uint64_t asker_mac)
{
	const struct message message = {
		.type = ND_NEIGHBOR_ADVERT,
		/* An optimistic address must not displace its rightful owner from a cache. */
		.flags = (asker ? SOLICITED : 0) | (local->optimistic ? 0 : OVERRIDE),
		.source = local->addr,
		.destination = asker ? *asker : mr_addr_all_hosts(true),
		.target = local->addr,
		.mac = local->mac,
	};

	send_message(ip, local->link, &message, asker_mac);
}

void mr_discovery_announce(struct mr_ip *ip, const struct mr_local *local)
{
	advertise(ip, local, NULL, 0);
}

static bool read_options(struct message *message, const uint8_t *bytes, size_t len)
{
	for (size_t at = OPTIONS; at < len; at += (size_t)bytes[at + 1] * OPTION_UNIT) {
		if (at + 2 > len || !bytes[at + 1] ||
		    at + (size_t)bytes[at + 1] * OPTION_UNIT > len)
			return false;
		if (bytes[at] != mac_option_of(message->type))
			continue;
		message->mac = mr_mac_load(bytes + at + 2);
		if (bytes[at + 1] != 1 || !mr_mac_is_unicast(message->mac))
			return false;
	}
	return true;
}

/* RFC 4861 section 7.1. Fragments could hide these messages from a switch's filter (RFC 6980). */
static bool read_message(struct message *message, const struct mr_arrival *arrival)
{
	const struct mr_ip_header *header = &arrival->header;
	const uint8_t *bytes = mr_arrival_payload(arrival);
	size_t len = mr_arrival_payload_here(arrival);

	if (header->hop_limit != ON_LINK_HOP_LIMIT || header->fragmented || arrival->reassembled ||
	    len < OPTIONS || bytes[CODE])
		return false;
	*message = (struct message){
		.source = header->source,
		.destination = header->destination,
		.target = mr_addr_load(bytes + TARGET, true),
		.type = bytes[TYPE],
		.flags = bytes[FLAGS],
	};
	if (!mr_addr_is_v6(&message->target) || !mr_addr_is_unicast(&message->target) ||
	    !read_options(message, bytes, len))
		return false;
	if (message->type == ND_NEIGHBOR_ADVERT)
		return !(arrival->to_many && (message->flags & SOLICITED));

	struct mr_ip_addr group = mr_addr_solicited_node(&message->target);

	return !mr_ip_addr_is_any(&message->source) ||
	       (!message->mac && mr_ip_addr_equal(&message->destination, &group));
}

static void heed_solicitation(struct mr_ip *ip, const struct message *message,
			      struct mr_local *asked, uint64_t frame_mac)
{
	if (!mr_ip_addr_is_any(&message->source)) {
		advertise(ip, asked, &message->source, message->mac ? message->mac : frame_mac);
		mr_neighbour_heard(ip, asked->link, &message->source, message->mac,
				   MR_HEARD_CREATES | MR_HEARD_OVERRIDES);
	} else if (asked->optimistic) {
		mr_claim_contested(ip, asked, frame_mac);
	} else if (frame_mac != asked->mac) {
		mr_discovery_announce(ip, asked);
	}
}

static void heed(struct mr_ip *ip, struct mr_link *link, const struct message *message,
		 uint64_t frame_mac)
{
	struct mr_local *ours = mr_local_find(&ip->addresses, link, &message->target);

	if (message->type == ND_NEIGHBOR_SOLICIT) {
		if (ours)
			heed_solicitation(ip, message, ours, frame_mac);
	} else if (ours) {
		mr_claim_contested(ip, ours, frame_mac);
	} else {
		mr_neighbour_heard(ip, link, &message->target, message->mac,
				   (message->flags & SOLICITED ? MR_HEARD_SOLICITED : 0) |
					   (message->flags & OVERRIDE ? MR_HEARD_OVERRIDES : 0));
	}
}

void mr_discovery_receive(struct mr_ip *ip, const struct mr_arrival *arrival)
{
	uint64_t frame_mac =
		mr_mac_load(rte_pktmbuf_mtod_offset(arrival->m, void *, RTE_ETHER_ADDR_LEN));
	struct message message;

	if (!read_message(&message, arrival) || !mr_mac_is_unicast(frame_mac)) {
		mr_ip_drop(ip, arrival->m, MR_DROP_DISCOVERY);
		return;
	}
	if (!mr_ip_keep_on_master(ip, arrival->m))
		return;
	mr_ip_show_kernel(ip, arrival->m);
	heed(ip, arrival->link, &message, frame_mac);
	mr_claims_link_heard(ip, arrival->link);
	mr_frame_free(ip->frames, arrival->m);
}
