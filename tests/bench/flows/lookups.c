/*
 * Finds connections in bursts, by the flow table or by rte_hash, and then touches each as a packet
 * would. Prints millions of lookups a second, and the table's bytes for each flow.
 *
 *     lookups <EAL args> -- table|rte_hash|rte_hash-keyed FLOWS SECONDS
 */
#include <netinet/in.h>
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_hash.h>
#include <rte_malloc.h>

#include "base/random.h"
#include "stack/flows.h"
#include "wire/address_kinds.h"

#define BURST RTE_HASH_LOOKUP_BULK_MAX

static struct mr_flow_table table;
static struct rte_hash *hash_table;
static struct mr_conn *conns;

static struct mr_flow_key key_of(uint32_t flow)
{
	return (struct mr_flow_key){
		.remote = mr_addr_from_v4(rte_cpu_to_be_32(0x0a000001 + (flow >> 15 << 8))),
		.remote_port = rte_cpu_to_be_16(32768 + flow % 32768),
		.local_port = RTE_BE16(7),
		.protocol = IPPROTO_TCP,
	};
}

/* In the stages of the receive path. */
static void find_by_table(const struct mr_flow_key *keys, void **found)
{
	uint32_t hashes[BURST];

	for (unsigned i = 0; i < BURST; i++) {
		hashes[i] = mr_flow_hash(&table, &keys[i]);
		mr_flow_prefetch(&table, hashes[i]);
	}
	for (unsigned i = 0; i < BURST; i++) {
		found[i] = mr_flow_guess(&table, hashes[i]);
		rte_prefetch0(found[i]);
	}
	for (unsigned i = 0; i < BURST; i++)
		if (unlikely(!found[i] || !mr_flow_key_equal(found[i], &keys[i])))
			found[i] = mr_flow_find(&table, &keys[i], hashes[i]);
}

static void find_by_rte_hash(const struct mr_flow_key *keys, void **found)
{
	const void *places[BURST];
	uint64_t hits;

	for (unsigned i = 0; i < BURST; i++)
		places[i] = &keys[i];
	rte_hash_lookup_bulk_data(hash_table, places, BURST, &hits, found);
	for (unsigned i = 0; i < BURST; i++)
		rte_prefetch0(found[i]);
}

static uint32_t keyed_hash(const void *key, uint32_t len __rte_unused, uint32_t seed __rte_unused)
{
	return mr_flow_hash(&table, key);
}

static bool fill_table(uint32_t flows)
{
	table.slot_count = mr_flow_table_slots_for(flows);
	table.slots = rte_zmalloc(NULL, table.slot_count * sizeof(*table.slots), 0);
	table.base = (uint64_t *)conns;
	for (uint32_t i = 0; table.slots && i < flows; i++)
		mr_flow_insert(&table, &conns[i].key, mr_flow_hash(&table, &conns[i].key));
	return table.slots;
}

/* Without a function it uses CRC32, for which tuples can be chosen to collide. */
static bool fill_rte_hash(uint32_t flows, rte_hash_function function)
{
	const struct rte_hash_parameters parameters = {
		.name = "flows",
		.entries = flows,
		.key_len = sizeof(struct mr_flow_key),
		.hash_func = function,
		/* Otherwise it may refuse a flow before it is full. */
		.extra_flag = RTE_HASH_EXTRA_FLAGS_EXT_TABLE,
	};

	hash_table = rte_hash_create(&parameters);
	for (uint32_t i = 0; hash_table && i < flows; i++)
		if (rte_hash_add_key_data(hash_table, &conns[i].key, &conns[i].key) < 0)
			return false;
	return hash_table;
}

static size_t heap_bytes(void)
{
	struct rte_malloc_socket_stats stats = { 0 };

	rte_malloc_get_socket_stats(rte_socket_id(), &stats);
	return stats.heap_allocsz_bytes;
}

/* Returns lookups a second, or 0 if one was wrong. */
static double measure(void (*find)(const struct mr_flow_key *, void **), uint32_t flows,
		      double seconds)
{
	uint64_t start = rte_rdtsc(), cycles = (uint64_t)(seconds * (double)rte_get_tsc_hz());
	struct mr_random random = { 1 };
	uint64_t bursts = 0;

	for (; bursts % 256 || rte_rdtsc() - start < cycles; bursts++) {
		struct mr_flow_key keys[BURST];
		uint32_t wanted[BURST];
		void *found[BURST] = { 0 };

		for (unsigned i = 0; i < BURST; i++) {
			wanted[i] = mr_random_below(&random, flows);
			keys[i] = key_of(wanted[i]);
		}
		find(keys, found);
		for (unsigned i = 0; i < BURST; i++) {
			if (found[i] != &conns[wanted[i]].key)
				return 0;
			((struct mr_tcb *)found[i])->snd_una++;
		}
	}
	return (double)bursts * BURST * (double)rte_get_tsc_hz() / (double)(rte_rdtsc() - start);
}

static int complain(const char *text)
{
	fprintf(stderr, "lookups: %s\n", text);
	return 1;
}

int main(int argc, char **argv)
{
	struct mr_random random = { 2 };
	int taken = rte_eal_init(argc, argv);

	if (taken < 0 || argc - taken != 4)
		return complain("give <EAL args> -- table|rte_hash|rte_hash-keyed FLOWS SECONDS");
	argv += taken;

	bool is_ours = strcmp(argv[1], "table") == 0;
	bool is_keyed = strcmp(argv[1], "rte_hash-keyed") == 0;
	uint32_t flows = strtoul(argv[2], NULL, 10);

	conns = rte_zmalloc(NULL, flows * sizeof(*conns), 0);
	if (!conns)
		return complain("no memory for the connections; raise -m");
	for (uint32_t i = 0; i < flows; i++)
		conns[i].key = key_of(i);
	for (size_t i = 0; i < RTE_DIM(table.secret); i++)
		table.secret[i] = mr_random_next(&random);

	size_t before = heap_bytes();

	if (!(is_ours ? fill_table(flows) : fill_rte_hash(flows, is_keyed ? keyed_hash : NULL)))
		return complain("no memory for the table; raise -m");

	double rate =
		measure(is_ours ? find_by_table : find_by_rte_hash, flows, strtod(argv[3], NULL));

	if (rate == 0)
		return complain("a lookup found the wrong connection");
	printf("%f %f\n", rate / 1e6, (double)(heap_bytes() - before) / flows);
	return rte_eal_cleanup() != 0;
}
