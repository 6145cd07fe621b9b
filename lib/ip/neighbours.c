#include <stdlib.h>

#include "ip/arp.h"
#include "ip/discovery.h"
#include "ip/notes.h"

#define CLOSED UINT32_MAX /* names no slot, so it equals no ticket */

/* RFC 4861 section 10. */
#define REACHABLE_NS (30 * MR_NS_PER_SEC)
#define DELAY_NS (5 * MR_NS_PER_SEC)
#define SOLICIT_NS MR_NS_PER_SEC
#define SOLICITS 3

#define UNUSED_NS (60 * MR_NS_PER_SEC)
#define COPY_NS (5 * MR_NS_PER_SEC)
#define ASK_NS (100 * MR_NS_PER_MS)
#define ASKS 50 /* outlasts the master's solicitations */
#define SOLICITS_PER_SEC 10000
#define SWEEP_NS (10 * MR_NS_PER_MS) /* the least time between two walks of the table */

static uint16_t slot_of(const struct mr_neighbour *neighbour)
{
	return neighbour->ticket & MR_TICKET_SLOT_MASK;
}

static unsigned bucket_of(const struct mr_ip *ip, const struct mr_ip_addr *addr)
{
	return mr_ip_table_hash(ip, addr) % MR_MAX_NEIGHBOURS;
}

struct mr_neighbour *mr_neighbour_find(const struct mr_ip *ip, const struct mr_link *link,
				       const struct mr_ip_addr *addr)
{
	for (uint16_t slot = ip->neighbours.buckets[bucket_of(ip, addr)]; slot;) {
		struct mr_neighbour *neighbour = &ip->neighbours.slots[slot];

		if (neighbour->link == link && mr_ip_addr_equal(&neighbour->addr, addr))
			return neighbour;
		slot = neighbour->next_in_bucket;
	}
	return NULL;
}

/* Forged sources make doubtful entries, and so push out only each other. */
static void rank(struct mr_ip *ip, struct mr_neighbour *neighbour)
{
	mr_list_remove(&neighbour->eviction);
	if (neighbour->gateway || neighbour->state == MR_PERMANENT)
		return;
	if (neighbour->confirmed && neighbour->state != MR_STALE)
		mr_list_append(&ip->neighbours.busy, &neighbour->eviction);
	else if (neighbour->used && neighbour->mac)
		mr_list_append(&ip->neighbours.plausible, &neighbour->eviction);
	else
		mr_list_append(&ip->neighbours.doubtful, &neighbour->eviction);
}

static void enter(struct mr_ip *ip, struct mr_neighbour *neighbour, enum mr_neighbour_state state,
		  uint64_t for_ns)
{
	bool was_stale = neighbour->state == MR_STALE;

	if (neighbour->state != state)
		neighbour->tries = 0;
	neighbour->state = state;
	if (was_stale != (state == MR_STALE))
		rank(ip, neighbour);
	neighbour->open_ticket =
		state == MR_INCOMPLETE || state == MR_STALE ? CLOSED : neighbour->ticket;
	neighbour->deadline_ns = ip->now_ns + for_ns;
	mr_ip_wake(ip, MR_TIMER_NEIGHBOURS, neighbour->deadline_ns);
}

static void void_ticket(struct mr_neighbour *neighbour)
{
	neighbour->ticket += MR_TICKET_SLOT_MASK + 1;
	if (neighbour->open_ticket != CLOSED)
		neighbour->open_ticket = neighbour->ticket;
}

static void forget(struct mr_ip *ip, struct mr_neighbour *neighbour)
{
	uint16_t *place = &ip->neighbours.buckets[bucket_of(ip, &neighbour->addr)];

	while (*place != slot_of(neighbour))
		place = &ip->neighbours.slots[*place].next_in_bucket;
	*place = neighbour->next_in_bucket;
	mr_waiting_drop(ip, &neighbour->waiting);
	ip->neighbours.permanent_count -= neighbour->state == MR_PERMANENT;
	neighbour->state = MR_FREE;
	neighbour->open_ticket = CLOSED;
	/* Only a ticket that was handed out spends a generation, so floods do not wrap them. */
	if (neighbour->used && neighbour->mac)
		void_ticket(neighbour);
	mr_list_remove(&neighbour->eviction);
	mr_list_append(&ip->neighbours.free, &neighbour->eviction);
}

static struct mr_neighbour *first_of(const struct mr_list *list)
{
	return mr_list_is_empty(list) ? NULL
				      : MR_CONTAINER_OF(list->next, struct mr_neighbour, eviction);
}

static struct mr_neighbour *take_slot(struct mr_ip *ip, bool for_gateway)
{
	struct mr_neighbours *table = &ip->neighbours;
	struct mr_neighbour *neighbour = first_of(&table->free);

	if (!neighbour && table->slot_count <= MR_MAX_NEIGHBOURS) {
		neighbour = &table->slots[table->slot_count];
		neighbour->ticket = table->slot_count++;
		return neighbour;
	}
	if (!neighbour) {
		neighbour = first_of(mr_list_is_empty(&table->doubtful) ? &table->plausible
									: &table->doubtful);
		if (!neighbour && for_gateway)
			neighbour = first_of(&table->busy);
		if (!neighbour)
			return NULL;
		mr_count(ip->counters, MR_NEIGHBOURS_EVICTED);
		forget(ip, neighbour);
	}
	mr_list_remove(&neighbour->eviction);
	return neighbour;
}

static struct mr_neighbour *create(struct mr_ip *ip, struct mr_link *link,
				   const struct mr_ip_addr *addr)
{
	bool gateway = mr_routes_is_gateway(&ip->routes, link, addr);
	struct mr_neighbour *neighbour = take_slot(ip, gateway);
	uint16_t *bucket = &ip->neighbours.buckets[bucket_of(ip, addr)];

	if (!neighbour)
		return NULL;
	*neighbour = (struct mr_neighbour){
		.open_ticket = CLOSED,
		.tx = link->tx,
		.addr = *addr,
		.link = link,
		.ticket = neighbour->ticket,
		.next_in_bucket = *bucket,
		.state = MR_INCOMPLETE,
		.gateway = gateway,
	};
	*bucket = slot_of(neighbour);
	mr_list_init(&neighbour->eviction);
	rank(ip, neighbour);
	return neighbour;
}

static void post(struct mr_ip *ip, unsigned loop, const struct mr_neighbour *neighbour,
		 enum mr_note_kind kind)
{
	const struct mr_note note = {
		.kind = kind,
		.addr = neighbour->addr,
		.index = neighbour->link->index,
		.mac = neighbour->mac,
		.flag = neighbour->confirmed,
	};

	mr_note_post(ip, loop, &note);
}

static void tell_askers(struct mr_ip *ip, const struct mr_neighbour *neighbour,
			enum mr_note_kind kind)
{
	for (unsigned loop = 1; loop < ip->loop_count; loop++)
		if (neighbour->askers[loop / 64] >> loop % 64 & 1)
			post(ip, loop, neighbour, kind);
}

static bool may_solicit(struct mr_ip *ip, const struct mr_neighbour *neighbour)
{
	return neighbour->mac || neighbour->gateway ||
	       mr_rate_limit_take(&ip->neighbours.solicit_limit, ip->now_ns, SOLICITS_PER_SEC,
				  MR_MAX_NEIGHBOURS);
}

/* Asks once, as MR_INCOMPLETE or MR_PROBE. */
static void ask(struct mr_ip *ip, struct mr_neighbour *neighbour, enum mr_neighbour_state state)
{
	if (!mr_ip_is_master(ip)) {
		enter(ip, neighbour, state, ASK_NS);
		neighbour->tries++;
		post(ip, MR_MASTER, neighbour, MR_NOTE_NEIGHBOUR_WANTED);
		return;
	}

	const struct mr_ip_addr *addr = &neighbour->addr;
	const struct mr_local *local = mr_local_choose(&ip->addresses, neighbour->link, addr, addr);

	/* An optimistic address must not solicit (RFC 4429 section 3.2), but is soon settled. */
	if (local && local->optimistic) {
		enter(ip, neighbour, state, ASK_NS);
		return;
	}
	enter(ip, neighbour, state, SOLICIT_NS);
	neighbour->tries++;
	if (!local || !may_solicit(ip, neighbour))
		return;
	if (mr_addr_is_v6(addr))
		mr_discovery_solicit(ip, local, addr, neighbour->mac);
	else
		mr_arp_request(ip, local, addr, neighbour->mac);
}

static void note_use(struct mr_ip *ip, struct mr_neighbour *neighbour)
{
	if (!neighbour->used) {
		neighbour->used = true;
		rank(ip, neighbour);
	}
	if (neighbour->state != MR_STALE)
		return;
	if (mr_ip_is_master(ip))
		enter(ip, neighbour, MR_DELAY, DELAY_NS);
	else
		ask(ip, neighbour, MR_PROBE);
}

struct mr_neighbour *mr_neighbour_use(struct mr_ip *ip, struct mr_link *link,
				      const struct mr_ip_addr *addr)
{
	struct mr_neighbour *neighbour = mr_neighbour_find(ip, link, addr);

	if (neighbour) {
		note_use(ip, neighbour);
		return neighbour;
	}
	neighbour = create(ip, link, addr);
	if (neighbour) {
		neighbour->used = true;
		ask(ip, neighbour, MR_INCOMPLETE);
	}
	return neighbour;
}

static void learn(struct mr_ip *ip, struct mr_neighbour *neighbour, uint64_t mac, bool confirmed)
{
	neighbour->mac = mac;
	neighbour->confirmed |= confirmed;
	neighbour->ethernet = mr_ethernet_make(mac, neighbour->link->mac, neighbour->link->vlan);
	rank(ip, neighbour);
	tell_askers(ip, neighbour, MR_NOTE_NEIGHBOUR_FOUND);
	mr_waiting_release(ip, &neighbour->waiting, &neighbour->ethernet, neighbour->tx);
}

/* RFC 4861 sections 7.2.3 and 7.2.5. */
void mr_neighbour_heard(struct mr_ip *ip, struct mr_link *link, const struct mr_ip_addr *addr,
			uint64_t mac, unsigned powers)
{
	struct mr_neighbour *neighbour = mr_neighbour_find(ip, link, addr);

	if (!neighbour && mac && (powers & MR_HEARD_CREATES))
		neighbour = create(ip, link, addr);
	if (!neighbour || (!mac && !neighbour->mac) || neighbour->state == MR_PERMANENT)
		return;

	bool was_awaited = neighbour->state == MR_INCOMPLETE && neighbour->used;
	bool solicited = (powers & MR_HEARD_SOLICITED) && neighbour->used;
	bool differs = mac && mac != neighbour->mac;

	if (differs && neighbour->mac && !(powers & MR_HEARD_OVERRIDES)) {
		if (neighbour->state == MR_REACHABLE)
			enter(ip, neighbour, MR_STALE, UNUSED_NS);
		return;
	}
	if (solicited)
		enter(ip, neighbour, MR_REACHABLE,
		      REACHABLE_NS / 2 + mr_ip_random_ns(ip, REACHABLE_NS));
	else if (was_awaited)
		enter(ip, neighbour, MR_DELAY, DELAY_NS);
	else if (differs)
		enter(ip, neighbour, MR_STALE, UNUSED_NS);
	else
		return;
	learn(ip, neighbour, mac ? mac : neighbour->mac, solicited);
}

bool mr_neighbours_have_room(const struct mr_neighbours *neighbours)
{
	return neighbours->slot_count <= MR_MAX_NEIGHBOURS || first_of(&neighbours->free) ||
	       first_of(&neighbours->doubtful) || first_of(&neighbours->plausible);
}

void mr_neighbour_promote(struct mr_ip *ip, const struct mr_link *link,
			  const struct mr_ip_addr *addr)
{
	struct mr_neighbour *neighbour = mr_neighbour_find(ip, link, addr);

	if (!neighbour)
		return;
	neighbour->gateway = true;
	rank(ip, neighbour);
}

void mr_neighbour_pin(struct mr_ip *ip, struct mr_link *link, const struct mr_ip_addr *addr,
		      uint64_t mac)
{
	struct mr_neighbour *neighbour = mr_neighbour_find(ip, link, addr);

	if (!neighbour)
		neighbour = create(ip, link, addr);
	if (!neighbour)
		return;
	ip->neighbours.permanent_count += neighbour->state != MR_PERMANENT;
	enter(ip, neighbour, MR_PERMANENT, MR_NEVER - ip->now_ns);
	learn(ip, neighbour, mac, true);
}

void mr_neighbour_delete(struct mr_ip *ip, struct mr_neighbour *neighbour)
{
	/* The flows that are told may send again at once, so the entry goes first. */
	struct rte_mbuf *packets[MR_MAX_WAITING_EACH];
	unsigned count = mr_waiting_take(ip, &neighbour->waiting, packets);

	tell_askers(ip, neighbour, MR_NOTE_NEIGHBOUR_LOST);
	forget(ip, neighbour);
	mr_waiting_fail(ip, packets, count);
}

void mr_neighbours_take_question(struct mr_ip *ip, unsigned from_loop, const struct mr_note *note)
{
	struct mr_neighbour *neighbour =
		mr_neighbour_use(ip, &ip->addresses.links[note->index], &note->addr);

	if (!neighbour)
		return;
	neighbour->askers[from_loop / 64] |= UINT64_C(1) << from_loop % 64;
	if (neighbour->mac)
		post(ip, from_loop, neighbour, MR_NOTE_NEIGHBOUR_FOUND);
}

void mr_neighbours_take_answer(struct mr_ip *ip, const struct mr_note *note)
{
	struct mr_neighbour *neighbour =
		mr_neighbour_find(ip, &ip->addresses.links[note->index], &note->addr);

	if (!neighbour)
		return;
	if (note->kind == MR_NOTE_NEIGHBOUR_LOST) {
		mr_neighbour_delete(ip, neighbour);
		return;
	}
	enter(ip, neighbour, MR_REACHABLE, COPY_NS);
	learn(ip, neighbour, note->mac, note->flag);
}

static void time_out(struct mr_ip *ip, struct mr_neighbour *neighbour)
{
	if (neighbour->state == MR_REACHABLE)
		enter(ip, neighbour, MR_STALE, UNUSED_NS);
	else if (neighbour->state == MR_STALE)
		forget(ip, neighbour);
	else if (neighbour->state == MR_DELAY)
		ask(ip, neighbour, MR_PROBE);
	else if (neighbour->tries < (mr_ip_is_master(ip) ? SOLICITS : ASKS))
		ask(ip, neighbour, neighbour->state);
	else
		mr_neighbour_delete(ip, neighbour);
}

void mr_neighbours_run(struct mr_ip *ip)
{
	for (unsigned slot = 1; slot < ip->neighbours.slot_count; slot++) {
		struct mr_neighbour *neighbour = &ip->neighbours.slots[slot];

		if (neighbour->state == MR_FREE)
			continue;
		if (neighbour->deadline_ns <= ip->now_ns)
			time_out(ip, neighbour);
		else
			mr_ip_wake(ip, MR_TIMER_NEIGHBOURS,
				   RTE_MAX(neighbour->deadline_ns, ip->now_ns + SWEEP_NS));
	}
}

void mr_neighbours_void_tickets(struct mr_ip *ip)
{
	for (unsigned slot = 1; slot < ip->neighbours.slot_count; slot++)
		void_ticket(&ip->neighbours.slots[slot]);
}

int mr_neighbours_init(struct mr_neighbours *neighbours)
{
	/* The kernel places each page on the node of the loop that first uses it. */
	neighbours->slots = aligned_alloc(RTE_CACHE_LINE_SIZE,
					  (MR_MAX_NEIGHBOURS + 1) * sizeof(struct mr_neighbour));
	if (!neighbours->slots)
		return -ENOMEM;
	neighbours->slots[0].open_ticket = CLOSED;
	neighbours->slot_count = 1;
	mr_list_init(&neighbours->free);
	mr_list_init(&neighbours->doubtful);
	mr_list_init(&neighbours->plausible);
	mr_list_init(&neighbours->busy);
	return 0;
}

void mr_neighbours_free(struct mr_ip *ip)
{
	for (unsigned slot = 1; slot < ip->neighbours.slot_count; slot++)
		mr_waiting_drop(ip, &ip->neighbours.slots[slot].waiting);
	free(ip->neighbours.slots);
}
