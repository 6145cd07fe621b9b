/* Handlers joining and leaving a pipeline. */
#include "channel/pipeline.h"

#include <errno.h>
#include <string.h>

#include "channel/handle.h"

struct allocated_ctx {
	struct mr_ctx ctx;
	max_align_t state[];
};

static size_t ctx_bytes(const struct mr_handler *handler)
{
	return sizeof(struct allocated_ctx) + handler->state_bytes;
}

static struct mr_ctx *new_ctx(struct mr_pipeline *pipeline, const struct mr_handler *handler,
			      void *arg)
{
	struct mr_ctx *ctx = &pipeline->built_in;

	if (ctx->handler || handler->state_bytes)
		ctx = mr_spare_blocks_take(pipeline->transport->channels->spare_blocks,
					   ctx_bytes(handler));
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

/* The handler that a new one is to follow, or NULL. */
static struct mr_ctx *predecessor(struct mr_ctx *ctx, enum mr_place place)
{
	struct mr_ctx *first = ctx->pipeline->first;
	struct mr_ctx *const choices[] = { [MR_FIRST] = NULL,
					   [MR_BEFORE] = ctx->prev,
					   [MR_AFTER] = ctx,
					   [MR_LAST] = mr_pipeline_last(ctx->pipeline) };
	struct mr_ctx *previous = choices[place];

	if (previous && previous->stays_last)
		previous = previous->prev;
	return !previous && first->stays_first ? first : previous;
}

static void link_after(struct mr_ctx *previous, struct mr_ctx *fresh)
{
	struct mr_ctx **link = previous ? &previous->next : &fresh->pipeline->first;

	fresh->prev = previous;
	fresh->next = *link;
	*link = fresh;
	if (fresh->next)
		fresh->next->prev = fresh;
}

struct mr_ctx *mr_pipeline_start_with_tail(struct mr_pipeline *pipeline,
					   const struct mr_handler *handler, void *arg)
{
	mr_pipeline_start(pipeline, handler, arg);
	pipeline->built_in.stays_last = true;
	return &pipeline->built_in;
}

struct mr_ctx *mr_pipeline_add_anchor(struct mr_pipeline *pipeline,
				      const struct mr_handler *handler, struct mr_channel *channel)
{
	struct mr_ctx *fresh = new_ctx(pipeline, handler, channel);

	if (!fresh)
		return NULL;
	fresh->stays_first = true;
	link_after(NULL, fresh);
	return fresh;
}

static bool is_pinned(const struct mr_ctx *ctx)
{
	return ctx->stays_first || ctx->stays_last;
}

/* Links a handler in, unopened, if no more than most are there. */
static int insert(struct mr_ctx *ctx, enum mr_place place, const struct mr_handler *handler,
		  void *arg, unsigned most, struct mr_ctx **fresh)
{
	unsigned count = 0;

	if (!handler || (unsigned)place > MR_LAST)
		return -EINVAL;
	if (mr_pipeline_has(ctx->pipeline, MR_PIPELINE_ENDED))
		return -EPIPE;
	for (struct mr_ctx *each = ctx->pipeline->first; each; each = each->next)
		count += !each->is_removed && !is_pinned(each);
	if (count > most)
		return -ENOSPC;
	*fresh = new_ctx(ctx->pipeline, handler, arg);
	if (!*fresh)
		return -ENOMEM;
	link_after(predecessor(ctx, place), *fresh);
	return 0;
}

static void welcome(struct mr_ctx *fresh, struct mr_ctx **added)
{
	if (added)
		*added = fresh;
	if (mr_pipeline_has(fresh->pipeline, MR_PIPELINE_OPENED))
		open_handler(fresh);
}

int mr_handler_add_with(struct mr_ctx *ctx, enum mr_place place, const struct mr_handler *handler,
			void *arg, const void *state, size_t len, struct mr_ctx **added)
{
	struct mr_ctx *fresh;
	int error = insert(ctx, place, handler, arg, MR_MAX_HANDLERS - 1, &fresh);

	if (error)
		return error;
	if (len)
		memcpy(((struct allocated_ctx *)fresh)->state, state, len);
	welcome(fresh, added);
	return 0;
}

int mr_handler_add(struct mr_ctx *ctx, enum mr_place place, const struct mr_handler *handler,
		   void *arg, struct mr_ctx **added)
{
	return mr_handler_add_with(ctx, place, handler, arg, NULL, 0, added);
}

void mr_handler_remove(struct mr_ctx *ctx)
{
	if (is_pinned(ctx) || ctx->is_removed)
		return;
	if (ctx->holds_input)
		mr_pause_reads(ctx);
	else
		mr_resume_reads(ctx);
	ctx->is_removed = true;
	mr_pipeline_add_chore(ctx->pipeline);
}

int mr_handler_replace(struct mr_ctx *ctx, const struct mr_handler *handler, void *arg,
		       struct mr_ctx **added)
{
	struct mr_ctx *fresh;

	if (ctx->is_removed || is_pinned(ctx))
		return -ENOENT;

	int error = insert(ctx, MR_AFTER, handler, arg, MR_MAX_HANDLERS, &fresh);

	if (error)
		return error;
	mr_handler_remove(ctx);
	welcome(fresh, added);
	return 0;
}

struct mr_ctx *mr_handler_find(const struct mr_ctx *ctx, const struct mr_handler *handler)
{
	struct mr_ctx *each = ctx->pipeline->first;

	while (each && (each->is_removed || each->handler != handler))
		each = each->next;
	return each;
}

static void unlink_ctx(struct mr_pipeline *pipeline, struct mr_ctx *ctx)
{
	struct mr_ctx **link = &pipeline->first;

	while (*link && *link != ctx)
		link = &(*link)->next;
	*link = ctx->next;
	if (ctx->next)
		ctx->next->prev = ctx->prev;
}

/* It stays linked during on_closed, so that a removed handler can pass on what it still holds. */
static void end_handler(struct mr_pipeline *pipeline, struct mr_ctx *ctx)
{
	/* The handler's table is borrowed only until on_closed. */
	size_t bytes = ctx_bytes(ctx->handler);

	ctx->is_removed = true;
	if (ctx->handler->on_closed)
		ctx->handler->on_closed(ctx);
	mr_resume_reads(ctx);
	if (pipeline->first->stays_first && pipeline->first != ctx)
		mr_channel_forget(pipeline->first->arg, ctx);
	unlink_ctx(pipeline, ctx);
	if (ctx == &pipeline->built_in)
		ctx->handler = NULL;
	else
		mr_spare_blocks_put(pipeline->transport->channels->spare_blocks, ctx, bytes);
}

/* Later handlers hold older input, so they pass theirs on first. */
static struct mr_ctx *last_removed(const struct mr_pipeline *pipeline)
{
	struct mr_ctx *ctx = mr_pipeline_last(pipeline);

	while (ctx && !ctx->is_removed)
		ctx = ctx->prev;
	return ctx;
}

static void tell_of_resuming(struct mr_pipeline *pipeline)
{
	pipeline->flags &= ~MR_PIPELINE_HAS_RESUMED;
	for (struct mr_ctx *ctx = mr_pipeline_last(pipeline); ctx; ctx = ctx->prev)
		if (ctx->is_opened && mr_ctx_has(ctx, MR_CALLBACK(on_resume)))
			ctx->handler->on_resume(ctx);
}

static void do_chores(struct mr_pipeline *pipeline)
{
	for (struct mr_ctx *ctx = last_removed(pipeline); ctx; ctx = last_removed(pipeline))
		end_handler(pipeline, ctx);
	if (mr_pipeline_has(pipeline, MR_PIPELINE_HAS_RESUMED))
		tell_of_resuming(pipeline);
	/* Datagrams are never queued below, so only a handler can have made it unwritable. */
	while (!mr_pipeline_is_stream(pipeline) &&
	       mr_pipeline_has(pipeline, MR_PIPELINE_UNWRITABLE) &&
	       mr_pipeline_tell_writability(pipeline, true))
		continue;
}

bool mr_pipeline_reap(struct mr_pipeline *pipeline)
{
	if (!mr_pipeline_has(pipeline, MR_PIPELINE_HAS_REMOVED))
		return false;
	do {
		pipeline->flags &= ~MR_PIPELINE_HAS_REMOVED;
		do_chores(pipeline);
	} while (mr_pipeline_has(pipeline, MR_PIPELINE_HAS_REMOVED));
	return true;
}

/* A handler that stays first sees the others out. */
static struct mr_ctx *next_to_end(const struct mr_pipeline *pipeline)
{
	struct mr_ctx *first = pipeline->first;

	return first->stays_first && first->next ? first->next : first;
}

void mr_pipeline_end(struct mr_pipeline *pipeline, int error)
{
	if (!mr_pipeline_is_live(pipeline))
		return;
	pipeline->flags |= MR_PIPELINE_CLOSING | MR_PIPELINE_ENDED;
	if (error)
		mr_pipeline_error(pipeline, error);
	while (pipeline->first)
		end_handler(pipeline, next_to_end(pipeline));
	pipeline->transport->channels->live--;
}
