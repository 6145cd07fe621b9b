/* A token bucket for each direction of one channel. */
#include <millrace/handlers.h>

#include <errno.h>

#include <millrace/loop.h>

#include "channel/mail.h"
#include "channel/pipeline.h"

#define HIGH_WATERMARK_BYTES 65536
#define BURSTS_PER_SECOND 10

struct bucket {
	double bytes_per_ns; /* 0: no limit */
	double burst, tokens;
	uint64_t filled_ns;
	struct mr_timer timer;
};

struct limiter {
	struct bucket reads, writes;
	struct mr_ctx *ctx;
	struct mr_mail waiting; /* operations */
	size_t sent_of_first;
	bool is_output_shut, is_closing;
};

static struct limiter *limiter_of(struct mr_ctx *ctx)
{
	struct limiter *limiter = mr_ctx_state(ctx);

	limiter->ctx = ctx;
	return limiter;
}

static void refill(struct bucket *bucket, struct mr_loop *loop)
{
	uint64_t now_ns = mr_loop_now_ns(loop);

	bucket->tokens += (double)(now_ns - bucket->filled_ns) * bucket->bytes_per_ns;
	bucket->tokens = RTE_MIN(bucket->tokens, bucket->burst);
	bucket->filled_ns = now_ns;
}

/* If so, its timer is set. A loop that is shutting down has no timers, and so no limit. */
static bool must_wait(struct bucket *bucket, struct mr_loop *loop, double wanted)
{
	refill(bucket, loop);
	if (bucket->bytes_per_ns == 0 || bucket->tokens >= wanted)
		return false;

	uint64_t wait_ns = (uint64_t)((wanted - bucket->tokens) / bucket->bytes_per_ns) + 1;

	return mr_timer_start_at(loop, &bucket->timer, bucket->filled_ns + wait_ns) == 0;
}

static void limit_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct limiter *limiter = limiter_of(ctx);

	if (limiter->is_closing) {
		mr_buf_free(buf);
		return;
	}
	refill(&limiter->reads, mr_ctx_loop(ctx));
	limiter->reads.tokens -= (double)mr_buf_len(buf);
	mr_fire_read(ctx, buf);
	if (must_wait(&limiter->reads, mr_ctx_loop(ctx), 0))
		mr_pause_reads(ctx);
}

static void resume_reads(struct mr_task *task)
{
	mr_resume_reads(MR_CONTAINER_OF(task, struct limiter, reads.timer.task)->ctx);
}

static int run_read_timer(struct mr_task *task)
{
	resume_reads(task);
	return 0;
}

/* Half a burst at a time, so that a timer which is late costs none of the rate. */
static size_t portion_of(const struct limiter *limiter, size_t len)
{
	return RTE_MIN(len, (size_t)(limiter->writes.burst / 2));
}

/* Returns whether the whole of the first write has now gone. */
static bool send_portion(struct limiter *limiter, const struct mr_buf *buf)
{
	size_t left = mr_buf_len(buf) - limiter->sent_of_first;
	size_t len =
		mr_pipeline_is_stream(limiter->ctx->pipeline) ? portion_of(limiter, left) : left;
	struct mr_buf *portion = mr_buf_slice(buf, limiter->sent_of_first, len);
	int error = portion ? mr_write(limiter->ctx, portion) : -ENOBUFS;

	limiter->writes.tokens -= (double)len;
	limiter->sent_of_first += len;
	mr_ctx_check_write(limiter->ctx, error);
	return error || len == left;
}

/* Whatever had to wait is flushed as it goes, since its writer's flush is still behind it. */
static void send_what_is_due(struct limiter *limiter)
{
	struct mr_ctx *ctx = limiter->ctx;
	struct mr_letter letter;

	while (limiter->waiting.first) {
		const struct mr_buf *buf = limiter->waiting.first->buf;

		if (buf && must_wait(&limiter->writes, mr_ctx_loop(ctx),
				     (double)portion_of(limiter,
							mr_buf_len(buf) - limiter->sent_of_first)))
			break;
		if (buf && !send_portion(limiter, buf))
			continue;
		mr_mail_take(&limiter->waiting, &letter);
		limiter->sent_of_first = 0;
		if (letter.buf)
			mr_buf_free(letter.buf);
		else
			mr_letter_deliver(&letter, ctx);
	}
	mr_flush(ctx);
	if (limiter->waiting.cost_bytes - limiter->sent_of_first <= HIGH_WATERMARK_BYTES / 2)
		mr_ctx_set_congested(ctx, false);
}

static void resume_writes(struct mr_task *task)
{
	send_what_is_due(MR_CONTAINER_OF(task, struct limiter, writes.timer.task));
}

static int run_write_timer(struct mr_task *task)
{
	resume_writes(task);
	return 0;
}

static int queue_write(struct limiter *limiter, struct mr_buf *buf)
{
	bool is_first = !limiter->waiting.first;
	int error =
		mr_mail_post(&limiter->waiting, (struct mr_letter){ MR_LETTER_WRITE, .buf = buf });

	if (!error && is_first)
		send_what_is_due(limiter);
	if (limiter->waiting.cost_bytes - limiter->sent_of_first > HIGH_WATERMARK_BYTES)
		mr_ctx_set_congested(limiter->ctx, true);
	return error;
}

static int limit_write(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct limiter *limiter = limiter_of(ctx);
	struct bucket *bucket = &limiter->writes;
	size_t len = mr_buf_len(buf);

	if (limiter->is_output_shut || mr_pipeline_has(ctx->pipeline, MR_PIPELINE_CLOSING)) {
		mr_buf_free(buf);
		return -EPIPE;
	}
	refill(bucket, mr_ctx_loop(ctx));
	if (!limiter->waiting.first &&
	    (bucket->bytes_per_ns == 0 || bucket->tokens >= (double)len)) {
		bucket->tokens -= (double)len;
		return mr_write(ctx, buf);
	}
	if (limiter->waiting.cost_bytes + len <= MR_WRITE_LIMIT_BYTES)
		return queue_write(limiter, buf);
	mr_buf_free(buf);
	return -ENOBUFS;
}

static void end_output(struct limiter *limiter, enum mr_letter_kind kind)
{
	const struct mr_letter letter = { .kind = kind };

	limiter->is_output_shut = true;
	if (!limiter->waiting.first)
		mr_letter_deliver(&letter, limiter->ctx);
	else if (mr_mail_post(&limiter->waiting, letter) < 0)
		mr_ctx_check_write(limiter->ctx, -ENOBUFS);
}

static void shut_down_in_turn(struct mr_ctx *ctx)
{
	if (!limiter_of(ctx)->is_output_shut)
		end_output(limiter_of(ctx), MR_LETTER_SHUTDOWN_OUTPUT);
}

static void close_in_turn(struct mr_ctx *ctx)
{
	struct limiter *limiter = limiter_of(ctx);

	if (limiter->is_closing)
		return;
	limiter->is_closing = true;
	end_output(limiter, MR_LETTER_CLOSE);
}

static void end(struct mr_ctx *ctx)
{
	struct limiter *limiter = limiter_of(ctx);

	mr_timer_cancel(mr_ctx_loop(ctx), &limiter->reads.timer);
	mr_timer_cancel(mr_ctx_loop(ctx), &limiter->writes.timer);
	limiter->writes.bytes_per_ns = 0;
	if (limiter->waiting.first && !mr_pipeline_has(ctx->pipeline, MR_PIPELINE_CLOSING))
		send_what_is_due(limiter);
	mr_mail_clear(&limiter->waiting);
}

static struct bucket full_bucket(uint64_t bytes_per_second, uint64_t burst_bytes,
				 struct mr_task task)
{
	uint64_t burst = burst_bytes ? burst_bytes : bytes_per_second / BURSTS_PER_SECOND;

	burst = RTE_MAX(burst, UINT64_C(2));
	return (struct bucket){ (double)bytes_per_second / MR_NS_PER_SEC, (double)burst,
				(double)burst, .timer.task = task };
}

int mr_rate_limit_add(struct mr_ctx *ctx, enum mr_place place, const struct mr_rates *rates)
{
	static const struct mr_handler handler = { .state_bytes = sizeof(struct limiter),
						   .on_closed = end,
						   .on_read = limit_read,
						   .write = limit_write,
						   .shutdown_output = shut_down_in_turn,
						   .close = close_in_turn };

	if (!rates)
		return -EINVAL;
	if (!mr_ctx_loop(ctx))
		return -ENOTSUP;

	const struct limiter limiter = {
		.reads = full_bucket(rates->read_bytes_per_second, rates->burst_bytes,
				     (struct mr_task){ run_read_timer, .discard = resume_reads }),
		.writes =
			full_bucket(rates->write_bytes_per_second, rates->burst_bytes,
				    (struct mr_task){ run_write_timer, .discard = resume_writes }),
	};

	return mr_handler_add_with(ctx, place, &handler, NULL, &limiter, sizeof(limiter), NULL);
}
