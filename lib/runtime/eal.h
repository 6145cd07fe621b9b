/* Starting DPDK's environment, and what it says about lcores. */
#ifndef MR_RUNTIME_EAL_H
#define MR_RUNTIME_EAL_H

#include <stdbool.h>

/* Leaves argv as it was. Logs the cause and the fix. */
int mr_eal_start(int argc, char **argv);

/* Whether another lcore may have to wait for this one's CPU. */
bool mr_lcore_shares_cpu(unsigned lcore);

#endif
