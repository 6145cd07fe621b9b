/* Copying payload. Most replies are so short that a call to memcpy would cost more than the copy.
 */
#ifndef MR_BUF_COPY_H
#define MR_BUF_COPY_H

#include <stdint.h>
#include <string.h>

static inline void mr_copy(void *restrict to, const void *restrict from, size_t len)
{
	uint8_t *out = to;
	const uint8_t *in = from;

	if (len < 32 || len > 128) {
		memcpy(out, in, len);
		return;
	}
	memcpy(out, in, 32);
	if (len > 64) {
		memcpy(out + 32, in + 32, 32);
		memcpy(out + len - 64, in + len - 64, 32);
	}
	memcpy(out + len - 32, in + len - 32, 32);
}

#endif
