/* Operations, on their way from a handler to the transport. */
#include <errno.h>

#include "channel/pipeline.h"

struct mr_buf *mr_buf_new(struct mr_ctx *ctx)
{
	return mr_buf_of(mr_frame_new(ctx->pipeline->transport->channels->frames));
}

int mr_write(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct mr_pipeline *pipeline = ctx->pipeline;

	if (unlikely(!buf))
		return -EINVAL;
	ctx = mr_ctx_prev_with(ctx->prev, MR_CALLBACK(write));
	return ctx ? ctx->handler->write(ctx, buf) : pipeline->transport->write(pipeline, buf);
}

int mr_write_bytes(struct mr_ctx *ctx, const void *bytes, size_t len)
{
	const struct mr_transport *transport = ctx->pipeline->transport;

	if (transport->write_bytes && !mr_ctx_prev_with(ctx->prev, MR_CALLBACK(write)))
		return transport->write_bytes(ctx->pipeline, bytes, len);

	struct mr_buf *buf = mr_buf_new(ctx);

	if (buf && mr_buf_append(buf, bytes, len) == 0)
		return mr_write(ctx, buf);
	mr_buf_free(buf);
	return -ENOBUFS;
}

void mr_flush(struct mr_ctx *ctx)
{
	struct mr_pipeline *pipeline = ctx->pipeline;

	ctx = mr_ctx_prev_with(ctx->prev, MR_CALLBACK(flush));
	if (ctx) {
		ctx->handler->flush(ctx);
		return;
	}
	mr_pipeline_mark(pipeline);
	pipeline->transport->flush(pipeline);
}

void mr_shutdown_output(struct mr_ctx *ctx)
{
	struct mr_pipeline *pipeline = ctx->pipeline;

	ctx = mr_ctx_prev_with(ctx->prev, MR_CALLBACK(shutdown_output));
	if (ctx) {
		ctx->handler->shutdown_output(ctx);
		return;
	}
	mr_pipeline_mark(pipeline);
	pipeline->transport->shutdown_output(pipeline);
}

static void close_transport(struct mr_pipeline *pipeline, bool is_abort)
{
	pipeline->flags |= MR_PIPELINE_CLOSING;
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
	struct mr_ctx *last = pipeline->first;

	while (last && last->next)
		last = last->next;
	close_from(pipeline, last);
}

void mr_abort(struct mr_ctx *ctx)
{
	if (!mr_pipeline_has(ctx->pipeline, MR_PIPELINE_ENDED))
		close_transport(ctx->pipeline, true);
}

void mr_pause_reads(struct mr_ctx *ctx)
{
	if (ctx->is_removed)
		return;
	ctx->is_pausing = true;
	ctx->pipeline->flags |= MR_PIPELINE_PAUSED;
}

void mr_resume_reads(struct mr_ctx *ctx)
{
	struct mr_pipeline *pipeline = ctx->pipeline;

	if (!ctx->is_pausing)
		return;
	ctx->is_pausing = false;
	for (ctx = pipeline->first; ctx; ctx = ctx->next)
		if (ctx->is_pausing)
			return;
	pipeline->flags &= ~MR_PIPELINE_PAUSED;
	mr_pipeline_mark(pipeline);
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
