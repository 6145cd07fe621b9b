/* Unsigned integers of any width up to 8 bytes, in either byte order. */
#ifndef MR_BUF_INTEGER_H
#define MR_BUF_INTEGER_H

#include <string.h>

#include <millrace/base.h>

static inline bool mr_is_integer_width(unsigned width)
{
	return width >= 1 && width <= sizeof(uint64_t);
}

static inline bool mr_integer_fits(uint64_t value, unsigned width)
{
	return width == sizeof(value) || !(value >> (8 * width));
}

static inline uint64_t mr_integer_get(const uint8_t *bytes, unsigned width, bool is_little_endian)
{
	uint64_t value = 0;

	/* The usual length field, in one load. */
	if (width == sizeof(uint32_t) && !is_little_endian)
		return (uint32_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
	for (unsigned i = 0; i < width; i++)
		value = value << 8 | bytes[is_little_endian ? width - 1 - i : i];
	return value;
}

static inline void mr_integer_put(uint8_t *bytes, uint64_t value, unsigned width,
				  bool is_little_endian)
{
	if (width == sizeof(uint32_t) && !is_little_endian) {
		const uint8_t word[] = { value >> 24, value >> 16, value >> 8, value };

		memcpy(bytes, word, sizeof(word));
		return;
	}
	for (unsigned i = 0; i < width; i++, value >>= 8)
		bytes[is_little_endian ? i : width - 1 - i] = (uint8_t)value;
}

#endif
