/* The generator's UDP clients: each flow has one datagram outstanding. */
#include "load_frames.h"

static __rte_always_inline void emit(const struct conn *c)
{
	uint32_t udp_len = sizeof(struct rte_udp_hdr) + work.size;
	uint32_t stamp = stamp_of(c->id, c->echo_seq);
	uint64_t sum;
	struct frame *f = begin_frame(c->id, IPPROTO_UDP, udp_len, &sum);
	uint16_t value = checksum(sum + udp_len + stamp + pattern_sum);

	f->udp.dgram_len = be16(udp_len);
	/* Zero would mean that there is no checksum to verify. */
	f->udp.dgram_cksum = be16(value ? value : 0xffff);
	end_frame(f, UDP_PAYLOAD, stamp);
}

static __rte_always_inline void send_message(struct conn *c)
{
	emit(c);
	c->snd_nxt += work.size;
	line.on_wire++;
}

void udp_open(uint32_t id)
{
	conns[id] = (struct conn){ .id = id, .state = OPEN };
	send_message(&conns[id]);
}

void udp_serve_line(void)
{
	for (unsigned n = 0; n < 2 * BURST && someone_may_send(); n++)
		send_message(dequeue());
}

/* A datagram that was sent again can come back twice. */
static void take_unexpected(const struct conn *c, const uint8_t *data)
{
	uint32_t stamp;

	memcpy(&stamp, data, sizeof(stamp));
	if (be32(stamp) - stamp_of(c->id, 0) < c->echo_seq &&
	    !piece_is_wrong(data, 0, work.size, be32(stamp), true))
		count.out_of_order++;
	else
		errors.payload++;
}

void udp_take(uint32_t id, const struct frame *f, uint32_t ip_len)
{
	struct conn *c = &conns[id & line.mask];
	const uint8_t *data = (const uint8_t *)f + UDP_PAYLOAD;

	if (unlikely(id >= work.started || ip_len != IP_LEN + 8 + work.size ||
		     be16(f->udp.dgram_len) != 8 + work.size)) {
		errors.protocol++;
		return;
	}
	if (unlikely(piece_is_wrong(data, 0, work.size, stamp_of(id, c->echo_seq),
				    check_deeply(f)) ||
		     c->echo_seq == c->snd_nxt)) {
		take_unexpected(c, data);
		return;
	}

	c->echo_seq = c->snd_nxt;
	c->quiet_sweeps = 0;
	line.on_wire--;
	if (likely(work.phase == LOADING)) {
		count.done++;
		enqueue(c);
	} else {
		workload_settle();
	}
}

void udp_check_timer(struct conn *c)
{
	if (c->echo_seq == c->snd_nxt || !quiet_too_long(c))
		return;
	count.retransmits++;
	emit(c);
}
