/*
 * Buffers: the bytes that handlers read and write. A buffer has one owner, and passing it to
 * mr_write or mr_fire_read gives it away, whatever the result. Its owner may use it on any thread.
 *
 * A buffer read from TCP is one part. A large datagram is a chain of parts.
 */
#ifndef MILLRACE_BUF_H
#define MILLRACE_BUF_H

#include <millrace/address.h>

MR_BEGIN_DECLS

struct mr_buf;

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

/* A received datagram's sender, which is also where it goes when written. -ENOTCONN if unset. */
int mr_buf_peer(const struct mr_buf *buf, struct mr_endpoint *peer);

/* Says where a datagram goes. Borrows peer. */
void mr_buf_set_peer(struct mr_buf *buf, const struct mr_endpoint *peer);

MR_END_DECLS

#endif
