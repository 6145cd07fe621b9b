#include <millrace/completion.h>

#include <errno.h>
#include <stdlib.h>

#include "exec/loop.h"
#include "exec/wait.h"

enum { DEFAULT_MAX_OUTSTANDING = 1 << 24 };

struct mr_completion_service {
	struct mr_executor *executor;
	size_t max_outstanding;
	struct mr_future_watch watch;
	/* The owner's, and one for each unfinished call. */
	_Atomic size_t references;
	_Atomic size_t outstanding;
	pthread_mutex_t mutex;
	/* Under mutex. NULL once the service is destroyed. */
	struct mr_completion_queue *queue;
	struct mr_completion_queue fifo;
	struct mr_task_list finished;
};

struct taker {
	struct mr_completion_service *service;
	struct mr_future *future;
};

static struct mr_task_list *list_of(struct mr_completion_queue *fifo)
{
	return &MR_CONTAINER_OF(fifo, struct mr_completion_service, fifo)->finished;
}

static void fifo_put(struct mr_completion_queue *fifo, struct mr_future *future)
{
	mr_task_list_append(list_of(fifo), &mr_job_of(future)->errand);
}

static struct mr_future *fifo_pop(struct mr_completion_queue *fifo)
{
	struct mr_task *link = mr_task_list_pop(list_of(fifo));

	return link ? &MR_CONTAINER_OF(link, struct mr_job, errand)->future : NULL;
}

static void release(struct mr_completion_service *service)
{
	if (atomic_fetch_sub(&service->references, 1) > 1)
		return;
	pthread_mutex_destroy(&service->mutex);
	free(service);
}

static void note_finished(struct mr_future_watch *watch, struct mr_future *future)
{
	struct mr_completion_service *service =
		MR_CONTAINER_OF(watch, struct mr_completion_service, watch);

	pthread_mutex_lock(&service->mutex);
	if (service->queue)
		service->queue->put(service->queue, mr_future_retain(future));
	pthread_mutex_unlock(&service->mutex);
	mr_wake(service);
	release(service);
}

int mr_completion_create(struct mr_completion_service **service, struct mr_executor *executor,
			 const struct mr_completion_options *options)
{
	struct mr_completion_queue *queue = options ? options->queue : NULL;
	size_t limit = options ? options->max_outstanding : 0;
	struct mr_completion_service *made;

	if (!service || !executor || (queue && (!queue->put || !queue->pop)))
		return -EINVAL;
	made = malloc(sizeof(*made));
	if (!made)
		return -ENOMEM;
	*made = (struct mr_completion_service){
		.executor = executor,
		.max_outstanding = limit ? limit : DEFAULT_MAX_OUTSTANDING,
		.watch = { note_finished },
		.references = 1,
		.queue = queue ? queue : &made->fifo,
		.fifo = { fifo_put, fifo_pop },
	};
	pthread_mutex_init(&made->mutex, NULL);
	*service = made;
	return 0;
}

void mr_completion_destroy(struct mr_completion_service *service)
{
	struct mr_completion_queue *queue;
	struct mr_future *future;

	if (!service)
		return;
	pthread_mutex_lock(&service->mutex);
	queue = service->queue;
	service->queue = NULL;
	pthread_mutex_unlock(&service->mutex);
	while ((future = queue->pop(queue)))
		mr_future_release(future);
	release(service);
}

int mr_completion_submit(struct mr_completion_service *service, struct mr_call call,
			 struct mr_future **future)
{
	int error = -EAGAIN;

	if (!service)
		return -EINVAL;
	atomic_fetch_add(&service->references, 1);
	if (atomic_fetch_add(&service->outstanding, 1) < service->max_outstanding)
		error = mr_submit_watched(service->executor, call, &service->watch, future);
	if (error) {
		atomic_fetch_sub(&service->outstanding, 1);
		release(service);
	}
	return error;
}

struct mr_future *mr_completion_poll(struct mr_completion_service *service)
{
	struct mr_future *future;

	if (!service)
		return NULL;
	pthread_mutex_lock(&service->mutex);
	future = service->queue->pop(service->queue);
	pthread_mutex_unlock(&service->mutex);
	if (future)
		atomic_fetch_sub(&service->outstanding, 1);
	return future;
}

static bool has_taken(void *arg)
{
	struct taker *taker = arg;

	taker->future = mr_completion_poll(taker->service);
	return taker->future != NULL;
}

int mr_completion_take(struct mr_completion_service *service, int64_t timeout_ns,
		       struct mr_future **future)
{
	struct taker taker = { service, NULL };
	struct mr_wait wait = { service, has_taken, &taker,
				.deadline_ns = mr_deadline_after(mr_now_ns(), timeout_ns) };
	int error = 0;

	if (!service || !future)
		return -EINVAL;
	if (!has_taken(&taker))
		error = mr_current_loop ? -EDEADLK : mr_wait(&wait);
	*future = taker.future;
	return error;
}
