/* Handlers joining and leaving a pipeline. */
#include "channel/pipeline.h"

#include <errno.h>
#include <stdlib.h>

struct allocated_ctx {
	struct mr_ctx ctx;
	max_align_t state[];
};

static struct mr_ctx *new_ctx(struct mr_pipeline *pipeline, const struct mr_handler *handler,
			      void *arg)
{
	struct mr_ctx *ctx = &pipeline->built_in;

	if (ctx->handler || handler->state_bytes)
		ctx = calloc(1, sizeof(struct allocated_ctx) + handler->state_bytes);
	if (ctx)
		*ctx = (struct mr_ctx){ .handler = handler, .pipeline = pipeline, .arg = arg };
	return ctx;
}

void *mr_ctx_state(struct mr_ctx *ctx)
{
	return ctx->handler->state_bytes ? ((struct allocated_ctx *)ctx)->state : NULL;
}

void *mr_ctx_arg(const struct mr_ctx *ctx)
{
	return ctx->arg;
}

struct mr_loop *mr_ctx_loop(const struct mr_ctx *ctx)
{
	return ctx->pipeline->transport->channels->loop;
}

int mr_pipeline_start(struct mr_pipeline *pipeline, const struct mr_handler *handler, void *arg)
{
	pipeline->first = new_ctx(pipeline, handler, arg);
	if (!pipeline->first)
		return -ENOMEM;
	pipeline->transport->channels->live++;
	pipeline->flags |= MR_PIPELINE_STARTED;
	return 0;
}

static void open_handler(struct mr_ctx *ctx)
{
	if (ctx->is_opened || ctx->is_removed)
		return;
	ctx->is_opened = true;
	if (ctx->handler->on_open)
		ctx->handler->on_open(ctx);
}

void mr_pipeline_open(struct mr_pipeline *pipeline)
{
	pipeline->flags |= MR_PIPELINE_OPENED;
	for (struct mr_ctx *ctx = pipeline->first; ctx; ctx = ctx->next)
		open_handler(ctx);
}

int mr_handler_add(struct mr_ctx *ctx, enum mr_place place, const struct mr_handler *handler,
		   void *arg, struct mr_ctx **added)
{
	struct mr_pipeline *pipeline = ctx->pipeline;
	struct mr_ctx *last = NULL;
	unsigned count = 0;

	if (!handler || (unsigned)place > MR_LAST)
		return -EINVAL;
	if (mr_pipeline_has(pipeline, MR_PIPELINE_ENDED))
		return -EPIPE;
	for (struct mr_ctx *each = pipeline->first; each; each = each->next) {
		last = each;
		count += !each->is_removed;
	}
	if (count >= MR_MAX_HANDLERS)
		return -ENOSPC;

	struct mr_ctx *const previous[] = {
		[MR_FIRST] = NULL, [MR_BEFORE] = ctx->prev, [MR_AFTER] = ctx, [MR_LAST] = last
	};
	struct mr_ctx *fresh = new_ctx(pipeline, handler, arg);

	if (!fresh)
		return -ENOMEM;
	fresh->prev = previous[place];

	struct mr_ctx **link = fresh->prev ? &fresh->prev->next : &pipeline->first;

	fresh->next = *link;
	*link = fresh;
	if (fresh->next)
		fresh->next->prev = fresh;
	if (added)
		*added = fresh;
	if (mr_pipeline_has(pipeline, MR_PIPELINE_OPENED))
		open_handler(fresh);
	return 0;
}

void mr_handler_remove(struct mr_ctx *ctx)
{
	mr_resume_reads(ctx);
	ctx->is_removed = true;
	ctx->pipeline->flags |= MR_PIPELINE_HAS_REMOVED;
	mr_pipeline_mark(ctx->pipeline);
}

/* It stays linked during on_closed, so that a removed handler can pass on what it still holds. */
static void end_handler(struct mr_ctx *ctx)
{
	struct mr_pipeline *pipeline = ctx->pipeline;

	ctx->is_removed = true;
	if (ctx->handler->on_closed)
		ctx->handler->on_closed(ctx);
	*(ctx->prev ? &ctx->prev->next : &pipeline->first) = ctx->next;
	if (ctx->next)
		ctx->next->prev = ctx->prev;
	if (ctx == &pipeline->built_in)
		ctx->handler = NULL;
	else
		free(ctx);
}

static struct mr_ctx *first_removed(const struct mr_pipeline *pipeline)
{
	struct mr_ctx *ctx = pipeline->first;

	while (ctx && !ctx->is_removed)
		ctx = ctx->next;
	return ctx;
}

bool mr_pipeline_reap(struct mr_pipeline *pipeline)
{
	if (!mr_pipeline_has(pipeline, MR_PIPELINE_HAS_REMOVED))
		return false;
	for (struct mr_ctx *ctx = first_removed(pipeline); ctx; ctx = first_removed(pipeline))
		end_handler(ctx);
	pipeline->flags &= ~MR_PIPELINE_HAS_REMOVED;
	return true;
}

void mr_pipeline_end(struct mr_pipeline *pipeline, int error)
{
	if (!mr_pipeline_is_live(pipeline))
		return;
	pipeline->flags |= MR_PIPELINE_CLOSING | MR_PIPELINE_ENDED;
	if (error)
		mr_pipeline_error(pipeline, error);
	while (pipeline->first)
		end_handler(pipeline->first);
	pipeline->transport->channels->live--;
}
