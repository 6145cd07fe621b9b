/* Adds up the numbers below ten million on every CPU. No EAL. */
#include <inttypes.h>
#include <stdio.h>

#include <millrace/fork_join.h>

struct sum {
	struct mr_subtask subtask;
	uint64_t from, to, total;
};

static int add_up(struct mr_subtask *subtask)
{
	struct sum *sum = MR_CONTAINER_OF(subtask, struct sum, subtask);
	uint64_t middle = (sum->from + sum->to) / 2;
	struct sum low = { { .compute = add_up }, sum->from, middle, 0 };
	struct sum high = { { .compute = add_up }, middle, sum->to, 0 };
	int error, low_error;

	if (sum->to - sum->from <= 1000) {
		for (uint64_t n = sum->from; n < sum->to; n++)
			sum->total += n;
		return 0;
	}
	error = mr_fork(&low.subtask);
	if (error)
		return error;
	error = add_up(&high.subtask);
	low_error = mr_join(&low.subtask);
	sum->total = low.total + high.total;
	return error ? error : low_error;
}

int main(void)
{
	struct sum sum = { { .compute = add_up }, 0, 10000000, 0 };
	struct mr_pool *pool;
	int error;

	if (mr_pool_create(&pool, mr_pool_fork_join(0)) < 0)
		return 1;
	error = mr_pool_invoke(pool, &sum.subtask);
	if (!error)
		printf("%" PRIu64 "\n", sum.total);
	mr_pool_destroy(pool);
	return error ? 1 : 0;
}
