/* The gate: it stands after a bridge to the acceptor, and lets nothing by until that says so. */
#include <millrace/login.h>

#include <errno.h>
#include <stdlib.h>

#include <millrace/group.h>
#include <millrace/log.h>

#include "handler/bridge.h"

#define DEFAULT_TIMEOUT_NS (10 * MR_NS_PER_SEC)
#define DEFAULT_MAX_PENDING 4096
/* What a stranger can have us hold, on the way to the acceptor and again at the gate. */
#define WINDOW_BYTES 16384

struct mr_login {
	struct mr_login_options options;
	_Atomic uint64_t pending, admitted, refused, timed_out, turned_away;
};

struct gate {
	struct mr_ctx *ctx;
	struct mr_timer timer;
	struct mr_mail held;
	bool is_pending, is_admitted, holds_eof;
};

static void decide(struct gate *gate, _Atomic uint64_t *outcome)
{
	if (!gate->is_pending)
		return;
	gate->is_pending = false;
	mr_timer_cancel(mr_ctx_loop(gate->ctx), &gate->timer);
	++*outcome;
	((struct mr_login *)mr_ctx_arg(gate->ctx))->pending--;
}

static int time_out(struct mr_task *task)
{
	struct gate *gate = MR_CONTAINER_OF(task, struct gate, timer.task);

	decide(gate, &((struct mr_login *)mr_ctx_arg(gate->ctx))->timed_out);
	mr_abort(gate->ctx);
	return 0;
}

static void let_through(struct mr_ctx *ctx)
{
	struct gate *gate = mr_ctx_state(ctx);
	struct mr_letter letter;

	if (!gate->is_admitted)
		return;
	/* Once the stream has ended the channel may end too, so nothing can be kept for later. */
	while ((gate->holds_eof || !mr_is_paused_after(ctx)) &&
	       mr_mail_take(&gate->held, &letter)) {
		mr_letter_deliver(&letter, ctx);
		if (letter.kind == MR_LETTER_READ)
			mr_fire_read_complete(ctx);
	}
	if (gate->held.first)
		mr_pause_reads(ctx);
	else
		mr_handler_remove(ctx);
}

static void keep(struct gate *gate, struct mr_letter letter)
{
	gate->holds_eof |= letter.kind == MR_LETTER_EOF;
	if (mr_mail_post(&gate->held, letter) < 0)
		mr_abort(gate->ctx);
}

static int add_server(struct mr_ctx *ctx, const struct mr_login_options *options,
		      const struct mr_buf *state)
{
	if (mr_buf_len(state) > options->handler->state_bytes) {
		mr_log(MR_LOG_ERROR,
		       "mr_login_admit was given %zu bytes of state, but the handler has room for "
		       "%zu; raise its state_bytes",
		       mr_buf_len(state), options->handler->state_bytes);
		return -EINVAL;
	}
	return mr_handler_add_with(ctx, MR_AFTER, options->handler, options->arg,
				   mr_buf_data(state), mr_buf_len(state), NULL);
}

static void hand_over(void *arg, const struct mr_buf *state, struct mr_mail *unread)
{
	struct gate *gate = arg;
	struct mr_ctx *ctx = gate->ctx;
	struct mr_login *login = mr_ctx_arg(ctx);
	struct mr_letter letter;

	while (mr_mail_take(unread, &letter))
		if (letter.kind != MR_LETTER_READ_COMPLETE)
			keep(gate, letter);
	if (!mr_is_open(ctx))
		return;
	/* With no state, the login handlers have left without admitting it. */
	if (!state || add_server(ctx, &login->options, state) < 0) {
		mr_abort(ctx);
		return;
	}
	decide(gate, &login->admitted);
	gate->is_admitted = true;
	let_through(ctx);
}

static bool take_place(struct mr_login *login)
{
	uint64_t pending = login->pending;

	while (pending < login->options.max_pending)
		if (atomic_compare_exchange_weak(&login->pending, &pending, pending + 1))
			return true;
	login->turned_away++;
	return false;
}

static struct mr_group *acceptors_for(const struct mr_ctx *ctx,
				      const struct mr_login_options *options)
{
	const struct mr_channels *here = ctx->pipeline->transport->channels;

	if (options->acceptors)
		return options->acceptors;
	return mr_loop_as_group(here->master ? here->master->loop : here->loop);
}

static void begin(struct mr_ctx *ctx)
{
	struct mr_login *login = mr_ctx_arg(ctx);
	const struct mr_login_options *options = &login->options;
	struct gate *gate = mr_ctx_state(ctx);

	/* On a pool there is no timer to bound the wait. */
	if (!mr_ctx_loop(ctx)) {
		mr_abort(ctx);
		return;
	}

	const struct mr_off_loop far = { options->login_handler, options->login_arg,
					 .group = acceptors_for(ctx, options),
					 .window_bytes = WINDOW_BYTES };

	gate->ctx = ctx;
	gate->timer.task.run = time_out;
	gate->is_pending = mr_pipeline_is_stream(ctx->pipeline) && take_place(login);
	if (!gate->is_pending ||
	    mr_timer_start(mr_ctx_loop(ctx), &gate->timer, (int64_t)options->timeout_ns) < 0 ||
	    mr_bridge_add(ctx, MR_BEFORE, &far, hand_over, gate) < 0)
		mr_abort(ctx);
}

static void hold_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct gate *gate = mr_ctx_state(ctx);

	keep(gate, (struct mr_letter){ MR_LETTER_READ, .buf = buf });
	if (gate->held.cost_bytes > WINDOW_BYTES)
		mr_pause_reads(ctx);
}

static void hold_eof(struct mr_ctx *ctx)
{
	struct gate *gate = mr_ctx_state(ctx);

	if (!gate->is_admitted) {
		mr_close(ctx);
		return;
	}
	keep(gate, (struct mr_letter){ .kind = MR_LETTER_EOF });
	let_through(ctx);
}

static void end(struct mr_ctx *ctx)
{
	struct gate *gate = mr_ctx_state(ctx);

	decide(gate, &((struct mr_login *)mr_ctx_arg(ctx))->refused);
	mr_mail_clear(&gate->held);
}

const struct mr_handler mr_login_gate = {
	.state_bytes = sizeof(struct gate),
	.on_open = begin,
	.on_closed = end,
	.on_read = hold_read,
	.on_eof = hold_eof,
	.on_resume = let_through,
};

int mr_login_admit(struct mr_ctx *ctx, const void *state, size_t len)
{
	struct mr_buf *copy = mr_buf_from(state, len);

	return copy ? mr_bridge_leave(ctx, copy) : -ENOMEM;
}

int mr_login_create(struct mr_login **login, const struct mr_login_options *options)
{
	if (!login || !options || !options->login_handler || !options->handler)
		return -EINVAL;

	struct mr_login *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	made->options = *options;
	made->options.timeout_ns = options->timeout_ns
					   ? RTE_MIN(options->timeout_ns, (uint64_t)MR_FOREVER)
					   : DEFAULT_TIMEOUT_NS;
	if (!options->max_pending)
		made->options.max_pending = DEFAULT_MAX_PENDING;
	*login = made;
	return 0;
}

void mr_login_destroy(struct mr_login *login)
{
	free(login);
}

struct mr_login_stats mr_login_stats(const struct mr_login *login)
{
	return (struct mr_login_stats){ login->pending, login->admitted, login->refused,
					login->timed_out, login->turned_away };
}
