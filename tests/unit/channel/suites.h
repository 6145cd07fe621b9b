/* Each runs one file's tests and returns how many failed. */
#ifndef MR_TESTS_CHANNEL_SUITES_H
#define MR_TESTS_CHANNEL_SUITES_H

int run_pipeline_tests(void);

#endif
