/* The members of a port that DPDK's bonding driver made. */
#ifndef MR_PORT_BOND_H
#define MR_PORT_BOND_H

#include <stdbool.h>
#include <stdint.h>

#define MR_MAX_BOND_MEMBERS 16

struct mr_bond {
	unsigned member_count;
	uint16_t members[MR_MAX_BOND_MEMBERS];
};

/* From the port's arguments; another kind of port has no members. Logs why it failed. */
int mr_bond_find_members(struct mr_bond *bond, uint16_t id);

/* Whether any bond's arguments name this port. */
bool mr_bond_claims(uint16_t id);

#endif
