#include "sim/environment.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>

#include <rte_common.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>

#include <millrace/log.h>

int mr_sim_start_environment(void)
{
	char lcores[32];
	/* The memory is address space, until it is used. */
	char *args[] = { "millrace-sim", lcores,	   "--no-pci", "--no-huge",
			 "--no-shconf",	 "--no-telemetry", "-m1024",   "--log-level=error" };
	cpu_set_t cpus;

	if (rte_lcore_count())
		return 0;
	snprintf(lcores, sizeof(lcores), "--lcores=0@%d", sched_getcpu());

	/* EAL pins its caller, which would crowd test programs that run side by side. */
	bool knows_cpus = sched_getaffinity(0, sizeof(cpus), &cpus) == 0;
	int taken = rte_eal_init(RTE_DIM(args), args);

	if (knows_cpus)
		sched_setaffinity(0, sizeof(cpus), &cpus);
	if (taken >= 0)
		return 0;
	mr_log(MR_LOG_ERROR,
	       "the simulator cannot start DPDK (%s); call rte_eal_init first, with arguments that "
	       "suit this machine",
	       rte_strerror(rte_errno));
	return -ENODEV;
}
