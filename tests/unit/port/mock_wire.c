#include "mock_wire.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_interrupts.h>
#include <rte_net.h>

#include "mock_frames.h"
#include "support/packets.h"

#define RING_SLOTS 1024
#define HELD_PARTS 48
#define FRAMES_PER_BURST 5
#define SCATTER_BYTES 2048
/* The text after this Ethernet type says what befalls the NIC. */
#define MISHAP_TYPE 0x88b5

struct arrival {
	size_t len;
	uint8_t bytes[];
};

struct held_part {
	struct rte_mbuf *m;
	const void *bytes;
	uint32_t len, fingerprint;
};

struct queue {
	struct arrival *arrivals[RING_SLOTS];
	atomic_uint written, read;
	struct held_part held[HELD_PARTS];
	unsigned oldest_held;
	atomic_bool is_armed;
	struct rte_epoll_event interrupt;
	int interrupt_fd;
};

static struct queue queues[MOCK_MAX_QUEUES];
static void *queue_pointers[MOCK_MAX_QUEUES];
static struct mock_nic *nic;
static int wire = -1;
static atomic_bool is_running;
/* Between the wire's thread and stopping. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void suffer(const char *mishap)
{
	nic->is_unplugged = strcmp(mishap, "unplug") == 0;
	if (strcmp(mishap, "hang") == 0 || strcmp(mishap, "ask for a reset") == 0)
		nic->is_hung = true;
	if (strcmp(mishap, "ask for a reset") == 0)
		nic->on_reset(nic - mock_nics, RTE_ETH_EVENT_INTR_RESET, nic->on_reset_arg, NULL);
}

static void deliver(const uint8_t *frame, size_t len)
{
	struct queue *queue = &queues[mock_queue_of(nic, frame, len)];

	if (queue->written - queue->read == RING_SLOTS)
		return;

	struct arrival *arrival = malloc(sizeof(*arrival) + len);

	mock_require(arrival, "memory");
	arrival->len = len;
	memcpy(arrival->bytes, frame, len);
	queue->arrivals[queue->written % RING_SLOTS] = arrival;
	queue->written++;
	/* An interrupt masks itself. */
	if (atomic_exchange(&queue->is_armed, false))
		eventfd_write(queue->interrupt_fd, 1);
}

static void *listen_to_wire(void *arg)
{
	static uint8_t frame[MOCK_LONGEST_FRAME];

	for (ssize_t len; (len = read(wire, frame, sizeof(frame) - 1)) > 0 || errno == EINTR;) {
		pthread_mutex_lock(&lock);
		if (len > RTE_ETHER_HDR_LEN && is_running) {
			frame[len] = 0;
			if (test_get(frame + 12, 2) == MISHAP_TYPE)
				suffer((const char *)frame + RTE_ETHER_HDR_LEN);
			else if (!nic->is_unplugged)
				deliver(frame, len);
		}
		pthread_mutex_unlock(&lock);
	}
	return arg;
}

static struct rte_mbuf *scatter(const struct arrival *arrival, struct rte_mempool *pool)
{
	struct rte_mbuf *head = NULL;

	for (size_t done = 0; done < arrival->len; done += SCATTER_BYTES) {
		struct rte_mbuf *part =
			test_mbuf_of(pool, arrival->bytes + done,
				     RTE_MIN(arrival->len - done, (size_t)SCATTER_BYTES));

		if (head)
			rte_pktmbuf_chain(head, part);
		else
			head = part;
	}
	mock_require(head && (head->nb_segs == 1 ||
			      (nic->conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_SCATTER)),
		     "scattering for long frames");
	return head;
}

static uint16_t receive(void *arg, struct rte_mbuf **frames, uint16_t room)
{
	struct queue *queue = arg;
	uint16_t count = 0;

	mock_require(is_running, "no receiving while it stops");
	mock_require(room % 8 == 0, "bursts of a multiple of 8");
	for (; count < room && queue->read != queue->written; count++, queue->read++) {
		struct arrival *arrival = queue->arrivals[queue->read % RING_SLOTS];

		frames[count] = scatter(arrival, nic->pools[queue - queues]);
		frames[count]->ol_flags = mock_verdict_on(nic, arrival->bytes, arrival->len);
		free(arrival);
	}
	return count;
}

static uint32_t fingerprint(const uint8_t *bytes, size_t len)
{
	uint32_t mixed = 0;

	for (size_t i = 0; i < len; i++)
		mixed = mixed * 16777619 + bytes[i];
	return mixed;
}

static void release(struct held_part *part)
{
	if (!part->m)
		return;
	mock_require(fingerprint(part->bytes, part->len) == part->fingerprint,
		     "that a buffer is not rewritten while it holds it");
	rte_pktmbuf_free_seg(part->m);
	part->m = NULL;
}

static void hold(struct queue *queue, struct rte_mbuf *m)
{
	for (; m; m = m->next) {
		struct held_part *part = &queue->held[queue->oldest_held++ % HELD_PARTS];
		const void *bytes = rte_pktmbuf_mtod(m, void *);

		release(part);
		*part = (struct held_part){ m, bytes, m->data_len,
					    fingerprint(bytes, m->data_len) };
	}
}

static uint16_t transmit(void *arg, struct rte_mbuf **frames, uint16_t count)
{
	mock_require(is_running, "no sending while it stops");
	count = nic->is_hung || nic->is_unplugged ? 0 : RTE_MIN(count, FRAMES_PER_BURST);
	for (uint16_t i = 0; i < count; i++) {
		mock_send(nic, frames[i], wire);
		hold(arg, frames[i]);
	}
	return count;
}

static uint16_t prepare(void *arg, struct rte_mbuf **frames, uint16_t count)
{
	(void)arg;
	for (uint16_t i = 0; i < count; i++) {
		if (frames[i]->ol_flags & nic->rejected_flags) {
			rte_errno = ENOTSUP;
			return i;
		}
		mock_require(rte_validate_tx_offload(frames[i]) == 0 &&
				     rte_net_intel_cksum_prepare(frames[i]) == 0,
			     "offload flags that make sense");
	}
	return count;
}

static void clear_interrupt(int fd, void *arg)
{
	eventfd_t count;

	(void)arg;
	eventfd_read(fd, &count);
}

int rte_eth_dev_rx_intr_ctl_q(uint16_t port_id, uint16_t queue_id, int epfd, int op, void *data)
{
	struct queue *queue = &queues[queue_id];

	(void)data;
	if (wire < 0 || !mock_nics[port_id].conf.intr_conf.rxq)
		return -ENOTSUP;
	queue->interrupt.epdata =
		(struct rte_epoll_data){ .event = EPOLLIN | EPOLLET, .cb_fun = clear_interrupt };
	return rte_epoll_ctl(epfd, op == RTE_INTR_EVENT_ADD ? EPOLL_CTL_ADD : EPOLL_CTL_DEL,
			     queue->interrupt_fd, &queue->interrupt);
}

static int set_armed(uint16_t queue_id, bool is_armed)
{
	mock_require(is_running, "that interrupts are left alone while it stops");
	queues[queue_id].is_armed = is_armed;
	return 0;
}

int rte_eth_dev_rx_intr_enable(uint16_t port_id, uint16_t queue_id)
{
	(void)port_id;
	return set_armed(queue_id, true);
}

int rte_eth_dev_rx_intr_disable(uint16_t port_id, uint16_t queue_id)
{
	(void)port_id;
	return set_armed(queue_id, false);
}

void mock_wire_attach(int fd)
{
	pthread_t thread;

	wire = fd;
	for (unsigned i = 0; i < MOCK_MAX_QUEUES; i++) {
		queue_pointers[i] = &queues[i];
		queues[i].interrupt_fd = eventfd(0, EFD_NONBLOCK);
	}
	mock_require(pthread_create(&thread, NULL, listen_to_wire, NULL) == 0, "a thread");
	pthread_detach(thread);
}

void mock_wire_start(uint16_t port_id)
{
	struct rte_eth_fp_ops *ops = &rte_eth_fp_ops[port_id];

	if (wire < 0)
		return;
	nic = &mock_nics[port_id];
	ops->rx_pkt_burst = receive;
	ops->tx_pkt_burst = transmit;
	ops->tx_pkt_prepare = prepare;
	ops->rxq.data = ops->txq.data = queue_pointers;
	is_running = true;
}

void mock_wire_stop(void)
{
	if (!is_running)
		return;
	pthread_mutex_lock(&lock);
	is_running = false;
	pthread_mutex_unlock(&lock);
	/* Long enough for a loop that is still polling to be caught. */
	usleep(20000);
	for (struct queue *queue = queues; queue < queues + MOCK_MAX_QUEUES; queue++) {
		queue->is_armed = false;
		for (; queue->read != queue->written; queue->read++)
			free(queue->arrivals[queue->read % RING_SLOTS]);
		for (unsigned i = 0; i < HELD_PARTS; i++)
			release(&queue->held[i]);
	}
}
