/* A handle's life, and how it follows its channel's. */
#include "channel/handle.h"

#include <errno.h>
#include <stdlib.h>

#include "exec/loop_references.h"

struct mr_channel *mr_channel_new(void)
{
	struct mr_channel *channel = calloc(1, sizeof(*channel));

	if (!channel)
		return NULL;
	channel->references = 1;
	mr_list_init(&channel->waiting_writes);
	mr_list_init(&channel->offloads);
	return channel;
}

struct mr_channel *mr_channel_retain(struct mr_channel *channel)
{
	atomic_fetch_add_explicit(&channel->references, 1, memory_order_relaxed);
	return channel;
}

void mr_channel_release(struct mr_channel *channel)
{
	if (!channel || atomic_fetch_sub(&channel->references, 1) != 1)
		return;
	if (channel->loop)
		mr_channel_unprepare(channel, channel->loop);
	free(channel->options);
	free(channel);
}

int mr_channel_prepare(struct mr_channel *channel, struct mr_loop *loop)
{
	mr_loop_retain(loop);
	if (mr_promise_create(&channel->opened, loop) < 0 ||
	    mr_promise_create(&channel->closed, loop) < 0) {
		mr_channel_unprepare(channel, loop);
		return -ENOMEM;
	}
	mr_promise_set_uncancellable(channel->opened);
	mr_promise_set_uncancellable(channel->closed);
	return 0;
}

void mr_channel_unprepare(struct mr_channel *channel, struct mr_loop *loop)
{
	mr_future_release(channel->opened);
	mr_future_release(channel->closed);
	channel->opened = channel->closed = NULL;
	mr_loop_release(loop);
}

static int tell_of_opening(struct mr_task *task)
{
	struct mr_channel *channel = MR_CONTAINER_OF(task, struct mr_channel, open_news);

	mr_promise_try_success(channel->opened, NULL);
	mr_channel_release(channel);
	return 0;
}

/* The news is a task, so that its listeners come after the other handlers' on_open. */
static void follow_open(struct mr_ctx *ctx)
{
	struct mr_channel *channel = ctx->arg;

	channel->is_open = mr_is_open(ctx);
	channel->open_news.run = tell_of_opening;
	mr_channel_retain(channel);
	if (mr_loop_post_urgent(channel->loop, &channel->open_news) < 0)
		tell_of_opening(&channel->open_news);
}

static void follow_unwritable(struct mr_ctx *ctx)
{
	((struct mr_channel *)ctx->arg)->is_unwritable = true;
	mr_fire_unwritable(ctx);
}

static void follow_writable(struct mr_ctx *ctx)
{
	((struct mr_channel *)ctx->arg)->is_unwritable = false;
	mr_fire_writable(ctx);
	mr_channel_finish_writes(ctx->arg, 0);
}

static void follow_error(struct mr_ctx *ctx, int error)
{
	if (mr_pipeline_has(ctx->pipeline, MR_PIPELINE_ENDED))
		((struct mr_channel *)ctx->arg)->error = error;
	mr_fire_error(ctx, error);
}

void mr_channel_end(struct mr_channel *channel, int error)
{
	channel->anchor = NULL;
	channel->error = error;
	channel->is_open = false;
	channel->has_ended = true;
	if (channel->open_news.run)
		mr_promise_try_success(channel->opened, NULL);
	else
		mr_promise_try_failure(channel->opened, error ? error : -ECONNABORTED);
	mr_channel_finish_writes(channel, error ? error : -EPIPE);
	mr_promise_try_success(channel->closed, NULL);
}

static void follow_closed(struct mr_ctx *ctx)
{
	struct mr_channel *channel = ctx->arg;

	/* An orderly close ends only once the peer has everything. */
	if (!channel->error && !mr_pipeline_has(ctx->pipeline, MR_PIPELINE_ABORTED)) {
		channel->anchor = NULL;
		channel->has_ended = true;
		mr_channel_finish_writes(channel, 0);
	}
	mr_channel_end(channel, channel->error);
	mr_channel_forget(channel, ctx);
	channel->references -= channel->spent_references;
	mr_channel_release(channel);
}

static const struct mr_handler anchor = {
	.on_open = follow_open,
	.on_closed = follow_closed,
	.on_unwritable = follow_unwritable,
	.on_writable = follow_writable,
	.on_error = follow_error,
};

int mr_channel_attach(struct mr_channel *channel, struct mr_pipeline *pipeline)
{
	struct mr_ctx *ctx = mr_pipeline_add_anchor(pipeline, &anchor, channel);

	if (!ctx)
		return -ENOMEM;
	mr_channel_retain(channel)->anchor = ctx;
	channel->carries_datagrams = !mr_pipeline_is_stream(pipeline);
	channel->local = mr_local_endpoint(ctx);
	channel->remote = mr_remote_endpoint(ctx);
	channel->has_endpoints = true;
	channel->is_unwritable = mr_pipeline_has(pipeline, MR_PIPELINE_UNWRITABLE);
	if (mr_pipeline_has(pipeline, MR_PIPELINE_OPENED))
		follow_open(ctx);
	return 0;
}

struct mr_channel *mr_pipeline_channel(struct mr_pipeline *pipeline)
{
	if (pipeline->first->stays_first)
		return pipeline->first->arg;

	struct mr_loop *loop = pipeline->transport->channels->loop;
	struct mr_channel *channel = mr_channel_new();

	if (!channel)
		return NULL;
	channel->is_registered = true;
	if (mr_channel_prepare(channel, loop) == 0) {
		channel->loop = loop;
		mr_channel_attach(channel, pipeline);
	}
	mr_channel_release(channel);
	return pipeline->first->stays_first ? pipeline->first->arg : NULL;
}

struct mr_channel *mr_channel_of(struct mr_ctx *ctx)
{
	struct mr_channel *outer = ctx->pipeline->transport->outer;
	struct mr_channel *channel = outer ? outer : mr_pipeline_channel(ctx->pipeline);

	return channel ? mr_channel_retain(channel) : NULL;
}

struct mr_future *mr_channel_opened(const struct mr_channel *channel)
{
	return channel->loop ? channel->opened : NULL;
}

struct mr_future *mr_channel_closed(const struct mr_channel *channel)
{
	return channel->loop ? channel->closed : NULL;
}

static const struct mr_ctx *anchor_if_here(const struct mr_channel *channel)
{
	return mr_loop_in_loop(channel->loop) ? channel->anchor : NULL;
}

bool mr_channel_is_open(const struct mr_channel *channel)
{
	const struct mr_ctx *ctx = anchor_if_here(channel);

	return ctx ? mr_is_open(ctx) : channel->is_open;
}

bool mr_channel_is_writable(const struct mr_channel *channel)
{
	const struct mr_ctx *ctx = anchor_if_here(channel);

	if (ctx)
		return mr_is_writable(ctx);
	return channel->is_open && !channel->is_unwritable &&
	       !mr_channel_has_queued((struct mr_channel *)channel,
				      MR_CHANNEL_MAX_QUEUED_BYTES / 2);
}

int mr_channel_error(const struct mr_channel *channel)
{
	return channel->error;
}

struct mr_loop *mr_channel_loop(const struct mr_channel *channel)
{
	return channel->loop;
}

struct mr_endpoint mr_channel_local_endpoint(const struct mr_channel *channel)
{
	return channel->has_endpoints ? channel->local : (struct mr_endpoint){ 0 };
}

struct mr_endpoint mr_channel_remote_endpoint(const struct mr_channel *channel)
{
	return channel->has_endpoints ? channel->remote : (struct mr_endpoint){ 0 };
}

void mr_channel_set_data(struct mr_channel *channel, void *data)
{
	channel->data = data;
}

void *mr_channel_data(const struct mr_channel *channel)
{
	return channel->data;
}
