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

static inline uint64_t mr_sum_short(const void *bytes, size_t len)
{
	typedef uint64_t pair __attribute__((vector_size(16)));
	const uint8_t *at = bytes;
	pair lanes = { 0 }, words;
	uint64_t word8 = 0;
	uint32_t word4 = 0;
	uint16_t word2 = 0, last = 0;

	for (; len >= 16; len -= 16, at += 16) {
		memcpy(&words, at, 16);
		lanes += (words >> 32) + (words & UINT32_MAX);
	}
	if (len & 8)
		memcpy(&word8, at, 8);
	if (len & 4)
		memcpy(&word4, at + (len & 8), 4);
	if (len & 2)
		memcpy(&word2, at + (len & 12), 2);
	if (len & 1)
		memcpy(&last, at + (len & 14), 1);
	return lanes[0] + lanes[1] + mr_sum_word(word8) + word4 + word2 + last;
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
