/*
 * A channel's handlers and the state that all transports share.
 *
 * Operations only record what is wanted and mark the pipeline. Later in the turn its transport
 * settles it: sends, fires what follows and reaps. So no handler is re-entered, or freed under
 * its own feet, and a burst's replies share one flush.
 */
#ifndef MR_CHANNEL_PIPELINE_H
#define MR_CHANNEL_PIPELINE_H

#include <millrace/channel.h>

#include "base/spare_blocks.h"
#include "buf/buf.h"

#define MR_MAX_HANDLERS 64
/* Output that may wait anywhere above a transport, as much as TCP's own default. */
#define MR_WRITE_LIMIT_BYTES ((size_t)64 << 20)

struct mr_channel;
struct mr_pipeline;

/* One loop's channels. */
struct mr_channels {
	struct mr_loop *loop;
	struct mr_frames *frames; /* NULL if there is no port, and buffers are all on the heap */
	struct mr_pipeline *marked, **marked_end;
	size_t live; /* pipelines that have handlers */
	const struct mr_channels *master; /* NULL outside a network */
	struct mr_spare_blocks *spare_blocks; /* for handlers' state; NULL outside a network */
};

enum mr_settled { MR_SETTLED, MR_SETTLE_AGAIN, MR_SETTLED_AND_GONE };

/* What lies below the first handler. Each loop has its own table for each kind. */
struct mr_transport {
	struct mr_channels *channels;
	int (*write)(struct mr_pipeline *pipeline, struct mr_buf *buf);
	/*
	 * A stream has this; a transport of datagrams does not. One whose channels have frames also
	 * takes NULL bytes, and then only says whether it would take len of them in any parts.
	 */
	int (*write_bytes)(struct mr_pipeline *pipeline, const void *bytes, size_t len);
	void (*flush)(struct mr_pipeline *pipeline);
	void (*shutdown_output)(struct mr_pipeline *pipeline);
	/* Called with MR_PIPELINE_CLOSING set. */
	void (*close)(struct mr_pipeline *pipeline, bool is_abort);
	enum mr_settled (*settle)(struct mr_pipeline *pipeline);
	struct mr_endpoint (*endpoint)(const struct mr_pipeline *pipeline, bool is_local);
	/* Optional. Reads were paused or resumed, or there are chores. */
	void (*attend)(struct mr_pipeline *pipeline);
	/* Set if the pipeline is an off-loop part of that channel's. */
	struct mr_channel *outer;
};

struct mr_ctx {
	const struct mr_handler *handler;
	struct mr_pipeline *pipeline;
	struct mr_ctx *next, *prev;
	void *arg;
	bool is_removed, is_opened, is_pausing;
	/* The library's own, which stay at their end of the pipeline and cannot be removed. */
	bool stays_first, stays_last;
	/* If it is removed, reads wait until its on_closed has passed on what it holds. */
	bool holds_input;
	/* The end of the stream waits, by pausing it, until it clears this and resumes. */
	bool delays_eof;
	/* It holds so much output that the channel is unwritable. */
	bool is_congested;
};

enum mr_pipeline_flag {
	MR_PIPELINE_OPENED = 1 << 0,
	MR_PIPELINE_CLOSING = 1 << 1,
	MR_PIPELINE_ENDED = 1 << 2,
	MR_PIPELINE_PAUSED = 1 << 3,
	MR_PIPELINE_MARKED = 1 << 4,
	MR_PIPELINE_HAS_READ = 1 << 5, /* since the last on_read_complete */
	MR_PIPELINE_UNWRITABLE = 1 << 6,
	MR_PIPELINE_TOLD_UNWRITABLE = 1 << 7,
	MR_PIPELINE_TOLD_EOF = 1 << 8,
	MR_PIPELINE_HAS_REMOVED = 1 << 9, /* or has any other chore for mr_pipeline_reap */
	MR_PIPELINE_STARTED = 1 << 10,
	MR_PIPELINE_HAS_RESUMED = 1 << 11,
	MR_PIPELINE_ABORTED = 1 << 12,
};

struct mr_pipeline {
	const struct mr_transport *transport;
	struct mr_ctx *first;
	struct mr_pipeline *next_marked;
	uint16_t flags;
	/* The transport's, in what would be padding. */
	uint16_t transport_flags;
	uint32_t transport_word;
	/* The first handler without state needs no allocation. */
	struct mr_ctx built_in;
};

_Static_assert(sizeof(struct mr_pipeline) == 80,
	       "a connection's cache lines are laid out for this");

/* Names a callback by its place in a handler's table. */
#define MR_CALLBACK(name) offsetof(struct mr_handler, name)

static inline bool mr_ctx_has(const struct mr_ctx *ctx, size_t callback)
{
	/* Reads that heed no pause must not overtake what a removed handler still holds. */
	bool is_present =
		likely(!ctx->is_removed) || (callback == MR_CALLBACK(on_read) && ctx->holds_input);

	return is_present && *(void (*const *)(void))((const char *)ctx->handler + callback);
}

/* The nearest handler with the callback, starting at ctx itself; NULL if there is none. */
static inline struct mr_ctx *mr_ctx_next_with(struct mr_ctx *ctx, size_t callback)
{
	while (ctx && !mr_ctx_has(ctx, callback))
		ctx = ctx->next;
	return ctx;
}

static inline struct mr_ctx *mr_ctx_prev_with(struct mr_ctx *ctx, size_t callback)
{
	while (ctx && !mr_ctx_has(ctx, callback))
		ctx = ctx->prev;
	return ctx;
}

static inline struct mr_ctx *mr_pipeline_last(const struct mr_pipeline *pipeline)
{
	struct mr_ctx *last = pipeline->first;

	while (last && last->next)
		last = last->next;
	return last;
}

static inline void mr_channels_init(struct mr_channels *channels, struct mr_frames *frames)
{
	*channels = (struct mr_channels){ .frames = frames, .marked_end = &channels->marked };
}

static inline void mr_channels_append(struct mr_channels *channels, struct mr_pipeline *pipeline)
{
	pipeline->next_marked = NULL;
	*channels->marked_end = pipeline;
	channels->marked_end = &pipeline->next_marked;
}

/* Settles the pipeline that has waited longest. It stays marked meanwhile. */
static inline void mr_channels_settle_first(struct mr_channels *channels)
{
	struct mr_pipeline *pipeline = channels->marked;

	channels->marked = pipeline->next_marked;
	if (!channels->marked)
		channels->marked_end = &channels->marked;

	enum mr_settled settled = pipeline->transport->settle(pipeline);

	if (likely(settled == MR_SETTLED))
		pipeline->flags &= ~MR_PIPELINE_MARKED;
	else if (settled == MR_SETTLE_AGAIN)
		mr_channels_append(channels, pipeline);
}

static inline void mr_pipeline_init(struct mr_pipeline *pipeline,
				    const struct mr_transport *transport)
{
	*pipeline = (struct mr_pipeline){ .transport = transport };
}

static inline bool mr_pipeline_has(const struct mr_pipeline *pipeline, unsigned any_of)
{
	return pipeline->flags & any_of;
}

/* Whether it has been given a handler, and has not ended. */
static inline bool mr_pipeline_is_live(const struct mr_pipeline *pipeline)
{
	return (pipeline->flags & (MR_PIPELINE_STARTED | MR_PIPELINE_ENDED)) == MR_PIPELINE_STARTED;
}

static inline bool mr_pipeline_is_stream(const struct mr_pipeline *pipeline)
{
	return pipeline->transport->write_bytes;
}

static inline bool mr_pipeline_is_reading(const struct mr_pipeline *pipeline)
{
	return (pipeline->flags & (MR_PIPELINE_OPENED | MR_PIPELINE_CLOSING |
				   MR_PIPELINE_PAUSED)) == MR_PIPELINE_OPENED;
}

static inline void mr_pipeline_mark(struct mr_pipeline *pipeline)
{
	if (mr_pipeline_has(pipeline, MR_PIPELINE_MARKED))
		return;
	pipeline->flags |= MR_PIPELINE_MARKED;
	mr_channels_append(pipeline->transport->channels, pipeline);
}

/* Gives a new pipeline its first handler. From then on it must be ended. -ENOMEM. */
int mr_pipeline_start(struct mr_pipeline *pipeline, const struct mr_handler *handler, void *arg);
void mr_pipeline_open(struct mr_pipeline *pipeline);

/* mr_handler_add, with the first len bytes of the handler's state copied from state. */
int mr_handler_add_with(struct mr_ctx *ctx, enum mr_place place, const struct mr_handler *handler,
			void *arg, const void *state, size_t len, struct mr_ctx **added);

/* Starts a pipeline with a handler that has no state and stays last, which cannot fail. */
struct mr_ctx *mr_pipeline_start_with_tail(struct mr_pipeline *pipeline,
					   const struct mr_handler *handler, void *arg);

/* Adds a handle's anchor, which stays first. NULL without memory. */
struct mr_ctx *mr_pipeline_add_anchor(struct mr_pipeline *pipeline,
				      const struct mr_handler *handler, struct mr_channel *channel);

/* Has mr_pipeline_reap called later in the turn. */
void mr_pipeline_add_chore(struct mr_pipeline *pipeline);

void mr_ctx_set_congested(struct mr_ctx *ctx, bool is_congested);

/* For a write whose writer cannot be told. If it failed, a stream is aborted, not left with a gap.
 */
void mr_ctx_check_write(struct mr_ctx *ctx, int error);

/* These start after the last handler, and so pass through all of them. */
int mr_pipeline_write(struct mr_pipeline *pipeline, struct mr_buf *buf);
void mr_pipeline_flush(struct mr_pipeline *pipeline);
void mr_pipeline_shutdown_output(struct mr_pipeline *pipeline);

/* A write_bytes for a transport whose write takes heap buffers. */
int mr_pipeline_write_copy(struct mr_pipeline *pipeline, const void *bytes, size_t len);

/* Closes it as its last handler would, through all of them. */
void mr_pipeline_close(struct mr_pipeline *pipeline);

/* Takes buf. The caller marks the pipeline. */
void mr_pipeline_read(struct mr_pipeline *pipeline, struct mr_buf *buf);

/* The rest are for settling. */

void mr_pipeline_complete_reads(struct mr_pipeline *pipeline);
void mr_pipeline_eof(struct mr_pipeline *pipeline);
void mr_pipeline_error(struct mr_pipeline *pipeline, int error);
void mr_pipeline_event(struct mr_pipeline *pipeline, const void *event);

/* For a pipeline that the transport has made unwritable. Returns whether it fired anything. */
bool mr_pipeline_tell_writability(struct mr_pipeline *pipeline, bool has_drained);

/* Ends removed handlers and tells of resumed reads. Returns whether there was any such chore. */
bool mr_pipeline_reap(struct mr_pipeline *pipeline);

/* Fires error, unless it is 0, and ends every handler. Does nothing a second time. */
void mr_pipeline_end(struct mr_pipeline *pipeline, int error);

#endif
