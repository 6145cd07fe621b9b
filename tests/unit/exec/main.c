#include "unit/exec/suites.h"

int main(void)
{
	int failures = 0;

	capture_log();
	failures += run_structure_tests();
	failures += run_loop_tests();
	failures += run_sleep_tests();
	failures += run_loop_group_tests();
	failures += run_future_tests();
	failures += run_timer_tests();
	failures += run_shutdown_tests();
	/* Last, so that all the others run without EAL. */
	failures += run_lcore_tests();
	return failures > 0;
}
