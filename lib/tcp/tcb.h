/* One connection's TCP state, and what all of a loop's connections share. */
#ifndef MR_TCP_TCB_H
#define MR_TCP_TCB_H

#include <millrace/tcp.h>

#include "base/rate_limit.h"
#include "base/siphash.h"
#include "buf/piece.h"
#include "tcp/segment.h"
#include "tcp/wheel.h"

#define MR_TCP_MIN_MSS 48
#define MR_TCP_MAX_RTO_MS 120000
#define MR_TCP_FIRST_WINDOW_BYTES 65536
#define MR_TCP_DAY_MS 86400000
#define MR_TCP_QUICK_ACKS 16
#define MR_TCP_MAX_KEPT_BACK_OFF 7
#define MR_TCP_TIGHT_SHARE_BYTES 4096
#define MR_TCP_MOST_PASSING_BYTES 32768

/* In this order, so that ranges of states can be tested. */
enum mr_tcp_state {
	MR_CLOSED,
	MR_LISTEN, /* has a SYN, and waits to be told to answer it */
	MR_SYN_SENT,
	MR_SYN_RECEIVED,
	MR_ESTABLISHED,
	MR_FIN_WAIT_1,
	MR_FIN_WAIT_2,
	MR_CLOSE_WAIT, /* from here on, the peer's FIN has come */
	MR_CLOSING,
	MR_LAST_ACK,
	MR_TIME_WAIT,
};

enum mr_tcp_flag {
	/* Agreed in the handshake. */
	MR_USE_SCALING = 1 << 0,
	MR_USE_TIMESTAMPS = 1 << 1,
	MR_USE_SACK = 1 << 2,
	MR_USE_ECN = 1 << 3,

	MR_ACK_OWED = 1 << 4,
	MR_ACK_DELAYED = 1 << 5, /* ack_at_ms is set */
	MR_ACK_NOW = 1 << 6,
	MR_ECHO_CE = 1 << 7,
	MR_SEND_CWR = 1 << 8,
	MR_FIN_QUEUED = 1 << 9,
	MR_FIN_RECEIVED = 1 << 10,
	MR_READER_GONE = 1 << 11, /* the user has closed: data is acknowledged and discarded */
	MR_WINDOW_SHUT = 1 << 12, /* by memory pressure, whatever had been offered */
	MR_CWND_LIMITED = 1 << 13,
	MR_REORDERING_SEEN = 1 << 14,
	MR_MSS_REDUCED = 1 << 15,
	MR_SYN_REPEATED = 1 << 16,
	MR_TS_RECENT_STALE = 1 << 17,
	MR_ACTIVE_OPEN = 1 << 18,
	MR_MSS_GUESSED = 1 << 19, /* reduced for timeouts alone, and not yet put to the test */
	MR_MSS_RETRIED = 1 << 20,
	MR_HAS_SOFT_ERROR = 1 << 21, /* since the last progress */
};

/* What timer_at_ms stands for. These never run at the same time. */
enum mr_tcp_timer {
	MR_TIMER_NONE,
	MR_TIMER_FORGET, /* the last recovery */
	MR_TIMER_PERSIST,
	MR_TIMER_TAIL_PROBE,
	MR_TIMER_RETRANSMIT,
	MR_TIMER_REORDER,
};

union mr_congestion_state {
	/* Until the first reduction: RFC 9406. */
	struct {
		uint32_t round_end, last_rtt_us, rtt_us, baseline_rtt_us;
		uint8_t samples, careful_rounds;
	} start;
	struct {
		uint32_t acked_bytes; /* not yet turned into growth */
		uint32_t w_max, w_est;
		int32_t past_k_ms; /* t - K of RFC 9438 */
		uint32_t grown_at_ms;
	} avoid;
};

struct mr_tcb {
	struct mr_flow_key key;
	uint32_t snd_una, snd_nxt;
	uint32_t snd_push; /* the end of what was flushed */
	uint32_t snd_end; /* the end of what was written; our FIN's number */
	uint32_t snd_wnd, snd_wl1, snd_max_wnd;
	uint32_t rcv_nxt;
	uint32_t rcv_adv; /* the furthest right edge that we have offered */
	uint32_t rcv_acked; /* in our last ACK */

	uint32_t flags;
	uint8_t state, timer, snd_shift, rcv_shift;
	uint16_t mss; /* payload that fits beside the timestamps */
	uint8_t quick_acks : 5;
	uint8_t kept_back_off : 3; /* doublings of the timeout that stay until a sample comes */
	uint8_t retries; /* of whatever is being repeated */
	struct mr_path path;
	struct mr_piece *queue; /* from snd_una to snd_end */
	struct mr_piece *unsent; /* the piece that begins at snd_nxt */
	/* Both exist only while something is amiss, which keeps an idle connection small. */
	struct mr_recovery *recovery;
	struct mr_backlog *backlog;
	const struct mr_tcp_options *options; /* with every default filled in */

	uint32_t cwnd;
	uint32_t pieces_out;
	uint32_t srtt_us8, rttvar_us4, min_rtt_us; /* the first two are scaled by 8 and 4 */
	uint32_t timer_at_ms;
	uint32_t heard_at_ms;
	uint32_t progress_at_ms; /* snd_una moved, or a flight began */
	uint32_t ts_recent, ts_offset;
	uint32_t rcv_buf;
	uint32_t tune_seq;
	struct mr_wheel_entry visit;

	uint32_t tune_at_us; /* during the handshake, when our SYN was sent */
	uint32_t ssthresh;
	uint32_t pace_at_us;
	uint32_t ack_at_ms;
	union mr_congestion_state congestion;
	uint16_t challenged_at_ms;
	uint16_t peer_mss;
	uint16_t mss_changed_at_s;
	uint16_t retransmits;
	uint8_t error, soft_error; /* errno values */
	uint8_t reorder_steps, reorder_recoveries;
};

struct mr_tcp_host {
	uint32_t now_ms, now_us;
	uint64_t now_ns;
	struct mr_ip *ip;
	struct mr_frames *frames;
	struct mr_store *store;
	struct mr_counters *counters;
	/* What every port does for us; see struct mr_port. */
	bool fills_checksums;
	uint16_t tso_most_parts, tso_least_mss;
	struct mr_secret secret;
	struct mr_rate_limit resets;
	struct mr_wheel wheel;
};

static inline bool mr_tcb_has(const struct mr_tcb *tcb, uint32_t any_of)
{
	return tcb->flags & any_of;
}

/* Sent and not acknowledged, counting SYN and FIN. */
static inline uint32_t mr_tcb_flight(const struct mr_tcb *tcb)
{
	return tcb->snd_nxt - tcb->snd_una;
}

static inline bool mr_tcb_fin_sent(const struct mr_tcb *tcb)
{
	return mr_after(tcb->snd_nxt, tcb->snd_end);
}

static inline uint32_t mr_tcb_unsent_bytes(const struct mr_tcb *tcb)
{
	return tcb->unsent ? tcb->snd_end - tcb->unsent->seq : 0;
}

static inline uint32_t mr_tcb_queued_bytes(const struct mr_tcb *tcb)
{
	return tcb->queue ? tcb->snd_end - tcb->queue->seq : 0;
}

/* What is queued, less some that the peer has room for and so should be gone in a round trip. */
static inline uint32_t mr_tcb_held_bytes(const struct mr_tcb *tcb)
{
	uint32_t queued = mr_tcb_queued_bytes(tcb);
	uint32_t passing =
		tcb->retries ? 0 : RTE_MIN(tcb->snd_wnd, (uint32_t)MR_TCP_MOST_PASSING_BYTES);

	return queued > passing ? queued - passing : 0;
}

/* The share ends at nothing, so that flows which drain go on however many others have stalled. */
static inline bool mr_tcb_exceeds_share(const struct mr_tcp_host *host, const struct mr_tcb *tcb,
					uint32_t other_bytes)
{
	enum mr_pressure pressure = host->store->pressure;

	return unlikely(pressure != MR_RELAXED) &&
	       mr_tcb_held_bytes(tcb) + other_bytes >
		       (pressure == MR_TIGHT ? MR_TCP_TIGHT_SHARE_BYTES : 0);
}

/* The oldest piece in flight, and the one after piece; NULL at the end. */
static inline struct mr_piece *mr_tcb_first_sent(const struct mr_tcb *tcb)
{
	return tcb->queue == tcb->unsent ? NULL : tcb->queue;
}

static inline struct mr_piece *mr_tcb_next_sent(const struct mr_tcb *tcb,
						const struct mr_piece *piece)
{
	struct mr_piece *next = mr_piece_next(piece, MR_STREAM);

	return next == tcb->queue || next == tcb->unsent ? NULL : next;
}

/* For a segment without data. A peer that has shrunk its window discards one numbered past it. */
static inline uint32_t mr_tcb_bare_seq(const struct mr_tcb *tcb)
{
	bool is_past_window = tcb->state >= MR_ESTABLISHED && mr_tcb_flight(tcb) > tcb->snd_wnd &&
			      mr_tcb_first_sent(tcb);

	return is_past_window ? tcb->snd_una + tcb->snd_wnd : tcb->snd_nxt;
}

static inline struct mr_piece *mr_tcb_last_sent(const struct mr_tcb *tcb)
{
	if (!mr_tcb_first_sent(tcb))
		return NULL;
	return mr_piece_prev(tcb->unsent ? tcb->unsent : tcb->queue, MR_STREAM);
}

#endif
