/* The ready-made ways to find a frame's end, and the prepender that suits the first. */
#include <millrace/framers.h>

#include <errno.h>
#include <string.h>

#include "buf/integer.h"
#include "channel/pipeline.h"

#define DEFAULT_WIDTH 4

static int cut_by_length(void *state, const uint8_t *bytes, size_t len, struct mr_cut *cut)
{
	const struct mr_length_field *field = state;
	size_t header = field->offset + field->width;

	if (len < header)
		return 0;

	uint64_t value =
		mr_integer_get(bytes + field->offset, field->width, field->is_little_endian);

	/* No adjustment can bring this under any limit, and below it nothing overflows. */
	if (value > UINT32_MAX)
		return -EMSGSIZE;

	int64_t body = (int64_t)value + field->adjustment;

	if (body < 0)
		return -EBADMSG;
	cut->size = header + body;
	cut->skip_front = field->keeps_header ? 0 : header;
	return 0;
}

static bool complete_field(struct mr_length_field *field, const struct mr_length_field *given)
{
	if (!given)
		return false;
	*field = *given;
	if (!field->width)
		field->width = DEFAULT_WIDTH;
	if (!field->max_bytes)
		field->max_bytes = MR_DEFAULT_MAX_FRAME_BYTES;
	return mr_is_integer_width(field->width) && field->max_bytes <= MR_BUF_MAX_BYTES &&
	       field->offset < field->max_bytes && field->width <= field->max_bytes - field->offset;
}

int mr_length_framer_add(struct mr_ctx *ctx, enum mr_place place,
			 const struct mr_length_field *field, struct mr_ctx **added)
{
	struct mr_length_field whole;

	if (!complete_field(&whole, field))
		return -EINVAL;
	return mr_decoder_add(
		ctx, place,
		&(struct mr_decoder){ cut_by_length, &whole, sizeof(whole), whole.max_bytes },
		added);
}

static int prepend_length(struct mr_ctx *ctx, struct mr_buf *buf)
{
	const struct mr_length_field *field = mr_ctx_state(ctx);
	int64_t value = (int64_t)mr_buf_len(buf) - field->adjustment;
	uint8_t bytes[sizeof(value)];
	int error = -EMSGSIZE;

	if (mr_buf_len(buf) <= field->max_bytes - field->width && value >= 0 &&
	    mr_integer_fits(value, field->width)) {
		mr_integer_put(bytes, value, field->width, field->is_little_endian);
		error = mr_buf_prepend(&buf, bytes, field->width);
	}
	if (!error)
		return mr_write(ctx, buf);
	mr_buf_free(buf);
	return error;
}

int mr_length_prepender_add(struct mr_ctx *ctx, enum mr_place place,
			    const struct mr_length_field *field, struct mr_ctx **added)
{
	static const struct mr_handler prepender = { .state_bytes = sizeof(*field),
						     .write = prepend_length };
	struct mr_length_field whole;

	if (!complete_field(&whole, field) || whole.offset)
		return -EINVAL;
	return mr_handler_add_with(ctx, place, &prepender, NULL, &whole, sizeof(whole), added);
}

struct delimiter {
	size_t len;
	bool is_kept;
	uint8_t bytes[MR_MAX_DELIMITER_BYTES];
};

/* Looks for the last byte, so that what has been seen need not be searched again. */
static int cut_at_delimiter(void *state, const uint8_t *bytes, size_t len, struct mr_cut *cut)
{
	const struct delimiter *delimiter = state;
	size_t before = delimiter->len - 1;

	for (size_t at = RTE_MAX(cut->seen, before); at < len; at++) {
		const uint8_t *last = memchr(bytes + at, delimiter->bytes[before], len - at);

		if (!last)
			break;
		at = last - bytes;
		if (memcmp(last - before, delimiter->bytes, before) == 0) {
			cut->size = at + 1;
			cut->skip_back = delimiter->is_kept ? 0 : delimiter->len;
			break;
		}
	}
	return 0;
}

int mr_delimiter_framer_add(struct mr_ctx *ctx, enum mr_place place,
			    const struct mr_delimiter *delimiter, struct mr_ctx **added)
{
	if (!delimiter || !delimiter->bytes || !delimiter->len ||
	    delimiter->len > MR_MAX_DELIMITER_BYTES)
		return -EINVAL;

	struct delimiter copy = { .len = delimiter->len, .is_kept = delimiter->is_kept };

	memcpy(copy.bytes, delimiter->bytes, delimiter->len);
	return mr_decoder_add(
		ctx, place,
		&(struct mr_decoder){ cut_at_delimiter, &copy, sizeof(copy), delimiter->max_bytes },
		added);
}

static int cut_line(void *state __rte_unused, const uint8_t *bytes, size_t len, struct mr_cut *cut)
{
	const uint8_t *end = memchr(bytes + cut->seen, '\n', len - cut->seen);

	if (end) {
		cut->size = end - bytes + 1;
		cut->skip_back = end > bytes && end[-1] == '\r' ? 2 : 1;
	}
	return 0;
}

int mr_line_framer_add(struct mr_ctx *ctx, enum mr_place place, size_t max_bytes,
		       struct mr_ctx **added)
{
	return mr_decoder_add(ctx, place, &(struct mr_decoder){ cut_line, .max_bytes = max_bytes },
			      added);
}

static int cut_fixed(void *state, const uint8_t *bytes __rte_unused, size_t len __rte_unused,
		     struct mr_cut *cut)
{
	cut->size = *(const size_t *)state;
	return 0;
}

int mr_fixed_framer_add(struct mr_ctx *ctx, enum mr_place place, size_t frame_bytes,
			struct mr_ctx **added)
{
	if (!frame_bytes)
		return -EINVAL;
	return mr_decoder_add(
		ctx, place,
		&(struct mr_decoder){ cut_fixed, &frame_bytes, sizeof(frame_bytes), frame_bytes },
		added);
}
