#include "port/quirks.h"

#include <string.h>

#include <rte_common.h>

#include "base/compat.h"

static const struct mr_quirks table[] = {
	{ "net_af_packet", .software = true, .fills_every_queue = true },
	/* The client chooses the number of rings, long after the server has set up its queues. */
	{ "net_memif", .software = true, .max_queues = 1, .chains_long_frames = true },
	{ "net_null", .software = true },
	{ "net_pcap", .software = true, .chains_long_frames = true },
	{ "net_ring", .software = true, .hands_over_senders_mbuf = true },
	{ "net_tap", .software = true, .max_queues = MR_TAP_MAX_QUEUES, .kernel_has_its_mac = true,
	  .never_takes_a_refused_frame = true },
};

const struct mr_quirks *mr_quirks_of(const char *driver)
{
	static const struct mr_quirks none;

	for (size_t i = 0; i < RTE_DIM(table); i++)
		if (strcmp(table[i].driver, driver) == 0)
			return &table[i];
	return &none;
}
