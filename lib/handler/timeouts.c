/* Timeouts and idle events. Traffic only notes the time; one timer looks at the notes. */
#include <millrace/handlers.h>

#include <errno.h>

#include <millrace/loop.h>

#include "channel/pipeline.h"

enum lull { NO_TRAFFIC, NO_READ, NO_WRITE, UNWRITABLE, LULLS };

const struct mr_idle_event mr_all_idle = { "all idle" };
const struct mr_idle_event mr_read_idle = { "read idle" };
const struct mr_idle_event mr_write_idle = { "write idle" };

struct watch {
	uint64_t limit_ns[LULLS];
	/* MR_NEVER while it is not being timed. */
	uint64_t since_ns[LULLS];
	bool only_tells, is_closing;
	struct mr_timer timer;
	struct mr_ctx *ctx;
};

static uint64_t now_of(const struct mr_ctx *ctx)
{
	return mr_loop_now_ns(mr_ctx_loop(ctx));
}

static uint64_t deadline_of(const struct watch *watch, enum lull lull)
{
	uint64_t limit_ns = watch->limit_ns[lull], since_ns = watch->since_ns[lull];

	return limit_ns && since_ns < MR_NEVER - limit_ns ? since_ns + limit_ns : MR_NEVER;
}

static void arm(struct watch *watch)
{
	uint64_t first_ns = MR_NEVER;

	for (enum lull lull = 0; lull < LULLS; lull++)
		first_ns = RTE_MIN(first_ns, deadline_of(watch, lull));
	if (first_ns == MR_NEVER || watch->ctx->is_removed)
		return;

	int error = mr_timer_start_at(mr_ctx_loop(watch->ctx), &watch->timer, first_ns);

	/* A shutdown closes the channel anyway. Otherwise it would be left unguarded. */
	if (error && error != -ESHUTDOWN) {
		mr_fire_error(watch->ctx, error);
		mr_abort(watch->ctx);
	}
}

/* A closing channel tells of writability no more, so the time runs from here if not from before. */
static void note_close(struct mr_ctx *ctx)
{
	struct watch *watch = mr_ctx_state(ctx);

	watch->is_closing = true;
	if (watch->ctx && watch->since_ns[UNWRITABLE] == MR_NEVER) {
		watch->since_ns[UNWRITABLE] = now_of(ctx);
		arm(watch);
	}
	mr_close(ctx);
}

static void expire(struct watch *watch, enum lull lull)
{
	static const struct mr_idle_event *const events[LULLS] = { &mr_all_idle, &mr_read_idle,
								   &mr_write_idle };

	if (watch->only_tells) {
		mr_fire_event(watch->ctx, events[lull]);
		return;
	}
	watch->limit_ns[NO_TRAFFIC] = watch->limit_ns[NO_READ] = watch->limit_ns[lull] = 0;
	mr_fire_error(watch->ctx, -ETIMEDOUT);
	if (lull == UNWRITABLE)
		mr_abort(watch->ctx);
	else
		note_close(watch->ctx);
}

static bool still_counts(const struct mr_ctx *ctx, enum lull lull)
{
	if (ctx->is_removed)
		return false;
	/* A close that waits on a peer which will not read is just what this one is for. */
	if (lull == UNWRITABLE)
		return true;
	return mr_is_open(ctx) &&
	       (lull != NO_READ || !mr_pipeline_has(ctx->pipeline, MR_PIPELINE_PAUSED));
}

static int look(struct mr_task *task)
{
	struct watch *watch = MR_CONTAINER_OF(task, struct watch, timer.task);
	uint64_t now_ns = now_of(watch->ctx);

	for (enum lull lull = 0; lull < LULLS; lull++) {
		if (deadline_of(watch, lull) > now_ns)
			continue;
		watch->since_ns[lull] = now_ns;
		if (still_counts(watch->ctx, lull))
			expire(watch, lull);
	}
	arm(watch);
	return 0;
}

static void start(struct mr_ctx *ctx)
{
	struct watch *watch = mr_ctx_state(ctx);
	uint64_t now_ns = mr_clock_now_ns(mr_loop_clock(mr_ctx_loop(ctx)));

	watch->ctx = ctx;
	watch->timer.task.run = look;
	for (enum lull lull = 0; lull < LULLS; lull++)
		watch->since_ns[lull] = now_ns;
	if (!mr_pipeline_has(ctx->pipeline, MR_PIPELINE_UNWRITABLE))
		watch->since_ns[UNWRITABLE] = MR_NEVER;
	arm(watch);
}

static void stop(struct mr_ctx *ctx)
{
	mr_timer_cancel(mr_ctx_loop(ctx), &((struct watch *)mr_ctx_state(ctx))->timer);
}

static void note_traffic(struct mr_ctx *ctx, enum lull lull)
{
	struct watch *watch = mr_ctx_state(ctx);

	watch->since_ns[NO_TRAFFIC] = watch->since_ns[lull] = now_of(ctx);
}

static void note_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	note_traffic(ctx, NO_READ);
	mr_fire_read(ctx, buf);
}

static int note_write(struct mr_ctx *ctx, struct mr_buf *buf)
{
	note_traffic(ctx, NO_WRITE);
	return mr_write(ctx, buf);
}

static void note_resumption(struct mr_ctx *ctx)
{
	((struct watch *)mr_ctx_state(ctx))->since_ns[NO_READ] = now_of(ctx);
}

/* A peer that has said that it will send no more is not late. */
static void note_eof(struct mr_ctx *ctx)
{
	((struct watch *)mr_ctx_state(ctx))->limit_ns[NO_READ] = 0;
	mr_fire_eof(ctx);
}

static void note_unwritable(struct mr_ctx *ctx)
{
	struct watch *watch = mr_ctx_state(ctx);

	watch->since_ns[UNWRITABLE] = now_of(ctx);
	if (watch->ctx)
		arm(watch);
	mr_fire_unwritable(ctx);
}

static void note_writable(struct mr_ctx *ctx)
{
	struct watch *watch = mr_ctx_state(ctx);

	/* It can drain while an earlier handler delays the close. */
	watch->since_ns[UNWRITABLE] = watch->is_closing ? now_of(ctx) : MR_NEVER;
	mr_fire_writable(ctx);
}

static int add(struct mr_ctx *ctx, enum mr_place place, const struct watch *watch,
	       struct mr_ctx **added)
{
	static const struct mr_handler handler = {
		.state_bytes = sizeof(*watch),
		.on_open = start,
		.on_closed = stop,
		.on_read = note_read,
		.on_resume = note_resumption,
		.on_eof = note_eof,
		.on_unwritable = note_unwritable,
		.on_writable = note_writable,
		.write = note_write,
		.close = note_close,
	};

	if (!mr_ctx_loop(ctx))
		return -ENOTSUP;
	return mr_handler_add_with(ctx, place, &handler, NULL, watch, sizeof(*watch), added);
}

int mr_timeouts_add(struct mr_ctx *ctx, enum mr_place place, const struct mr_timeouts *timeouts,
		    struct mr_ctx **added)
{
	if (!timeouts)
		return -EINVAL;

	const struct watch watch = { .limit_ns = { [NO_TRAFFIC] = timeouts->idle_ns,
						   [NO_READ] = timeouts->read_ns,
						   [UNWRITABLE] = timeouts->write_ns } };

	return add(ctx, place, &watch, added);
}

int mr_idle_events_add(struct mr_ctx *ctx, enum mr_place place, const struct mr_idle_times *times,
		       struct mr_ctx **added)
{
	if (!times)
		return -EINVAL;

	const struct watch watch = { .limit_ns = { times->all_ns, times->read_ns, times->write_ns },
				     .only_tells = true };

	return add(ctx, place, &watch, added);
}
