/* One worker's flows: connections and TIME-WAIT records, in fixed arrays under one table. */
#ifndef MR_STACK_FLOWS_H
#define MR_STACK_FLOWS_H

#include "channel/pipeline.h"
#include "stack/flow_table.h"
#include "tcp/time_wait.h"

/* The table finds keys by 32-bit counts of words. */
#define MR_MAX_CONNS_PER_WORKER (1u << 26)

struct mr_udp_flow {
	struct mr_flow_key key; /* of a bound port: the last peer written to */
	struct mr_path path;
	int error; /* to tell the handlers */
	struct mr_listener *listener; /* NULL when connected */
	struct mr_list link; /* among the loop's bound ports */
};

struct mr_conn {
	struct mr_pipeline pipeline;
	union {
		struct mr_flow_key key;
		struct mr_tcb tcb;
		struct mr_udp_flow udp;
	};
} __rte_cache_aligned;

struct mr_flows {
	struct mr_flow_table table;
	struct mr_conn *conns;
	uint32_t capacity, used;
	uint32_t touched; /* conns past here have never been used */
	struct mr_pipeline *freed;
	/* All last as long, so they end in the order they began. */
	struct mr_time_wait *waits;
	uint32_t wait_capacity, oldest_wait, wait_count;
};

size_t mr_flows_bytes(uint32_t capacity);
int mr_flows_init(struct mr_flows *flows, uint32_t capacity, int numa_node,
		  const uint64_t secret[4]);
void mr_flows_destroy(struct mr_flows *flows);

static inline struct mr_conn *mr_conn_of(const struct mr_pipeline *pipeline)
{
	return MR_CONTAINER_OF(pipeline, struct mr_conn, pipeline);
}

/* For a stored key. */
static inline bool mr_flows_is_wait(const struct mr_flows *flows, const struct mr_flow_key *key)
{
	return (const void *)key >= (const void *)flows->waits;
}

static inline bool mr_flows_is_full(const struct mr_flows *flows)
{
	return flows->used == flows->capacity;
}

/* For flows that are not full. The caller sets the rest after the key, and may set that again. */
struct mr_conn *mr_flows_add(struct mr_flows *flows, const struct mr_transport *transport,
			     const struct mr_flow_key *key, uint32_t hash);

/* Takes conn out of the table, if it is still there. */
void mr_flows_unlist(struct mr_flows *flows, struct mr_conn *conn);
void mr_flows_free(struct mr_flows *flows, struct mr_conn *conn);

/* Returns whether the oldest record had to make room. */
bool mr_flows_add_wait(struct mr_flows *flows, const struct mr_time_wait *wait);
void mr_flows_end_wait(struct mr_flows *flows, struct mr_time_wait *wait);

/* Ends up to most records that have had their time. Returns whether more are due. */
bool mr_flows_expire_waits(struct mr_flows *flows, uint32_t now_ms, unsigned most);

#endif
