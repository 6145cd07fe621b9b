/* Takes a call to another executor, and its result back to a loop. */
#include <errno.h>
#include <stdlib.h>

#include <rte_common.h>

#include "exec/loop.h"

struct offload {
	/* Runs twice: the call on the executor, then done on the loop. */
	struct mr_task task;
	struct mr_loop *loop;
	struct mr_call call;
	mr_offload_done done;
	int error;
	void *result;
};

static struct offload *offload_of(struct mr_task *task)
{
	return MR_CONTAINER_OF(task, struct offload, task);
}

static void free_offload(struct offload *offload)
{
	mr_loop_release(offload->loop);
	free(offload);
}

static int arrive(struct mr_task *task)
{
	struct offload *offload = offload_of(task);
	bool is_home = offload->loop == mr_current_loop && !mr_loop_is_terminated(offload->loop);

	offload->done(offload->call.arg, is_home ? offload->error : -ESHUTDOWN, offload->result);
	if (offload->call.release)
		offload->call.release(offload->call.arg);
	free_offload(offload);
	return 0;
}

/* Also runs if the call ends the thread. */
static void send_back(void *arg)
{
	struct offload *offload = arg;

	offload->task.run = arrive;
	mr_loop_deliver(offload->loop, &offload->task);
}

static int run_call(struct mr_task *task)
{
	struct offload *offload = offload_of(task);

	offload->error = -ECONNABORTED;
	pthread_cleanup_push(send_back, offload);
	offload->error = RTE_MIN(offload->call.fn(offload->call.arg, &offload->result), 0);
	pthread_cleanup_pop(true);
	return 0;
}

static void drop_call(struct mr_task *task)
{
	offload_of(task)->error = -ECANCELED;
	send_back(offload_of(task));
}

int mr_loop_offload(struct mr_loop *loop, struct mr_executor *executor, struct mr_call call,
		    mr_offload_done done)
{
	struct offload *offload;
	int error;

	if (!loop || !call.fn || !done)
		return -EINVAL;
	offload = malloc(sizeof(*offload));
	if (!offload)
		return -ENOMEM;
	*offload = (struct offload){
		{ .run = run_call, .discard = drop_call }, loop, call, .done = done
	};
	mr_loop_retain(loop);
	error = mr_execute(executor, &offload->task);
	if (error)
		free_offload(offload);
	return error;
}
