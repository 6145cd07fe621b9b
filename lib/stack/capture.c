#include "stack/capture.h"

#include <pcap/pcap.h>
#include <stdlib.h>
#include <time.h>

#define RING_BYTES ((size_t)4 << 20)

struct stand_in {
	struct mr_port port;
	struct mr_port *real;
	struct mr_capture *capture;
};

/* Where the ring would stand after some copies. */
struct progress {
	uint64_t head, missed;
};

struct mr_capture {
	struct mr_stack *stack;
	const struct bpf_program *filter;
	uint32_t snap_bytes;
	bool is_attached;
	struct stand_in stand_ins[MR_MAX_PORTS];
	_Atomic uint64_t head, missed;
	_Atomic uint64_t
		sending_since_ns; /* 0 unless copies wait for the port to take their frames */
	uint8_t joined[MR_CAPTURE_MAX_BYTES];
	_Atomic uint64_t tail;
	/* A copy that starts near the end runs on past it, and is never split. */
	uint8_t ring[RING_BYTES + sizeof(struct mr_captured) + MR_CAPTURE_MAX_BYTES];
};

static size_t footprint(uint32_t kept_len)
{
	return RTE_ALIGN_CEIL(sizeof(struct mr_captured) + kept_len, sizeof(uint64_t));
}

static uint64_t unix_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * MR_NS_PER_SEC + now.tv_nsec;
}

static struct progress progress_of(const struct mr_capture *capture)
{
	return (struct progress){ capture->head, capture->missed };
}

static void publish(struct mr_capture *capture, struct progress progress)
{
	atomic_store_explicit(&capture->head, progress.head, memory_order_release);
	atomic_store_explicit(&capture->missed, progress.missed, memory_order_relaxed);
}

static struct progress copy(struct mr_capture *capture, struct progress at,
			    const struct rte_mbuf *m, uint64_t now_ns)
{
	const struct pcap_pkthdr header = { .len = m->pkt_len,
					    .caplen =
						    RTE_MIN(m->pkt_len, sizeof(capture->joined)) };
	const uint8_t *bytes = rte_pktmbuf_read(m, 0, header.caplen, capture->joined);
	uint32_t kept_len = RTE_MIN(header.caplen, capture->snap_bytes);

	if (!bytes || !pcap_offline_filter(capture->filter, &header, bytes))
		return at;
	if (at.head + footprint(kept_len) - capture->tail > RING_BYTES)
		return (struct progress){ at.head, at.missed + 1 };

	struct mr_captured *captured = (struct mr_captured *)&capture->ring[at.head % RING_BYTES];

	*captured = (struct mr_captured){ now_ns, m->pkt_len, kept_len };
	memcpy(captured->bytes, bytes, kept_len);
	return (struct progress){ at.head + footprint(kept_len), at.missed };
}

static uint16_t receive(struct mr_port *port, uint16_t queue, struct rte_mbuf **frames,
			uint16_t room)
{
	struct stand_in *stand_in = MR_CONTAINER_OF(port, struct stand_in, port);
	uint16_t count = stand_in->real->receive(stand_in->real, queue, frames, room);

	if (!count)
		return 0;

	struct progress progress = progress_of(stand_in->capture);
	uint64_t now_ns = unix_ns();

	for (unsigned i = 0; i < count; i++)
		progress = copy(stand_in->capture, progress, frames[i], now_ns);
	publish(stand_in->capture, progress);
	return count;
}

/* Frames are gone once sent, so all are copied first. Those that the port leaves are not shown. */
static uint16_t transmit_burst(struct stand_in *stand_in, uint16_t queue, struct rte_mbuf **frames,
			       uint16_t count)
{
	struct progress after[MR_BURST + 1] = { progress_of(stand_in->capture) };
	uint64_t now_ns = unix_ns();

	stand_in->capture->sending_since_ns = now_ns;
	for (unsigned i = 0; i < count; i++)
		after[i + 1] = copy(stand_in->capture, after[i], frames[i], now_ns);

	uint16_t sent = stand_in->real->transmit(stand_in->real, queue, frames, count);

	publish(stand_in->capture, after[sent]);
	atomic_store_explicit(&stand_in->capture->sending_since_ns, 0, memory_order_release);
	return sent;
}

static uint16_t transmit(struct mr_port *port, uint16_t queue, struct rte_mbuf **frames,
			 uint16_t count)
{
	struct stand_in *stand_in = MR_CONTAINER_OF(port, struct stand_in, port);
	uint16_t sent = 0, taken = MR_BURST;

	while (sent < count && taken == MR_BURST) {
		taken = transmit_burst(stand_in, queue, frames + sent,
				       RTE_MIN(count - sent, MR_BURST));
		sent += taken;
	}
	return sent;
}

struct mr_capture *mr_capture_create(struct mr_stack *stack, const struct bpf_program *filter,
				     uint32_t snap_bytes)
{
	struct mr_capture *capture = malloc(sizeof(*capture));

	if (!capture)
		return NULL;
	/* Unlike calloc, this takes the page faults here and not on the loop. */
	explicit_bzero(capture, sizeof(*capture));
	capture->stack = stack;
	capture->filter = filter;
	capture->snap_bytes = snap_bytes;
	return capture;
}

void mr_capture_destroy(struct mr_capture *capture)
{
	free(capture);
}

void mr_capture_attach(struct mr_capture *capture)
{
	for (unsigned i = 0; i < capture->stack->port_count; i++) {
		struct mr_port **port = &capture->stack->outlets[i].port;
		struct stand_in *stand_in = &capture->stand_ins[i];

		*stand_in = (struct stand_in){ **port, *port, capture };
		stand_in->port.receive = receive;
		stand_in->port.transmit = transmit;
		*port = &stand_in->port;
	}
	capture->is_attached = true;
}

void mr_capture_detach(struct mr_capture *capture)
{
	for (unsigned i = 0; capture->is_attached && i < capture->stack->port_count; i++)
		capture->stack->outlets[i].port = capture->stand_ins[i].real;
	capture->is_attached = false;
}

uint64_t mr_capture_complete_until_ns(const struct mr_capture *capture)
{
	uint64_t now_ns = unix_ns(), since_ns = capture->sending_since_ns;

	return since_ns ? since_ns : now_ns;
}

const struct mr_captured *mr_capture_peek(const struct mr_capture *capture)
{
	uint64_t tail = capture->tail;

	if (tail == capture->head)
		return NULL;
	return (const struct mr_captured *)&capture->ring[tail % RING_BYTES];
}

void mr_capture_advance(struct mr_capture *capture)
{
	atomic_store_explicit(&capture->tail,
			      capture->tail + footprint(mr_capture_peek(capture)->kept_len),
			      memory_order_release);
}

uint64_t mr_capture_missed(const struct mr_capture *capture)
{
	return capture->missed;
}
