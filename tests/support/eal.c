#include "support/eal.h"

#include <stdbool.h>

#include <rte_common.h>
#include <rte_eal.h>

int test_eal_start(void **state)
{
	static bool started;
	char *args[] = {
		"test",		  "--no-pci", "--no-huge",	   "--no-shconf",
		"--no-telemetry", "-m512",    "--log-level=error",
	};

	(void)state;
	if (!started)
		started = rte_eal_init(RTE_DIM(args), args) >= 0;
	return started ? 0 : -1;
}
