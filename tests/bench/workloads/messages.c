#include "messages.h"

#include <errno.h>
#include <stdlib.h>

#include "executors/measure.h"

#define VARIANTS 3

struct messages messages;

void messages_make(size_t unit_bytes, size_t units)
{
	unsigned short state[3] = { 0 };

	messages = (struct messages){ unit_bytes, unit_bytes * units,
				      mr_buf_alloc(unit_bytes * (units + VARIANTS)) };
	must(messages.text && unit_bytes > LENGTH_BYTES ? 0 : -EINVAL, "make messages");
	for (size_t unit = 0; unit < units + VARIANTS; unit++) {
		mr_buf_append_be(messages.text, unit_bytes - LENGTH_BYTES, LENGTH_BYTES);
		for (size_t i = LENGTH_BYTES; i < unit_bytes; i++)
			mr_buf_append_be(messages.text, (uint32_t)jrand48(state) >> 24, 1);
	}
}

size_t message_offset(uint64_t number)
{
	return number % VARIANTS * messages.unit_bytes;
}

const uint8_t *message_bytes(uint64_t number)
{
	return (const uint8_t *)mr_buf_data(messages.text) + message_offset(number);
}

bool message_ends_with(struct progress *progress, struct mr_buf *buf)
{
	progress->offset += mr_buf_len(buf);
	mr_buf_free(buf);
	if (progress->offset < messages.bytes)
		return false;
	progress->offset = 0;
	progress->number++;
	return true;
}
