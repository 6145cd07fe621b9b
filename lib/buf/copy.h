/* Copying payload. Most replies are so short that a call to memcpy would cost more than the copy.
 */
#ifndef MR_BUF_COPY_H
#define MR_BUF_COPY_H

#include <stdint.h>
#include <string.h>

/* For a len of one to two steps. */
static inline void mr_copy_ends(uint8_t *out, const uint8_t *in, size_t len, size_t step)
{
	memcpy(out, in, step);
	memcpy(out + len - step, in + len - step, step);
}

static inline void mr_copy(void *restrict to, const void *restrict from, size_t len)
{
	uint8_t *out = to;
	const uint8_t *in = from;

	if (len >= 32 && len <= 64)
		mr_copy_ends(out, in, len, 32);
	else if (len > 64 && len <= 128)
		mr_copy_ends(out, in, len, 64);
	else if (len >= 16 && len < 32)
		mr_copy_ends(out, in, len, 16);
	else if (len >= 8 && len < 16)
		mr_copy_ends(out, in, len, 8);
	else
		memcpy(out, in, len);
}

#endif
