#include "runtime/eal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>

#include <millrace/log.h>

static const char *advice_for(int error)
{
	switch (error) {
	case EACCES:
		return "it found no hugepages that it may use; reserve some with "
		       "`dpdk-hugepages.py "
		       "--setup 1G` and run as root, or pass --no-huge -m 512";
	case ENOMEM:
		return "it could not get its memory; reserve more hugepages, ask for less with -m, "
		       "or "
		       "pass --no-huge -m 512";
	case EINVAL:
	case ENODEV:
		return "correct the argument that it names above; this program's own options go "
		       "after the --";
	case EALREADY:
		return "a process can start it only once";
	default:
		return "its reason is above; if another DPDK program is running, give this one its "
		       "own --file-prefix";
	}
}

static void explain(int error, int argc, char **argv)
{
	char words[512] = "";
	size_t len = 0;

	for (int i = 1; i < argc && len < sizeof(words); i++)
		len += snprintf(words + len, sizeof(words) - len, i > 1 ? " %s" : "%s", argv[i]);
	mr_log(MR_LOG_ERROR, "DPDK cannot start with the EAL arguments `%s`: %s", words,
	       advice_for(error));
}

int mr_eal_start(int argc, char **argv)
{
	/* EAL reorders and overwrites the array. */
	char **copy = calloc(argc + 1, sizeof(*copy));

	if (!copy) {
		explain(ENOMEM, argc, argv);
		return -ENOMEM;
	}
	memcpy(copy, argv, argc * sizeof(*copy));
	rte_errno = 0;

	int taken = rte_eal_init(argc, copy), err = 0;

	if (taken < 0) {
		err = rte_errno > 0 ? -rte_errno : -EIO;
		explain(-err, argc, argv);
	} else if (taken + 1 < argc) {
		mr_log(MR_LOG_ERROR,
		       "%s is not an EAL argument; this program's own go after the --",
		       copy[taken + 1]);
		rte_eal_cleanup();
		err = -EINVAL;
	}
	free(copy);
	return err;
}

bool mr_lcore_shares_cpu(unsigned lcore)
{
	rte_cpuset_t own = rte_lcore_cpuset(lcore);
	unsigned other;

	RTE_LCORE_FOREACH(other) {
		rte_cpuset_t both = rte_lcore_cpuset(other);

		CPU_AND(&both, &both, &own);
		if (other != lcore && CPU_COUNT(&both))
			return true;
	}
	return false;
}
