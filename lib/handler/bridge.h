/*
 * Handlers that run away from their channel's loop. They are in a far pipeline of their own, whose
 * transport and last handler send letters to a stand-in at home, in the channel's pipeline.
 *
 * Only home submits the far side's task, so that a refusal is dealt with in one place.
 */
#ifndef MR_HANDLER_BRIDGE_H
#define MR_HANDLER_BRIDGE_H

#include <millrace/handlers.h>
#include <millrace/loop.h>

#include "base/spinlock.h"
#include "channel/mail.h"
#include "channel/pipeline.h"

/*
 * At home, when the far handlers have all left and the stand-in is removed. Borrows parting, which
 * may be NULL, and may take from the events that the far side never got.
 */
typedef void (*mr_bridge_finish)(void *arg, const struct mr_buf *parting, struct mr_mail *unread);

struct mr_bridge {
	atomic_uint references;
	atomic_bool is_home_posted;
	struct mr_executor *executor; /* NULL if the far side is a loop */
	struct mr_loop *home_loop;
	size_t window_bytes;
	bool carries_events;
	mr_bridge_finish on_finish;
	void *finish_arg;

	/* Under the lock. */
	struct mr_spinlock lock;
	struct mr_mail events, operations; /* for the far side */
	struct mr_mail returning;
	size_t unfinished_events;
	bool is_far_submitted, has_news_for_far;
	bool is_unwritable, has_ended; /* what home says */
	bool is_far_paused, has_far_ended;
	int end_error; /* written before has_ended */
	int refusal; /* the executor's */
	bool has_lost_letter;
	struct mr_buf *parting; /* written before has_far_ended */

	/* Home's own. */
	struct mr_ctx *home; /* NULL after its on_closed */
	struct mr_task home_task;
	struct mr_timer retry;
	bool is_output_shut, is_closing;

	/* The far side's own. */
	struct mr_task far_task;
	struct mr_channels channels;
	struct mr_transport transport;
	struct mr_pipeline far;
	struct mr_ctx *tail;
	bool is_far_output_shut, has_far_eof;
};

/* bridge_home.c. on_finish may be NULL. */
int mr_bridge_add(struct mr_ctx *ctx, enum mr_place place, const struct mr_off_loop *options,
		  mr_bridge_finish on_finish, void *finish_arg);
void mr_bridge_release(struct mr_bridge *bridge);

/* Either side. Returns false if home's loop has ended. */
bool mr_bridge_wake_home(struct mr_bridge *bridge);

/* Either side. Takes the letter's buffer. If it cannot be queued, the channel is aborted. */
void mr_bridge_send(struct mr_bridge *bridge, struct mr_mail *mail, struct mr_letter letter);

/* bridge_far.c. loop may be NULL. */
int mr_bridge_init_far(struct mr_bridge *bridge, struct mr_loop *loop, bool is_stream,
		       const struct mr_handler *handler, void *arg);

/* Ends the far handlers on this thread, for want of their own. No far task is submitted. */
void mr_bridge_end_far(struct mr_bridge *bridge, int error);

/* Whether ctx is across a bridge that has an on_finish, and so will not see the channel out. */
bool mr_bridge_is_temporary(const struct mr_ctx *ctx);

/*
 * The far side. Takes parting, and removes every far handler. -EINVAL unless ctx is across a
 * bridge that has an on_finish; -EPIPE if it is closing; -EALREADY.
 */
int mr_bridge_leave(struct mr_ctx *ctx, struct mr_buf *parting);

#endif
