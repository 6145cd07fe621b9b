/*
 * Buffers: the bytes that handlers read and write. A buffer has one owner, and passing it to
 * mr_write or mr_fire_read gives it away, whatever the result. Its owner may use it on any thread.
 *
 * A buffer read from TCP is one part. A large datagram is a chain of parts.
 *
 * What the network delivers, and what mr_buf_new gives, is the port's memory: pass it on or free
 * it in the same callback, or else call mr_buf_keep. Every other function here that makes a buffer
 * uses ordinary memory, needs no loop, and gives NULL or -ENOBUFS if there is none.
 */
#ifndef MILLRACE_BUF_H
#define MILLRACE_BUF_H

#include <millrace/address.h>

MR_BEGIN_DECLS

struct mr_buf;

#define MR_BUF_MAX_BYTES ((size_t)1 << 30)

/* An empty buffer for the caller to own, whose first part has room for that many bytes. */
struct mr_buf *mr_buf_alloc(size_t room);

/* A copy of bytes, in one part, for the caller to own. */
struct mr_buf *mr_buf_from(const void *bytes, size_t len);

/* Takes buf, even on failure. Returns the same bytes and peer, fit to hold for any time. */
struct mr_buf *mr_buf_keep(struct mr_buf *buf);

/*
 * Borrow buf, and give the caller a buffer of some or all of its bytes, with its peer. The two may
 * share memory, so change the bytes of neither; adding to either is safe. NULL if out of range.
 */
struct mr_buf *mr_buf_slice(const struct mr_buf *buf, size_t offset, size_t len);
struct mr_buf *mr_buf_share(const struct mr_buf *buf);

/*
 * Puts more after *buf, which may be NULL, may be replaced, and is then fit to hold for any time.
 * Takes more, even on failure, which leaves the bytes of *buf as they were.
 */
int mr_buf_chain(struct mr_buf **buf, struct mr_buf *more);

/* Copies bytes to the front of *buf, which may be replaced. Failure leaves its bytes alone. */
int mr_buf_prepend(struct mr_buf **buf, const void *bytes, size_t len);

/* Frees every part. Accepts NULL. */
void mr_buf_free(struct mr_buf *buf);

/* The bytes in all the parts. */
size_t mr_buf_len(const struct mr_buf *buf);

/* The bytes of one part, which buf keeps owning, and the part after it, or NULL. */
void *mr_buf_data(const struct mr_buf *part);
size_t mr_buf_part_len(const struct mr_buf *part);
struct mr_buf *mr_buf_next_part(const struct mr_buf *part);

/* Copies up to len bytes from offset, across parts. Returns how many. */
size_t mr_buf_copy_out(const struct mr_buf *buf, size_t offset, void *out, size_t len);

/* Copies bytes to the end, adding parts as needed. -ENOBUFS leaves buf as it was. */
int mr_buf_append(struct mr_buf *buf, const void *bytes, size_t len);

/* Append a big- or little-endian integer of 1 to 8 bytes. -ERANGE if it does not fit; -EINVAL. */
int mr_buf_append_be(struct mr_buf *buf, uint64_t value, unsigned width);
int mr_buf_append_le(struct mr_buf *buf, uint64_t value, unsigned width);

/*
 * Reads a buffer from front to back, across parts. Reading past the end gives zeros, and sets
 * has_failed for good, so that a parser need check only once.
 */
struct mr_cursor {
	size_t left;
	bool has_failed;
	/* Private. */
	const struct mr_buf *part;
	size_t offset;
};

/* Borrows buf for as long as the cursor is used. */
struct mr_cursor mr_cursor_of(const struct mr_buf *buf);

/* Each returns whether there were enough bytes. */
bool mr_cursor_read(struct mr_cursor *cursor, void *out, size_t len);
bool mr_cursor_skip(struct mr_cursor *cursor, size_t len);

/* A big- or little-endian integer of 1 to 8 bytes. */
uint64_t mr_cursor_be(struct mr_cursor *cursor, unsigned width);
uint64_t mr_cursor_le(struct mr_cursor *cursor, unsigned width);

/* A received datagram's sender, which is also where it goes when written. -ENOTCONN if unset. */
int mr_buf_peer(const struct mr_buf *buf, struct mr_endpoint *peer);

/* Says where a datagram goes. Borrows peer. */
void mr_buf_set_peer(struct mr_buf *buf, const struct mr_endpoint *peer);

MR_END_DECLS

#endif
