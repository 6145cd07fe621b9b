#include <stdlib.h>

#include "ip/icmp.h"
#include "ip/output.h"

#define LIFETIME_NS (60 * MR_NS_PER_SEC)

/* A fragment's frame, without padding. */
struct piece {
	struct piece *next;
	uint32_t start, end; /* in the datagram's payload */
	uint32_t data_at;
	uint8_t frame[];
};

struct mr_partial {
	struct mr_list age;
	struct mr_partial *next_in_bucket, **bucket;
	uint64_t expires_ns;
	uint32_t serial;
	/* Of the fragment at offset 0 once it is here, and until then of any. Its m is NULL. */
	struct mr_arrival head;
	struct piece *first, *last;
	unsigned piece_count;
	uint32_t held_len, total_len; /* the total is 0 until the last fragment is here */
	uint8_t ecn_seen; /* a bit for each code point */
};

enum verdict { KEPT, REPEATED, CONFLICTING, NO_MEMORY };

static size_t size_of(const struct piece *piece)
{
	return sizeof(*piece) + piece->data_at + (piece->end - piece->start);
}

static void release(struct mr_reassembly *table, struct mr_partial *partial)
{
	struct mr_partial **place = partial->bucket;

	while (*place != partial)
		place = &(*place)->next_in_bucket;
	*place = partial->next_in_bucket;
	for (struct piece *piece = partial->first, *next; piece; piece = next) {
		next = piece->next;
		table->bytes -= size_of(piece);
		free(piece);
	}
	mr_list_remove(&partial->age);
	free(partial);
}

static void abandon(struct mr_ip *ip, struct mr_partial *partial, enum mr_counter reason)
{
	mr_count_by(ip->counters, reason, partial->piece_count);
	release(&ip->reassembly, partial);
}

static struct mr_partial *partial_of(struct mr_list *age)
{
	return MR_CONTAINER_OF(age, struct mr_partial, age);
}

/*
 * Counting the datagrams begun since, rather than those held, also clears out what a loss left
 * behind before a fast sender's 16-bit ids come round to it again (RFC 4963).
 */
static void make_room(struct mr_ip *ip, size_t bytes)
{
	struct mr_reassembly *table = &ip->reassembly;

	for (struct mr_list *age = table->oldest_first.next; age != &table->oldest_first;) {
		struct mr_partial *oldest = partial_of(age);

		if (table->bytes + bytes <= MR_MAX_REASSEMBLY_BYTES &&
		    table->begun - oldest->serial <= MR_MAX_REASSEMBLIES)
			return;
		age = age->next;
		abandon(ip, oldest, MR_DROP_FRAGMENT_EVICTED);
	}
}

static bool belongs(const struct mr_arrival *a, const struct mr_arrival *b)
{
	return a->header.id == b->header.id && a->link == b->link &&
	       (a->header.v6 || a->header.protocol == b->header.protocol) &&
	       mr_ip_addr_equal(&a->header.source, &b->header.source) &&
	       mr_ip_addr_equal(&a->header.destination, &b->header.destination);
}

static struct mr_partial *find_or_begin(struct mr_ip *ip, const struct mr_arrival *arrival,
					uint32_t hash)
{
	struct mr_reassembly *table = &ip->reassembly;

	if (!table->buckets)
		table->buckets = calloc(MR_MAX_REASSEMBLIES, sizeof(*table->buckets));
	if (!table->buckets)
		return NULL;

	struct mr_partial **bucket = &table->buckets[hash % MR_MAX_REASSEMBLIES], *partial;

	for (partial = *bucket; partial; partial = partial->next_in_bucket)
		if (belongs(&partial->head, arrival))
			return partial;
	table->begun++;
	make_room(ip, 0);
	partial = malloc(sizeof(*partial));
	if (!partial)
		return NULL;
	*partial = (struct mr_partial){
		.next_in_bucket = *bucket,
		.bucket = bucket,
		.expires_ns = ip->now_ns + LIFETIME_NS,
		.serial = table->begun - 1,
		.head = *arrival,
	};
	partial->head.m = NULL;
	*bucket = partial;
	mr_list_append(&table->oldest_first, &partial->age);
	mr_ip_wake(ip, MR_TIMER_REASSEMBLY, partial->expires_ns);
	return partial;
}

static bool fits_the_end(const struct mr_partial *partial, uint32_t end, bool more)
{
	if (partial->total_len)
		return more ? end < partial->total_len : end == partial->total_len;
	return more || !partial->last || partial->last->end < end;
}

static struct piece *copy_fragment(const struct mr_arrival *arrival)
{
	size_t data_at = mr_arrival_payload_at(arrival), len = arrival->header.payload_len;
	struct piece *piece = malloc(sizeof(*piece) + data_at + len);

	if (!piece)
		return NULL;
	piece->start = arrival->header.fragment_offset;
	piece->end = piece->start + len;
	piece->data_at = data_at;
	memcpy(piece->frame, rte_pktmbuf_mtod(arrival->m, void *), data_at + len);
	return piece;
}

static void adopt_head(struct mr_partial *partial, const struct mr_arrival *arrival,
		       struct piece *piece)
{
	partial->head = *arrival;
	partial->head.m = NULL;
	partial->head.network = piece->frame + piece->data_at - arrival->header.len;
	partial->head.len = arrival->header.len + arrival->header.payload_len;
}

/* Any overlap but an exact repeat ends the datagram (RFC 5722), in IPv4 too. */
static enum verdict add(struct mr_reassembly *table, struct mr_partial *partial,
			const struct mr_arrival *arrival)
{
	const struct mr_ip_header *header = &arrival->header;
	uint32_t start = header->fragment_offset, end = start + header->payload_len;
	struct piece **place = &partial->first;

	if (!fits_the_end(partial, end, header->more_fragments))
		return CONFLICTING;
	if (partial->last && partial->last->end <= start)
		place = &partial->last->next;
	while (*place && (*place)->end <= start)
		place = &(*place)->next;

	struct piece *next = *place;

	if (next && next->start == start && next->end == end &&
	    !memcmp(next->frame + next->data_at, mr_arrival_payload(arrival), end - start))
		return REPEATED;
	if ((next && next->start < end) || partial->piece_count == MR_MAX_FRAGMENTS)
		return CONFLICTING;

	struct piece *piece = copy_fragment(arrival);

	if (!piece)
		return NO_MEMORY;
	piece->next = next;
	*place = piece;
	if (!next)
		partial->last = piece;
	if (!start)
		adopt_head(partial, arrival, piece);
	if (!header->more_fragments)
		partial->total_len = end;
	partial->piece_count++;
	partial->held_len += end - start;
	partial->ecn_seen |= 1 << header->ecn;
	table->bytes += size_of(piece);
	return KEPT;
}

/* Turns the first fragment's headers into the datagram's. Returns their length, or 0. */
static size_t rewrite_headers(struct mr_partial *partial)
{
	const struct mr_ip_header *header = &partial->head.header;
	uint8_t *bytes = partial->head.network;
	size_t cut = header->v6 ? MR_IPV6_FRAGMENT_LEN : 0;
	size_t len = header->len - cut + partial->total_len - (header->v6 ? MR_IPV6_LEN : 0);
	/* A congestion mark must survive, and cannot on a packet without ECN (RFC 3168 5.3). */
	uint8_t mark = partial->ecn_seen & 1 << MR_ECN_CE ? MR_ECN_CE : 0;

	if (len > UINT16_MAX || (mark && (partial->ecn_seen & 1 << MR_NOT_ECT)))
		return 0;
	if (header->v6) {
		bytes[1] |= mark << 4;
		bytes[header->fragment_named_at] = header->protocol;
		mr_put16(bytes + MR_IPV6_PAYLOAD_LEN, len);
	} else {
		bytes[1] |= mark;
		mr_put16(bytes + MR_IPV4_TOTAL_LEN, len);
		mr_put16(bytes + MR_IPV4_FRAGMENT, 0);
		mr_ipv4_seal(bytes);
	}
	return partial->first->data_at - cut;
}

static struct rte_mbuf *finish(struct mr_ip *ip, struct mr_partial *partial)
{
	size_t headers_len = rewrite_headers(partial);

	if (!headers_len) {
		abandon(ip, partial, MR_DROP_FRAGMENT);
		return NULL;
	}

	struct rte_mbuf *m = mr_frame_new(ip->frames);
	bool copied = m && mr_output_append(ip, m, partial->first->frame, headers_len);

	for (const struct piece *piece = partial->first; copied && piece; piece = piece->next)
		copied = mr_output_append(ip, m, piece->frame + piece->data_at,
					  piece->end - piece->start);
	if (!copied) {
		rte_pktmbuf_free(m);
		abandon(ip, partial, MR_DROP_NO_BUFFER);
		return NULL;
	}
	m->port = partial->head.link->port;
	mr_count(ip->counters, MR_REASSEMBLED);
	release(&ip->reassembly, partial);
	return m;
}

static bool is_sound(const struct mr_arrival *arrival)
{
	const struct mr_ip_header *header = &arrival->header;

	return header->payload_len && mr_arrival_payload_here(arrival) == header->payload_len &&
	       !(header->more_fragments && header->payload_len % 8) &&
	       header->fragment_offset + header->payload_len <= UINT16_MAX;
}

struct rte_mbuf *mr_reassemble(struct mr_ip *ip, const struct mr_arrival *arrival)
{
	const struct mr_ip_header *header = &arrival->header;

	if (!is_sound(arrival)) {
		mr_ip_drop(ip, arrival->m, MR_DROP_FRAGMENT);
		return NULL;
	}

	uint64_t hash = mr_ip_secret_hash(ip, MR_HASH_FRAGMENTS, &header->source,
					  &header->destination, header->id);
	unsigned loop = ip->loop_count > 1 ? 1 + (hash >> 32) % (ip->loop_count - 1) : ip->loop;

	if (loop != ip->loop) {
		ip->hooks.pass_frame(ip->hooks.arg, loop, arrival->m);
		return NULL;
	}
	make_room(ip, sizeof(struct piece) + arrival->m->data_len);

	struct mr_partial *partial = find_or_begin(ip, arrival, hash);
	enum verdict verdict = partial ? add(&ip->reassembly, partial, arrival) : NO_MEMORY;

	if (verdict != KEPT) {
		mr_ip_drop(ip, arrival->m,
			   verdict == NO_MEMORY ? MR_DROP_MEMORY_PRESSURE : MR_DROP_FRAGMENT);
		if (verdict == CONFLICTING)
			abandon(ip, partial, MR_DROP_FRAGMENT);
		return NULL;
	}
	mr_frame_free(ip->frames, arrival->m);
	return partial->held_len == partial->total_len ? finish(ip, partial) : NULL;
}

void mr_reassembly_run(struct mr_ip *ip)
{
	struct mr_list *list = &ip->reassembly.oldest_first;

	for (struct mr_list *age = list->next; age != list;) {
		struct mr_partial *oldest = partial_of(age);

		if (oldest->expires_ns > ip->now_ns) {
			mr_ip_wake(ip, MR_TIMER_REASSEMBLY, oldest->expires_ns);
			return;
		}
		age = age->next;
		if (oldest->first && !oldest->first->start)
			mr_icmp_complain(ip, &oldest->head, MR_COMPLAINT_REASSEMBLY);
		abandon(ip, oldest, MR_DROP_FRAGMENT_TIMEOUT);
	}
}

void mr_reassembly_free(struct mr_ip *ip)
{
	struct mr_list *list = &ip->reassembly.oldest_first;

	for (struct mr_list *age = list->next, *next; age != list; age = next) {
		next = age->next;
		release(&ip->reassembly, partial_of(age));
	}
	free(ip->reassembly.buckets);
}
