/*
 * A channel for testing handlers: the test is its peer and its clock. It needs no network, no
 * root and no EAL, and behaves as a TCP channel does.
 *
 * One thread makes every call here, never from a callback. Each call that gives the channel
 * something to do runs its loop until that is idle.
 */
#ifndef MILLRACE_EMBEDDED_H
#define MILLRACE_EMBEDDED_H

#include <millrace/channel.h>

MR_BEGIN_DECLS

struct mr_embedded;

/* Output not yet taken makes the channel unwritable above this, and writable again at half. */
#define MR_EMBEDDED_HIGH_WATERMARK_BYTES 65536

/*
 * The caller owns the channel, which is open, from 192.0.2.2:7 to 192.0.2.1:49152, with its clock
 * at zero. Borrows handler, which may be NULL, and arg until its on_closed.
 */
int mr_embedded_create(struct mr_embedded **channel, const struct mr_handler *handler, void *arg);

/*
 * Shuts the loop down, which closes the channel, and frees both. The last embedded channel to go
 * logs and gives -EBUSY if a buffer made since the first was created has not been freed.
 */
int mr_embedded_destroy(struct mr_embedded *channel);

/*
 * A ctx that stands after the last handler, to write, close or add handlers with; NULL once the
 * channel has closed. After using it, call mr_embedded_run or any function that takes output.
 */
struct mr_ctx *mr_embedded_ctx(struct mr_embedded *channel);

/* The channel owns its loop, which is stepped. */
struct mr_loop *mr_embedded_loop(struct mr_embedded *channel);

/* Runs tasks and due timers, and lets the channel act on what was asked of it. */
void mr_embedded_run(struct mr_embedded *channel);

/* Moves the clock on, stopping at each timer on the way. */
void mr_embedded_advance(struct mr_embedded *channel, uint64_t ns);

/*
 * The peer sends one read, which waits while reads are paused. The first copies bytes; the second
 * takes buf, even on failure. -EPIPE once the channel is closing or the stream has ended.
 */
int mr_embedded_feed(struct mr_embedded *channel, const void *bytes, size_t len);
int mr_embedded_feed_buf(struct mr_embedded *channel, struct mr_buf *buf);

/* The peer ends its stream. */
void mr_embedded_feed_eof(struct mr_embedded *channel);

/* The connection fails with a negative errno, such as -ECONNRESET. */
void mr_embedded_fail(struct mr_embedded *channel, int error);

/* Takes up to room bytes of what was written and flushed. Returns how many. */
size_t mr_embedded_take_bytes(struct mr_embedded *channel, void *out, size_t room);

/* The caller owns the result, or gets NULL: the next flushed write, as it was written. */
struct mr_buf *mr_embedded_take_written(struct mr_embedded *channel);

/* The caller owns the result, or gets NULL: the next read that passed the last handler. */
struct mr_buf *mr_embedded_take_read(struct mr_embedded *channel);

/* The first error that has passed the last handler since this was last called, or 0. */
int mr_embedded_take_error(struct mr_embedded *channel);

/* Whether nobody has closed it; whether its output has ended in order; whether it was aborted. */
bool mr_embedded_is_open(const struct mr_embedded *channel);
bool mr_embedded_has_sent_eof(const struct mr_embedded *channel);
bool mr_embedded_was_aborted(const struct mr_embedded *channel);

MR_END_DECLS

#endif
