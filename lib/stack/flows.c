#include "stack/flows.h"

#include <errno.h>

#include <rte_malloc.h>

#define LEAST_WAITS 256

_Static_assert(sizeof(struct mr_conn) <= RTE_ALIGN_CEIL(320, RTE_CACHE_LINE_SIZE),
	       "an idle connection has 384 bytes, with its share of the table and of TIME-WAIT");

static uint32_t wait_capacity_for(uint32_t capacity)
{
	return RTE_MAX(capacity / 2, (uint32_t)LEAST_WAITS);
}

static uint32_t slot_count_for(uint32_t capacity)
{
	return mr_flow_table_slots_for(capacity + wait_capacity_for(capacity));
}

size_t mr_flows_bytes(uint32_t capacity)
{
	return capacity * sizeof(struct mr_conn) +
	       wait_capacity_for(capacity) * sizeof(struct mr_time_wait) +
	       slot_count_for(capacity) * sizeof(struct mr_flow_slot);
}

int mr_flows_init(struct mr_flows *flows, uint32_t capacity, int numa_node,
		  const uint64_t secret[4])
{
	struct mr_conn *conns = rte_zmalloc_socket("flows", mr_flows_bytes(capacity),
						   RTE_CACHE_LINE_SIZE, numa_node);

	if (!conns)
		return -ENOMEM;
	*flows = (struct mr_flows){
		.conns = conns,
		.capacity = capacity,
		.waits = (struct mr_time_wait *)(conns + capacity),
		.wait_capacity = wait_capacity_for(capacity),
		.table = { .base = (uint64_t *)conns - 1, .slot_count = slot_count_for(capacity) },
	};
	flows->table.slots = (struct mr_flow_slot *)(flows->waits + flows->wait_capacity);
	memcpy(flows->table.secret, secret, sizeof(flows->table.secret));
	return 0;
}

void mr_flows_destroy(struct mr_flows *flows)
{
	MR_UNPOISON(flows->conns, flows->touched * sizeof(*flows->conns));
	rte_free(flows->conns);
	*flows = (struct mr_flows){ 0 };
}

/* All but what a stale guess, the free list and a sweep read. */
#define POISONED_FROM (offsetof(struct mr_conn, key) + sizeof(struct mr_flow_key))

struct mr_conn *mr_flows_add(struct mr_flows *flows, const struct mr_transport *transport,
			     const struct mr_flow_key *key, uint32_t hash)
{
	struct mr_conn *conn =
		flows->freed ? mr_conn_of(flows->freed) : &flows->conns[flows->touched++];

	MR_UNPOISON(conn, sizeof(*conn));
	flows->freed = conn->pipeline.next_marked;
	flows->used++;
	mr_pipeline_init(&conn->pipeline, transport);
	conn->pipeline.transport_word = hash;
	conn->key = *key;
	mr_flow_insert(&flows->table, &conn->key, hash);
	return conn;
}

void mr_flows_unlist(struct mr_flows *flows, struct mr_conn *conn)
{
	if (conn->key.protocol)
		mr_flow_remove(&flows->table, &conn->key, conn->pipeline.transport_word);
}

void mr_flows_free(struct mr_flows *flows, struct mr_conn *conn)
{
	mr_flows_unlist(flows, conn);
	conn->pipeline.transport = NULL;
	conn->pipeline.next_marked = flows->freed;
	flows->freed = &conn->pipeline;
	flows->used--;
	MR_POISON((char *)conn + POISONED_FROM, sizeof(*conn) - POISONED_FROM);
}

void mr_flows_end_wait(struct mr_flows *flows, struct mr_time_wait *wait)
{
	if (wait->key.protocol)
		mr_flow_remove(&flows->table, &wait->key, mr_flow_hash(&flows->table, &wait->key));
}

static void drop_oldest_wait(struct mr_flows *flows)
{
	mr_flows_end_wait(flows, &flows->waits[flows->oldest_wait]);
	if (++flows->oldest_wait == flows->wait_capacity)
		flows->oldest_wait = 0;
	flows->wait_count--;
}

bool mr_flows_add_wait(struct mr_flows *flows, const struct mr_time_wait *wait)
{
	bool is_full = flows->wait_count == flows->wait_capacity;
	bool evicts = is_full && flows->waits[flows->oldest_wait].key.protocol;

	if (is_full)
		drop_oldest_wait(flows);

	struct mr_time_wait *stored =
		&flows->waits[(flows->oldest_wait + flows->wait_count++) % flows->wait_capacity];

	*stored = *wait;
	mr_flow_insert(&flows->table, &stored->key, mr_flow_hash(&flows->table, &stored->key));
	return evicts;
}

bool mr_flows_expire_waits(struct mr_flows *flows, uint32_t now_ms, unsigned most)
{
	while (flows->wait_count &&
	       now_ms - flows->waits[flows->oldest_wait].began_at_ms >= MR_TIME_WAIT_MS) {
		if (!most--)
			return true;
		drop_oldest_wait(flows);
	}
	return false;
}
