/*
 * Buffers in ordinary memory: what handlers hold and other threads make, so that neither can
 * starve a port. The pointer to one has its lowest bit set. A chain is all of one kind.
 */
#ifndef MR_BUF_HEAP_H
#define MR_BUF_HEAP_H

#include <stdatomic.h>
#include <stdlib.h>

#include "buf/buf.h"

/* Enough for a length to be prepended in place. */
#define MR_HEAP_HEADROOM 8

struct mr_heap_part {
	uint8_t *data;
	struct mr_heap_part *next;
	struct mr_heap_part *owner; /* the part whose bytes[] data is in */
	uint32_t len, capacity;
	atomic_uint users; /* itself, and the parts that it owns */
	bool is_counted;

	/* These are valid in the first part. */
	bool has_peer;
	uint32_t total;
	struct mr_heap_part *last;
	struct mr_datagram datagram;

	_Alignas(8) uint8_t bytes[];
};

static inline bool mr_buf_is_heap(const struct mr_buf *buf)
{
	return (uintptr_t)buf & 1;
}

static inline struct mr_heap_part *mr_heap_of(const struct mr_buf *buf)
{
	return (struct mr_heap_part *)((char *)buf - 1);
}

static inline struct mr_buf *mr_buf_of_heap(struct mr_heap_part *part)
{
	return part ? (struct mr_buf *)((char *)part + 1) : NULL;
}

/* Whether nobody else can see its memory, so that what lies around its bytes may be written. */
static inline bool mr_heap_is_private(const struct mr_heap_part *part)
{
	return part->owner == part && atomic_load_explicit(&part->users, memory_order_acquire) == 1;
}

static inline size_t mr_heap_tailroom(const struct mr_heap_part *part)
{
	return mr_heap_is_private(part) ? part->capacity - (part->data - part->bytes) - part->len
					: 0;
}

/* For a buffer of one part. */
static inline void mr_heap_narrow(struct mr_heap_part *part, size_t offset, size_t len)
{
	part->data += offset;
	part->total = part->len = len;
}

/* An empty buffer of one part, or NULL. */
struct mr_heap_part *mr_heap_new(size_t room);

/* A buffer of one part that shows some of part's bytes, or NULL. */
struct mr_heap_part *mr_heap_view(struct mr_heap_part *part, size_t offset, size_t len);

/* Takes more. The caller has checked the total. */
void mr_heap_link(struct mr_heap_part *first, struct mr_heap_part *more);

int mr_heap_append(struct mr_heap_part *first, const void *bytes, size_t len);
void mr_heap_free(struct mr_heap_part *first);

/* Borrows a buffer of either kind. Returns its bytes and peer in one new part, or NULL. */
struct mr_buf *mr_buf_flatten(const struct mr_buf *buf);

/*
 * A leak check, for which parts are counted while any audit is open. Ending the last one logs
 * and gives -EBUSY if parts made since the first began are left; ending another gives 0.
 */
void mr_heap_begin_audit(void);
int mr_heap_end_audit(void);

#endif
