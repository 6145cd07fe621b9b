/* Finding a port, and explaining why there is none. */
#include "port/ethdev.h"

#include <string.h>

#include <rte_devargs.h>

#include <millrace/log.h>

#include "base/compat.h"

/* A port's own name, or its device's: they differ when a driver names its ports itself. */
static bool has_name(uint16_t id, const char *name)
{
	char port_name[RTE_ETH_NAME_MAX_LEN];
	struct rte_eth_dev_info info;

	if (rte_eth_dev_get_name_by_port(id, port_name) == 0 && strcmp(port_name, name) == 0)
		return true;
	return rte_eth_dev_info_get(id, &info) == 0 && strcmp(rte_dev_name(info.device), name) == 0;
}

static bool was_probed(const struct rte_devargs *args)
{
	for (uint16_t id = 0; id < RTE_MAX_ETHPORTS; id++)
		if (rte_eth_dev_is_valid_port(id) && has_name(id, args->name))
			return true;
	return false;
}

/* EAL starts even when a --vdev fails, and another port must not silently take its place. */
static int check_virtual_devices(void)
{
	for (struct rte_devargs *args = rte_devargs_next("vdev", NULL); args;
	     args = rte_devargs_next("vdev", args)) {
		bool tap = strstr(args->name, "net_tap") == args->name;
		bool packet = strstr(args->name, "net_af_") == args->name;
		bool bond = strstr(args->name, "net_bonding") == args->name;

		if ((!tap && !packet && !bond) || was_probed(args))
			continue;
		if (bond) {
			mr_log(MR_LOG_ERROR,
			       "cannot create --vdev %s,%s: give it mode=1 or mode=4, and %s=PORT "
			       "for each member",
			       args->name, args->args, MR_BOND_MEMBER_KEY);
			return -ENODEV;
		}
		mr_log(MR_LOG_ERROR,
		       "cannot create --vdev %s%s%s: check its arguments, and that you have "
		       "permission (%s); run as root, or under `unshare --map-root-user --net`",
		       args->name, *args->args ? "," : "", args->args,
		       tap ? "CAP_NET_ADMIN and /dev/net/tun" : "CAP_NET_RAW");
		return -ENODEV;
	}
	return 0;
}

static void explain_missing(const char *name)
{
	const struct rte_devargs *vdev = rte_devargs_next("vdev", NULL);
	char names[RTE_MAX_ETHPORTS * (RTE_ETH_NAME_MAX_LEN + 1)] = "";
	size_t len = 0;
	uint16_t id;

	RTE_ETH_FOREACH_DEV(id) {
		if (mr_bond_claims(id))
			continue;
		names[len++] = ' ';
		rte_eth_dev_get_name_by_port(id, names + len);
		len = strlen(names);
	}
	if (len)
		mr_log(MR_LOG_ERROR, "dev=%s is not a usable port; choose from:%s", name, names);
	else if (vdev)
		mr_log(MR_LOG_ERROR,
		       "no usable port: --vdev %s gave none; check its arguments, or bind a NIC",
		       vdev->name);
	else
		mr_log(MR_LOG_ERROR, "no usable port: bind a NIC with dpdk-devbind.py, or pass "
				     "--vdev net_tap0,iface=dtap0 before the --");
}

int mr_ethdev_find(const char *name, uint16_t *id)
{
	int err = check_virtual_devices();
	uint16_t candidate;

	if (err)
		return err;
	RTE_ETH_FOREACH_DEV(candidate) {
		if ((!name || has_name(candidate, name)) && !mr_bond_claims(candidate)) {
			*id = candidate;
			return 0;
		}
	}
	explain_missing(name);
	return -ENODEV;
}
