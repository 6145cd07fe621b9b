#include "tcp/segment.h"

#include "wire/checksum.h"

static uint32_t read32(const uint8_t *at)
{
	rte_be32_t word;

	memcpy(&word, at, sizeof(word));
	return rte_be_to_cpu_32(word);
}

static void take_timestamps(struct mr_segment *segment, const uint8_t *value)
{
	segment->has_timestamps = true;
	segment->ts_value = read32(value);
	segment->ts_echo = read32(value + 4);
}

/* An option of the wrong length is ignored, like an unknown one. */
static void take_option(struct mr_segment *segment, uint8_t kind, const uint8_t *value, size_t len)
{
	if (kind == MR_OPTION_MSS && len == 2) {
		segment->mss = value[0] << 8 | value[1];
	} else if (kind == MR_OPTION_WINDOW_SCALE && len == 1) {
		segment->has_window_scale = true;
		segment->window_shift = RTE_MIN(value[0], MR_MAX_WINDOW_SHIFT);
	} else if (kind == MR_OPTION_SACK_PERMITTED && len == 0) {
		segment->sack_permitted = true;
	} else if (kind == MR_OPTION_TIMESTAMPS && len == 8) {
		take_timestamps(segment, value);
	} else if (kind == MR_OPTION_SACK && len % 8 == 0) {
		segment->sack_count = len / 8;
		for (size_t i = 0; i < segment->sack_count; i++)
			segment->sacks[i] = (struct mr_seq_range){ read32(value + 8 * i),
								   read32(value + 8 * i + 4) };
	}
}

static __rte_noinline bool parse_options(struct mr_segment *segment, const uint8_t *at,
					 const uint8_t *end)
{
	while (at < end && at[0] != MR_OPTION_END) {
		if (at[0] == MR_OPTION_NOP) {
			at++;
			continue;
		}
		if (end - at < 2 || at[1] < 2 || at[1] > end - at)
			return false;
		take_option(segment, at[0], at + 2, at[1] - 2);
		at += at[1];
	}
	return true;
}

static inline bool parse_header(struct mr_segment *segment, const struct mr_packet *packet)
{
	const struct rte_tcp_hdr *header = (const struct rte_tcp_hdr *)packet->transport;
	const uint8_t *options = packet->transport + MR_TCP_HEADER_BYTES;
	size_t header_len = (size_t)(header->data_off >> 4) * 4;

	if (unlikely(header_len < MR_TCP_HEADER_BYTES || header_len > packet->transport_len))
		return false;
	segment->data = packet->transport + header_len;
	segment->len = packet->transport_len - header_len;
	segment->seq = rte_be_to_cpu_32(header->sent_seq);
	segment->ack = rte_be_to_cpu_32(header->recv_ack);
	segment->window = rte_be_to_cpu_16(header->rx_win);
	segment->flags = header->tcp_flags;
	segment->ecn = packet->ecn;
	segment->has_timestamps = segment->has_window_scale = segment->sack_permitted = false;
	segment->sack_count = 0;
	segment->mss = 0;

	if (header_len == MR_TCP_HEADER_BYTES)
		return true;
	if (header_len == MR_TCP_HEADER_BYTES + MR_TIMESTAMPS_BYTES &&
	    read32(options) == MR_TIMESTAMPS_PREFIX) {
		take_timestamps(segment, options + 4);
		return true;
	}
	return parse_options(segment, options, segment->data);
}

inline bool mr_segment_parse(struct mr_segment *segment, const struct mr_packet *packet,
			     struct mr_counters *counters)
{
	/* A segment that was reassembled is no longer than our MSS, unless the peer ignored it. */
	if (unlikely(packet->m->nb_segs > 1) && rte_pktmbuf_linearize(packet->m) < 0) {
		mr_count(counters, MR_DROP_TCP_HEADER);
		return false;
	}
	if (!mr_frame_is_verified(packet->m) &&
	    unlikely(mr_checksum(packet->pseudo_sum +
				 mr_sum(packet->transport, packet->transport_len)))) {
		mr_count(counters, MR_DROP_TCP_CHECKSUM);
		return false;
	}
	if (unlikely(!parse_header(segment, packet))) {
		mr_count(counters, MR_DROP_TCP_HEADER);
		return false;
	}
	return true;
}
