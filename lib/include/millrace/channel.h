/*
 * Channels and their handlers.
 *
 * A channel is one TCP connection or one UDP port on one loop. It has a pipeline of handlers, the
 * first nearest the network. Events travel from first to last, operations from last to first, and
 * a handler that omits a callback passes it along. A ctx is one handler's place in one pipeline.
 *
 * Every function here is for the channel's loop thread. The channel owns each ctx, which is valid
 * until its handler's on_closed returns. No function here calls back into its caller.
 */
#ifndef MILLRACE_CHANNEL_H
#define MILLRACE_CHANNEL_H

#include <millrace/buf.h>

MR_BEGIN_DECLS

struct mr_ctx;
struct mr_loop;

struct mr_handler {
	/* Zeroed memory for each channel; see mr_ctx_state. */
	size_t state_bytes;

	/* The channel is connected, or the handler has joined one that is. Every handler gets it.
	 */
	void (*on_open)(struct mr_ctx *ctx);
	/* The last call: the channel has closed or failed to connect, or the handler was removed.
	 * Every handler gets it, once. */
	void (*on_closed)(struct mr_ctx *ctx);

	/* Events. To pass one on, call its mr_fire_ function. */

	/* The handler owns buf. */
	void (*on_read)(struct mr_ctx *ctx, struct mr_buf *buf);
	/* No more reads in this burst: the time to flush. */
	void (*on_read_complete)(struct mr_ctx *ctx);
	/* The peer will send no more. If no handler keeps this event, the channel closes. */
	void (*on_eof)(struct mr_ctx *ctx);
	/* Unsent bytes have passed the high watermark, or fallen back to the low one. */
	void (*on_unwritable)(struct mr_ctx *ctx);
	void (*on_writable)(struct mr_ctx *ctx);
	/* A negative errno. From TCP it comes once, and on_closed follows. */
	void (*on_error)(struct mr_ctx *ctx, int error);
	/* Whatever an earlier handler fires. Borrows event. */
	void (*on_event)(struct mr_ctx *ctx, const void *event);

	/* Operations. To pass one on, call the mr_ function of the same name. */

	int (*write)(struct mr_ctx *ctx, struct mr_buf *buf);
	void (*flush)(struct mr_ctx *ctx);
	void (*shutdown_output)(struct mr_ctx *ctx);
	void (*close)(struct mr_ctx *ctx);

	/* Some handler has resumed reads: the time to pass on what was held back meanwhile. Every
	 * handler gets it. */
	void (*on_resume)(struct mr_ctx *ctx);
};

/* An empty buffer for the caller to fill and write at once, or NULL if the loop's pool is empty. */
struct mr_buf *mr_buf_new(struct mr_ctx *ctx);

/*
 * Queues buf for the next flush and takes it, even on failure; then none of it is sent.
 * -EPIPE once output is shut down; -ENOBUFS past the channel's limit or the loop's memory.
 * On UDP it is one datagram, sent without waiting for a flush: -EDESTADDRREQ if it has no peer,
 * -EMSGSIZE if it is too long, -ENETUNREACH without a route.
 */
int mr_write(struct mr_ctx *ctx, struct mr_buf *buf);

/* The same for the caller's own memory, which is copied. */
int mr_write_bytes(struct mr_ctx *ctx, const void *bytes, size_t len);

/* Sends what was written, before this turn of the loop ends. */
void mr_flush(struct mr_ctx *ctx);

/* Flushes and ends the stream. Reading goes on. */
void mr_shutdown_output(struct mr_ctx *ctx);

/* Stops reading, flushes and closes. on_closed comes once the peer has acknowledged everything. */
void mr_close(struct mr_ctx *ctx);

/* Discards what is queued and resets the connection. Passes through no handler. */
void mr_abort(struct mr_ctx *ctx);

/* Reads stop while any handler has paused them. TCP's window closes; datagrams are dropped. */
void mr_pause_reads(struct mr_ctx *ctx);
void mr_resume_reads(struct mr_ctx *ctx);

/* Whether a handler after ctx has paused reads. One that makes many reads of one should stop. */
bool mr_is_paused_after(const struct mr_ctx *ctx);

/* False from the write that passes the high watermark until the low one is reached. */
bool mr_is_writable(const struct mr_ctx *ctx);

/* Whether the channel is connected and nobody has closed it. */
bool mr_is_open(const struct mr_ctx *ctx);

/* Each gives an event to the handlers after ctx. */
void mr_fire_read(struct mr_ctx *ctx, struct mr_buf *buf);
void mr_fire_read_complete(struct mr_ctx *ctx);
void mr_fire_eof(struct mr_ctx *ctx);
void mr_fire_unwritable(struct mr_ctx *ctx);
void mr_fire_writable(struct mr_ctx *ctx);
void mr_fire_error(struct mr_ctx *ctx, int error);
void mr_fire_event(struct mr_ctx *ctx, const void *event);

enum mr_place { MR_FIRST, MR_BEFORE, MR_AFTER, MR_LAST };

/*
 * Adds a handler first, last, or beside ctx, and runs its on_open if the channel is open. Borrows
 * handler and arg until its on_closed. added may be NULL. -EPIPE once the channel has closed;
 * -ENOSPC past 64 handlers; -ENOMEM.
 */
int mr_handler_add(struct mr_ctx *ctx, enum mr_place place, const struct mr_handler *handler,
		   void *arg, struct mr_ctx **added);

/* The handler gets nothing more but on_closed, later in this turn. It may remove itself. */
void mr_handler_remove(struct mr_ctx *ctx);

/*
 * Removes a handler and adds another in its place, which gets any input that the first still
 * holds. Fails as mr_handler_add does, changing nothing; -ENOENT if ctx was removed already.
 */
int mr_handler_replace(struct mr_ctx *ctx, const struct mr_handler *handler, void *arg,
		       struct mr_ctx **added);

/* The channel's first ctx with this handler, or NULL. */
struct mr_ctx *mr_handler_find(const struct mr_ctx *ctx, const struct mr_handler *handler);

/* The handler's state_bytes for this channel, and the arg that it was added with. */
void *mr_ctx_state(struct mr_ctx *ctx);
void *mr_ctx_arg(const struct mr_ctx *ctx);

/* NULL for a handler that is bound to a pool. */
struct mr_loop *mr_ctx_loop(const struct mr_ctx *ctx);

/* A UDP port that is not connected has a remote endpoint of zeros. */
struct mr_endpoint mr_local_endpoint(const struct mr_ctx *ctx);
struct mr_endpoint mr_remote_endpoint(const struct mr_ctx *ctx);

MR_END_DECLS

#endif
