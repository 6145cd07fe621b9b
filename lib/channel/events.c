/* Events, on their way from the transport to the last handler. */
#include "channel/pipeline.h"

/* For the callbacks that take only a ctx. Returns whether any handler had it. */
static inline bool notify(struct mr_ctx *from, size_t callback)
{
	struct mr_ctx *ctx = mr_ctx_next_with(from, callback);

	if (ctx)
		(*(void (*const *)(struct mr_ctx *))((const char *)ctx->handler + callback))(ctx);
	return ctx;
}

static inline void read_from(struct mr_ctx *from, struct mr_buf *buf)
{
	struct mr_ctx *ctx = mr_ctx_next_with(from, MR_CALLBACK(on_read));

	if (likely(ctx))
		ctx->handler->on_read(ctx, buf);
	else
		mr_buf_free(buf);
}

inline void mr_pipeline_read(struct mr_pipeline *pipeline, struct mr_buf *buf)
{
	pipeline->flags |= MR_PIPELINE_HAS_READ;
	read_from(pipeline->first, buf);
}

void mr_fire_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	read_from(mr_pipeline_has(ctx->pipeline, MR_PIPELINE_CLOSING) ? NULL : ctx->next, buf);
}

inline void mr_pipeline_complete_reads(struct mr_pipeline *pipeline)
{
	if (!mr_pipeline_has(pipeline, MR_PIPELINE_HAS_READ))
		return;
	pipeline->flags &= ~MR_PIPELINE_HAS_READ;
	notify(pipeline->first, MR_CALLBACK(on_read_complete));
}

void mr_fire_read_complete(struct mr_ctx *ctx)
{
	notify(ctx->next, MR_CALLBACK(on_read_complete));
}

static void eof_from(struct mr_pipeline *pipeline, struct mr_ctx *from)
{
	if (!notify(from, MR_CALLBACK(on_eof)))
		mr_pipeline_close(pipeline);
}

void mr_pipeline_eof(struct mr_pipeline *pipeline)
{
	for (struct mr_ctx *ctx = pipeline->first; ctx; ctx = ctx->next) {
		if (ctx->delays_eof && !ctx->is_removed) {
			mr_pause_reads(ctx);
			return;
		}
	}
	pipeline->flags |= MR_PIPELINE_TOLD_EOF;
	eof_from(pipeline, pipeline->first);
}

void mr_fire_eof(struct mr_ctx *ctx)
{
	eof_from(ctx->pipeline, ctx->next);
}

static bool is_congested(const struct mr_pipeline *pipeline)
{
	const struct mr_ctx *ctx = pipeline->first;

	while (ctx && !ctx->is_congested)
		ctx = ctx->next;
	return ctx;
}

bool mr_pipeline_tell_writability(struct mr_pipeline *pipeline, bool has_drained)
{
	if (mr_pipeline_has(pipeline, MR_PIPELINE_CLOSING))
		return false;
	/* Both are told even if it has drained already: a writer that stopped waits for the second.
	 */
	if (!mr_pipeline_has(pipeline, MR_PIPELINE_TOLD_UNWRITABLE)) {
		pipeline->flags |= MR_PIPELINE_TOLD_UNWRITABLE;
		notify(pipeline->first, MR_CALLBACK(on_unwritable));
		return true;
	}
	if (!has_drained || is_congested(pipeline))
		return false;
	pipeline->flags &= ~(MR_PIPELINE_UNWRITABLE | MR_PIPELINE_TOLD_UNWRITABLE);
	notify(pipeline->first, MR_CALLBACK(on_writable));
	return true;
}

void mr_fire_unwritable(struct mr_ctx *ctx)
{
	notify(ctx->next, MR_CALLBACK(on_unwritable));
}

void mr_fire_writable(struct mr_ctx *ctx)
{
	notify(ctx->next, MR_CALLBACK(on_writable));
}

static void error_from(struct mr_ctx *from, int error)
{
	struct mr_ctx *ctx = mr_ctx_next_with(from, MR_CALLBACK(on_error));

	if (ctx)
		ctx->handler->on_error(ctx, error);
}

void mr_pipeline_error(struct mr_pipeline *pipeline, int error)
{
	error_from(pipeline->first, error);
}

void mr_fire_error(struct mr_ctx *ctx, int error)
{
	error_from(ctx->next, error);
}

static void event_from(struct mr_ctx *from, const void *event)
{
	struct mr_ctx *ctx = mr_ctx_next_with(from, MR_CALLBACK(on_event));

	if (ctx)
		ctx->handler->on_event(ctx, event);
}

void mr_pipeline_event(struct mr_pipeline *pipeline, const void *event)
{
	event_from(pipeline->first, event);
}

void mr_fire_event(struct mr_ctx *ctx, const void *event)
{
	event_from(ctx->next, event);
}
