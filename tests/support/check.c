#include "support/check.h"

#include <inttypes.h>
#include <stdlib.h>

struct mr_random test_random(void)
{
	const char *text = getenv("MR_TEST_SEED");
	uint64_t seed = text ? strtoull(text, NULL, 0) : 1;

	print_message("MR_TEST_SEED=%" PRIu64 "\n", seed);
	return (struct mr_random){ seed };
}
