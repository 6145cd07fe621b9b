/* The driver's own functions are not called, so that programs need not link to it. */
#include "port/bond.h"

#include <stdlib.h>
#include <string.h>

#include <rte_devargs.h>
#include <rte_ethdev.h>
#include <rte_kvargs.h>

#include <millrace/log.h>

#include "base/compat.h"
#include "port/quirks.h"

struct search {
	struct mr_bond *bond;
	char stranger[RTE_ETH_NAME_MAX_LEN];
};

/* The driver takes a port's name, a PCI address with or without its domain, or a number. */
static bool find_port(const char *word, uint16_t *id)
{
	char with_domain[RTE_ETH_NAME_MAX_LEN], *end;
	unsigned long number = strtoul(word, &end, 10);

	snprintf(with_domain, sizeof(with_domain), "0000:%s", word);
	if (rte_eth_dev_get_port_by_name(word, id) == 0 ||
	    rte_eth_dev_get_port_by_name(with_domain, id) == 0)
		return true;
	*id = number;
	return *word && !*end && number < RTE_MAX_ETHPORTS && rte_eth_dev_is_valid_port(*id);
}

static int add_member(const char *key, const char *value, void *arg)
{
	struct search *search = arg;
	struct mr_bond *bond = search->bond;
	uint16_t id;

	(void)key;
	if (value && bond->member_count < MR_MAX_BOND_MEMBERS && find_port(value, &id))
		bond->members[bond->member_count++] = id;
	else if (value)
		snprintf(search->stranger, sizeof(search->stranger), "%s", value);
	return 0;
}

/* Returns whether the port is a bond. */
static bool read_arguments(struct search *search, uint16_t id)
{
	struct rte_eth_dev_info info;

	search->bond->member_count = 0;
	if (rte_eth_dev_info_get(id, &info) || !mr_quirks_of(info.driver_name)->is_bond)
		return false;

	const struct rte_devargs *devargs = rte_dev_devargs(info.device);
	struct rte_kvargs *list = devargs ? rte_kvargs_parse(devargs->args, NULL) : NULL;

	if (list)
		rte_kvargs_process(list, MR_BOND_MEMBER_KEY, add_member, search);
	rte_kvargs_free(list);
	return true;
}

int mr_bond_find_members(struct mr_bond *bond, uint16_t id)
{
	struct search search = { .bond = bond };

	if (!read_arguments(&search, id) || (bond->member_count && !*search.stranger))
		return 0;
	if (*search.stranger)
		mr_log(MR_LOG_ERROR,
		       "the bond cannot have %s=%s; name up to %d ports that are bound to DPDK",
		       MR_BOND_MEMBER_KEY, search.stranger, MR_MAX_BOND_MEMBERS);
	else
		mr_log(MR_LOG_ERROR, "the bond has no members; add %s=PORT to its --vdev for each",
		       MR_BOND_MEMBER_KEY);
	return -ENODEV;
}

bool mr_bond_claims(uint16_t id)
{
	struct mr_bond bond;
	struct search search = { .bond = &bond };
	uint16_t other;

	RTE_ETH_FOREACH_DEV(other) {
		read_arguments(&search, other);
		for (unsigned i = 0; i < bond.member_count; i++)
			if (bond.members[i] == id)
				return true;
	}
	return false;
}
