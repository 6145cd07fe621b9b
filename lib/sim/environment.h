/* The little of DPDK that a simulation needs: a heap. */
#ifndef MR_SIM_ENVIRONMENT_H
#define MR_SIM_ENVIRONMENT_H

/* Starts EAL without hugepages, devices or files, unless it is running. Logs why it failed. */
int mr_sim_start_environment(void);

#endif
