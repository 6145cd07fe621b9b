/*
 * A counted reference to a channel, for use outside its handlers. It stays safe to use after the
 * channel has closed, and after its loop has been destroyed.
 *
 * Every function may be called on any thread, and borrows the handle, unless it says otherwise.
 * An operation starts after the last handler. On the channel's loop it is done at once; from
 * elsewhere it is a task, in order with the caller's other tasks.
 *
 * Operations fail with -EPIPE once the channel has closed, -ENOTCONN before it is registered,
 * -ESHUTDOWN, -ENOMEM, or -EAGAIN while the loop's ring is full. Where a future is handed out, the
 * caller owns one reference; pass NULL for none. Its listeners run on the channel's loop.
 */
#ifndef MILLRACE_HANDLE_H
#define MILLRACE_HANDLE_H

#include <millrace/channel.h>
#include <millrace/executor.h>

MR_BEGIN_DECLS

struct mr_channel;
struct mr_connect_options;
struct mr_group;
struct mr_net;

/* While this much is on its way to a channel from other threads, their writes give -EAGAIN. */
#define MR_CHANNEL_MAX_QUEUED_BYTES ((size_t)16 << 20)

/* The handler's thread. The caller owns one reference to its channel. NULL without memory. */
struct mr_channel *mr_channel_of(struct mr_ctx *ctx);

/* Adds a reference, which the caller owns, and returns channel. */
struct mr_channel *mr_channel_retain(struct mr_channel *channel);

/* Takes one reference. NULL is ignored. Releasing a handle does not close its channel. */
void mr_channel_release(struct mr_channel *channel);

/*
 * An outgoing channel with no loop yet; the caller owns one reference. Copies options. Borrows net
 * until it is registered, and the handler and its arg as mr_connect does.
 */
int mr_channel_create(struct mr_channel **channel, struct mr_net *net,
		      const struct mr_connect_options *options);

/*
 * Gives the channel to the next of net's workers in group, which does mr_connect. A group of NULL
 * means all the workers; for one loop, pass mr_loop_as_group. The outcome completes promise, or a
 * new one if that is NULL, which future receives. An error here also fails promise, and changes
 * nothing else: -EALREADY if it has a loop; -EPERM if group has no worker; -ESHUTDOWN; -EAGAIN.
 */
int mr_channel_register(struct mr_channel *channel, struct mr_group *group,
			struct mr_future *promise, struct mr_future **future);

/* Creates a channel and registers it with any worker. It may be written to at once. */
int mr_channel_connect(struct mr_channel **channel, struct mr_net *net,
		       const struct mr_connect_options *options);

/*
 * The handle owns these, which are NULL before it is registered. The first succeeds after every
 * on_open, or fails with why it could not connect. The second succeeds after every on_closed.
 */
struct mr_future *mr_channel_opened(const struct mr_channel *channel);
struct mr_future *mr_channel_closed(const struct mr_channel *channel);

/*
 * Each takes buf, even on failure, or copies bytes; a send is a write and a flush. The future
 * succeeds once the channel has taken the bytes and is writable, so a producer that waits for it
 * never outruns the peer; it fails as mr_write does, or if the channel fails first. A write that
 * fails on the loop with no future to tell aborts a TCP channel, rather than leave a gap.
 */
int mr_channel_write(struct mr_channel *channel, struct mr_buf *buf, struct mr_future **future);
int mr_channel_send(struct mr_channel *channel, struct mr_buf *buf, struct mr_future **future);
int mr_channel_send_bytes(struct mr_channel *channel, const void *bytes, size_t len,
			  struct mr_future **future);

int mr_channel_flush(struct mr_channel *channel);
int mr_channel_pause_reads(struct mr_channel *channel);
int mr_channel_resume_reads(struct mr_channel *channel);

/* A full ring never refuses these, and they do nothing to a channel that has closed. */
int mr_channel_shutdown_output(struct mr_channel *channel);
int mr_channel_close(struct mr_channel *channel);
int mr_channel_abort(struct mr_channel *channel);

/*
 * For everything else: runs fn once on the loop, unless this fails. Its ctx stands before the
 * first handler, to fire events, add handlers or set options with; it is NULL if the channel has
 * closed meanwhile. Borrows arg until then.
 */
int mr_channel_call(struct mr_channel *channel, void (*fn)(struct mr_ctx *ctx, void *arg),
		    void *arg);

/* Off the loop, these may be a moment out of date. */
bool mr_channel_is_open(const struct mr_channel *channel);
bool mr_channel_is_writable(const struct mr_channel *channel);

/* The negative errno with which the channel failed, or 0. */
int mr_channel_error(const struct mr_channel *channel);

/* NULL, or zeros, before it is registered. */
struct mr_loop *mr_channel_loop(const struct mr_channel *channel);
struct mr_endpoint mr_channel_local_endpoint(const struct mr_channel *channel);
struct mr_endpoint mr_channel_remote_endpoint(const struct mr_channel *channel);

/* One pointer that all the channel's handlers and handles see. It is never freed for you. */
void mr_channel_set_data(struct mr_channel *channel, void *data);
void *mr_channel_data(const struct mr_channel *channel);

/* error is 0, the call's own, or -ECANCELED if the executor dropped it. */
typedef void (*mr_offload_reply)(struct mr_ctx *ctx, void *arg, int error, void *result);

/*
 * The handler's loop. Runs call on executor, and then reply with call.arg on this loop, exactly
 * once. If the handler has had on_closed by then, reply gets a ctx of NULL and only cleans up; if
 * the loop has terminated too, it does so on the global loop. After an error here neither runs,
 * nor does call.release: the executor's, or -ENOTSUP for a handler that is bound to a pool.
 */
int mr_offload(struct mr_ctx *ctx, struct mr_executor *executor, struct mr_call call,
	       mr_offload_reply reply);

MR_END_DECLS

#endif
