/*
 * The Internet checksum (RFC 1071). A sum adds words as they lie in memory, so its folded result
 * is stored without swapping. Sums stay below 2^56: callers may add several with plain `+`.
 */
#ifndef MR_WIRE_CHECKSUM_H
#define MR_WIRE_CHECKSUM_H

#include <string.h>

#include <rte_mbuf.h>

#include <millrace/address.h>

uint64_t mr_sum_long(const void *bytes, size_t len);

/* The sum of len bytes of a chain, from offset on. */
uint64_t mr_sum_chain(const struct rte_mbuf *m, size_t offset, size_t len);

static inline uint64_t mr_sum_word(uint64_t word)
{
	return (word >> 32) + (uint32_t)word;
}

static inline uint64_t mr_sum_addr(const struct mr_ip_addr *addr)
{
	/* The ffff of a mapped IPv4 address is a one's complement zero. */
	return mr_sum_word(addr->words[0]) + mr_sum_word(addr->words[1]);
}

typedef uint64_t mr_word_pair __attribute__((vector_size(16), aligned(1), may_alias));

/* Adds 64-bit words and lets them wrap: without the high halves, the low halves' sum is left. */
static inline uint64_t mr_sum_unwrap(uint64_t wrapped, uint64_t high_halves)
{
	return high_halves + (wrapped - (high_halves << 32));
}

static inline uint64_t mr_sum_short(const void *bytes, size_t len)
{
	static const uint16_t masks[16] = { [8] = 0xffff, 0xffff, 0xffff, 0xffff,
					    0xffff,	  0xffff, 0xffff, 0xffff };
	const uint8_t *at = bytes;
	size_t even = len & ~(size_t)1, whole = len & ~(size_t)15;
	uint64_t sum = len & 1 ? rte_cpu_to_le_16(at[even]) : 0;

	if (unlikely(!whole)) {
		for (size_t i = 0; i < even; i += 2)
			sum += rte_cpu_to_le_16(at[i] | at[i + 1] << 8);
		return sum;
	}

	/* The last sixteen bytes, less those that the loop covers. */
	mr_word_pair wrapped = *(const mr_word_pair *)(at + even - 16) &
			       *(const mr_word_pair *)(masks + (even - whole) / 2);
	mr_word_pair high = wrapped >> 32;

	for (const uint8_t *end = at + whole; at < end; at += 16) {
		wrapped += *(const mr_word_pair *)at;
		high += *(const mr_word_pair *)at >> 32;
	}
	return sum + mr_sum_unwrap(wrapped[0] + wrapped[1], high[0] + high[1]);
}

static inline uint64_t mr_sum(const void *bytes, size_t len)
{
	return len < 192 ? mr_sum_short(bytes, len) : mr_sum_long(bytes, len);
}

static inline uint16_t mr_sum_fold(uint64_t sum)
{
	/* Adding a word to its own rotation leaves the end-around carry in the upper half. */
	uint32_t half = (sum + (sum << 32 | sum >> 32)) >> 32;

	return (half + (half << 16 | half >> 16)) >> 16;
}

/* The value for a checksum field; zero when the sum covers a correct one. */
static inline uint16_t mr_checksum(uint64_t sum)
{
	return (uint16_t)~mr_sum_fold(sum);
}

#endif
