/* The side of a bridge that is in the channel's own pipeline. */
#include <errno.h>
#include <stdlib.h>

#include <millrace/group.h>
#include <millrace/handle.h>

#include "exec/loop_references.h"
#include "handler/bridge.h"

#define DEFAULT_WINDOW_BYTES ((size_t)256 << 10)
#define RETRY_NS 1000000

static void retain(struct mr_bridge *bridge)
{
	atomic_fetch_add_explicit(&bridge->references, 1, memory_order_relaxed);
}

void mr_bridge_release(struct mr_bridge *bridge)
{
	if (atomic_fetch_sub(&bridge->references, 1) != 1)
		return;
	mr_mail_clear(&bridge->events);
	mr_mail_clear(&bridge->operations);
	mr_mail_clear(&bridge->returning);
	mr_buf_free(bridge->parting);
	mr_channel_release(bridge->transport.outer);
	if (bridge->channels.loop)
		mr_loop_release(bridge->channels.loop);
	mr_loop_release(bridge->home_loop);
	free(bridge);
}

bool mr_bridge_wake_home(struct mr_bridge *bridge)
{
	if (atomic_exchange(&bridge->is_home_posted, true))
		return true;
	retain(bridge);
	if (mr_loop_post_urgent(bridge->home_loop, &bridge->home_task) == 0)
		return true;
	bridge->is_home_posted = false;
	/* The caller has a reference too. */
	bridge->references--;
	return false;
}

void mr_bridge_send(struct mr_bridge *bridge, struct mr_mail *mail, struct mr_letter letter)
{
	struct mr_letter *copy = mr_letter_new(letter);

	mr_spin_lock(&bridge->lock);
	bridge->has_lost_letter |= !copy;

	/* Nothing may follow a gap. */
	bool is_sent = !bridge->has_lost_letter;

	if (is_sent) {
		mr_mail_append(mail, copy);
		bridge->unfinished_events += mail == &bridge->events;
		bridge->has_news_for_far |= mail != &bridge->returning;
	}
	mr_spin_unlock(&bridge->lock);
	if (copy && !is_sent) {
		mr_buf_free(copy->buf);
		free(copy);
	}
	mr_bridge_wake_home(bridge);
}

static void deliver_all(struct mr_mail *mail, struct mr_bridge *bridge)
{
	struct mr_letter letter;

	while (mr_mail_take(mail, &letter)) {
		/* A later handler has closed, though that has yet to come back. */
		if (bridge->is_closing && letter.kind == MR_LETTER_READ)
			mr_buf_free(letter.buf);
		else
			mr_letter_deliver(&letter, bridge->home);
	}
}

static void fail(struct mr_ctx *ctx, int error)
{
	if (mr_pipeline_has(ctx->pipeline, MR_PIPELINE_ABORTED))
		return;
	mr_fire_error(ctx, error);
	mr_abort(ctx);
}

/* Carries back-pressure across, both ways. Between half a window and a whole, nothing changes. */
static void balance(struct mr_bridge *bridge)
{
	struct mr_ctx *ctx = bridge->home;
	size_t window = bridge->window_bytes;

	mr_spin_lock(&bridge->lock);

	size_t events = bridge->events.cost_bytes, operations = bridge->operations.cost_bytes;
	bool is_far_paused = bridge->is_far_paused;
	bool is_unwritable = mr_pipeline_has(ctx->pipeline, MR_PIPELINE_UNWRITABLE) ||
			     bridge->returning.cost_bytes > window;

	bridge->has_news_for_far |= is_unwritable != bridge->is_unwritable;
	bridge->is_unwritable = is_unwritable;
	mr_spin_unlock(&bridge->lock);
	if (is_far_paused || events > window)
		mr_pause_reads(ctx);
	else if (events <= window / 2)
		mr_resume_reads(ctx);
	if (operations > window || operations <= window / 2)
		mr_ctx_set_congested(ctx, operations > window);
}

/* The far side has ended, so what it never took is home's again. */
static void step_aside(struct mr_bridge *bridge)
{
	mr_handler_remove(bridge->home);
	deliver_all(&bridge->operations, bridge);
	if (bridge->on_finish)
		bridge->on_finish(bridge->finish_arg, bridge->parting, &bridge->events);
	deliver_all(&bridge->events, bridge);
}

static void hear_from_far(struct mr_bridge *bridge)
{
	mr_spin_lock(&bridge->lock);

	struct mr_mail returned = bridge->returning;
	bool has_far_ended = bridge->has_far_ended, has_lost_letter = bridge->has_lost_letter;
	bool is_busy = bridge->unfinished_events;

	bridge->returning = (struct mr_mail){ 0 };
	mr_spin_unlock(&bridge->lock);
	if (!bridge->home || bridge->home->is_removed) {
		mr_mail_clear(&returned);
		return;
	}
	bridge->home->delays_eof = is_busy;
	deliver_all(&returned, bridge);
	if (has_lost_letter)
		fail(bridge->home, -ENOBUFS);
	else if (has_far_ended)
		step_aside(bridge);
	else
		balance(bridge);
}

static int submit(struct mr_bridge *bridge)
{
	struct mr_loop *loop = bridge->channels.loop;

	if (!loop)
		return mr_execute(bridge->executor, &bridge->far_task);

	int error = mr_loop_post_urgent(loop, &bridge->far_task);

	/* Until it has terminated, the far pipeline is still its own. */
	return error == -ESHUTDOWN && !mr_loop_is_terminated(loop) ? -EAGAIN : error;
}

/* Returns the error if it is for good. */
static int take_refusal(struct mr_bridge *bridge, int error)
{
	if (error == -EAGAIN && mr_timer_start(bridge->home_loop, &bridge->retry, RETRY_NS) == 0) {
		retain(bridge);
		return 0;
	}
	if (bridge->home)
		fail(bridge->home, error);
	else
		mr_bridge_end_far(bridge, error);
	return error;
}

static void run_far_if_needed(struct mr_bridge *bridge)
{
	if (mr_timer_is_pending(&bridge->retry))
		return;
	mr_spin_lock(&bridge->lock);

	bool is_needed =
		bridge->has_news_for_far && !bridge->is_far_submitted && !bridge->has_far_ended;
	int error = bridge->refusal;

	bridge->is_far_submitted |= is_needed;
	mr_spin_unlock(&bridge->lock);
	if (!is_needed)
		return;
	retain(bridge);
	if (!error)
		error = submit(bridge);
	if (!error)
		return;
	bridge->references--;
	error = take_refusal(bridge, error);
	mr_spin_lock(&bridge->lock);
	bridge->refusal = error;
	bridge->is_far_submitted = false;
	mr_spin_unlock(&bridge->lock);
}

static int visit_home(struct mr_task *task)
{
	struct mr_bridge *bridge = MR_CONTAINER_OF(task, struct mr_bridge, home_task);

	bridge->is_home_posted = false;
	hear_from_far(bridge);
	run_far_if_needed(bridge);
	mr_bridge_release(bridge);
	return 0;
}

static void stop_waiting(struct mr_task *task)
{
	struct mr_bridge *bridge = MR_CONTAINER_OF(task, struct mr_bridge, retry.task);

	mr_bridge_wake_home(bridge);
	mr_bridge_release(bridge);
}

static int retry(struct mr_task *task)
{
	stop_waiting(task);
	return 0;
}

static void send_event(struct mr_ctx *ctx, struct mr_letter letter)
{
	struct mr_bridge *bridge = ctx->arg;

	ctx->delays_eof = true;
	mr_bridge_send(bridge, &bridge->events, letter);
}

static void send_operation(struct mr_ctx *ctx, struct mr_letter letter)
{
	struct mr_bridge *bridge = ctx->arg;

	mr_bridge_send(bridge, &bridge->operations, letter);
}

static void carry_open(struct mr_ctx *ctx)
{
	send_event(ctx, (struct mr_letter){ .kind = MR_LETTER_OPEN });
}

static void carry_closed(struct mr_ctx *ctx)
{
	struct mr_bridge *bridge = ctx->arg;

	bridge->home = NULL;
	mr_spin_lock(&bridge->lock);
	bridge->has_ended = bridge->has_news_for_far = true;
	mr_spin_unlock(&bridge->lock);
	mr_bridge_wake_home(bridge);
	mr_bridge_release(bridge);
}

static void carry_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	send_event(ctx, (struct mr_letter){ MR_LETTER_READ, .buf = buf });
	balance(ctx->arg);
}

static void carry_read_complete(struct mr_ctx *ctx)
{
	send_event(ctx, (struct mr_letter){ .kind = MR_LETTER_READ_COMPLETE });
}

static void carry_eof(struct mr_ctx *ctx)
{
	send_event(ctx, (struct mr_letter){ .kind = MR_LETTER_EOF });
}

static void carry_unwritable(struct mr_ctx *ctx)
{
	mr_bridge_wake_home(ctx->arg);
	mr_fire_unwritable(ctx);
}

static void carry_writable(struct mr_ctx *ctx)
{
	mr_bridge_wake_home(ctx->arg);
	mr_fire_writable(ctx);
}

static bool is_window_full(struct mr_bridge *bridge)
{
	mr_spin_lock(&bridge->lock);

	bool is_full = bridge->events.cost_bytes > bridge->window_bytes;

	mr_spin_unlock(&bridge->lock);
	return is_full;
}

/* The error that ends a channel cannot wait to come back, so both sides are told. */
static void carry_error(struct mr_ctx *ctx, int error)
{
	if (!mr_pipeline_has(ctx->pipeline, MR_PIPELINE_ENDED)) {
		/* No pause stops ICMP, so its errors are dropped as datagrams are. */
		if (mr_pipeline_is_stream(ctx->pipeline) || !is_window_full(ctx->arg))
			send_event(ctx, (struct mr_letter){ MR_LETTER_ERROR, .error = error });
		return;
	}
	((struct mr_bridge *)ctx->arg)->end_error = error;
	mr_fire_error(ctx, error);
}

static void carry_event(struct mr_ctx *ctx, const void *event)
{
	if (((struct mr_bridge *)ctx->arg)->carries_events)
		send_event(ctx, (struct mr_letter){ MR_LETTER_EVENT, .event = event });
	else
		mr_fire_event(ctx, event);
}

static int carry_write(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct mr_bridge *bridge = ctx->arg;

	mr_spin_lock(&bridge->lock);

	bool is_full = bridge->operations.cost_bytes + mr_buf_len(buf) > MR_WRITE_LIMIT_BYTES;

	mr_spin_unlock(&bridge->lock);
	if (is_full || bridge->is_output_shut ||
	    mr_pipeline_has(ctx->pipeline, MR_PIPELINE_CLOSING)) {
		mr_buf_free(buf);
		return is_full ? -ENOBUFS : -EPIPE;
	}
	send_operation(ctx, (struct mr_letter){ MR_LETTER_WRITE, .buf = buf });
	balance(bridge);
	return 0;
}

static void carry_flush(struct mr_ctx *ctx)
{
	send_operation(ctx, (struct mr_letter){ .kind = MR_LETTER_FLUSH });
}

static void carry_shutdown(struct mr_ctx *ctx)
{
	((struct mr_bridge *)ctx->arg)->is_output_shut = true;
	send_operation(ctx, (struct mr_letter){ .kind = MR_LETTER_SHUTDOWN_OUTPUT });
}

static void carry_close(struct mr_ctx *ctx)
{
	struct mr_bridge *bridge = ctx->arg;

	bridge->is_output_shut = bridge->is_closing = true;
	send_operation(ctx, (struct mr_letter){ .kind = MR_LETTER_CLOSE });
}

static const struct mr_handler stand_in = {
	.on_open = carry_open,
	.on_closed = carry_closed,
	.on_read = carry_read,
	.on_read_complete = carry_read_complete,
	.on_eof = carry_eof,
	.on_unwritable = carry_unwritable,
	.on_writable = carry_writable,
	.on_error = carry_error,
	.on_event = carry_event,
	.write = carry_write,
	.flush = carry_flush,
	.shutdown_output = carry_shutdown,
	.close = carry_close,
};

static struct mr_bridge *new_bridge(struct mr_loop *home_loop, const struct mr_off_loop *options)
{
	struct mr_bridge *bridge = calloc(1, sizeof(*bridge));

	if (!bridge)
		return NULL;
	bridge->references = 1;
	bridge->executor = options->executor;
	bridge->home_loop = home_loop;
	bridge->window_bytes = options->window_bytes ? options->window_bytes : DEFAULT_WINDOW_BYTES;
	bridge->carries_events = options->carries_events;
	bridge->home_task.run = visit_home;
	bridge->retry.task = (struct mr_task){ .run = retry, .discard = stop_waiting };
	mr_loop_retain(home_loop);
	return bridge;
}

int mr_bridge_add(struct mr_ctx *ctx, enum mr_place place, const struct mr_off_loop *options,
		  mr_bridge_finish on_finish, void *finish_arg)
{
	if (!options || !options->handler || !options->executor == !options->group)
		return -EINVAL;
	if (!mr_ctx_loop(ctx))
		return -ENOTSUP;

	struct mr_bridge *bridge = new_bridge(mr_ctx_loop(ctx), options);

	if (!bridge)
		return -ENOMEM;
	bridge->on_finish = on_finish;
	bridge->finish_arg = finish_arg;

	struct mr_loop *far_loop = options->group ? mr_group_next(options->group) : NULL;
	int error = mr_bridge_init_far(bridge, far_loop, mr_pipeline_is_stream(ctx->pipeline),
				       options->handler, options->arg);

	if (far_loop)
		mr_loop_retain(far_loop);
	if (!error && !(bridge->transport.outer = mr_channel_of(ctx)))
		error = -ENOMEM;
	if (!error)
		error = mr_handler_add(ctx, place, &stand_in, bridge, &bridge->home);
	if (error) {
		/* The handler never joined the channel, so it gets no callback. */
		free(bridge->tail->prev);
		mr_bridge_release(bridge);
	}
	return error;
}

int mr_off_loop_add(struct mr_ctx *ctx, enum mr_place place, const struct mr_off_loop *options)
{
	return mr_bridge_add(ctx, place, options, NULL, NULL);
}
