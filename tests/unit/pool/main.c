#include "unit/pool/suites.h"

int main(void)
{
	int failures = 0;

	capture_log();
	failures += run_blocking_tests();
	failures += run_lifecycle_tests();
	failures += run_scheduled_tests();
	failures += run_completion_tests();
	failures += run_fork_join_tests();
	failures += run_offload_tests();
	return failures > 0;
}
