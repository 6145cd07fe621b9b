/* Unaligned fields. Loads and stores keep a word as it lies in memory; get and put swap it. */
#ifndef MR_WIRE_BYTES_H
#define MR_WIRE_BYTES_H

#include <string.h>

#include <rte_byteorder.h>

_Static_assert(RTE_BYTE_ORDER == RTE_LITTLE_ENDIAN, "headers are built as little-endian words");

static inline uint16_t mr_load16(const void *at)
{
	uint16_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

static inline uint32_t mr_load32(const void *at)
{
	uint32_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

static inline uint64_t mr_load64(const void *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

static inline void mr_store16(void *at, uint16_t word)
{
	memcpy(at, &word, sizeof(word));
}

static inline void mr_store32(void *at, uint32_t word)
{
	memcpy(at, &word, sizeof(word));
}

static inline void mr_store64(void *at, uint64_t word)
{
	memcpy(at, &word, sizeof(word));
}

static inline uint16_t mr_get16(const void *at)
{
	return __builtin_bswap16(mr_load16(at));
}

static inline uint32_t mr_get32(const void *at)
{
	return __builtin_bswap32(mr_load32(at));
}

static inline void mr_put16(void *at, uint16_t value)
{
	mr_store16(at, __builtin_bswap16(value));
}

static inline void mr_put32(void *at, uint32_t value)
{
	mr_store32(at, __builtin_bswap32(value));
}

#endif
