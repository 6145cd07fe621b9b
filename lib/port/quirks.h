/* What a driver does not say about itself, or says wrongly. doc/devices.md gives the reasons. */
#ifndef MR_PORT_QUIRKS_H
#define MR_PORT_QUIRKS_H

#include <stdbool.h>
#include <stdint.h>

struct mr_quirks {
	const char *driver;

	/* What it is trusted with, as far as it also offers it. */
	bool checks_checksums, fills_checksums, rx_interrupts;
	bool fills_only_ipv4;
	uint16_t tso_most_parts, tso_least_mss;

	uint16_t max_queues; /* 0: as it reports */
	bool software; /* no descriptor rings to keep full, and no RSS whatever it reports */
	bool kernel_has_its_mac;
	bool hands_over_senders_mbuf;
	bool chains_long_frames;
	bool fills_every_queue; /* even those that were not configured */
	bool never_takes_a_refused_frame;
	bool crashes_on_leaving_a_bond;
	bool needs_power_of_two_queues;
	bool shrinks_its_table; /* when configured, and grows it again if given a longer one */
	bool must_be_told_its_mtu; /* even the usual one, which may be more than it can carry */
	bool is_bond;
};

/* Never NULL: a driver that is not listed has no quirks, and is trusted with nothing. */
const struct mr_quirks *mr_quirks_of(const char *driver);

/* A bond has every member's faults, and is trusted only with what they all are. */
void mr_quirks_add_member(struct mr_quirks *bond, const struct mr_quirks *member);

#endif
