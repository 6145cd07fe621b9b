/* Operations, on their way from a handler to the transport. */
#include <errno.h>

#include "buf/heap.h"
#include "channel/byte_sink.h"
#include "channel/pipeline.h"

/* About what an mbuf has. */
#define NEW_BUF_BYTES 2048

static inline struct mr_buf *new_buf(const struct mr_pipeline *pipeline)
{
	struct mr_frames *frames = pipeline->transport->channels->frames;

	return likely(frames) ? mr_buf_of(mr_frame_new(frames)) : mr_buf_alloc(NEW_BUF_BYTES);
}

struct mr_buf *mr_buf_new(struct mr_ctx *ctx)
{
	return new_buf(ctx->pipeline);
}

/* Given no bytes, a stream with a port only says whether it would take that many in any parts. */
static bool takes_in_parts(struct mr_pipeline *pipeline, size_t len)
{
	return pipeline->transport->write_bytes(pipeline, NULL, len) == 0;
}

static int write_parts(struct mr_pipeline *pipeline, const struct mr_buf *part)
{
	int error = 0;

	for (; part && !error; part = mr_buf_next_part(part))
		error = pipeline->transport->write_bytes(pipeline, mr_buf_data(part),
							 mr_buf_part_len(part));
	return error;
}

/* A port cannot reach the heap, so the bytes are copied: all of them, or none. */
static __rte_noinline int write_heap(struct mr_pipeline *pipeline, struct mr_buf *buf)
{
	const struct mr_transport *transport = pipeline->transport;
	struct mr_buf *copy = NULL;
	int error = -ENOBUFS;

	if (!transport->channels->frames)
		return transport->write(pipeline, buf);
	if (!transport->write_bytes) {
		if (mr_buf_len(buf) > UINT16_MAX)
			error = -EMSGSIZE;
		else if ((copy = mr_buf_copy_to_frames(buf, transport->channels->frames)))
			error = transport->write(pipeline, copy);
	} else if (!mr_buf_next_part(buf) || takes_in_parts(pipeline, mr_buf_len(buf))) {
		error = write_parts(pipeline, buf);
	} else if ((copy = mr_buf_flatten(buf))) {
		error = write_heap(pipeline, copy);
	}
	mr_buf_free(buf);
	return error;
}

static inline int write_from(struct mr_pipeline *pipeline, struct mr_ctx *from, struct mr_buf *buf)
{
	struct mr_ctx *ctx = mr_ctx_prev_with(from, MR_CALLBACK(write));

	if (ctx)
		return ctx->handler->write(ctx, buf);
	if (unlikely(mr_buf_is_heap(buf)))
		return write_heap(pipeline, buf);
	return pipeline->transport->write(pipeline, buf);
}

int mr_write(struct mr_ctx *ctx, struct mr_buf *buf)
{
	return likely(buf) ? write_from(ctx->pipeline, ctx->prev, buf) : -EINVAL;
}

int mr_pipeline_write(struct mr_pipeline *pipeline, struct mr_buf *buf)
{
	return write_from(pipeline, mr_pipeline_last(pipeline), buf);
}

int mr_pipeline_write_copy(struct mr_pipeline *pipeline, const void *bytes, size_t len)
{
	struct mr_buf *buf = mr_buf_from(bytes, len);

	return buf ? pipeline->transport->write(pipeline, buf) : -ENOBUFS;
}

static const struct mr_byte_sink *sink_of(const struct mr_ctx *ctx)
{
	return MR_CONTAINER_OF(ctx->handler, const struct mr_byte_sink, handler);
}

int mr_byte_sink_write(struct mr_ctx *ctx, struct mr_buf *buf)
{
	int error = sink_of(ctx)->admit(ctx, mr_buf_len(buf));

	for (const struct mr_buf *part = buf; part && !error; part = mr_buf_next_part(part))
		error = sink_of(ctx)->take(ctx, mr_buf_data(part), mr_buf_part_len(part));
	mr_buf_free(buf);
	return error;
}

/* ctx is the handler that gets the write, if any does. */
static __rte_noinline int write_bytes_to(struct mr_pipeline *pipeline, struct mr_ctx *ctx,
					 const void *bytes, size_t len)
{
	if (ctx && ctx->handler->write == mr_byte_sink_write) {
		int error = sink_of(ctx)->admit(ctx, len);

		return error ? error : sink_of(ctx)->take(ctx, bytes, len);
	}

	/* A handler may hold what it is given, and what no datagram holds could empty the pool. */
	struct mr_buf *buf = ctx || len > UINT16_MAX ? mr_buf_alloc(len) : new_buf(pipeline);

	if (buf && mr_buf_append(buf, bytes, len) == 0)
		return write_from(pipeline, ctx, buf);
	mr_buf_free(buf);
	return -ENOBUFS;
}

static inline int write_bytes_from(struct mr_pipeline *pipeline, struct mr_ctx *from,
				   const void *bytes, size_t len)
{
	struct mr_ctx *ctx = mr_ctx_prev_with(from, MR_CALLBACK(write));

	if (unlikely(!bytes && len))
		return -EINVAL;
	if (!ctx && pipeline->transport->write_bytes)
		return pipeline->transport->write_bytes(pipeline, bytes, len);
	return write_bytes_to(pipeline, ctx, bytes, len);
}

int mr_write_bytes(struct mr_ctx *ctx, const void *bytes, size_t len)
{
	return write_bytes_from(ctx->pipeline, ctx->prev, bytes, len);
}

int mr_pipeline_write_bytes(struct mr_pipeline *pipeline, const void *bytes, size_t len)
{
	return write_bytes_from(pipeline, mr_pipeline_last(pipeline), bytes, len);
}

static inline void flush_from(struct mr_pipeline *pipeline, struct mr_ctx *from)
{
	struct mr_ctx *ctx = mr_ctx_prev_with(from, MR_CALLBACK(flush));

	if (ctx) {
		ctx->handler->flush(ctx);
		return;
	}
	mr_pipeline_mark(pipeline);
	pipeline->transport->flush(pipeline);
}

void mr_flush(struct mr_ctx *ctx)
{
	flush_from(ctx->pipeline, ctx->prev);
}

void mr_pipeline_flush(struct mr_pipeline *pipeline)
{
	flush_from(pipeline, mr_pipeline_last(pipeline));
}

static void shutdown_from(struct mr_pipeline *pipeline, struct mr_ctx *from)
{
	struct mr_ctx *ctx = mr_ctx_prev_with(from, MR_CALLBACK(shutdown_output));

	if (ctx) {
		ctx->handler->shutdown_output(ctx);
		return;
	}
	mr_pipeline_mark(pipeline);
	pipeline->transport->shutdown_output(pipeline);
}

void mr_shutdown_output(struct mr_ctx *ctx)
{
	shutdown_from(ctx->pipeline, ctx->prev);
}

void mr_pipeline_shutdown_output(struct mr_pipeline *pipeline)
{
	shutdown_from(pipeline, mr_pipeline_last(pipeline));
}

static void close_transport(struct mr_pipeline *pipeline, bool is_abort)
{
	pipeline->flags |= MR_PIPELINE_CLOSING | (is_abort ? MR_PIPELINE_ABORTED : 0);
	mr_pipeline_mark(pipeline);
	pipeline->transport->close(pipeline, is_abort);
}

static void close_from(struct mr_pipeline *pipeline, struct mr_ctx *from)
{
	struct mr_ctx *ctx = mr_ctx_prev_with(from, MR_CALLBACK(close));

	if (mr_pipeline_has(pipeline, MR_PIPELINE_CLOSING))
		return;
	if (ctx)
		ctx->handler->close(ctx);
	else
		close_transport(pipeline, false);
}

void mr_close(struct mr_ctx *ctx)
{
	close_from(ctx->pipeline, ctx->prev);
}

void mr_pipeline_close(struct mr_pipeline *pipeline)
{
	close_from(pipeline, mr_pipeline_last(pipeline));
}

void mr_abort(struct mr_ctx *ctx)
{
	if (!mr_pipeline_has(ctx->pipeline, MR_PIPELINE_ENDED))
		close_transport(ctx->pipeline, true);
}

void mr_ctx_check_write(struct mr_ctx *ctx, int error)
{
	/* Output that has been shut down has nothing after the gap. */
	if (!error || error == -EPIPE)
		return;
	mr_fire_error(ctx, error);
	if (mr_pipeline_is_stream(ctx->pipeline))
		mr_abort(ctx);
}

static void attend(struct mr_pipeline *pipeline)
{
	if (pipeline->transport->attend)
		pipeline->transport->attend(pipeline);
}

void mr_pipeline_add_chore(struct mr_pipeline *pipeline)
{
	if (mr_pipeline_has(pipeline, MR_PIPELINE_ENDED))
		return;
	pipeline->flags |= MR_PIPELINE_HAS_REMOVED;
	mr_pipeline_mark(pipeline);
	attend(pipeline);
}

void mr_pause_reads(struct mr_ctx *ctx)
{
	if (ctx->is_removed || ctx->is_pausing)
		return;
	ctx->is_pausing = true;
	ctx->pipeline->flags |= MR_PIPELINE_PAUSED;
	attend(ctx->pipeline);
}

static bool is_paused_from(const struct mr_ctx *ctx)
{
	while (ctx && !ctx->is_pausing)
		ctx = ctx->next;
	return ctx;
}

void mr_resume_reads(struct mr_ctx *ctx)
{
	struct mr_pipeline *pipeline = ctx->pipeline;

	if (!ctx->is_pausing)
		return;
	ctx->is_pausing = false;
	if (!is_paused_from(pipeline->first))
		pipeline->flags &= ~MR_PIPELINE_PAUSED;
	pipeline->flags |= MR_PIPELINE_HAS_RESUMED;
	mr_pipeline_add_chore(pipeline);
}

bool mr_is_paused_after(const struct mr_ctx *ctx)
{
	return unlikely(mr_pipeline_has(ctx->pipeline, MR_PIPELINE_PAUSED)) &&
	       is_paused_from(ctx->next);
}

void mr_ctx_set_congested(struct mr_ctx *ctx, bool is_congested)
{
	if (ctx->is_congested == is_congested)
		return;
	ctx->is_congested = is_congested;
	if (is_congested)
		ctx->pipeline->flags |= MR_PIPELINE_UNWRITABLE;
	mr_pipeline_add_chore(ctx->pipeline);
}

bool mr_is_writable(const struct mr_ctx *ctx)
{
	return !mr_pipeline_has(ctx->pipeline, MR_PIPELINE_UNWRITABLE | MR_PIPELINE_CLOSING);
}

bool mr_is_open(const struct mr_ctx *ctx)
{
	return (ctx->pipeline->flags & (MR_PIPELINE_OPENED | MR_PIPELINE_CLOSING)) ==
	       MR_PIPELINE_OPENED;
}

struct mr_endpoint mr_local_endpoint(const struct mr_ctx *ctx)
{
	return ctx->pipeline->transport->endpoint(ctx->pipeline, true);
}

struct mr_endpoint mr_remote_endpoint(const struct mr_ctx *ctx)
{
	return ctx->pipeline->transport->endpoint(ctx->pipeline, false);
}
