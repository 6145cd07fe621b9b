/* A received TCP segment, parsed. No connection state is involved. */
#ifndef MR_TCP_SEGMENT_H
#define MR_TCP_SEGMENT_H

#include <rte_tcp.h>

#include "ip/ip.h"

enum {
	MR_FIN = RTE_TCP_FIN_FLAG,
	MR_SYN = RTE_TCP_SYN_FLAG,
	MR_RST = RTE_TCP_RST_FLAG,
	MR_PSH = RTE_TCP_PSH_FLAG,
	MR_ACK = RTE_TCP_ACK_FLAG,
	MR_ECE = RTE_TCP_ECE_FLAG,
	MR_CWR = RTE_TCP_CWR_FLAG,
};

enum mr_tcp_option {
	MR_OPTION_END = 0,
	MR_OPTION_NOP = 1,
	MR_OPTION_MSS = 2,
	MR_OPTION_WINDOW_SCALE = 3,
	MR_OPTION_SACK_PERMITTED = 4,
	MR_OPTION_SACK = 5,
	MR_OPTION_TIMESTAMPS = 8,
};

#define MR_TCP_HEADER_BYTES 20
#define MR_TCP_OPTION_BYTES 40
#define MR_TIMESTAMPS_BYTES 12
/* Two no-ops, then the kind and length: RFC 7323, appendix A. */
#define MR_TIMESTAMPS_PREFIX 0x0101080a
#define MR_SACK_BLOCKS 4
#define MR_MAX_WINDOW_SHIFT 14

struct mr_seq_range {
	uint32_t start, end;
};

struct mr_segment {
	const uint8_t *data;
	uint32_t seq, ack;
	uint32_t len; /* of data */
	uint16_t window;
	uint8_t flags;
	uint8_t ecn;
	bool has_timestamps, has_window_scale, sack_permitted;
	uint8_t sack_count;
	uint8_t window_shift;
	uint16_t mss; /* 0 if absent */
	/* Set by the connection, from the segment as it was before trimming. */
	bool is_bare; /* no data and no FIN */
	bool starts_acked; /* at or before what we last acknowledged: RFC 7323, 4.3 */
	uint32_t ts_value, ts_echo;
	struct mr_seq_range sacks[MR_SACK_BLOCKS];
};

/* For sequence numbers, and for times that wrap in the same way. */
static inline bool mr_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

static inline bool mr_after(uint32_t a, uint32_t b)
{
	return mr_before(b, a);
}

static inline uint32_t mr_earlier(uint32_t a, uint32_t b)
{
	return mr_before(a, b) ? a : b;
}

static inline uint32_t mr_later(uint32_t a, uint32_t b)
{
	return mr_before(a, b) ? b : a;
}

/* The sequence number after the segment, counting SYN and FIN. */
static inline uint32_t mr_segment_end(const struct mr_segment *segment)
{
	return segment->seq + segment->len + !!(segment->flags & MR_SYN) +
	       !!(segment->flags & MR_FIN);
}

/* Checks the header and the checksum. False if the segment is bad, which is then counted. */
bool mr_segment_parse(struct mr_segment *segment, const struct mr_packet *packet,
		      struct mr_counters *counters);

#endif
