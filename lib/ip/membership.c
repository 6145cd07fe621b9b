#include "ip/membership.h"

void mr_membership_receive(struct mr_ip *ip, const struct mr_arrival *arrival)
{
	mr_ip_drop(ip, arrival->m, MR_DROP_MEMBERSHIP);
}

void mr_membership_changed(struct mr_ip *ip __rte_unused, struct mr_group *group __rte_unused)
{
}

void mr_membership_restate(struct mr_ip *ip __rte_unused)
{
}

void mr_membership_run(struct mr_ip *ip __rte_unused)
{
}
