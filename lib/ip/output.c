#include "ip/output.h"

#define MULTICAST_HOP_LIMIT 1 /* RFC 1112 section 6.1 */

/* Where a packet, or each of its fragments, goes once it has an IP header. */
struct exit {
	struct mr_hop hop;
	struct mr_neighbour *neighbour; /* NULL for broadcast and multicast */
};

struct rte_mbuf *mr_output_new(struct mr_ip *ip, uint16_t len)
{
	struct rte_mbuf *m = mr_frame_new(ip->frames);
	char *bytes = m ? rte_pktmbuf_append(m, len) : NULL;

	if (bytes) {
		memset(bytes, 0, len);
		return m;
	}
	mr_count(ip->counters, MR_DROP_NO_BUFFER);
	rte_pktmbuf_free(m);
	return NULL;
}

bool mr_output_append(struct mr_ip *ip, struct rte_mbuf *m, const uint8_t *bytes, size_t len)
{
	struct rte_mbuf *last = rte_pktmbuf_lastseg(m);

	while (len) {
		if (!rte_pktmbuf_tailroom(last)) {
			last = last->next = mr_frame_new(ip->frames);
			if (!last)
				return false;
			m->nb_segs++;
		}

		size_t count = RTE_MIN(len, (size_t)rte_pktmbuf_tailroom(last));

		memcpy(rte_pktmbuf_mtod_offset(last, void *, last->data_len), bytes, count);
		last->data_len += count;
		m->pkt_len += count;
		bytes += count;
		len -= count;
	}
	return true;
}

void mr_output_wrap(struct rte_mbuf *m, const struct mr_envelope *envelope)
{
	struct mr_ip_fields fields = envelope->fields;

	fields.payload_len = m->pkt_len;
	if (mr_addr_is_v6(&envelope->destination))
		mr_ipv6_write(mr_output_prepend(m, MR_IPV6_LEN), &envelope->source,
			      &envelope->destination, fields);
	else
		mr_ipv4_write(mr_output_prepend(m, MR_IPV4_LEN), mr_addr_v4(&envelope->source),
			      mr_addr_v4(&envelope->destination), fields);
}

void mr_output_frame(struct mr_ip *ip, struct mr_tx_queue *tx, const struct mr_ethernet *ethernet,
		     uint16_t type, struct rte_mbuf *m)
{
	uint8_t *payload = rte_pktmbuf_mtod(m, uint8_t *);
	uint16_t start = mr_load16(payload);

	mr_ethernet_write(payload, ethernet, type);
	mr_store16(payload, start);
	mr_output_prepend(m, ethernet->len);
	mr_tx_queue_push(tx, m, ip->counters);
}

void mr_output_to_mac(struct mr_ip *ip, const struct mr_link *link, uint64_t mac, uint16_t type,
		      struct rte_mbuf *m)
{
	struct mr_ethernet ethernet = mr_ethernet_make(mac, link->mac, link->vlan);

	mr_output_frame(ip, link->tx, &ethernet, type, m);
}

static void leave(struct mr_ip *ip, const struct exit *exit, const struct mr_envelope *envelope,
		  struct rte_mbuf *m)
{
	struct mr_neighbour *neighbour = exit->neighbour;
	uint16_t type = mr_ether_type(mr_addr_is_v6(&envelope->destination));

	mr_output_wrap(m, envelope);
	if (!neighbour)
		mr_output_to_mac(ip, exit->hop.link, mr_mac_of_many(&exit->hop.addr), type, m);
	else if (neighbour->mac)
		mr_output_frame(ip, neighbour->tx, &neighbour->ethernet, type, m);
	else
		mr_waiting_add(ip, &neighbour->waiting, m);
}

/*
 * Counts up from a secret start for each pair of addresses (RFC 7739 section 5.3). The loops take
 * turns, so that no two use the same number (RFC 6864 section 4.3).
 */
static uint32_t next_id(struct mr_ip *ip, const struct mr_envelope *envelope)
{
	uint64_t hash = mr_ip_secret_hash(ip, MR_HASH_IDS, &envelope->source,
					  &envelope->destination, envelope->fields.protocol);
	uint32_t range = mr_addr_is_v6(&envelope->destination) ? UINT32_MAX : UINT16_MAX;
	uint32_t turn = ip->id_counters[hash % MR_ID_COUNTERS]++ % (range / ip->loop_count);

	return (hash >> 32) + turn * ip->loop_count + ip->loop;
}

/* Walks a chain's bytes. */
struct reader {
	const struct rte_mbuf *m;
	size_t at;
};

static struct rte_mbuf *copy_piece(struct mr_ip *ip, struct reader *reader, size_t len)
{
	struct rte_mbuf *piece = mr_frame_new(ip->frames);

	while (piece && len) {
		while (reader->at == reader->m->data_len)
			*reader = (struct reader){ reader->m->next, 0 };

		size_t count = RTE_MIN(len, reader->m->data_len - reader->at);

		if (!mr_output_append(ip, piece,
				      rte_pktmbuf_mtod_offset(reader->m, uint8_t *, reader->at),
				      count)) {
			rte_pktmbuf_free(piece);
			return NULL;
		}
		reader->at += count;
		len -= count;
	}
	return piece;
}

static void mark_fragment(struct mr_envelope *envelope, struct rte_mbuf *piece, uint32_t id,
			  uint16_t offset, bool more)
{
	if (!mr_addr_is_v6(&envelope->destination)) {
		envelope->fields.id = id;
		envelope->fields.fragment = offset / 8 | (more ? MR_IPV4_MORE_FRAGMENTS : 0);
		return;
	}

	uint8_t *header = mr_output_prepend(piece, MR_IPV6_FRAGMENT_LEN);

	mr_store16(header, envelope->fields.protocol);
	mr_put16(header + 2, offset | more);
	mr_put32(header + 4, id);
	envelope->fields.protocol = IPPROTO_FRAGMENT;
}

static int send_fragments(struct mr_ip *ip, const struct exit *exit,
			  const struct mr_envelope *whole, struct rte_mbuf *m, uint16_t mtu)
{
	bool v6 = mr_addr_is_v6(&whole->destination);
	uint32_t room = (mtu - (v6 ? MR_IPV6_LEN + MR_IPV6_FRAGMENT_LEN : MR_IPV4_LEN)) & ~7;
	struct reader reader = { m, 0 };

	if (m->pkt_len > (v6 ? UINT16_MAX : UINT16_MAX - MR_IPV4_LEN)) {
		mr_ip_drop(ip, m, MR_DROP_TOO_LONG);
		return -EMSGSIZE;
	}

	uint32_t id = next_id(ip, whole);

	for (uint32_t offset = 0; offset < m->pkt_len; offset += room) {
		struct rte_mbuf *piece =
			copy_piece(ip, &reader, RTE_MIN(room, m->pkt_len - offset));
		struct mr_envelope envelope = *whole;

		if (!piece) {
			mr_ip_drop(ip, m, MR_DROP_NO_BUFFER);
			return -ENOBUFS;
		}
		mark_fragment(&envelope, piece, id, offset, offset + room < m->pkt_len);
		leave(ip, exit, &envelope, piece);
		mr_count(ip->counters, MR_FRAGMENTS_SENT);
	}
	mr_frame_free(ip->frames, m);
	return 0;
}

static int send_by(struct mr_ip *ip, const struct exit *exit, struct mr_envelope *envelope,
		   struct rte_mbuf *m)
{
	bool v6 = mr_addr_is_v6(&envelope->destination);
	uint8_t protocol = envelope->fields.protocol;
	uint16_t mtu = mr_path_mtu(ip, exit->hop.link, &envelope->destination);

	if (protocol != IPPROTO_TCP && m->pkt_len + mr_ip_header_len(v6) > mtu)
		return send_fragments(ip, exit, envelope, m, mtu);
	/* Only where an error about the size would come back, and would be heeded. */
	if (protocol == IPPROTO_TCP ||
	    (protocol == IPPROTO_UDP && !exit->hop.to_many && mtu > MR_IPV4_MTU_FLOOR))
		envelope->fields.fragment = MR_IPV4_DONT_FRAGMENT;
	else if (!v6)
		envelope->fields.id = next_id(ip, envelope);
	leave(ip, exit, envelope, m);
	return 0;
}

static int route_and_send(struct mr_ip *ip, const struct mr_local *source,
			  struct mr_envelope *envelope, struct mr_path *path, struct rte_mbuf *m)
{
	struct exit exit = { 0 };

	path->ticket = 0;
	if (!mr_route(ip, source, &envelope->destination, &exit.hop) ||
	    (exit.hop.to_many && envelope->fields.protocol != IPPROTO_UDP)) {
		mr_ip_drop(ip, m, MR_DROP_NO_ROUTE);
		return -ENETUNREACH;
	}
	envelope->source = source->addr;
	envelope->fields.hop_limit =
		mr_addr_is_multicast(&envelope->destination) ? MULTICAST_HOP_LIMIT : MR_HOP_LIMIT;
	if (exit.hop.to_many)
		return send_by(ip, &exit, envelope, m);
	exit.neighbour = mr_neighbour_use(ip, exit.hop.link, &exit.hop.addr);
	if (!exit.neighbour) {
		mr_ip_drop(ip, m, MR_DROP_NO_NEIGHBOUR);
		return -ENOBUFS;
	}
	if (exit.neighbour->mac)
		path->ticket = exit.neighbour->ticket;
	return send_by(ip, &exit, envelope, m);
}

void mr_output_routed(struct mr_ip *ip, const struct mr_local *source,
		      const struct mr_ip_addr *destination, uint8_t protocol, struct rte_mbuf *m)
{
	struct mr_envelope envelope = { .destination = *destination, .fields.protocol = protocol };
	struct mr_path path;

	route_and_send(ip, source, &envelope, &path, m);
}

static __rte_always_inline struct mr_recent_path *recent_path(struct mr_ip *ip,
							      const struct mr_flow_key *key)
{
	uint64_t mixed = (key->remote.words[1] + key->local) * UINT64_C(0x9e3779b97f4a7c15);

	return &ip->recent_paths[mixed >> 56];
}

static __rte_noinline int send_without_ticket(struct mr_ip *ip, const struct mr_flow_key *key,
					      struct mr_path *path, struct rte_mbuf *m,
					      enum mr_ecn ecn)
{
	struct mr_envelope envelope = {
		.destination = key->remote,
		.fields = { .protocol = key->protocol, .ecn = ecn },
	};
	/* The key may live in m's private area. */
	struct mr_recent_path *place = recent_path(ip, key);
	uint16_t local = key->local;
	int result = route_and_send(ip, &ip->addresses.locals[local], &envelope, path, m);

	*place = (struct mr_recent_path){ envelope.destination, path->ticket, local };
	return result;
}

static __rte_always_inline const struct mr_neighbour *holder_of(const struct mr_ip *ip,
								uint32_t ticket)
{
	return &ip->neighbours.slots[ticket & MR_TICKET_SLOT_MASK];
}

static __rte_always_inline bool borrow_ticket(struct mr_ip *ip, const struct mr_flow_key *key,
					      struct mr_path *path)
{
	const struct mr_recent_path *recent = recent_path(ip, key);

	if (!mr_ip_addr_equal(&recent->remote, &key->remote) || recent->local != key->local)
		return false;
	path->ticket = recent->ticket;
	return holder_of(ip, recent->ticket)->open_ticket == recent->ticket;
}

int mr_ip_send(struct mr_ip *ip, const struct mr_flow_key *key, struct mr_path *path,
	       struct rte_mbuf *m, enum mr_ecn ecn)
{
	/* No address in ::/64 but a mapped one ever gets a ticket. */
	bool v6 = key->remote.words[0];
	uint32_t len = m->pkt_len;

	if (unlikely(holder_of(ip, path->ticket)->open_ticket != path->ticket &&
		     !borrow_ticket(ip, key, path)) ||
	    unlikely(key->protocol == IPPROTO_UDP && len > ip->safe_payload[v6]))
		return send_without_ticket(ip, key, path, m, ecn);

	const struct mr_neighbour *neighbour = holder_of(ip, path->ticket);
	const struct mr_ip_addr *source = &ip->addresses.locals[key->local].addr;
	uint8_t *transport = rte_pktmbuf_mtod(m, uint8_t *);
	const struct mr_ip_fields fields = {
		.payload_len = len,
		.protocol = key->protocol,
		.hop_limit = MR_HOP_LIMIT,
		.ecn = ecn,
		.fragment = MR_IPV4_DONT_FRAGMENT,
	};

	if (v6) {
		mr_output_prepend(m, neighbour->ethernet.len + MR_IPV6_LEN);
		mr_ethernet_write(transport - MR_IPV6_LEN, &neighbour->ethernet,
				  RTE_ETHER_TYPE_IPV6);
		mr_ipv6_write(transport - MR_IPV6_LEN, source, &key->remote, fields);
	} else {
		mr_output_prepend(m, neighbour->ethernet.len + MR_IPV4_LEN);
		mr_ethernet_write(transport - MR_IPV4_LEN, &neighbour->ethernet,
				  RTE_ETHER_TYPE_IPV4);
		mr_ipv4_write(transport - MR_IPV4_LEN, mr_addr_v4(source), mr_addr_v4(&key->remote),
			      fields);
	}
	mr_tx_queue_push(neighbour->tx, m, ip->counters);
	return 0;
}
