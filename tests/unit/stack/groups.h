/* Each file's tests, for main. Each returns how many failed. */
#ifndef MR_TESTS_STACK_GROUPS_H
#define MR_TESTS_STACK_GROUPS_H

int test_flow_table(void);
int test_admission(void);
int test_connect(void);
int test_relay(void);
int test_udp(void);

#endif
