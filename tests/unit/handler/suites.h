/* Each runs one file's tests and returns how many failed. */
#ifndef MR_TESTS_HANDLER_SUITES_H
#define MR_TESTS_HANDLER_SUITES_H

int run_framer_tests(void);
int run_login_tests(void);
int run_off_loop_tests(void);
int run_pacing_tests(void);

#endif
