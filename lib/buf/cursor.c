/* Reading across parts, and integers in and out of buffers. */
#include <errno.h>
#include <string.h>

#include <millrace/buf.h>

#include "buf/integer.h"

struct mr_cursor mr_cursor_of(const struct mr_buf *buf)
{
	return (struct mr_cursor){ .left = mr_buf_len(buf), .part = buf };
}

/* out may be NULL. */
static bool advance(struct mr_cursor *cursor, uint8_t *out, size_t len)
{
	if (cursor->has_failed || len > cursor->left) {
		cursor->has_failed = true;
		return false;
	}
	cursor->left -= len;
	for (size_t done = 0; done < len;) {
		size_t here = mr_buf_part_len(cursor->part) - cursor->offset;
		size_t count = len - done < here ? len - done : here;

		if (out)
			memcpy(out + done, (uint8_t *)mr_buf_data(cursor->part) + cursor->offset,
			       count);
		cursor->offset += count;
		done += count;
		if (done < len) {
			cursor->part = mr_buf_next_part(cursor->part);
			cursor->offset = 0;
		}
	}
	return true;
}

bool mr_cursor_read(struct mr_cursor *cursor, void *out, size_t len)
{
	if (advance(cursor, out, len))
		return true;
	if (len)
		memset(out, 0, len);
	return false;
}

bool mr_cursor_skip(struct mr_cursor *cursor, size_t len)
{
	return advance(cursor, NULL, len);
}

static uint64_t read_integer(struct mr_cursor *cursor, unsigned width, bool is_little_endian)
{
	uint8_t bytes[sizeof(uint64_t)] = { 0 };

	cursor->has_failed |= !mr_is_integer_width(width);
	if (cursor->has_failed || width > cursor->left ||
	    width > mr_buf_part_len(cursor->part) - cursor->offset)
		return advance(cursor, bytes, width)
			       ? mr_integer_get(bytes, width, is_little_endian)
			       : 0;

	const uint8_t *in_place = (const uint8_t *)mr_buf_data(cursor->part) + cursor->offset;

	cursor->offset += width;
	cursor->left -= width;
	return mr_integer_get(in_place, width, is_little_endian);
}

uint64_t mr_cursor_be(struct mr_cursor *cursor, unsigned width)
{
	return read_integer(cursor, width, false);
}

uint64_t mr_cursor_le(struct mr_cursor *cursor, unsigned width)
{
	return read_integer(cursor, width, true);
}

static int append_integer(struct mr_buf *buf, uint64_t value, unsigned width, bool is_little_endian)
{
	uint8_t bytes[sizeof(value)];

	if (!mr_is_integer_width(width))
		return -EINVAL;
	if (!mr_integer_fits(value, width))
		return -ERANGE;
	mr_integer_put(bytes, value, width, is_little_endian);
	return mr_buf_append(buf, bytes, width);
}

int mr_buf_append_be(struct mr_buf *buf, uint64_t value, unsigned width)
{
	return append_integer(buf, value, width, false);
}

int mr_buf_append_le(struct mr_buf *buf, uint64_t value, unsigned width)
{
	return append_integer(buf, value, width, true);
}
