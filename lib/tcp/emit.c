#include "tcp/emit.h"

#include "tcp/backlog.h"
#include "tcp/receive.h"
#include "tcp/tcp.h"
#include "wire/bytes.h"
#include "wire/checksum.h"

#define CHALLENGE_INTERVAL_MS 500
#define RESETS_PER_SECOND 20000
#define RESET_BURST 5000

_Static_assert(MR_TCP_HEADROOM <= RTE_PKTMBUF_HEADROOM, "a new mbuf must have room for headers");

/* A segment being built backwards from its payload, and the sum of what it has so far. */
struct draft {
	struct rte_mbuf *m;
	uint8_t *payload, *start;
	uint64_t sum;
};

static inline struct draft begin(struct rte_mbuf *m, uint64_t payload_sum)
{
	uint8_t *payload = rte_pktmbuf_mtod(m, uint8_t *);

	return (struct draft){ m, payload, payload, payload_sum };
}

static inline void prepend(struct draft *draft, uint32_t value)
{
	rte_be32_t word = rte_cpu_to_be_32(value);

	draft->start -= sizeof(word);
	memcpy(draft->start, &word, sizeof(word));
	draft->sum += word;
}

static inline void prepend_timestamps(struct draft *draft, const struct mr_tcp_host *host,
				      const struct mr_tcb *tcb)
{
	prepend(draft, tcb->ts_recent);
	prepend(draft, host->now_ms + tcb->ts_offset);
	prepend(draft, MR_TIMESTAMPS_PREFIX);
}

struct fields {
	uint32_t seq, ack;
	uint8_t flags;
	uint16_t window;
	enum mr_ecn ecn;
};

static __rte_always_inline void finish(struct draft *draft, struct mr_tcp_host *host,
				       const struct mr_flow_key *key, struct mr_path *path,
				       struct fields fields)
{
	struct rte_mbuf *m = draft->m;
	uint32_t header_len = draft->payload - draft->start + MR_TCP_HEADER_BYTES;
	uint16_t len = m->pkt_len + header_len;
	uint32_t ports = mr_load32(&key->remote_port); /* as they are in a segment that comes in */

	prepend(draft, 0);
	prepend(draft, header_len / 4 << 28 | fields.flags << 16 | fields.window);
	prepend(draft, fields.ack);
	prepend(draft, fields.seq);
	prepend(draft, rte_be_to_cpu_32(ports << 16 | ports >> 16));

	struct rte_tcp_hdr *header = (struct rte_tcp_hdr *)draft->start;
	uint64_t pseudo_sum = mr_ip_pseudo_sum(host->ip, key, len);

	if (host->fills_checksums) {
		header->cksum = mr_sum_fold(pseudo_sum);
		m->ol_flags |= RTE_MBUF_F_TX_TCP_CKSUM;
		m->l4_len = header_len;
	} else {
		header->cksum = mr_checksum(draft->sum + pseudo_sum);
	}
	m->data_off -= header_len;
	m->data_len += header_len;
	m->pkt_len = len;
	mr_ip_send(host->ip, key, path, m, fields.ecn);
}

static struct rte_mbuf *new_frame(struct mr_tcp_host *host)
{
	struct rte_mbuf *m = mr_frame_new(host->frames);

	if (unlikely(!m))
		mr_count(host->counters, MR_DROP_NO_BUFFER);
	return m;
}

/* Returns false if there were blocks to report and the payload left no room for them. */
static __rte_noinline bool prepend_sacks(struct draft *draft, struct mr_tcb *tcb)
{
	struct mr_seq_range blocks[MR_SACK_BLOCKS];
	int room = MR_TCP_OPTION_BYTES -
		   (mr_tcb_has(tcb, MR_USE_TIMESTAMPS) ? MR_TIMESTAMPS_BYTES : 0);
	int most = (RTE_MIN(room, tcb->mss - (int)draft->m->pkt_len) - 4) / 8;

	if (!mr_tcb_has(tcb, MR_USE_SACK)) {
		tcb->backlog->duplicate = (struct mr_seq_range){ 0 };
		return true;
	}
	if (!mr_backlog_has_blocks(tcb->backlog))
		return true;
	if (most < 1)
		return false;

	unsigned count = mr_backlog_report(tcb->backlog, blocks, most);

	for (unsigned i = count; i-- > 0;) {
		prepend(draft, blocks[i].end);
		prepend(draft, blocks[i].start);
	}
	prepend(draft,
		MR_OPTION_NOP << 24 | MR_OPTION_NOP << 16 | MR_OPTION_SACK << 8 | (2 + 8 * count));
	return true;
}

static __rte_noinline void add_ecn(struct mr_tcb *tcb, struct fields *fields, bool is_new_data)
{
	if (mr_tcb_has(tcb, MR_ECHO_CE))
		fields->flags |= MR_ECE;
	/* Neither retransmissions nor bare ACKs may be marked: RFC 3168, 6.1.4 and 6.1.5. */
	if (!is_new_data)
		return;
	fields->ecn = MR_ECT_0;
	if (mr_tcb_has(tcb, MR_SEND_CWR))
		fields->flags |= MR_CWR;
	tcb->flags &= ~MR_SEND_CWR;
}

inline void mr_emit(struct mr_tcp_host *host, struct mr_tcb *tcb, struct rte_mbuf *m, uint32_t seq,
		    uint8_t flags, uint64_t payload_sum, bool is_new_data)
{
	struct draft draft = begin(m, payload_sum);
	struct fields fields = {
		.seq = seq,
		.ack = tcb->rcv_nxt,
		.flags = flags | MR_ACK,
		.window = mr_receive_offer_window(host, tcb),
	};
	bool says_all = true;

	/* The rare steps work on copies, so that the common path keeps these in registers. */
	if (unlikely(tcb->backlog)) {
		struct draft with_sacks = draft;

		says_all = prepend_sacks(&with_sacks, tcb);
		draft = with_sacks;
	}
	if (unlikely(mr_tcb_has(tcb, MR_USE_ECN))) {
		struct fields with_ecn = fields;

		add_ecn(tcb, &with_ecn, is_new_data);
		fields = with_ecn;
	}
	if (likely(says_all))
		tcb->flags &= ~(MR_ACK_OWED | MR_ACK_DELAYED | MR_ACK_NOW);
	if (mr_tcb_has(tcb, MR_USE_TIMESTAMPS))
		prepend_timestamps(&draft, host, tcb);
	tcb->rcv_acked = tcb->rcv_nxt;
	finish(&draft, host, &tcb->key, &tcb->path, fields);
}

void mr_emit_empty(struct mr_tcp_host *host, struct mr_tcb *tcb, uint32_t seq, uint8_t flags)
{
	struct rte_mbuf *m = new_frame(host);

	if (likely(m))
		mr_emit(host, tcb, m, seq, flags, 0, false);
}

void mr_emit_ack(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	mr_emit_empty(host, tcb, mr_tcb_bare_seq(tcb), 0);
}

void mr_emit_challenge_ack(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	/* For each connection: a shared limit would tell an attacker when a guess was right. */
	if ((uint16_t)(host->now_ms - tcb->challenged_at_ms) < CHALLENGE_INTERVAL_MS)
		return;
	tcb->challenged_at_ms = host->now_ms;
	mr_count(host->counters, MR_TCP_CHALLENGE_ACKS);
	mr_emit_ack(host, tcb);
}

void mr_emit_syn(struct mr_tcp_host *host, struct mr_tcb *tcb)
{
	struct rte_mbuf *m = new_frame(host);

	if (unlikely(!m))
		return;

	struct draft draft = begin(m, 0);
	struct fields fields = {
		.seq = tcb->snd_una,
		.flags = MR_SYN,
		.window = RTE_MIN(tcb->rcv_buf, (uint32_t)UINT16_MAX),
	};

	if (tcb->state != MR_SYN_SENT) {
		fields.ack = tcb->rcv_nxt;
		fields.flags |= MR_ACK | (mr_tcb_has(tcb, MR_USE_ECN) ? MR_ECE : 0);
	}
	if (mr_tcb_has(tcb, MR_USE_SCALING))
		prepend(&draft, MR_OPTION_NOP << 24 | MR_OPTION_WINDOW_SCALE << 16 | 3 << 8 |
					tcb->rcv_shift);
	if (mr_tcb_has(tcb, MR_USE_TIMESTAMPS))
		prepend_timestamps(&draft, host, tcb);
	if (mr_tcb_has(tcb, MR_USE_SACK))
		prepend(&draft, MR_OPTION_NOP << 24 | MR_OPTION_NOP << 16 |
					MR_OPTION_SACK_PERMITTED << 8 | 2);
	prepend(&draft, MR_OPTION_MSS << 24 | 4 << 16 |
				(mr_ip_link_payload(host->ip, &tcb->key) - MR_TCP_HEADER_BYTES));
	finish(&draft, host, &tcb->key, &tcb->path, fields);
}

void mr_tcp_refuse(struct mr_tcp_host *host, const struct mr_flow_key *key,
		   const struct mr_segment *segment)
{
	if (segment->flags & MR_RST ||
	    !mr_rate_limit_take(&host->resets, host->now_ns, RESETS_PER_SECOND, RESET_BURST))
		return;

	struct rte_mbuf *m = new_frame(host);

	if (!m)
		return;

	struct draft draft = begin(m, 0);
	struct mr_path path = { 0 };
	struct fields fields = { .seq = segment->ack, .flags = MR_RST };

	if (!(segment->flags & MR_ACK))
		fields =
			(struct fields){ .ack = mr_segment_end(segment), .flags = MR_RST | MR_ACK };
	mr_count(host->counters, MR_TCP_RESETS_SENT);
	finish(&draft, host, key, &path, fields);
}
