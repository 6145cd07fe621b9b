#include <millrace/channel_group.h>

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#include "channel/handle.h"

struct mr_channel_group {
	atomic_size_t references; /* the owner's, and each member's */
	struct mr_future *emptied;
	pthread_mutex_t mutex;
	struct mr_list members;
	void *by_channel; /* a tsearch tree of the same members */
	size_t size;
	bool is_closed;
};

/* It is held by the group while it is listed, and by its listener until that has run or left. */
struct member {
	struct mr_channel *channel;
	struct mr_channel_group *group;
	atomic_uint references;
	struct mr_list link;
	struct mr_future_listener listener;
};

static int compare(const void *left, const void *right)
{
	uintptr_t a = (uintptr_t)((const struct member *)left)->channel;
	uintptr_t b = (uintptr_t)((const struct member *)right)->channel;

	return (a > b) - (a < b);
}

int mr_channel_group_create(struct mr_channel_group **group)
{
	struct mr_channel_group *made = calloc(1, sizeof(*made));

	if (!made || mr_promise_create(&made->emptied, NULL) < 0) {
		free(made);
		return -ENOMEM;
	}
	mr_promise_set_uncancellable(made->emptied);
	made->references = 1;
	pthread_mutex_init(&made->mutex, NULL);
	mr_list_init(&made->members);
	*group = made;
	return 0;
}

static void release_group(struct mr_channel_group *group)
{
	if (atomic_fetch_sub(&group->references, 1) != 1)
		return;
	mr_future_release(group->emptied);
	pthread_mutex_destroy(&group->mutex);
	free(group);
}

static void release_member(struct member *member, unsigned count)
{
	if (atomic_fetch_sub(&member->references, count) != count)
		return;
	mr_channel_release(member->channel);
	release_group(member->group);
	free(member);
}

static void unlock_and_tell_if_emptied(struct mr_channel_group *group)
{
	bool is_emptied = group->is_closed && !group->size;

	pthread_mutex_unlock(&group->mutex);
	if (is_emptied)
		mr_promise_try_success(group->emptied, NULL);
}

/* Gives the caller the group's reference to channel's member, or NULL. */
static struct member *unlist(struct mr_channel_group *group, struct mr_channel *channel)
{
	pthread_mutex_lock(&group->mutex);

	struct member **found =
		tfind(&(struct member){ .channel = channel }, &group->by_channel, compare);
	struct member *member = found ? *found : NULL;

	if (member) {
		tdelete(member, &group->by_channel, compare);
		mr_list_remove(&member->link);
		group->size--;
	}
	unlock_and_tell_if_emptied(group);
	return member;
}

int mr_channel_group_remove(struct mr_channel_group *group, struct mr_channel *channel)
{
	struct member *member = unlist(group, channel);

	if (!member)
		return -ENOENT;
	release_member(member, 1 + (mr_future_unlisten(channel->closed, &member->listener) == 0));
	return 0;
}

static void leave(struct mr_future_listener *listener, struct mr_future *closed __rte_unused)
{
	struct member *member = MR_CONTAINER_OF(listener, struct member, listener);

	mr_channel_group_remove(member->group, member->channel);
	release_member(member, 1);
}

/* The mutex is held. */
static int list(struct mr_channel_group *group, struct member *member)
{
	if (group->is_closed)
		return -EPIPE;

	struct member **found = tsearch(member, &group->by_channel, compare);

	if (!found || *found != member)
		return found ? -EEXIST : -ENOMEM;
	mr_list_append(&group->members, &member->link);
	group->size++;
	return 0;
}

int mr_channel_group_add(struct mr_channel_group *group, struct mr_channel *channel)
{
	if (!channel || !channel->loop)
		return channel ? -ENOTCONN : -EINVAL;
	if (channel->has_ended)
		return -EPIPE;

	struct member *member = malloc(sizeof(*member));

	if (!member)
		return -ENOMEM;
	*member =
		(struct member){ mr_channel_retain(channel), group, 2, .listener.on_done = leave };
	group->references++;
	pthread_mutex_lock(&group->mutex);

	int error = list(group, member);

	pthread_mutex_unlock(&group->mutex);
	if (error == -EPIPE)
		mr_channel_close(channel);
	if (error)
		release_member(member, 2);
	else
		mr_future_listen(channel->closed, &member->listener);
	return error;
}

size_t mr_channel_group_size(struct mr_channel_group *group)
{
	pthread_mutex_lock(&group->mutex);

	size_t size = group->size;

	pthread_mutex_unlock(&group->mutex);
	return size;
}

/* The mutex is held. */
static struct mr_channel *retain_at(struct mr_list *link)
{
	return mr_channel_retain(MR_CONTAINER_OF(link, struct member, link)->channel);
}

/* It works on a copy, since fn may run handlers that change the group. */
int mr_channel_group_for_each(struct mr_channel_group *group,
			      void (*fn)(struct mr_channel *channel, void *arg), void *arg)
{
	size_t count = 0;

	pthread_mutex_lock(&group->mutex);

	struct mr_channel **channels = malloc((group->size + 1) * sizeof(*channels));

	for (struct mr_list *link = group->members.next; channels && link != &group->members;
	     link = link->next)
		channels[count++] = retain_at(link);
	pthread_mutex_unlock(&group->mutex);
	if (!channels)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		fn(channels[i], arg);
		mr_channel_release(channels[i]);
	}
	free(channels);
	return 0;
}

struct broadcast {
	struct mr_buf *buf;
	const struct mr_channel *except;
	int missed;
};

static void send_share(struct mr_channel *channel, void *arg)
{
	struct broadcast *broadcast = arg;

	if (channel == broadcast->except)
		return;

	int error = mr_channel_send(channel, mr_buf_share(broadcast->buf), NULL);

	broadcast->missed += error != 0;
	if (error && error != -EPIPE && !channel->carries_datagrams)
		mr_channel_abort(channel);
}

int mr_channel_group_send(struct mr_channel_group *group, struct mr_buf *buf,
			  const struct mr_channel *except)
{
	struct broadcast broadcast = { mr_buf_keep(buf), except, 0 };
	int error =
		broadcast.buf ? mr_channel_group_for_each(group, send_share, &broadcast) : -ENOMEM;

	mr_buf_free(broadcast.buf);
	return error ? error : broadcast.missed;
}

static void close_one(struct mr_channel *channel, void *arg __rte_unused)
{
	mr_channel_close(channel);
}

int mr_channel_group_close(struct mr_channel_group *group, struct mr_future **future)
{
	pthread_mutex_lock(&group->mutex);
	group->is_closed = true;
	unlock_and_tell_if_emptied(group);

	int error = mr_channel_group_for_each(group, close_one, NULL);

	if (!error && future)
		*future = mr_future_retain(group->emptied);
	return error;
}

static struct mr_channel *retain_first(struct mr_channel_group *group)
{
	pthread_mutex_lock(&group->mutex);

	struct mr_channel *first = group->size ? retain_at(group->members.next) : NULL;

	pthread_mutex_unlock(&group->mutex);
	return first;
}

void mr_channel_group_destroy(struct mr_channel_group *group)
{
	if (!group)
		return;
	pthread_mutex_lock(&group->mutex);

	bool is_closed = group->is_closed;

	pthread_mutex_unlock(&group->mutex);
	/* The members of a closed group leave by themselves, and its future waits for that. */
	for (struct mr_channel *first; !is_closed && (first = retain_first(group));) {
		mr_channel_group_remove(group, first);
		mr_channel_release(first);
	}
	release_group(group);
}
