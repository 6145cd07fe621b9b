/*
 * Reading and changing addresses, routes and neighbours while traffic flows. All of it runs on the
 * IP layer's own loop. Faults are static strings that name the cause and the fix.
 */
#ifndef MR_IP_LIVE_H
#define MR_IP_LIVE_H

#include "ip/ip.h"

#define MR_IP_SLICE_ENTRIES 256

enum mr_ip_table { MR_IP_ADDRESSES, MR_IP_ROUTES, MR_IP_NEIGHBOURS };
enum mr_ip_action { MR_IP_ADD, MR_IP_REPLACE, MR_IP_DELETE };

/* An address, a route or a neighbour, with zeros in what it lacks. */
struct mr_ip_entry {
	struct mr_net_address at;
	struct mr_ip_addr gateway;
	uint64_t mac;
	const char *state;
};

struct mr_ip_change {
	enum mr_ip_table table;
	enum mr_ip_action action;
	struct mr_ip_entry entry;
	bool names_link; /* whether a neighbour's port and VLAN are given */
	uint16_t slot; /* of an address that is deleted; mr_ip_check_change sets it */
};

/* Copies the slice at *place, and moves that on. Start at 0; it returns to 0 after the last. */
unsigned mr_ip_list(const struct mr_ip *ip, enum mr_ip_table table, uint32_t *place,
		    struct mr_ip_entry entries[MR_IP_SLICE_ENTRIES]);

/*
 * One change at a time goes through three steps: the master checks it, which gives a fault or
 * NULL; the master and then every worker apply it; the master announces it.
 */
const char *mr_ip_check_change(const struct mr_ip *ip, struct mr_ip_change *change);
void mr_ip_apply_change(struct mr_ip *ip, const struct mr_ip_change *change);
void mr_ip_announce_change(struct mr_ip *ip, const struct mr_ip_change *change);

/* The master. In slices like mr_ip_list, forgets every neighbour that is not permanent. */
void mr_ip_flush_neighbours(struct mr_ip *ip, uint32_t *place);

#endif
