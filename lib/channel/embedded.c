/* A transport whose other end is the test. */
#include <millrace/embedded.h>

#include <errno.h>

#include <millrace/loop.h>

#include "buf/heap.h"
#include "channel/mail.h"
#include "channel/pipeline.h"

#define MAX_PENDING_TASKS 1024
#define LOCAL_PORT 7
#define REMOTE_PORT 49152

struct mr_embedded {
	struct mr_loop_io io;
	struct mr_channels channels;
	struct mr_transport transport;
	struct mr_pipeline pipeline;
	struct mr_ctx *tail;

	struct mr_mail fed, unflushed, flushed, passed;
	size_t taken_of_first; /* of the first flushed buffer */
	size_t untaken_bytes;
	int failure, passed_error;
	bool has_eof, is_output_shut, was_aborted;
};

static struct mr_embedded *channel_of(const struct mr_pipeline *pipeline)
{
	return MR_CONTAINER_OF(pipeline, struct mr_embedded, pipeline);
}

static int write_buf(struct mr_pipeline *pipeline, struct mr_buf *buf)
{
	struct mr_embedded *channel = channel_of(pipeline);
	size_t len = mr_buf_len(buf);
	bool is_shut = channel->is_output_shut || mr_pipeline_has(pipeline, MR_PIPELINE_CLOSING);

	if (is_shut || channel->untaken_bytes + len > MR_WRITE_LIMIT_BYTES) {
		mr_buf_free(buf);
		return is_shut ? -EPIPE : -ENOBUFS;
	}
	if (mr_mail_post(&channel->unflushed, (struct mr_letter){ .buf = buf }) < 0)
		return -ENOBUFS;
	channel->untaken_bytes += len;
	if (channel->untaken_bytes > MR_EMBEDDED_HIGH_WATERMARK_BYTES) {
		pipeline->flags |= MR_PIPELINE_UNWRITABLE;
		mr_pipeline_mark(pipeline);
	}
	return 0;
}

static void flush(struct mr_pipeline *pipeline)
{
	struct mr_embedded *channel = channel_of(pipeline);

	for (struct mr_letter *letter = channel->unflushed.first, *next; letter; letter = next) {
		next = letter->next;
		mr_mail_append(&channel->flushed, letter);
	}
	channel->unflushed = (struct mr_mail){ 0 };
}

static void shutdown_output(struct mr_pipeline *pipeline)
{
	flush(pipeline);
	channel_of(pipeline)->is_output_shut = true;
}

static void close_channel(struct mr_pipeline *pipeline, bool is_abort)
{
	if (is_abort)
		channel_of(pipeline)->was_aborted = true;
	else
		shutdown_output(pipeline);
}

static struct mr_endpoint endpoint(const struct mr_pipeline *pipeline __rte_unused, bool is_local)
{
	struct mr_endpoint result = { .port = is_local ? LOCAL_PORT : REMOTE_PORT };

	mr_ip_addr_parse(&result.addr, is_local ? "192.0.2.2" : "192.0.2.1");
	return result;
}

static bool has_input(const struct mr_embedded *channel)
{
	return mr_pipeline_is_reading(&channel->pipeline) &&
	       (channel->fed.first ||
		(channel->has_eof && !mr_pipeline_has(&channel->pipeline, MR_PIPELINE_TOLD_EOF)));
}

static bool is_over(const struct mr_embedded *channel)
{
	return channel->failure || mr_pipeline_has(&channel->pipeline, MR_PIPELINE_CLOSING) ||
	       (channel->is_output_shut &&
		mr_pipeline_has(&channel->pipeline, MR_PIPELINE_TOLD_EOF));
}

static enum mr_settled settle(struct mr_pipeline *pipeline)
{
	struct mr_embedded *channel = channel_of(pipeline);
	struct mr_letter letter;
	bool has_more = false;

	if (!mr_pipeline_has(pipeline, MR_PIPELINE_OPENED))
		mr_pipeline_open(pipeline);
	if (has_input(channel) && mr_mail_take(&channel->fed, &letter))
		mr_pipeline_read(pipeline, letter.buf);
	mr_pipeline_complete_reads(pipeline);
	if (has_input(channel) && !channel->fed.first && !channel->failure)
		mr_pipeline_eof(pipeline);
	if (is_over(channel)) {
		mr_pipeline_end(pipeline, channel->failure);
		return MR_SETTLED_AND_GONE;
	}
	if (mr_pipeline_has(pipeline, MR_PIPELINE_UNWRITABLE))
		has_more = mr_pipeline_tell_writability(
			pipeline, channel->untaken_bytes <= MR_EMBEDDED_HIGH_WATERMARK_BYTES / 2);
	has_more |= mr_pipeline_reap(pipeline);
	return has_more || has_input(channel) ? MR_SETTLE_AGAIN : MR_SETTLED;
}

static struct mr_embedded *channel_of_io(struct mr_loop_io *io)
{
	return MR_CONTAINER_OF(io, struct mr_embedded, io);
}

static unsigned poll_channel(struct mr_loop_io *io, uint64_t now_ns __rte_unused)
{
	struct mr_channels *channels = &channel_of_io(io)->channels;

	if (!channels->marked)
		return 0;
	mr_channels_settle_first(channels);
	return 1;
}

static void close_channels(struct mr_loop_io *io)
{
	mr_pipeline_close(&channel_of_io(io)->pipeline);
}

static bool is_drained(struct mr_loop_io *io)
{
	return !channel_of_io(io)->channels.live;
}

static void release(struct mr_loop_io *io)
{
	struct mr_pipeline *pipeline = &channel_of_io(io)->pipeline;

	mr_pipeline_end(pipeline, mr_pipeline_has(pipeline, MR_PIPELINE_CLOSING) ? 0 : -ESHUTDOWN);
}

static void keep_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct mr_embedded *channel = mr_ctx_arg(ctx);

	if (mr_mail_post(&channel->passed, (struct mr_letter){ .buf = buf }) < 0)
		channel->passed_error = -ENOBUFS;
}

static void keep_error(struct mr_ctx *ctx, int error)
{
	struct mr_embedded *channel = mr_ctx_arg(ctx);

	if (!channel->passed_error)
		channel->passed_error = error;
}

static void forget_tail(struct mr_ctx *ctx)
{
	((struct mr_embedded *)mr_ctx_arg(ctx))->tail = NULL;
}

static const struct mr_handler tail = { .on_read = keep_read,
					.on_error = keep_error,
					.on_closed = forget_tail };

static void lay_out(struct mr_embedded *channel)
{
	channel->io = (struct mr_loop_io){ .poll = poll_channel,
					   .close_channels = close_channels,
					   .is_drained = is_drained,
					   .release = release };
	channel->transport = (struct mr_transport){ .channels = &channel->channels,
						    .write = write_buf,
						    .write_bytes = mr_pipeline_write_copy,
						    .flush = flush,
						    .shutdown_output = shutdown_output,
						    .close = close_channel,
						    .settle = settle,
						    .endpoint = endpoint };
	mr_channels_init(&channel->channels, NULL);
	mr_pipeline_init(&channel->pipeline, &channel->transport);
	channel->tail = mr_pipeline_start_with_tail(&channel->pipeline, &tail, channel);
}

static void stir(struct mr_embedded *channel)
{
	if (mr_pipeline_is_live(&channel->pipeline))
		mr_pipeline_mark(&channel->pipeline);
	mr_embedded_run(channel);
}

int mr_embedded_create(struct mr_embedded **channel, const struct mr_handler *handler, void *arg)
{
	struct mr_embedded *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	lay_out(made);
	mr_heap_begin_audit();

	int error =
		mr_loop_create(&made->channels.loop,
			       &(struct mr_loop_options){ .name = "embedded",
							  .io = &made->io,
							  .placement = MR_LOOP_STEPPED,
							  .max_pending_tasks = MAX_PENDING_TASKS });

	if (!error && handler)
		error = mr_handler_add(made->tail, MR_LAST, handler, arg, NULL);
	if (error) {
		mr_embedded_destroy(made);
		return error;
	}
	*channel = made;
	stir(made);
	return 0;
}

int mr_embedded_destroy(struct mr_embedded *channel)
{
	if (!channel)
		return 0;
	mr_loop_destroy(channel->channels.loop);
	mr_mail_clear(&channel->fed);
	mr_mail_clear(&channel->unflushed);
	mr_mail_clear(&channel->flushed);
	mr_mail_clear(&channel->passed);
	free(channel);
	return mr_heap_end_audit();
}

struct mr_ctx *mr_embedded_ctx(struct mr_embedded *channel)
{
	return channel->tail;
}

struct mr_loop *mr_embedded_loop(struct mr_embedded *channel)
{
	return channel->channels.loop;
}

static void run_at(struct mr_embedded *channel, uint64_t now_ns)
{
	while (mr_loop_turn(channel->channels.loop, now_ns))
		continue;
}

void mr_embedded_run(struct mr_embedded *channel)
{
	run_at(channel, 0);
}

void mr_embedded_advance(struct mr_embedded *channel, uint64_t ns)
{
	struct mr_loop *loop = channel->channels.loop;
	uint64_t now_ns = mr_clock_now_ns(mr_loop_clock(loop));
	uint64_t end_ns = now_ns + RTE_MIN(ns, MR_NEVER - 1 - now_ns);

	mr_embedded_run(channel);
	for (uint64_t due_ns; (due_ns = mr_loop_next_deadline_ns(loop)) < end_ns;)
		run_at(channel, due_ns);
	run_at(channel, end_ns);
}

int mr_embedded_feed_buf(struct mr_embedded *channel, struct mr_buf *buf)
{
	if (!buf)
		return -EINVAL;
	if (channel->has_eof || !mr_embedded_is_open(channel)) {
		mr_buf_free(buf);
		return -EPIPE;
	}

	int error = mr_mail_post(&channel->fed, (struct mr_letter){ .buf = buf });

	stir(channel);
	return error;
}

int mr_embedded_feed(struct mr_embedded *channel, const void *bytes, size_t len)
{
	struct mr_buf *buf = mr_buf_from(bytes, len);

	return buf ? mr_embedded_feed_buf(channel, buf) : -ENOBUFS;
}

void mr_embedded_feed_eof(struct mr_embedded *channel)
{
	channel->has_eof = true;
	stir(channel);
}

void mr_embedded_fail(struct mr_embedded *channel, int error)
{
	channel->failure = error;
	stir(channel);
}

size_t mr_embedded_take_bytes(struct mr_embedded *channel, void *out, size_t room)
{
	struct mr_letter letter;
	size_t done = 0;

	mr_embedded_run(channel);
	while (done < room && channel->flushed.first) {
		const struct mr_buf *first = channel->flushed.first->buf;
		size_t count = mr_buf_copy_out(first, channel->taken_of_first,
					       (uint8_t *)out + done, room - done);

		done += count;
		channel->taken_of_first += count;
		if (channel->taken_of_first == mr_buf_len(first) &&
		    mr_mail_take(&channel->flushed, &letter)) {
			mr_buf_free(letter.buf);
			channel->taken_of_first = 0;
		}
	}
	channel->untaken_bytes -= done;
	stir(channel);
	return done;
}

struct mr_buf *mr_embedded_take_written(struct mr_embedded *channel)
{
	struct mr_letter letter;

	mr_embedded_run(channel);
	if (!mr_mail_take(&channel->flushed, &letter))
		return NULL;

	struct mr_buf *rest = letter.buf;
	size_t len = mr_buf_len(rest) - channel->taken_of_first;

	if (channel->taken_of_first) {
		rest = mr_buf_slice(letter.buf, channel->taken_of_first, len);
		mr_buf_free(letter.buf);
	}
	channel->taken_of_first = 0;
	channel->untaken_bytes -= len;
	stir(channel);
	return rest;
}

struct mr_buf *mr_embedded_take_read(struct mr_embedded *channel)
{
	struct mr_letter letter;

	mr_embedded_run(channel);
	return mr_mail_take(&channel->passed, &letter) ? letter.buf : NULL;
}

int mr_embedded_take_error(struct mr_embedded *channel)
{
	mr_embedded_run(channel);

	int error = channel->passed_error;

	channel->passed_error = 0;
	return error;
}

bool mr_embedded_is_open(const struct mr_embedded *channel)
{
	return channel->tail && mr_is_open(channel->tail);
}

bool mr_embedded_has_sent_eof(const struct mr_embedded *channel)
{
	return channel->is_output_shut;
}

bool mr_embedded_was_aborted(const struct mr_embedded *channel)
{
	return channel->was_aborted;
}
