/* SipHash-2-4: for values that an attacker sees and must not be able to predict. */
#ifndef MR_BASE_SIPHASH_H
#define MR_BASE_SIPHASH_H

#include <stddef.h>
#include <stdint.h>

struct mr_secret {
	uint64_t words[2];
};

/* Hashes count 64-bit words, as SipHash hashes their little-endian bytes. */
uint64_t mr_siphash(const struct mr_secret *secret, const uint64_t *words, size_t count);

#endif
