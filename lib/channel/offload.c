/* Blocking work for a handler, whose ctx may be gone by the time that the result comes back. */
#include <errno.h>
#include <stdlib.h>

#include <millrace/loop.h>

#include "channel/handle.h"

struct offload {
	struct mr_list link;
	struct mr_channel *channel;
	struct mr_ctx *ctx; /* under offloads_lock */
	struct mr_call call;
	mr_offload_reply reply;
};

void mr_channel_forget(struct mr_channel *channel, const struct mr_ctx *ctx)
{
	mr_spin_lock(&channel->offloads_lock);
	for (struct mr_list *link = channel->offloads.next; link != &channel->offloads;
	     link = link->next) {
		struct offload *offload = MR_CONTAINER_OF(link, struct offload, link);

		if (offload->ctx == ctx)
			offload->ctx = NULL;
	}
	mr_spin_unlock(&channel->offloads_lock);
}

/* Returns the ctx, if it is still there and this is its thread. */
static struct mr_ctx *unlist(struct offload *offload)
{
	struct mr_channel *channel = offload->channel;

	mr_spin_lock(&channel->offloads_lock);
	mr_list_remove(&offload->link);
	mr_spin_unlock(&channel->offloads_lock);

	struct mr_ctx *ctx = mr_loop_in_loop(channel->loop) ? offload->ctx : NULL;

	mr_channel_release(channel);
	return ctx && !ctx->is_removed ? ctx : NULL;
}

static int work(void *arg, void **result)
{
	const struct offload *offload = arg;

	return offload->call.fn(offload->call.arg, result);
}

static void come_back(void *arg, int error, void *result)
{
	struct offload *offload = arg;

	offload->reply(unlist(offload), offload->call.arg, error, result);
	if (offload->call.release)
		offload->call.release(offload->call.arg);
	free(offload);
}

int mr_offload(struct mr_ctx *ctx, struct mr_executor *executor, struct mr_call call,
	       mr_offload_reply reply)
{
	if (!call.fn || !reply)
		return -EINVAL;
	if (!mr_ctx_loop(ctx))
		return -ENOTSUP;

	struct mr_channel *channel = mr_pipeline_channel(ctx->pipeline);
	struct offload *offload = channel ? malloc(sizeof(*offload)) : NULL;

	if (!offload)
		return -ENOMEM;
	*offload = (struct offload){
		.channel = mr_channel_retain(channel), .ctx = ctx, .call = call, .reply = reply
	};
	mr_spin_lock(&channel->offloads_lock);
	mr_list_append(&channel->offloads, &offload->link);
	mr_spin_unlock(&channel->offloads_lock);

	int error = mr_loop_offload(channel->loop, executor,
				    (struct mr_call){ .fn = work, .arg = offload }, come_back);

	if (error) {
		unlist(offload);
		free(offload);
	}
	return error;
}
