/* Outgoing channels that any thread makes, and then gives to a worker. */
#include <errno.h>
#include <stdlib.h>

#include <millrace/group.h>

#include "channel/handle.h"
#include "stack/stack.h"

struct registration {
	struct mr_task task;
	struct mr_channel *channel;
	struct mr_loop *loop;
	struct mr_future *promise;
};

int mr_channel_create(struct mr_channel **channel, struct mr_net *net,
		      const struct mr_connect_options *options)
{
	if (!channel || !net || !options || !options->handler)
		return -EINVAL;

	struct mr_channel *made = mr_channel_new();

	if (!made || !(made->options = malloc(sizeof(*options)))) {
		mr_channel_release(made);
		return -ENOMEM;
	}
	made->net = net;
	*made->options = *options;
	*channel = made;
	return 0;
}

static struct mr_loop *worker_at(const struct mr_net *net, unsigned index)
{
	return mr_net_loop(net, mr_net_loop_count(net) - 1 - index);
}

static bool is_worker(const struct mr_net *net, const struct mr_loop *loop)
{
	for (unsigned i = 0; i < mr_net_worker_count(net); i++)
		if (worker_at(net, i) == loop)
			return true;
	return false;
}

static struct mr_loop *next_worker(struct mr_net *net, struct mr_group *group)
{
	if (!group)
		return worker_at(net, net->registrations++ % mr_net_worker_count(net));
	for (size_t i = 0; i < mr_group_size(group); i++) {
		struct mr_loop *loop = mr_group_next(group);

		if (is_worker(net, loop))
			return loop;
	}
	/* Other callers may have taken every turn that fell to a worker. */
	for (size_t i = 0; i < mr_group_size(group); i++)
		if (is_worker(net, mr_group_loop(group, i)))
			return mr_group_loop(group, i);
	return NULL;
}

static void free_registration(struct registration *registration)
{
	mr_future_release(registration->promise);
	mr_channel_release(registration->channel);
	free(registration);
}

static int connect_here(struct mr_task *task)
{
	struct registration *registration = MR_CONTAINER_OF(task, struct registration, task);
	struct mr_channel *channel = registration->channel;
	struct mr_ctx *ctx;

	channel->loop = registration->loop;

	int error = mr_connect(channel->options, &ctx);

	if (!error && (error = mr_channel_attach(channel, ctx->pipeline)))
		mr_abort(ctx);
	if (error) {
		mr_channel_end(channel, error);
		mr_promise_try_failure(registration->promise, error);
	} else {
		mr_promise_try_success(registration->promise, NULL);
	}
	free_registration(registration);
	return 0;
}

/* The loop is published only once the task is in its ring, so no operation can get ahead of it. */
static int send_to(struct mr_loop *loop, struct mr_channel *channel, struct mr_future *promise)
{
	struct registration *registration = malloc(sizeof(*registration));

	if (!registration || mr_channel_prepare(channel, loop) < 0) {
		free(registration);
		return -ENOMEM;
	}
	*registration = (struct registration){
		{ .run = connect_here }, mr_channel_retain(channel), loop, mr_future_retain(promise)
	};
	if (mr_loop_in_loop(loop))
		return connect_here(&registration->task);

	int error = mr_loop_offer(loop, &registration->task);

	if (error) {
		mr_channel_unprepare(channel, loop);
		free_registration(registration);
	} else {
		channel->loop = loop;
	}
	return error;
}

static int register_once(struct mr_channel *channel, struct mr_group *group,
			 struct mr_future **promise)
{
	if (!channel)
		return -EINVAL;
	if (atomic_exchange(&channel->is_registered, true))
		return -EALREADY;

	struct mr_loop *loop = next_worker(channel->net, group);
	int error = !loop ? -EPERM : mr_loop_is_shutting_down(loop) ? -ESHUTDOWN : 0;

	if (!error && !*promise)
		error = mr_promise_create(promise, loop);
	if (!error)
		error = mr_promise_set_uncancellable(*promise) ? send_to(loop, channel, *promise)
							       : -ECANCELED;
	if (error)
		channel->is_registered = false;
	return error;
}

int mr_channel_register(struct mr_channel *channel, struct mr_group *group,
			struct mr_future *promise, struct mr_future **future)
{
	if (promise)
		mr_future_retain(promise);

	int error = register_once(channel, group, &promise);

	if (error && promise)
		mr_promise_try_failure(promise, error);
	if (future && !error)
		*future = promise;
	else
		mr_future_release(promise);
	return error;
}

int mr_channel_connect(struct mr_channel **channel, struct mr_net *net,
		       const struct mr_connect_options *options)
{
	struct mr_channel *made = NULL;
	int error = channel ? mr_channel_create(&made, net, options) : -EINVAL;

	if (!error)
		error = mr_channel_register(made, NULL, NULL, NULL);
	if (error)
		mr_channel_release(made);
	else
		*channel = made;
	return error;
}
