/*
 * framer_costs CASE SIZE SECONDS: prints nanoseconds per frame. FramerCosts.java is its twin.
 *
 * Each read is a fresh mbuf with one segment's bytes copied in, given to a pipeline as TCP would.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <millrace/framers.h>

#include "channel/pipeline.h"
#include "executors/measure.h"
#include "sim/environment.h"

enum { SEGMENT_BYTES = 1460, STREAM_BYTES = 256 << 10, MESSAGES = 10000, ROUNDS = 9 };

static uint8_t stream[STREAM_BYTES];
static size_t stream_len, frames_seen, bytes_seen;
static struct rte_mempool *pool;
static struct mr_pipeline pipeline;

static void count_frame(struct mr_ctx *ctx __rte_unused, struct mr_buf *frame)
{
	frames_seen++;
	bytes_seen += mr_buf_len(frame);
	mr_buf_free(frame);
}

static void count_message(struct mr_ctx *ctx __rte_unused, struct mr_buf *message __rte_unused)
{
	frames_seen++;
}

static void pass_on(struct mr_ctx *ctx, struct mr_buf *buf)
{
	++*(uint64_t *)mr_ctx_state(ctx);
	mr_fire_read(ctx, buf);
}

static struct mr_ctx *start(const struct mr_handler *last)
{
	static struct mr_channels channels;
	static const struct mr_transport transport = { &channels,
						       .write_bytes = mr_pipeline_write_copy };

	mr_channels_init(&channels, NULL);
	mr_pipeline_init(&pipeline, &transport);
	must(mr_pipeline_start(&pipeline, last, NULL), "start a pipeline");
	mr_pipeline_open(&pipeline);
	return pipeline.first;
}

/* Returns how many frames fit. */
static size_t fill_stream(size_t size, bool has_length, const char *ending)
{
	size_t count = STREAM_BYTES / (size + 4);
	const rte_be32_t length = rte_cpu_to_be_32(size);

	for (size_t i = 0; i < count; i++) {
		memcpy(stream + stream_len, &length, sizeof(length));
		stream_len += has_length ? sizeof(length) : 0;
		for (size_t at = 0; at < size; at++)
			stream[stream_len++] = 'a' + at % 26;
		for (const char *next = ending; *next; next++)
			stream[stream_len++] = *next;
	}
	return count;
}

static size_t add_framer(struct mr_ctx *ctx, const char *name, size_t size)
{
	if (!strcmp(name, "length")) {
		must(mr_length_framer_add(ctx, MR_FIRST, &(struct mr_length_field){ 0 }, NULL),
		     name);
		return fill_stream(size, true, "");
	}
	if (!strcmp(name, "line")) {
		must(mr_line_framer_add(ctx, MR_FIRST, 0, NULL), name);
		return fill_stream(size, false, "\r\n");
	}
	if (!strcmp(name, "delimiter")) {
		must(mr_delimiter_framer_add(ctx, MR_FIRST,
					     &(struct mr_delimiter){ "$_", .len = 2 }, NULL),
		     name);
		return fill_stream(size, false, "$_");
	}
	must(strcmp(name, "fixed") ? -EINVAL : mr_fixed_framer_add(ctx, MR_FIRST, size, NULL),
	     name);
	return fill_stream(size, false, "");
}

static void feed_stream(void)
{
	for (size_t at = 0; at < stream_len; at += SEGMENT_BYTES) {
		size_t len = RTE_MIN((size_t)SEGMENT_BYTES, stream_len - at);
		struct rte_mbuf *m = rte_pktmbuf_alloc(pool);

		must(m ? 0 : -ENOBUFS, "get an mbuf");
		memcpy(rte_pktmbuf_append(m, len), stream + at, len);
		mr_pipeline_read(&pipeline, mr_buf_of(m));
		mr_pipeline_complete_reads(&pipeline);
	}
}

static void feed_messages(void)
{
	struct mr_buf *message = mr_buf_alloc(0);

	for (unsigned i = 0; i < MESSAGES; i++)
		mr_pipeline_read(&pipeline, message);
	mr_buf_free(message);
}

/* The median of several rounds, each checked for the frames and bytes that it should give. */
static double ns_per_frame(void (*feed)(void), size_t frames, size_t size, double seconds)
{
	double results[ROUNDS];

	for (unsigned round = 0; round < ROUNDS; round++) {
		uint64_t start_ns = wall_ns(), elapsed_ns;
		size_t fed = 0;

		frames_seen = bytes_seen = 0;
		do {
			feed();
			fed += frames;
			elapsed_ns = wall_ns() - start_ns;
		} while ((double)elapsed_ns < seconds * MR_NS_PER_SEC / ROUNDS);
		must(frames_seen == fed && bytes_seen == fed * size ? 0 : -EBADMSG,
		     "find the frames");
		results[round] = (double)elapsed_ns / (double)fed;
	}
	return percentile(results, ROUNDS, 0.5);
}

static double ns_per_handler(size_t count, double seconds)
{
	static const struct mr_handler last = { .on_read = count_message };
	static const struct mr_handler passer = { sizeof(uint64_t), .on_read = pass_on };
	struct mr_ctx *ctx = start(&last);
	double alone = ns_per_frame(feed_messages, MESSAGES, 0, seconds / 2);

	for (size_t i = 0; i < count; i++)
		must(mr_handler_add(ctx, MR_FIRST, &passer, NULL, NULL), "add a handler");
	return (ns_per_frame(feed_messages, MESSAGES, 0, seconds / 2) - alone) / (double)count;
}

static double ns_in_framer(const char *name, size_t size, double seconds)
{
	static const struct mr_handler last = { .on_read = count_frame };

	must(mr_sim_start_environment(), "start DPDK");
	pool = rte_pktmbuf_pool_create("reads", 1023, 256, MR_MBUF_PRIVATE_BYTES,
				       RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	must(pool ? 0 : -ENOMEM, "make a pool");
	return ns_per_frame(feed_stream, add_framer(start(&last), name, size), size, seconds);
}

int main(int argc, char **argv)
{
	size_t size = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;

	must(size && size < STREAM_BYTES / 2 ? 0 : -EINVAL, "read CASE SIZE SECONDS");

	double seconds = strtod(argv[3], NULL);

	printf("%.2f\n", strcmp(argv[1], "pass") ? ns_in_framer(argv[1], size, seconds)
						 : ns_per_handler(size, seconds));
	return 0;
}
