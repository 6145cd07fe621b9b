#include "buf/heap.h"

#include <errno.h>
#include <pthread.h>

#include <millrace/log.h>

#include "buf/blocks.h"

/* A new part is as large as all before it, within these bounds. */
#define LEAST_GROWTH_BYTES ((size_t)256)
#define MOST_GROWTH_BYTES ((size_t)1 << 20)

static atomic_uint open_audits;
static atomic_long counted_parts;
static pthread_mutex_t audit_mutex = PTHREAD_MUTEX_INITIALIZER;
static long parts_before_audit;

void mr_heap_begin_audit(void)
{
	pthread_mutex_lock(&audit_mutex);
	if (open_audits++ == 0)
		parts_before_audit = counted_parts;
	pthread_mutex_unlock(&audit_mutex);
}

int mr_heap_end_audit(void)
{
	pthread_mutex_lock(&audit_mutex);

	long left = --open_audits == 0 ? counted_parts - parts_before_audit : 0;

	pthread_mutex_unlock(&audit_mutex);
	if (left <= 0)
		return 0;
	mr_log(MR_LOG_ERROR,
	       "%ld buffer parts leaked; whoever is given a buffer must free it or pass it on",
	       left);
	return -EBUSY;
}

inline struct mr_heap_part *mr_heap_new(size_t room)
{
	struct mr_heap_part *part = room <= MR_BUF_MAX_BYTES
					    ? mr_block_new(sizeof(*part) + MR_HEAP_HEADROOM + room)
					    : NULL;

	if (unlikely(!part))
		return NULL;
	part->data = part->bytes + MR_HEAP_HEADROOM;
	part->next = NULL;
	part->owner = part->last = part;
	part->len = part->total = 0;
	part->capacity = MR_HEAP_HEADROOM + room;
	atomic_init(&part->users, 1);
	part->has_peer = false;
	part->is_counted = atomic_load_explicit(&open_audits, memory_order_relaxed);
	if (unlikely(part->is_counted))
		counted_parts++;
	return part;
}

struct mr_heap_part *mr_heap_view(struct mr_heap_part *part, size_t offset, size_t len)
{
	struct mr_heap_part *view = mr_heap_new(0);

	if (!view)
		return NULL;
	view->owner = part->owner;
	atomic_fetch_add_explicit(&view->owner->users, 1, memory_order_relaxed);
	view->data = part->data;
	mr_heap_narrow(view, offset, len);
	return view;
}

static inline void release(struct mr_heap_part *part)
{
	/* A sole user has nobody to race with, which spares most buffers the locked instruction. */
	if (atomic_load_explicit(&part->users, memory_order_acquire) != 1 &&
	    atomic_fetch_sub(&part->users, 1) != 1)
		return;
	if (unlikely(part->is_counted))
		counted_parts--;
	mr_block_free(part, sizeof(*part) + part->capacity);
}

void mr_heap_free(struct mr_heap_part *first)
{
	while (first) {
		struct mr_heap_part *part = first;

		first = part->next;
		if (part->owner != part)
			release(part->owner);
		release(part);
	}
}

void mr_heap_link(struct mr_heap_part *first, struct mr_heap_part *more)
{
	first->last->next = more;
	first->last = more->last;
	first->total += more->total;
}

static void fill_last(struct mr_heap_part *first, const uint8_t *bytes, size_t len)
{
	struct mr_heap_part *last = first->last;

	if (!len)
		return;
	memcpy(last->data + last->len, bytes, len);
	last->len += len;
	first->total += len;
}

int mr_heap_append(struct mr_heap_part *first, const void *bytes, size_t len)
{
	size_t room = mr_heap_tailroom(first->last);

	if (len > MR_BUF_MAX_BYTES - first->total)
		return -ENOBUFS;
	if (len <= room) {
		fill_last(first, bytes, len);
		return 0;
	}

	size_t growth = RTE_MIN(first->total + LEAST_GROWTH_BYTES, MOST_GROWTH_BYTES);
	struct mr_heap_part *more = mr_heap_new(RTE_MAX(len - room, growth));

	if (!more)
		return -ENOBUFS;
	fill_last(first, bytes, room);
	mr_heap_link(first, more);
	fill_last(first, (const uint8_t *)bytes + room, len - room);
	return 0;
}
