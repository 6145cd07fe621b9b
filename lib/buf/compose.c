/* Making buffers out of bytes and out of each other. */
#include <errno.h>

#include "buf/heap.h"

/* Below this, a copy is cheaper than another part, and pins no larger block. */
#define LEAST_SHARED_BYTES 256

struct mr_buf *mr_buf_alloc(size_t room)
{
	return mr_buf_of_heap(mr_heap_new(room));
}

struct mr_buf *mr_buf_from(const void *bytes, size_t len)
{
	struct mr_heap_part *part = mr_heap_new(len);

	if (part && len) {
		memcpy(part->data, bytes, len);
		mr_heap_narrow(part, 0, len);
	}
	return mr_buf_of_heap(part);
}

static struct mr_heap_part *copy_range(const struct mr_buf *buf, size_t offset, size_t len)
{
	struct mr_heap_part *copy = mr_heap_new(len);

	if (copy)
		mr_heap_narrow(copy, 0, mr_buf_copy_out(buf, offset, copy->data, len));
	return copy;
}

/* len is not 0. */
static struct mr_heap_part *view_range(struct mr_heap_part *part, size_t offset, size_t len)
{
	struct mr_heap_part *first = NULL;

	for (; offset >= part->len; part = part->next)
		offset -= part->len;
	for (; len; part = part->next, offset = 0) {
		size_t count = RTE_MIN(len, part->len - offset);
		struct mr_heap_part *view = mr_heap_view(part, offset, count);

		if (!view) {
			mr_heap_free(first);
			return NULL;
		}
		if (first)
			mr_heap_link(first, view);
		else
			first = view;
		len -= count;
	}
	return first;
}

static struct mr_buf *with_peer_of(struct mr_heap_part *made, const struct mr_buf *from)
{
	if (made)
		mr_buf_copy_peer(mr_buf_of_heap(made), from);
	return mr_buf_of_heap(made);
}

struct mr_buf *mr_buf_flatten(const struct mr_buf *buf)
{
	return with_peer_of(copy_range(buf, 0, mr_buf_len(buf)), buf);
}

struct mr_buf *mr_buf_slice(const struct mr_buf *buf, size_t offset, size_t len)
{
	if (offset > mr_buf_len(buf) || len > mr_buf_len(buf) - offset)
		return NULL;
	if (mr_buf_is_heap(buf) && len >= LEAST_SHARED_BYTES)
		return with_peer_of(view_range(mr_heap_of(buf), offset, len), buf);
	return with_peer_of(copy_range(buf, offset, len), buf);
}

struct mr_buf *mr_buf_share(const struct mr_buf *buf)
{
	return mr_buf_slice(buf, 0, mr_buf_len(buf));
}

struct mr_buf *mr_buf_keep(struct mr_buf *buf)
{
	if (!buf || mr_buf_is_heap(buf))
		return buf;

	struct mr_buf *copy = mr_buf_flatten(buf);

	mr_buf_free(buf);
	return copy;
}

static int move_to_heap(struct mr_buf **buf)
{
	if (mr_buf_is_heap(*buf))
		return 0;

	struct mr_buf *copy = mr_buf_flatten(*buf);

	if (!copy)
		return -ENOBUFS;
	mr_buf_free(*buf);
	*buf = copy;
	return 0;
}

int mr_buf_chain(struct mr_buf **buf, struct mr_buf *more)
{
	if (!more)
		return -EINVAL;
	if (*buf && (mr_buf_len(more) > MR_BUF_MAX_BYTES - mr_buf_len(*buf) || move_to_heap(buf))) {
		mr_buf_free(more);
		return -ENOBUFS;
	}
	if (*buf && mr_buf_len(more) < LEAST_SHARED_BYTES && !mr_buf_next_part(more)) {
		int error = mr_buf_append_parts(*buf, more);

		mr_buf_free(more);
		return error;
	}
	more = mr_buf_keep(more);
	if (!more)
		return -ENOBUFS;
	if (*buf)
		mr_heap_link(mr_heap_of(*buf), mr_heap_of(more));
	else
		*buf = more;
	return 0;
}

/* Returns the new front, or NULL if there is no room. */
static void *grow_front(struct mr_buf *buf, size_t len)
{
	if (!mr_buf_is_heap(buf)) {
		struct rte_mbuf *m = mr_mbuf_of(buf);

		return mr_frame_is_private(m) && len <= m->data_off ? rte_pktmbuf_prepend(m, len)
								    : NULL;
	}

	struct mr_heap_part *first = mr_heap_of(buf);

	if (!mr_heap_is_private(first) || len > (size_t)(first->data - first->bytes))
		return NULL;
	first->data -= len;
	first->len += len;
	first->total += len;
	return first->data;
}

int mr_buf_prepend(struct mr_buf **buf, const void *bytes, size_t len)
{
	if (len > MR_BUF_MAX_BYTES - mr_buf_len(*buf))
		return -ENOBUFS;

	void *front = grow_front(*buf, len);

	if (front) {
		memcpy(front, bytes, len);
		return 0;
	}

	struct mr_buf *head = move_to_heap(buf) ? NULL : mr_buf_from(bytes, len);

	if (!head)
		return -ENOBUFS;
	mr_buf_copy_peer(head, *buf);
	mr_heap_link(mr_heap_of(head), mr_heap_of(*buf));
	*buf = head;
	return 0;
}
