/* The side of a bridge on which the user's handlers run. */
#include <errno.h>

#include <millrace/handle.h>

#include "handler/bridge.h"

/* Then the executor's other tasks get a turn. */
#define LETTERS_PER_RUN 128

static struct mr_bridge *bridge_of(const struct mr_pipeline *far)
{
	return MR_CONTAINER_OF(far, struct mr_bridge, far);
}

static void send_home(struct mr_pipeline *far, struct mr_letter letter)
{
	mr_bridge_send(bridge_of(far), &bridge_of(far)->returning, letter);
}

static int write_home(struct mr_pipeline *far, struct mr_buf *buf)
{
	struct mr_bridge *bridge = bridge_of(far);

	mr_spin_lock(&bridge->lock);

	size_t queued = bridge->returning.cost_bytes + mr_buf_len(buf);
	bool is_shut = bridge->has_ended || bridge->is_far_output_shut;
	bool fills_window = queued > bridge->window_bytes;

	bridge->is_unwritable |= fills_window;
	bridge->has_news_for_far |= fills_window;
	mr_spin_unlock(&bridge->lock);
	if (fills_window)
		far->flags |= MR_PIPELINE_UNWRITABLE;
	if (is_shut || queued > MR_WRITE_LIMIT_BYTES) {
		mr_buf_free(buf);
		return is_shut ? -EPIPE : -ENOBUFS;
	}
	send_home(far, (struct mr_letter){ MR_LETTER_WRITE, .buf = buf });
	return 0;
}

static void flush_home(struct mr_pipeline *far)
{
	send_home(far, (struct mr_letter){ .kind = MR_LETTER_FLUSH });
}

static void shut_down_home(struct mr_pipeline *far)
{
	bridge_of(far)->is_far_output_shut = true;
	send_home(far, (struct mr_letter){ .kind = MR_LETTER_SHUTDOWN_OUTPUT });
}

static void close_home(struct mr_pipeline *far, bool is_abort)
{
	bridge_of(far)->is_far_output_shut = true;
	send_home(far, (struct mr_letter){ .kind = is_abort ? MR_LETTER_ABORT : MR_LETTER_CLOSE });
}

static struct mr_endpoint endpoint(const struct mr_pipeline *far, bool is_local)
{
	const struct mr_channel *channel = far->transport->outer;

	return is_local ? mr_channel_local_endpoint(channel) : mr_channel_remote_endpoint(channel);
}

static void attend(struct mr_pipeline *far)
{
	struct mr_bridge *bridge = bridge_of(far);

	mr_spin_lock(&bridge->lock);
	bridge->is_far_paused = mr_pipeline_has(far, MR_PIPELINE_PAUSED);
	bridge->has_news_for_far = true;
	mr_spin_unlock(&bridge->lock);
	mr_bridge_wake_home(bridge);
}

static void return_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	send_home(ctx->pipeline, (struct mr_letter){ MR_LETTER_READ, .buf = buf });
}

static void return_read_complete(struct mr_ctx *ctx)
{
	send_home(ctx->pipeline, (struct mr_letter){ .kind = MR_LETTER_READ_COMPLETE });
}

static void return_eof(struct mr_ctx *ctx)
{
	send_home(ctx->pipeline, (struct mr_letter){ .kind = MR_LETTER_EOF });
}

static void return_error(struct mr_ctx *ctx, int error)
{
	send_home(ctx->pipeline, (struct mr_letter){ MR_LETTER_ERROR, .error = error });
}

static void return_event(struct mr_ctx *ctx, const void *event)
{
	if (bridge_of(ctx->pipeline)->carries_events)
		send_home(ctx->pipeline, (struct mr_letter){ MR_LETTER_EVENT, .event = event });
}

static const struct mr_handler tail = {
	.on_read = return_read,
	.on_read_complete = return_read_complete,
	.on_eof = return_eof,
	.on_error = return_error,
	.on_event = return_event,
};

static void tell(struct mr_bridge *bridge, const struct mr_letter *letter)
{
	struct mr_pipeline *far = &bridge->far;

	if (letter->kind == MR_LETTER_OPEN)
		mr_pipeline_open(far);
	else if (mr_pipeline_has(far, MR_PIPELINE_CLOSING))
		mr_buf_free(letter->buf);
	else if (letter->kind == MR_LETTER_READ)
		mr_pipeline_read(far, letter->buf);
	else if (letter->kind == MR_LETTER_READ_COMPLETE)
		mr_pipeline_complete_reads(far);
	else if (letter->kind == MR_LETTER_ERROR)
		mr_pipeline_error(far, letter->error);
	else if (letter->kind == MR_LETTER_EVENT)
		mr_pipeline_event(far, letter->event);
	else
		bridge->has_far_eof = true;
	/* A pause leaves the burst's own completion waiting behind other reads. */
	if (mr_pipeline_has(far, MR_PIPELINE_PAUSED))
		mr_pipeline_complete_reads(far);
}

static bool has_handlers(const struct mr_bridge *bridge)
{
	return bridge->tail->prev && !bridge->tail->prev->stays_first;
}

void mr_bridge_end_far(struct mr_bridge *bridge, int error)
{
	mr_pipeline_end(&bridge->far, error);
	mr_spin_lock(&bridge->lock);
	bridge->has_far_ended = true;
	mr_spin_unlock(&bridge->lock);
}

/* What a transport does between callbacks. */
static void settle(struct mr_bridge *bridge)
{
	struct mr_pipeline *far = &bridge->far;

	mr_spin_lock(&bridge->lock);

	bool is_unwritable = bridge->is_unwritable;

	bridge->has_news_for_far = false;
	mr_spin_unlock(&bridge->lock);
	if (is_unwritable)
		far->flags |= MR_PIPELINE_UNWRITABLE;
	if (mr_pipeline_has(far, MR_PIPELINE_UNWRITABLE) &&
	    mr_pipeline_tell_writability(far, !is_unwritable))
		attend(far);
	mr_pipeline_reap(far);
	if (bridge->has_far_eof && mr_pipeline_is_reading(far) &&
	    !mr_pipeline_has(far, MR_PIPELINE_TOLD_EOF))
		mr_pipeline_eof(far);
}

/* Operations go even while reads are paused. Once the channel has ended, nothing waits. */
static bool take_letter(struct mr_bridge *bridge, struct mr_letter *letter, bool *is_over)
{
	const struct mr_pipeline *far = &bridge->far;

	mr_spin_lock(&bridge->lock);

	bool is_opening = bridge->events.first && bridge->events.first->kind == MR_LETTER_OPEN;
	bool reads = is_opening || bridge->has_ended || mr_pipeline_has(far, MR_PIPELINE_CLOSING) ||
		     !mr_pipeline_has(far, MR_PIPELINE_PAUSED);
	bool has_taken = (!is_opening && mr_mail_take(&bridge->operations, letter)) ||
			 (reads && mr_mail_take(&bridge->events, letter));

	*is_over = bridge->has_ended && !has_taken;
	mr_spin_unlock(&bridge->lock);
	return has_taken;
}

static void open_letter(struct mr_bridge *bridge, const struct mr_letter *letter)
{
	if (mr_letter_is_operation(letter)) {
		mr_letter_deliver(letter, bridge->tail);
		return;
	}
	tell(bridge, letter);
	mr_spin_lock(&bridge->lock);
	bridge->unfinished_events--;
	mr_spin_unlock(&bridge->lock);
}

/* Returns whether there may be more to do. */
static bool work(struct mr_bridge *bridge)
{
	struct mr_letter letter;
	bool is_over;

	for (unsigned count = 0; count < LETTERS_PER_RUN; count++) {
		settle(bridge);
		if (!has_handlers(bridge)) {
			mr_bridge_end_far(bridge, 0);
			return false;
		}
		if (!take_letter(bridge, &letter, &is_over)) {
			if (is_over)
				mr_bridge_end_far(bridge, bridge->end_error);
			return false;
		}
		open_letter(bridge, &letter);
	}
	return true;
}

/* Returns whether more must be done here, because home is no longer there to ask for it. */
static bool hand_back(struct mr_bridge *bridge, bool has_more, int refusal)
{
	mr_spin_lock(&bridge->lock);
	bridge->has_news_for_far |= has_more;
	bridge->is_far_submitted = false;
	bridge->refusal = refusal;
	mr_spin_unlock(&bridge->lock);
	if (mr_bridge_wake_home(bridge))
		return false;
	mr_spin_lock(&bridge->lock);

	bool goes_on = !bridge->is_far_submitted && !bridge->has_far_ended;

	bridge->is_far_submitted |= goes_on;
	mr_spin_unlock(&bridge->lock);
	return goes_on;
}

static int run_far(struct mr_task *task)
{
	struct mr_bridge *bridge = MR_CONTAINER_OF(task, struct mr_bridge, far_task);

	while (hand_back(bridge, work(bridge), 0))
		continue;
	mr_bridge_release(bridge);
	return 0;
}

static void drop_far(struct mr_task *task)
{
	struct mr_bridge *bridge = MR_CONTAINER_OF(task, struct mr_bridge, far_task);

	if (hand_back(bridge, true, -ECANCELED))
		mr_bridge_end_far(bridge, -ECANCELED);
	mr_bridge_release(bridge);
}

int mr_bridge_init_far(struct mr_bridge *bridge, struct mr_loop *loop, bool is_stream,
		       const struct mr_handler *handler, void *arg)
{
	bridge->far_task = (struct mr_task){ .run = run_far, .discard = drop_far };
	mr_channels_init(&bridge->channels, NULL);
	bridge->channels.loop = loop;
	bridge->transport = (struct mr_transport){
		.channels = &bridge->channels,
		.write = write_home,
		.write_bytes = is_stream ? mr_pipeline_write_copy : NULL,
		.flush = flush_home,
		.shutdown_output = shut_down_home,
		.close = close_home,
		.endpoint = endpoint,
		.attend = attend,
	};
	mr_pipeline_init(&bridge->far, &bridge->transport);
	/* It is settled by its own task, and never from a list. */
	bridge->far.flags = MR_PIPELINE_MARKED;
	bridge->tail = mr_pipeline_start_with_tail(&bridge->far, &tail, NULL);
	return mr_handler_add(bridge->tail, MR_LAST, handler, arg, NULL);
}

bool mr_bridge_is_temporary(const struct mr_ctx *ctx)
{
	return ctx->pipeline->transport->attend == attend && bridge_of(ctx->pipeline)->on_finish;
}

static int check_leaving(const struct mr_ctx *ctx)
{
	const struct mr_pipeline *far = ctx->pipeline;

	if (!mr_bridge_is_temporary(ctx))
		return -EINVAL;
	if (mr_pipeline_has(far, MR_PIPELINE_CLOSING))
		return -EPIPE;
	return bridge_of(far)->parting ? -EALREADY : 0;
}

int mr_bridge_leave(struct mr_ctx *ctx, struct mr_buf *parting)
{
	int error = check_leaving(ctx);

	if (error) {
		mr_buf_free(parting);
		return error;
	}
	bridge_of(ctx->pipeline)->parting = parting;
	for (struct mr_ctx *each = ctx->pipeline->first; each; each = each->next)
		mr_handler_remove(each);
	return 0;
}
