/* EAL for tests: no hugepages, no devices, no files. */
#ifndef MR_TESTS_EAL_H
#define MR_TESTS_EAL_H

/* A cmocka group set-up. Starts EAL once, however many groups use it. */
int test_eal_start(void **state);

#endif
