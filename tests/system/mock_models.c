/*
 * Linked to a program, this turns its first port into the mock NIC that MR_MOCK_NIC names, with
 * the tap mr0 at the other end of its wire.
 */
#include <fcntl.h>
#include <net/if.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include <linux/if_tun.h>

#include "unit/port/mock_frames.h"
#include "unit/port/mock_wire.h"

static const struct {
	const char *name;
	struct mock_nic nic;
} models[] = {
	{ "sound", { "net_i40e", 16, 512, 52, .most_parts = 4 } },
	{ "fails its first reset", { "net_i40e", 16, 512, 52, .failing_resets = 1 } },
	{ "ignores its key and rejects IPv6",
	  { "net_ena", 16, 128, 40, .hashes_with_another_key = true,
	    .rejected_flags = RTE_MBUF_F_TX_IPV6 } },
	{ "has two queues", { "net_ixgbe", 2, 128, 40, .most_parts = 32 } },
	{ "has no RSS", { "net_virtio", 16, 128, 40, .refuses_rss = true } },
	{ "unknown and wrong", { "net_unknown", 16, 128, 40, .gets_checksums_wrong = true } },
	{ "trusted and wrong", { "net_ice", 16, 512, 52, .gets_checksums_wrong = true } },
	{ "rejects segmentation",
	  { "net_ice", 16, 512, 52, .rejected_flags = RTE_MBUF_F_TX_TCP_SEG } },
};

__attribute__((constructor)) static void plug_in(void)
{
	const char *name = getenv("MR_MOCK_NIC");
	struct ifreq request = { .ifr_name = "mr0", .ifr_flags = IFF_TAP | IFF_NO_PI };
	int tap = open("/dev/net/tun", O_RDWR);

	for (size_t i = 0; name && i < RTE_DIM(models); i++)
		if (strcmp(models[i].name, name) == 0)
			mock_nics[0] = models[i].nic;
	mock_require(mock_nics[0].driver, "a model in MR_MOCK_NIC");
	mock_require(tap >= 0 && ioctl(tap, TUNSETIFF, &request) == 0, "a tap");
	mock_wire_attach(tap);
}
