/* Hands back the futures of submitted calls in the order that they finish. */
#ifndef MILLRACE_COMPLETION_H
#define MILLRACE_COMPLETION_H

#include <millrace/executor.h>

MR_BEGIN_DECLS

struct mr_completion_service;

/* Your own order for finished futures. Embed one. The service makes one call at a time. */
struct mr_completion_queue {
	/* Takes a reference to future. It cannot refuse: leave room for max_outstanding. */
	void (*put)(struct mr_completion_queue *queue, struct mr_future *future);
	/* Gives one back, or NULL when empty. */
	struct mr_future *(*pop)(struct mr_completion_queue *queue);
};

/* Zero means defaults. */
struct mr_completion_options {
	/* Borrowed until the service is destroyed. By default first in, first out. */
	struct mr_completion_queue *queue;
	/* Calls submitted and not yet taken. By default 2^24. */
	size_t max_outstanding;
};

/* Any thread. Borrows executor; options may be NULL. The caller owns the service. */
int mr_completion_create(struct mr_completion_service **service, struct mr_executor *executor,
			 const struct mr_completion_options *options);

/* Any thread. Takes service, and releases the futures not taken. Unfinished calls go on. */
void mr_completion_destroy(struct mr_completion_service *service);

/* Any thread. As mr_submit; -EAGAIN at max_outstanding. */
int mr_completion_submit(struct mr_completion_service *service, struct mr_call call,
			 struct mr_future **future);

/* Any thread. A finished future, which the caller then owns a reference to, or NULL. */
struct mr_future *mr_completion_poll(struct mr_completion_service *service);

/* Any thread. Waits for one. Leaves NULL on -ETIMEDOUT, -EINTR, or -EDEADLK on a loop. */
int mr_completion_take(struct mr_completion_service *service, int64_t timeout_ns,
		       struct mr_future **future);

MR_END_DECLS

#endif
