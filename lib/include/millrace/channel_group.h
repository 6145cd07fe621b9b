/*
 * A set of channels, on any loops, for broadcasting and closing. A channel leaves as it closes.
 * Every function may be called on any thread, and borrows its arguments unless it says otherwise.
 */
#ifndef MILLRACE_CHANNEL_GROUP_H
#define MILLRACE_CHANNEL_GROUP_H

#include <millrace/handle.h>

MR_BEGIN_DECLS

struct mr_channel_group;

/* The caller owns the group. */
int mr_channel_group_create(struct mr_channel_group **group);

/* Takes group, which may be NULL. Its channels stay open. */
void mr_channel_group_destroy(struct mr_channel_group *group);

/*
 * The group keeps a reference of its own. -EEXIST; -ENOTCONN if channel is not registered; -EPIPE
 * if it has closed, or the group has been closed, which closes channel too; -ENOMEM.
 */
int mr_channel_group_add(struct mr_channel_group *group, struct mr_channel *channel);

/* -ENOENT. */
int mr_channel_group_remove(struct mr_channel_group *group, struct mr_channel *channel);

size_t mr_channel_group_size(struct mr_channel_group *group);

/* Calls fn, here and now, for each channel in the order added. fn may use the group. -ENOMEM. */
int mr_channel_group_for_each(struct mr_channel_group *group,
			      void (*fn)(struct mr_channel *channel, void *arg), void *arg);

/*
 * Takes buf, and sends it to every channel but except, which may be NULL. A TCP channel that
 * cannot take it is aborted, so that none misses a message unawares; a UDP one goes without.
 * Returns how many did not take it, or -ENOMEM if it went to none.
 */
int mr_channel_group_send(struct mr_channel_group *group, struct mr_buf *buf,
			  const struct mr_channel *except);

/*
 * Closes every channel, and any that is added later. The caller owns one reference to future,
 * which may be NULL, and which succeeds once the group is empty. -ENOMEM.
 */
int mr_channel_group_close(struct mr_channel_group *group, struct mr_future **future);

MR_END_DECLS

#endif
