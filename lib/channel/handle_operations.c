/* Operations through a handle: done at once on its loop, and carried there from elsewhere. */
#include <errno.h>

#include <millrace/loop.h>

#include "buf/blocks.h"
#include "channel/byte_sink.h"
#include "channel/handle.h"

#define MAX_WAITING_WRITES 65536

struct call {
	struct mr_task task;
	struct mr_channel *channel;
	void (*fn)(struct mr_ctx *ctx, void *arg);
	void *arg;
};

struct write {
	struct mr_task task;
	struct mr_list link;
	struct mr_channel *channel;
	struct mr_buf *buf;
	struct mr_future *promise; /* may be NULL */
	bool flushes;
};

/* A send that nobody waits for, with its bytes beside it. */
struct message {
	struct mr_task task;
	struct mr_channel *channel;
	size_t len;
	uint8_t bytes[];
};

static int check(const struct mr_channel *channel)
{
	if (!channel)
		return -EINVAL;
	if (!channel->loop)
		return -ENOTCONN;
	return channel->has_ended ? -EPIPE : 0;
}

/* With no anchor yet, its registration is still in the ring, and must go first. */
static bool is_here(const struct mr_channel *channel)
{
	return mr_loop_in_loop(channel->loop) && channel->anchor;
}

/* On success the task owns a reference. */
static int offer(struct mr_channel *channel, struct mr_task *task)
{
	int error = mr_loop_offer(mr_channel_retain(channel)->loop, task);

	if (error)
		mr_channel_release(channel);
	return error;
}

/* On the loop, for a task's reference. Changing the count would take it from a writer's cache. */
static void spend_reference(struct mr_channel *channel)
{
	if (channel->anchor)
		channel->spent_references++;
	else
		mr_channel_release(channel);
}

static int run_call(struct mr_task *task)
{
	struct call *call = MR_CONTAINER_OF(task, struct call, task);

	call->fn(call->channel->anchor, call->arg);
	spend_reference(call->channel);
	mr_block_free(call, sizeof(*call));
	return 0;
}

int mr_channel_call(struct mr_channel *channel, void (*fn)(struct mr_ctx *ctx, void *arg),
		    void *arg)
{
	int error = fn ? check(channel) : -EINVAL;

	if (error)
		return error;
	if (is_here(channel)) {
		fn(channel->anchor, arg);
		return 0;
	}

	struct call *call = mr_block_new(sizeof(*call));

	if (!call)
		return -ENOMEM;
	*call = (struct call){ { .run = run_call }, channel, fn, arg };
	error = offer(channel, &call->task);
	if (error)
		mr_block_free(call, sizeof(*call));
	return error;
}

static void flush(struct mr_ctx *ctx, void *arg __rte_unused)
{
	if (ctx)
		mr_pipeline_flush(ctx->pipeline);
}

static void pause_reads(struct mr_ctx *ctx, void *arg __rte_unused)
{
	if (ctx)
		mr_pause_reads(ctx);
}

static void resume_reads(struct mr_ctx *ctx, void *arg __rte_unused)
{
	if (ctx)
		mr_resume_reads(ctx);
}

int mr_channel_flush(struct mr_channel *channel)
{
	return mr_channel_call(channel, flush, NULL);
}

int mr_channel_pause_reads(struct mr_channel *channel)
{
	return mr_channel_call(channel, pause_reads, NULL);
}

int mr_channel_resume_reads(struct mr_channel *channel)
{
	return mr_channel_call(channel, resume_reads, NULL);
}

static int run_last_word(struct mr_task *task)
{
	struct mr_last_word *word = MR_CONTAINER_OF(task, struct mr_last_word, task);

	if (word->channel->anchor)
		word->say(word->channel->anchor->pipeline);
	mr_channel_release(word->channel);
	return 0;
}

static int say_once(struct mr_channel *channel, unsigned which,
		    void (*say)(struct mr_pipeline *pipeline))
{
	int error = check(channel);

	if (error)
		return error == -EPIPE ? 0 : error;
	if (which != MR_SAY_SHUTDOWN_OUTPUT)
		channel->is_open = false;
	if (is_here(channel)) {
		say(channel->anchor->pipeline);
		return 0;
	}

	struct mr_last_word *word = &channel->last_words[which];

	if (atomic_exchange(&word->is_posted, true))
		return 0;
	word->task.run = run_last_word;
	word->channel = mr_channel_retain(channel);
	word->say = say;
	/* A loop that refuses this has closed all its channels. */
	if (mr_loop_post_urgent(channel->loop, &word->task) < 0)
		mr_channel_release(channel);
	return 0;
}

static void abort_pipeline(struct mr_pipeline *pipeline)
{
	mr_abort(pipeline->first);
}

int mr_channel_shutdown_output(struct mr_channel *channel)
{
	return say_once(channel, MR_SAY_SHUTDOWN_OUTPUT, mr_pipeline_shutdown_output);
}

int mr_channel_close(struct mr_channel *channel)
{
	return say_once(channel, MR_SAY_CLOSE, mr_pipeline_close);
}

int mr_channel_abort(struct mr_channel *channel)
{
	return say_once(channel, MR_SAY_ABORT, abort_pipeline);
}

static void end_write(struct write *write, int error)
{
	if (write->promise && error)
		mr_promise_try_failure(write->promise, error);
	else if (write->promise)
		mr_promise_try_success(write->promise, NULL);
	mr_future_release(write->promise);
	mr_buf_free(write->buf);
	mr_block_free(write, sizeof(*write));
}

void mr_channel_finish_writes(struct mr_channel *channel, int error)
{
	struct mr_list *link = channel->waiting_writes.next;

	/* A listener may write again, and so add to the list. */
	for (size_t count = channel->waiting_write_count; count; count--) {
		struct write *write = MR_CONTAINER_OF(link, struct write, link);

		link = link->next;
		mr_list_remove(&write->link);
		channel->waiting_write_count--;
		end_write(write, error);
	}
}

/* Takes buf. */
static int write_here(struct mr_channel *channel, struct mr_buf *buf, bool flushes)
{
	struct mr_pipeline *pipeline = channel->anchor->pipeline;
	int error = mr_pipeline_write(pipeline, buf);

	if (flushes)
		mr_pipeline_flush(pipeline);
	return error;
}

static int try_write(struct write *write)
{
	struct mr_buf *buf = write->buf;

	if (!write->channel->anchor)
		return -EPIPE;
	if (write->promise && write->channel->waiting_write_count >= MAX_WAITING_WRITES)
		return -ENOBUFS;
	write->buf = NULL;
	return write_here(write->channel, buf, write->flushes);
}

/* Takes write, which has been tried. */
static void settle_write(struct write *write, int error)
{
	struct mr_channel *channel = write->channel;

	if (error || !write->promise ||
	    !mr_pipeline_has(channel->anchor->pipeline, MR_PIPELINE_UNWRITABLE)) {
		end_write(write, error);
		return;
	}
	mr_list_append(&channel->waiting_writes, &write->link);
	channel->waiting_write_count++;
}

static void note_delivery(struct mr_channel *channel, size_t len)
{
	atomic_store_explicit(&channel->delivered_bytes, channel->delivered_bytes + len,
			      memory_order_release);
}

static int run_write(struct mr_task *task)
{
	struct write *write = MR_CONTAINER_OF(task, struct write, task);
	struct mr_channel *channel = write->channel;

	note_delivery(channel, mr_buf_len(write->buf));

	int error = try_write(write);

	if (error && !write->promise && channel->anchor)
		mr_ctx_check_write(channel->anchor, error);
	settle_write(write, error);
	spend_reference(channel);
	return 0;
}

bool mr_channel_has_queued(struct mr_channel *channel, size_t bytes)
{
	/* Read first, or a pause in here would count others' writes and miss their delivery. */
	size_t carried = channel->carried_bytes;

	if (likely((ptrdiff_t)(carried - channel->delivered_seen_bytes) < (ptrdiff_t)bytes))
		return false;

	size_t delivered = channel->delivered_bytes;

	channel->delivered_seen_bytes = delivered;
	return (ptrdiff_t)(carried - delivered) >= (ptrdiff_t)bytes;
}

/* Offers a task that writes len bytes. */
static int carry(struct mr_channel *channel, struct mr_task *task, size_t len)
{
	int error = -EAGAIN;

	channel->carried_bytes += len;
	if (!mr_channel_has_queued(channel, MR_CHANNEL_MAX_QUEUED_BYTES + len))
		error = offer(channel, task);
	if (error)
		channel->carried_bytes -= len;
	return error;
}

/* Takes buf. */
static struct write *new_write(struct mr_channel *channel, struct mr_buf *buf, bool has_promise)
{
	struct write *write = mr_block_new(sizeof(*write));

	if (!write) {
		mr_buf_free(buf);
		return NULL;
	}
	*write = (struct write){ .task.run = run_write, .channel = channel };
	write->buf = is_here(channel) ? buf : mr_buf_keep(buf);
	if (!write->buf || (has_promise && mr_promise_create(&write->promise, channel->loop) < 0)) {
		end_write(write, -ENOMEM);
		return NULL;
	}
	if (has_promise)
		mr_promise_set_uncancellable(write->promise);
	return write;
}

static int start_write(struct mr_channel *channel, struct mr_buf *buf, bool flushes,
		       struct mr_future **future)
{
	int error = buf ? check(channel) : -EINVAL;

	if (error) {
		mr_buf_free(buf);
		return error;
	}
	if (!future && is_here(channel))
		return write_here(channel, buf, flushes);

	struct write *write = new_write(channel, buf, future);

	if (!write)
		return -ENOMEM;

	struct mr_future *promise = future ? mr_future_retain(write->promise) : NULL;

	write->flushes = flushes;
	if (is_here(channel)) {
		error = try_write(write);
		settle_write(write, error);
	} else {
		error = carry(channel, &write->task, mr_buf_len(write->buf));
		if (error)
			end_write(write, error);
	}
	if (future && !error)
		*future = promise;
	else
		mr_future_release(promise);
	return error;
}

int mr_channel_write(struct mr_channel *channel, struct mr_buf *buf, struct mr_future **future)
{
	return start_write(channel, buf, false, future);
}

int mr_channel_send(struct mr_channel *channel, struct mr_buf *buf, struct mr_future **future)
{
	return start_write(channel, buf, true, future);
}

static int send_bytes_here(struct mr_channel *channel, const void *bytes, size_t len)
{
	struct mr_pipeline *pipeline = channel->anchor->pipeline;
	int error = mr_pipeline_write_bytes(pipeline, bytes, len);

	mr_pipeline_flush(pipeline);
	return error;
}

static int run_message(struct mr_task *task)
{
	struct message *message = MR_CONTAINER_OF(task, struct message, task);
	struct mr_channel *channel = message->channel;

	note_delivery(channel, message->len);
	if (channel->anchor)
		mr_ctx_check_write(channel->anchor,
				   send_bytes_here(channel, message->bytes, message->len));
	mr_block_free(message, sizeof(*message) + message->len);
	spend_reference(channel);
	return 0;
}

static int send_message(struct mr_channel *channel, const void *bytes, size_t len)
{
	int error = check(channel);

	if (error)
		return error;
	if (is_here(channel))
		return send_bytes_here(channel, bytes, len);

	struct message *message = mr_block_new(sizeof(*message) + len);

	if (!message)
		return -ENOMEM;
	*message = (struct message){ { .run = run_message }, channel, len };
	memcpy(message->bytes, bytes, len);
	error = carry(channel, &message->task, len);
	if (error)
		mr_block_free(message, sizeof(*message) + len);
	return error;
}

int mr_channel_send_bytes(struct mr_channel *channel, const void *bytes, size_t len,
			  struct mr_future **future)
{
	if (!future && bytes && len <= MR_BUF_MAX_BYTES)
		return send_message(channel, bytes, len);

	struct mr_buf *buf = mr_buf_from(bytes, len);

	return buf ? mr_channel_send(channel, buf, future) : -ENOMEM;
}
