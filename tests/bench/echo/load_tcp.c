/* The generator's TCP clients: just enough of the protocol, with MSS as the only option. */
#include <rte_cycles.h>

#include "load_frames.h"

static inline bool before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

/* SYN adds the MSS option, PSH the message that starts at seq. */
static __rte_always_inline void emit(uint32_t id, uint32_t seq, uint32_t ack, uint8_t flags)
{
	uint32_t tcp_len = 20 + (flags & SYN ? 4 : flags & PSH ? work.size : 0);
	uint32_t word = flags & SYN ? 0x02040000 | MSS : flags & PSH ? stamp_of(id, seq) : 0;
	uint8_t offset = flags & SYN ? 0x60 : 0x50;
	uint64_t sum;
	struct frame *f = begin_frame(id, IPPROTO_TCP, tcp_len, &sum);

	f->tcp.sent_seq = be32(seq);
	f->tcp.recv_ack = be32(ack);
	f->tcp.data_off = offset;
	f->tcp.tcp_flags = flags;
	f->tcp.cksum = be16(checksum(sum + seq + ack + (offset << 8 | flags) + OWN_WINDOW + word +
				     (flags & PSH ? pattern_sum : 0)));
	end_frame(f, TCP_PAYLOAD, word);
}

static void send_ack(struct conn *c)
{
	emit(c->id, c->snd_nxt, c->rcv_nxt, ACK);
	c->ack_due = false;
}

static __rte_always_inline void send_message(struct conn *c)
{
	emit(c->id, c->snd_nxt, c->rcv_nxt, ACK | PSH);
	c->snd_nxt += work.size;
	c->ack_due = false;
	line.on_wire++;
}

static inline bool wants_to_send(const struct conn *c)
{
	return c->snd_nxt - c->echo_seq < work.depth;
}

static inline bool window_allows(const struct conn *c)
{
	return c->snd_nxt + work.size - c->snd_una <= c->peer_window;
}

void tcp_serve_line(void)
{
	for (unsigned n = 0; n < 2 * BURST && someone_may_send(); n++) {
		struct conn *c = dequeue();

		if (unlikely(c->state != OPEN))
			continue;
		while (wants_to_send(c) && window_allows(c))
			send_message(c);
		if (unlikely(c->ack_due))
			send_ack(c);
	}
}

void tcp_open(uint32_t id)
{
	static uint32_t clock;
	struct conn *c = &conns[id & line.mask];
	uint32_t isn = stamp_of(id, clock++); /* grows from one use of an id to the next */

	*c = (struct conn){ .id = id,
			    .snd_una = isn,
			    .snd_nxt = isn + 1,
			    .echo_seq = isn + 1,
			    .state = SYN_SENT,
			    .queued = c->queued };
	emit(id, isn, 0, SYN);
}

static void abandon(struct conn *c)
{
	bool unsettled = c->state == SYN_SENT || c->snd_nxt != c->echo_seq;

	errors.resets++;
	if (c->state == OPEN)
		line.on_wire -= (c->snd_nxt - c->echo_seq) / work.size;
	c->state = CLOSED;
	if (work.mode == CHURN)
		tcp_open(successor_of(c->id));
	else if (work.phase == OPENING && unsettled)
		workload_settle();
}

static inline void message_returned(struct conn *c)
{
	c->echo_seq += work.size;
	c->echo_pos = 0;
	line.on_wire--;
	if (work.mode == CHURN) {
		emit(c->id, c->snd_nxt++, c->rcv_nxt, ACK | FIN);
		c->state = FIN_SENT;
		c->ack_due = false;
	} else if (likely(work.phase == LOADING)) {
		count.done++;
		if (times_round_trips())
			workload_note_echo(rte_rdtsc());
		enqueue(c);
	} else {
		workload_settle();
	}
}

static inline void take_payload(struct conn *c, const uint8_t *data, uint32_t len, bool deep)
{
	c->rcv_nxt += len;
	c->ack_due = true;
	c->quiet_sweeps = 0;
	do {
		if (unlikely(c->state != OPEN || c->echo_seq == c->snd_nxt)) {
			errors.payload++; /* more came back than was sent */
			return;
		}

		uint32_t pos = c->echo_pos, n = RTE_MIN(len, work.size - pos);

		if (unlikely(piece_is_wrong(data, pos, n, stamp_of(c->id, c->echo_seq), deep)))
			errors.payload++;
		data += n;
		len -= n;
		c->echo_pos += n;
		if (c->echo_pos == work.size)
			message_returned(c);
	} while (len);
}

static void take_syn_ack(struct conn *c, const struct frame *f)
{
	const uint8_t *o = (const uint8_t *)f + TCP_PAYLOAD,
		      *end = (const uint8_t *)&f->tcp + (f->tcp.data_off >> 4) * 4;
	uint32_t mss = 536;

	for (; o + 4 <= end && o[0]; o += o[0] == 1 ? 1 : RTE_MAX(o[1], 2))
		if (o[0] == 2)
			mss = o[2] << 8 | o[3];
	c->peer_window = be16(f->tcp.rx_win);
	if (mss < work.size || c->peer_window < work.size)
		fail("the server's MSS or first window is smaller than a message");
	c->snd_una = c->snd_nxt;
	c->rcv_nxt = be32(f->tcp.sent_seq) + 1;
	c->state = OPEN;
	c->quiet_sweeps = 0;
	send_ack(c);
	send_message(c);
}

static inline void take_stream(struct conn *c, uint32_t seq, uint8_t flags, const uint8_t *data,
			       uint32_t len, bool deep)
{
	uint32_t old = c->rcv_nxt - seq; /* bytes of this segment we already have */

	if (likely(old < len)) {
		take_payload(c, data + old, len - old, deep);
	} else if (old != len ? len || flags & (SYN | FIN) || before(seq, c->rcv_nxt)
			      : len && !(flags & FIN)) {
		count.out_of_order++; /* a repeat, a probe, or something after a gap */
		send_ack(c);
	}

	if (unlikely(flags & FIN) && seq + len == c->rcv_nxt) {
		if (c->state != FIN_SENT) {
			abandon(c);
			return;
		}
		c->rcv_nxt++;
		c->peer_closed = true;
		send_ack(c);
	}
	if (unlikely(c->peer_closed) && c->snd_una == c->snd_nxt) {
		count.done++;
		tcp_open(successor_of(c->id));
	} else if (unlikely(!c->queued)) {
		if (work.phase == LOADING && c->state == OPEN && wants_to_send(c))
			enqueue(c); /* the window may have opened */
		else if (c->ack_due)
			send_ack(c);
	}
}

static inline void take_segment(uint32_t id, const struct frame *f, const uint8_t *data,
				uint32_t len, bool deep)
{
	struct conn *c = &conns[id & line.mask];
	uint32_t ack = be32(f->tcp.recv_ack);
	uint8_t flags = f->tcp.tcp_flags;

	if (unlikely(c->id != id || c->state == CLOSED)) {
		if (!(flags & RST) && (len || flags & (SYN | FIN)))
			emit(id, ack, 0, RST);
		return;
	}
	if (unlikely(flags & RST)) {
		abandon(c);
		return;
	}
	if (unlikely(c->state == SYN_SENT)) {
		if (ack != c->snd_nxt)
			emit(id, ack, 0, RST); /* the server remembers an older connection */
		else if (flags & SYN)
			take_syn_ack(c, f);
		return;
	}
	if (unlikely(!(flags & ACK) || before(c->snd_nxt, ack))) {
		errors.protocol++;
		return;
	}
	if (likely(!before(ack, c->snd_una))) {
		c->snd_una = ack;
		c->peer_window = be16(f->tcp.rx_win);
	}
	take_stream(c, be32(f->tcp.sent_seq), flags, data, len, deep);
}

void tcp_take(uint32_t id, const struct frame *f, uint32_t ip_len)
{
	uint32_t headers = IP_LEN + (f->tcp.data_off >> 4) * 4;

	if (unlikely(headers < IP_LEN + 20 || ip_len < headers)) {
		errors.protocol++;
		return;
	}
	take_segment(id, f, (const uint8_t *)&f->ip + headers, ip_len - headers, check_deeply(f));
}

/* Whatever is unacknowledged after two quiet sweeps is sent again. */
void tcp_check_timer(struct conn *c)
{
	bool blocked = work.phase == LOADING && c->state == OPEN && !c->queued && wants_to_send(c);

	if (c->state == CLOSED || (c->state == OPEN && c->snd_nxt == c->echo_seq && !blocked))
		return;
	if (!quiet_too_long(c) || (c->snd_una == c->snd_nxt && !blocked))
		return;

	count.retransmits++;
	if (c->state == SYN_SENT)
		emit(c->id, c->snd_una, 0, SYN);
	else if (c->state == FIN_SENT)
		emit(c->id, c->snd_nxt - 1, c->rcv_nxt, ACK | FIN);
	else if (c->snd_una == c->snd_nxt)
		emit(c->id, c->snd_nxt - 1, c->rcv_nxt, ACK); /* window probe */
	else
		for (uint32_t seq = c->echo_seq; seq != c->snd_nxt; seq += work.size)
			if (before(c->snd_una, seq + work.size))
				emit(c->id, seq, c->rcv_nxt, ACK | PSH);
}
