/* The inside of a handle. While its channel lives, an anchor that stays first holds a reference. */
#ifndef MR_CHANNEL_HANDLE_H
#define MR_CHANNEL_HANDLE_H

#include <millrace/handle.h>

#include "base/list.h"
#include "base/spinlock.h"
#include "channel/pipeline.h"

/* An operation that needs doing only once, and so needs no memory and no room in the ring. */
struct mr_last_word {
	struct mr_task task;
	struct mr_channel *channel;
	void (*say)(struct mr_pipeline *pipeline);
	atomic_bool is_posted;
};

enum { MR_SAY_SHUTDOWN_OUTPUT, MR_SAY_CLOSE, MR_SAY_ABORT, MR_LAST_WORDS };

/* Writers and the loop each change their own fields, which the rest keep cache lines apart. */
struct mr_channel {
	atomic_size_t references;
	/* The bytes of all writes from other threads, and delivered_bytes when they last looked. */
	atomic_size_t carried_bytes, delivered_seen_bytes;
	struct mr_last_word last_words[MR_LAST_WORDS];

	/* Once set, the two futures may be read. */
	_Atomic(struct mr_loop *) loop;
	struct mr_future *opened, *closed;
	atomic_bool has_endpoints, is_open, is_unwritable, has_ended, carries_datagrams;
	atomic_int error;
	struct mr_endpoint local, remote;
	_Atomic(void *) data;

	/* What an outgoing channel is to connect to. */
	atomic_bool is_registered;
	struct mr_net *net;
	struct mr_connect_options *options;

	struct mr_spinlock offloads_lock;
	struct mr_list offloads;

	/* The loop's own. */
	struct mr_task open_news;
	struct mr_list waiting_writes;
	size_t waiting_write_count;
	struct mr_ctx *anchor;
	atomic_size_t delivered_bytes;
	size_t spent_references; /* of tasks that have run; they go with the anchor's */
};

/* With one reference and no loop, or NULL. */
struct mr_channel *mr_channel_new(void);

/* Makes the futures, and holds loop until the handle is freed or unprepared. -ENOMEM. */
int mr_channel_prepare(struct mr_channel *channel, struct mr_loop *loop);
void mr_channel_unprepare(struct mr_channel *channel, struct mr_loop *loop);

/* The loop's thread. Ties a handle that has its loop to a pipeline that has no anchor. -ENOMEM. */
int mr_channel_attach(struct mr_channel *channel, struct mr_pipeline *pipeline);

/* The loop's thread. Completes whatever waits on the channel. */
void mr_channel_end(struct mr_channel *channel, int error);

/* The pipeline's own handle, made if need be and borrowed, or NULL. */
struct mr_channel *mr_pipeline_channel(struct mr_pipeline *pipeline);

/* handle_operations.c. Completes the futures of writes that waited for the channel. */
void mr_channel_finish_writes(struct mr_channel *channel, int error);

/* Any thread. Whether that many bytes are on their way to the loop. */
bool mr_channel_has_queued(struct mr_channel *channel, size_t bytes);

/* offload.c. Replies that were meant for ctx now get none. */
void mr_channel_forget(struct mr_channel *channel, const struct mr_ctx *ctx);

#endif
