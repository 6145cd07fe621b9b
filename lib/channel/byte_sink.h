/*
 * A handler that only reads what is written to it, and keeps none of it as it is. mr_write_bytes
 * lends it the caller's memory, where any other handler needs a copy in a buffer.
 */
#ifndef MR_CHANNEL_BYTE_SINK_H
#define MR_CHANNEL_BYTE_SINK_H

#include <millrace/channel.h>

struct mr_byte_sink {
	struct mr_handler handler; /* whose write is mr_byte_sink_write */
	/* Whether it will take a write of len bytes: 0, or a negative errno. */
	int (*admit)(struct mr_ctx *ctx, size_t len);
	/* Borrows some of them. A failure here must end the channel. */
	int (*take)(struct mr_ctx *ctx, const uint8_t *bytes, size_t len);
};

int mr_byte_sink_write(struct mr_ctx *ctx, struct mr_buf *buf);

struct mr_pipeline;

/* mr_write_bytes, from after the last handler. */
int mr_pipeline_write_bytes(struct mr_pipeline *pipeline, const void *bytes, size_t len);

#endif
