/* The flow table, with rte_hash as its oracle. */
#include "stack/flow_table.h"

#include <netinet/in.h>
#include <stdlib.h>

#include <rte_hash.h>

#include "support/check.h"
#include "support/eal.h"
#include "unit/stack/groups.h"

struct rig {
	struct mr_flow_table table;
	struct mr_flow_key *keys; /* the first is only the table's base */
};

static struct rig make_rig(uint32_t capacity, struct mr_random *random)
{
	struct rig rig = { .table.slot_count = mr_flow_table_slots_for(capacity),
			   .keys = calloc(capacity + 1, sizeof(*rig.keys)) };

	rig.table.slots = calloc(rig.table.slot_count, sizeof(*rig.table.slots));
	rig.table.base = (uint64_t *)rig.keys;
	for (size_t i = 0; i < RTE_DIM(rig.table.secret); i++)
		rig.table.secret[i] = mr_random_next(random);
	return rig;
}

static void free_rig(struct rig *rig)
{
	free(rig->table.slots);
	free(rig->keys);
}

/* Neighbouring numbers differ in one field, and every field has its turn. */
static struct mr_flow_key key_of(uint32_t number)
{
	return (struct mr_flow_key){
		.remote.words = { number >> 2 & 1, number >> 3 & 3 },
		.remote_port = number >> 6,
		.local_port = number >> 5 & 1,
		.local = number >> 1 & 1,
		.protocol = number & 1 ? IPPROTO_TCP : IPPROTO_UDP,
	};
}

/* Only the bits of mask are kept of each hash, so that equal ones can be made common. */
static void churn(uint32_t capacity, uint32_t mask, struct mr_random *random)
{
	const struct rte_hash_parameters parameters = {
		.name = "oracle",
		.entries = 8 + capacity,
		.key_len = sizeof(struct mr_flow_key),
		.extra_flag = RTE_HASH_EXTRA_FLAGS_EXT_TABLE,
	};
	struct rte_hash *oracle = rte_hash_create(&parameters);
	struct rig rig = make_rig(capacity, random);

	assert_non_null(oracle);
	for (unsigned step = 0; step < 30000; step++) {
		struct mr_flow_key key = key_of(mr_random_below(random, 3 * capacity));
		struct mr_flow_key *place = &rig.keys[1 + mr_random_below(random, capacity)];
		uint32_t hash = mr_flow_hash(&rig.table, &key) & mask;
		void *wanted = NULL;

		rte_hash_lookup_data(oracle, &key, &wanted);
		assert_ptr_equal(mr_flow_find(&rig.table, &key, hash), wanted);
		if (wanted) {
			assert_non_null(mr_flow_guess(&rig.table, hash));
			continue;
		}
		if (place->protocol) {
			assert_true(rte_hash_del_key(oracle, place) >= 0);
			mr_flow_remove(&rig.table, place, mr_flow_hash(&rig.table, place) & mask);
		}
		*place = key;
		mr_flow_insert(&rig.table, place, hash);
		assert_int_equal(rte_hash_add_key_data(oracle, &key, place), 0);
	}
	rte_hash_free(oracle);
	free_rig(&rig);
}

static void a_full_table_under_churn_agrees_with_the_oracle(void **state __rte_unused)
{
	struct mr_random random = test_random();

	churn(1, UINT32_MAX, &random);
	churn(7, UINT32_MAX, &random);
	churn(2000, UINT32_MAX, &random);
}

static void equal_hashes_are_told_apart(void **state __rte_unused)
{
	struct mr_random random = test_random();

	churn(60, 0xe0000000, &random);
}

static void consecutive_ports_do_not_pile_up_under_any_secret(void **state __rte_unused)
{
	enum { FLOWS = 20000 };
	struct mr_random random = test_random();

	for (unsigned secret = 0; secret < 20; secret++) {
		struct rig rig = make_rig(FLOWS, &random);
		uint64_t steps = 0;

		for (uint32_t i = 1; i <= FLOWS; i++) {
			rig.keys[i] = (struct mr_flow_key){ .remote_port = rte_cpu_to_be_16(i),
							    .protocol = IPPROTO_TCP };
			mr_flow_insert(&rig.table, &rig.keys[i],
				       mr_flow_hash(&rig.table, &rig.keys[i]));
		}
		for (uint32_t i = 0, count = rig.table.slot_count; i < count; i++)
			if (rig.table.slots[i].place)
				steps += (i + count -
					  mr_flow_home(&rig.table, rig.table.slots[i].hash)) %
					 count;
		/* Random hashes, in a table three quarters full, end 1.5 slots from home. */
		assert_in_range(steps, 0, 2 * FLOWS);
		free_rig(&rig);
	}
}

int test_flow_table(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_full_table_under_churn_agrees_with_the_oracle),
		cmocka_unit_test(equal_hashes_are_told_apart),
		cmocka_unit_test(consecutive_ports_do_not_pile_up_under_any_secret),
	};

	return cmocka_run_group_tests_name("flow_table", tests, test_eal_start, NULL);
}
