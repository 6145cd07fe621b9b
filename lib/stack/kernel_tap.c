#include "stack/kernel_tap.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/if_tun.h>

#include <rte_string_fns.h>

#include <millrace/log.h>

#include "base/rate_limit.h"
#include "stack/doze.h"
#include "stack/ring.h"
#include "stack/transmit.h"

#define SLOTS 256
#define RATE_BURST 128
/* An empty read costs as much as twenty packets. */
#define READ_INTERVAL_NS (100 * MR_NS_PER_US)
/* A reassembled datagram, with its headers. */
#define LONGEST_FRAME (UINT16_MAX + MR_IP_HEADROOM)

struct loop_limit {
	_Alignas(RTE_CACHE_LINE_SIZE) struct mr_rate_limit limit;
};

struct mr_kernel_tap {
	struct rte_ring *copies;
	uint32_t rate;
	/* Each loop stops its part of a flood before copying it; the master holds the total. */
	struct loop_limit loops[MR_MAX_LOOPS];

	struct mr_rate_limit total;
	int fd;
	bool is_watched;
	uint64_t next_read_ns;
	uint8_t flat[LONGEST_FRAME];
};

static int bring_up(struct ifreq *request, const struct mr_port *port)
{
	int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq mac = *request, mtu = *request;

	if (control < 0)
		return -errno;
	mac.ifr_hwaddr.sa_family = ARPHRD_ETHER;
	memcpy(mac.ifr_hwaddr.sa_data, &port->mac, sizeof(port->mac));
	mtu.ifr_mtu = port->mtu;

	bool done = ioctl(control, SIOCSIFHWADDR, &mac) == 0 &&
		    ioctl(control, SIOCSIFMTU, &mtu) == 0 &&
		    ioctl(control, SIOCGIFFLAGS, request) == 0;

	request->ifr_flags |= IFF_UP;

	int err = done && ioctl(control, SIOCSIFFLAGS, request) == 0 ? 0 : -errno;

	close(control);
	return err;
}

static int create_device(struct mr_kernel_tap *tap, const char *name, const struct mr_port *port)
{
	struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI };

	if (rte_strscpy(request.ifr_name, name, sizeof(request.ifr_name)) <= 0)
		return -EINVAL;
	tap->fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (tap->fd < 0 || ioctl(tap->fd, TUNSETIFF, &request) < 0)
		return -errno;
	return bring_up(&request, port);
}

static int explain(const char *name, int err)
{
	const char *advice = "it needs CAP_NET_ADMIN and /dev/net/tun";

	if (err == -EINVAL || err == -EBUSY)
		advice = "choose a name of 1 to 15 characters that no other interface has";
	else if (err == -ENOMEM)
		advice = "give EAL more memory, with -m or more hugepages";
	mr_log(MR_LOG_ERROR, "cannot make --kernel-tap %s: %s; %s", name, strerror(-err), advice);
	return err;
}

int mr_kernel_tap_open(struct mr_net *net, const char *name, uint32_t frames_per_second)
{
	struct mr_stack *master = net->stacks[MR_MASTER];
	struct mr_kernel_tap *tap = rte_zmalloc("kernel tap", sizeof(*tap), 0);

	if (!tap)
		return explain(name, -ENOMEM);
	net->kernel_tap = tap;
	master->serves_kernel_tap = true;
	tap->fd = -1;
	tap->rate = frames_per_second;
	tap->copies = mr_ring_create(SLOTS, sizeof(void *), MR_RING_MANY_TO_ONE, SOCKET_ID_ANY);

	int err = tap->copies ? create_device(tap, name, master->outlets[0].port) : -ENOMEM;

	return err ? explain(name, err) : 0;
}

void mr_kernel_tap_close(struct mr_net *net)
{
	struct mr_kernel_tap *tap = net->kernel_tap;

	if (!tap)
		return;
	mr_ring_destroy_frames(tap->copies);
	if (tap->fd >= 0)
		close(tap->fd);
	rte_free(tap);
}

static bool within_limit(const struct mr_stack *stack, struct mr_rate_limit *limit)
{
	return mr_rate_limit_take(limit, stack->tcp.now_ns, stack->net->kernel_tap->rate,
				  RATE_BURST);
}

bool mr_kernel_tap_show(struct mr_stack *stack, const struct rte_mbuf *m)
{
	struct mr_kernel_tap *tap = stack->net->kernel_tap;
	const struct rte_ether_addr *to = rte_pktmbuf_mtod(m, const struct rte_ether_addr *);
	struct rte_mbuf *copy = NULL;

	if (!tap || m->port != 0 ||
	    (rte_is_unicast_ether_addr(to) &&
	     !rte_is_same_ether_addr(to, &stack->outlets[0].port->mac)))
		return false;
	if (within_limit(stack, &tap->loops[stack->index].limit))
		copy = rte_pktmbuf_copy(m, stack->frames.pool, 0, UINT32_MAX);
	if (copy && rte_ring_mp_enqueue(tap->copies, copy) == 0) {
		mr_doze_rouse(stack->net, MR_MASTER);
		return true;
	}
	rte_pktmbuf_free(copy);
	mr_count(&stack->counters, MR_DROP_KERNEL_TAP);
	return true;
}

static unsigned write_copies(struct mr_stack *stack, struct mr_kernel_tap *tap)
{
	struct rte_mbuf *copies[MR_BURST];
	unsigned count = rte_ring_sc_dequeue_burst(tap->copies, (void **)copies, MR_BURST, NULL);

	for (unsigned i = 0; i < count; i++) {
		uint32_t len = RTE_MIN(copies[i]->pkt_len, (uint32_t)LONGEST_FRAME);
		bool written =
			within_limit(stack, &tap->total) &&
			write(tap->fd, rte_pktmbuf_read(copies[i], 0, len, tap->flat), len) > 0;

		mr_count(&stack->counters, written ? MR_TO_KERNEL : MR_DROP_KERNEL_TAP);
		rte_pktmbuf_free(copies[i]);
	}
	return count;
}

static void abandon(struct mr_stack *stack, struct mr_kernel_tap *tap)
{
	mr_log(MR_LOG_WARNING, "the kernel tap was deleted; restart the program to have it again");
	mr_loop_unwatch_fd(stack->channels.loop, tap->fd);
	close(tap->fd);
	tap->fd = -1;
}

/* Returns whether there was a frame. */
static bool read_frame(struct mr_stack *stack, struct mr_kernel_tap *tap)
{
	const struct mr_port *port = stack->outlets[0].port;
	ssize_t len = read(tap->fd, tap->flat, sizeof(tap->flat));

	if (len < 0 && errno == EBADFD)
		abandon(stack, tap);
	if (len <= 0)
		return false;
	/* Somebody has raised the tap's MTU. */
	if (len > port->mtu + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN) {
		mr_count(&stack->counters, MR_DROP_TOO_LONG);
		return true;
	}

	struct rte_mbuf *m = mr_frame_new(&stack->frames);

	mr_count(&stack->counters, m ? MR_FROM_KERNEL : MR_DROP_NO_BUFFER);
	if (m) {
		memcpy(rte_pktmbuf_append(m, len), tap->flat, len);
		mr_tx_queue_push(&stack->outlets[0].queue, m, &stack->counters);
	}
	return true;
}

unsigned mr_kernel_tap_poll(struct mr_stack *stack)
{
	struct mr_kernel_tap *tap = stack->net->kernel_tap;
	unsigned written = write_copies(stack, tap), frames_read = 0;

	if (!tap->is_watched) {
		tap->is_watched = true;
		mr_loop_watch_fd(stack->channels.loop, tap->fd);
	}
	/* The kernel answers during the write, and the tap may be what ended a sleep. */
	if (tap->fd < 0 ||
	    (!written && !mr_is_dozing(stack) && stack->tcp.now_ns < tap->next_read_ns))
		return written;
	while (frames_read < MR_BURST && !mr_transmit_is_congested(stack) && read_frame(stack, tap))
		frames_read++;
	tap->next_read_ns = stack->tcp.now_ns + READ_INTERVAL_NS;
	return written + frames_read;
}
