/*
 * Tells routers and switches which groups we listen to, from any source: IGMPv3 (RFC 3376) and
 * MLDv2 (RFC 3810), or the older version that a link's querier speaks. The master alone does so.
 */
#ifndef MR_IP_MEMBERSHIP_H
#define MR_IP_MEMBERSHIP_H

#include "ip/state.h"

/* Takes the frame: IGMP, or an MLD query. */
void mr_membership_receive(struct mr_ip *ip, const struct mr_arrival *arrival);

/* Reports that the group was joined or left. */
void mr_membership_changed(struct mr_ip *ip, struct mr_group *group);

/* Reports every group as newly joined. */
void mr_membership_restate(struct mr_ip *ip);

void mr_membership_run(struct mr_ip *ip);

#endif
