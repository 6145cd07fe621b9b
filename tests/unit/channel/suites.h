/* Each runs one file's tests and returns how many failed. */
#ifndef MR_TESTS_CHANNEL_SUITES_H
#define MR_TESTS_CHANNEL_SUITES_H

int run_pipeline_tests(void);
int run_channel_group_tests(void);
int run_handle_tests(void);
int run_network_tests(void);
int run_block_tests(void);
int run_thread_tests(void);

#endif
