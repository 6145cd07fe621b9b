#include "wire/checksum.h"

#include "base/compat.h"

MR_WIDEST_VECTORS static uint64_t sum_in_vectors(const void *bytes, size_t len)
{
	const uint8_t *at = bytes;
	size_t count = len / 64 * 8;
	uint64_t wrapped = 0, high = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t word;

		memcpy(&word, at + 8 * i, 8);
		wrapped += word;
		high += word >> 32;
	}
	return mr_sum_unwrap(wrapped, high) + mr_sum_short(at + 8 * count, len % 64);
}

/* gcc exports a cloned function that is not static, whatever its visibility. */
uint64_t mr_sum_long(const void *bytes, size_t len)
{
	return sum_in_vectors(bytes, len);
}

uint64_t mr_sum_chain(const struct rte_mbuf *m, size_t offset, size_t len)
{
	uint64_t sum = 0;

	for (size_t done = 0; m && done < len; m = m->next) {
		if (offset >= m->data_len) {
			offset -= m->data_len;
			continue;
		}

		size_t count = RTE_MIN(m->data_len - offset, len - done);
		uint16_t part =
			mr_sum_fold(mr_sum(rte_pktmbuf_mtod_offset(m, void *, offset), count));

		sum += done % 2 ? rte_bswap16(part) : part;
		done += count;
		offset = 0;
	}
	return sum;
}
