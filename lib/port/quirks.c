#include "port/quirks.h"

#include <string.h>

#include <rte_common.h>

#include "base/compat.h"

/* Intel's NICs hang if one segment spans over 8 buffers, and count its header as one of them. */
#define INTEL_TSO_PARTS 7
#define TSO_PARTS 32

static const struct mr_quirks table[] = {
	{ "mlx5_auxiliary", .checks_checksums = true, .fills_checksums = true,
	  .rx_interrupts = true, .tso_most_parts = TSO_PARTS, .shrinks_its_table = true },
	{ "mlx5_pci", .checks_checksums = true, .fills_checksums = true, .rx_interrupts = true,
	  .tso_most_parts = TSO_PARTS, .shrinks_its_table = true },
	/* It offers the checksum if the device has it in either family. */
	{ "net_ena", .checks_checksums = true, .fills_checksums = true, .fills_only_ipv4 = true,
	  .rx_interrupts = true },
	{ "net_gve", .fills_checksums = true, .must_be_told_its_mtu = true },
	{ "net_i40e", .checks_checksums = true, .fills_checksums = true, .rx_interrupts = true,
	  .tso_most_parts = INTEL_TSO_PARTS, .tso_least_mss = 256, .max_queues = 64 },
	{ "net_ice", .checks_checksums = true, .fills_checksums = true, .rx_interrupts = true,
	  .tso_most_parts = INTEL_TSO_PARTS, .tso_least_mss = 64 },
	{ "net_ixgbe", .checks_checksums = true, .fills_checksums = true, .rx_interrupts = true,
	  .tso_most_parts = TSO_PARTS, .max_queues = 16 },
	{ "net_netvsc", .checks_checksums = true, .fills_checksums = true },
	/* Asked to check checksums, it would deliver the host's own frames without any. */
	{ "net_virtio", .fills_checksums = true, .rx_interrupts = true,
	  .tso_most_parts = TSO_PARTS },
	{ "net_vmxnet3", .fills_checksums = true, .needs_power_of_two_queues = true },

	{ "net_bonding", .is_bond = true, .checks_checksums = true, .fills_checksums = true,
	  .tso_most_parts = TSO_PARTS },

	{ "net_af_packet", .software = true, .fills_every_queue = true },
	/* The client chooses the number of rings, long after the server has set up its queues. */
	{ "net_memif", .software = true, .max_queues = 1, .chains_long_frames = true },
	{ "net_null", .software = true },
	{ "net_pcap", .software = true, .chains_long_frames = true },
	{ "net_ring", .software = true, .hands_over_senders_mbuf = true },
	{ "net_tap", .software = true, .max_queues = MR_TAP_MAX_QUEUES, .kernel_has_its_mac = true,
	  .never_takes_a_refused_frame = true, .crashes_on_leaving_a_bond = true },
};

const struct mr_quirks *mr_quirks_of(const char *driver)
{
	static const struct mr_quirks none;

	for (size_t i = 0; i < RTE_DIM(table); i++)
		if (strcmp(table[i].driver, driver) == 0)
			return &table[i];
	return &none;
}

void mr_quirks_add_member(struct mr_quirks *bond, const struct mr_quirks *member)
{
	bond->checks_checksums &= member->checks_checksums;
	bond->fills_checksums &= member->fills_checksums;
	bond->fills_only_ipv4 |= member->fills_only_ipv4;
	bond->tso_most_parts = RTE_MIN(bond->tso_most_parts, member->tso_most_parts);
	bond->tso_least_mss = RTE_MAX(bond->tso_least_mss, member->tso_least_mss);
	if (member->max_queues && (!bond->max_queues || member->max_queues < bond->max_queues))
		bond->max_queues = member->max_queues;
	bond->software |= member->software;
	bond->kernel_has_its_mac |= member->kernel_has_its_mac;
	bond->hands_over_senders_mbuf |= member->hands_over_senders_mbuf;
	bond->chains_long_frames |= member->chains_long_frames;
	bond->fills_every_queue |= member->fills_every_queue;
	bond->never_takes_a_refused_frame |= member->never_takes_a_refused_frame;
	bond->crashes_on_leaving_a_bond |= member->crashes_on_leaving_a_bond;
	bond->needs_power_of_two_queues |= member->needs_power_of_two_queues;
}
