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

static inline uint64_t mr_sum_load(const uint8_t *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

static inline uint64_t mr_sum_short(const void *bytes, size_t len)
{
	const uint8_t *at = bytes, *end = at + len;
	unsigned __int128 sum = 0;

	if (unlikely(len < 8)) {
		uint64_t word = 0;

		memcpy(&word, at, len);
		return mr_sum_word(word);
	}
	for (; end - at > 32; at += 32) {
		sum += mr_sum_load(at);
		sum += mr_sum_load(at + 8);
		sum += mr_sum_load(at + 16);
		sum += mr_sum_load(at + 24);
	}
	for (; end - at > 8; at += 8)
		sum += mr_sum_load(at);
	/* The last word overlaps the one before it; what they share is shifted out. */
	sum += rte_cpu_to_le_64(rte_le_to_cpu_64(mr_sum_load(end - 8)) >> (8 * (8 - (end - at))));
	return mr_sum_word(sum) + (uint64_t)(sum >> 64);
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
