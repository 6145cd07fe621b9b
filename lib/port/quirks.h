/* What a driver does not say about itself, or says wrongly. */
#ifndef MR_PORT_QUIRKS_H
#define MR_PORT_QUIRKS_H

#include <stdbool.h>
#include <stdint.h>

struct mr_quirks {
	const char *driver;
	uint16_t max_queues; /* 0: as it reports */
	bool software; /* no descriptor rings to keep full, and no RSS whatever it reports */
	bool kernel_has_its_mac;
	bool hands_over_senders_mbuf;
	bool chains_long_frames;
	bool fills_every_queue; /* even those that were not configured */
	bool never_takes_a_refused_frame;
};

/* Never NULL: a driver that is not listed has no quirks. */
const struct mr_quirks *mr_quirks_of(const char *driver);

#endif
