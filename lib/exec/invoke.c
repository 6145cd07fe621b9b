/* Runs a batch of calls on any executor, and waits for all of them or for one. */
#include <errno.h>
#include <stdlib.h>

#include <millrace/completion.h>

#include "exec/loop.h"

static int check_batch(const struct mr_executor *executor, const struct mr_call *calls,
		       size_t count)
{
	if (!executor || (count && !calls))
		return -EINVAL;
	for (size_t i = 0; i < count; i++)
		if (!calls[i].fn)
			return -EINVAL;
	return mr_current_loop ? -EDEADLK : 0;
}

/* Last first: a worker freed by an interrupt must not find the next one still uncancelled. */
static void cancel_all(struct mr_future **futures, size_t count)
{
	while (count--)
		mr_future_cancel(futures[count], true);
}

static void withdraw_all(struct mr_future **futures, size_t count)
{
	cancel_all(futures, count);
	for (size_t i = 0; i < count; i++) {
		mr_future_release(futures[i]);
		futures[i] = NULL;
	}
}

static int wait_or_cancel(struct mr_future **futures, size_t count, uint64_t deadline_ns)
{
	int error = 0;

	for (size_t i = 0; i < count && !error; i++)
		error = mr_future_sleep(futures[i], deadline_ns);
	if (error != -ETIMEDOUT)
		return error;
	cancel_all(futures, count);
	return 0;
}

int mr_invoke_all(struct mr_executor *executor, const struct mr_call *calls, size_t count,
		  int64_t timeout_ns, struct mr_future **futures)
{
	uint64_t deadline_ns = mr_deadline_after(mr_now_ns(), timeout_ns);
	int error = count && !futures ? -EINVAL : check_batch(executor, calls, count);
	size_t accepted = 0;

	while (!error && accepted < count) {
		error = mr_submit(executor, calls[accepted], &futures[accepted]);
		accepted += !error;
	}
	if (!error)
		error = wait_or_cancel(futures, count, deadline_ns);
	if (error)
		withdraw_all(futures, accepted);
	return error;
}

static int first_success(struct mr_completion_service *service, size_t count, uint64_t deadline_ns,
			 void **result)
{
	int error;

	do {
		uint64_t now_ns = mr_now_ns();
		int64_t left_ns =
			deadline_ns == MR_NEVER ? MR_FOREVER : (int64_t)(deadline_ns - now_ns);
		struct mr_future *future;

		error = mr_completion_take(service, left_ns, &future);
		if (error)
			return error;
		error = mr_future_result(future, result);
		mr_future_release(future);
	} while (error && --count);
	return error;
}

int mr_invoke_any(struct mr_executor *executor, const struct mr_call *calls, size_t count,
		  int64_t timeout_ns, void **result)
{
	const struct mr_completion_options options = { .max_outstanding = count };
	uint64_t deadline_ns = mr_deadline_after(mr_now_ns(), timeout_ns);
	int error = count ? check_batch(executor, calls, count) : -EINVAL;
	struct mr_completion_service *service = NULL;
	struct mr_future **futures;

	if (error)
		return error;
	futures = calloc(count, sizeof(struct mr_future *));
	if (!futures)
		return -ENOMEM;
	error = mr_completion_create(&service, executor, &options);
	for (size_t i = 0; i < count && !error; i++)
		error = mr_completion_submit(service, calls[i], &futures[i]);
	if (!error)
		error = first_success(service, count, deadline_ns, result);
	withdraw_all(futures, count);
	mr_completion_destroy(service);
	free(futures);
	return error;
}
