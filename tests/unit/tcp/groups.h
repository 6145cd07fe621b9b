/* Each file's tests, for main. Each returns how many failed. */
#ifndef MR_TESTS_TCP_GROUPS_H
#define MR_TESTS_TCP_GROUPS_H

int test_opening(void);
int test_closing(void);
int test_lifetime(void);
int test_receiving(void);
int test_sending(void);
int test_recovery(void);
int test_congestion(void);
int test_defence(void);
int test_paths(void);
int test_pressure(void);
int test_backlog(void);
int test_wheel(void);

#endif
