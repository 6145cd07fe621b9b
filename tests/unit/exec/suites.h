/* Each returns how many of its tests failed. */
#ifndef MR_TESTS_EXEC_SUITES_H
#define MR_TESTS_EXEC_SUITES_H

#include "unit/exec/rig.h"

int run_structure_tests(void);
int run_loop_tests(void);
int run_sleep_tests(void);
int run_loop_group_tests(void);
int run_future_tests(void);
int run_timer_tests(void);
int run_shutdown_tests(void);
int run_lcore_tests(void);

#endif
