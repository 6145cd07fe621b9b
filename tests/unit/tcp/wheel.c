/* The timer wheel, against a plain array of deadlines. */
#include "tcp/wheel.h"

#include <stdlib.h>

#include <rte_common.h>

#include "support/check.h"
#include "unit/tcp/groups.h"

#define ENTRIES 200

struct model {
	struct mr_wheel wheel;
	struct mr_wheel_entry entries[ENTRIES];
	uint64_t due_ms[ENTRIES]; /* 0 when out of the wheel */
	unsigned fired, put_back;
};

static uint32_t random_span_ms(struct mr_random *random)
{
	return 1 + mr_random_below(random, 1u << mr_random_below(random, 27));
}

static void change_one(struct model *model, struct mr_random *random)
{
	unsigned i = mr_random_below(random, ENTRIES);
	uint64_t at_ms = model->wheel.now_ms + random_span_ms(random);

	if (!mr_random_below(random, 8)) {
		mr_wheel_remove(&model->entries[i]);
		model->due_ms[i] = 0;
		return;
	}
	mr_wheel_visit_by(&model->wheel, &model->entries[i], at_ms);
	if (!model->due_ms[i] || at_ms < model->due_ms[i])
		model->due_ms[i] = at_ms;
}

static void take_all(struct model *model)
{
	struct mr_wheel_entry *entry;

	while (mr_wheel_is_behind(&model->wheel) && (entry = mr_wheel_take(&model->wheel))) {
		uint64_t *due_ms = &model->due_ms[entry - model->entries];

		assert_int_not_equal(*due_ms, 0);
		if (*due_ms > model->wheel.now_ms) {
			mr_wheel_visit_by(&model->wheel, entry, *due_ms);
			model->put_back++;
			continue;
		}
		*due_ms = 0;
		model->fired++;
	}
}

static void nothing_is_late_and_little_is_early(void **state __rte_unused)
{
	struct mr_random random = test_random();
	struct model *model = calloc(1, sizeof(*model));

	/* The entries' 32-bit times wrap during the run. */
	model->wheel.now_ms = UINT32_MAX - 100000;
	for (unsigned step = 0; step < 20000; step++) {
		change_one(model, &random);

		uint64_t next_ms = mr_wheel_next_ms(&model->wheel);

		for (unsigned i = 0; i < ENTRIES; i++)
			assert_true(!model->due_ms[i] || (model->due_ms[i] > model->wheel.now_ms &&
							  model->due_ms[i] >= next_ms));
		model->wheel.now_ms += random_span_ms(&random) >> (step % 100 ? 14 : 4);
		take_all(model);
	}
	assert_true(model->fired > 5000);
	assert_true(model->put_back < 2 * model->fired);
	free(model);
}

static void an_empty_wheel_never_asks_for_a_turn(void **state __rte_unused)
{
	struct mr_wheel *wheel = calloc(1, sizeof(*wheel));
	struct mr_wheel_entry entry = { 0 };

	mr_wheel_visit_by(wheel, &entry, 5);
	wheel->now_ms = 4;
	assert_null(mr_wheel_take(wheel));
	wheel->now_ms = 5;
	assert_ptr_equal(mr_wheel_take(wheel), &entry);
	assert_null(mr_wheel_take(wheel));
	assert_int_equal(mr_wheel_next_ms(wheel), UINT64_MAX);
	free(wheel);
}

int test_wheel(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_is_late_and_little_is_early),
		cmocka_unit_test(an_empty_wheel_never_asks_for_a_turn),
	};

	return cmocka_run_group_tests_name("wheel", tests, NULL, NULL);
}
