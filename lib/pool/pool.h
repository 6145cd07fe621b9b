/* The inside of a pool. The kinds of pool differ only in how a worker finds its next task. */
#ifndef MR_POOL_POOL_H
#define MR_POOL_POOL_H

#include <millrace/pool.h>

#include "base/list.h"
#include "base/timer_heap.h"
#include "exec/job.h"
#include "exec/launcher.h"
#include "exec/task_queue.h"

enum { MR_POOL_COUNT_BITS = 29 };

struct mr_deque;

struct mr_worker {
	struct mr_pool *pool;
	struct mr_gauge completed;
	/* Given when the worker is made, or while it idles. */
	struct mr_task *handed;
	struct mr_deque *deque;
	unsigned steals;
	/* Under mutex. */
	struct mr_thread *thread;
	/* Under the lock. */
	struct mr_list link, idle_link;
	atomic_bool is_idle;
	/* Set on retiring: the thread that retired before this one, which this one joins. */
	bool has_retired, has_predecessor;
	pthread_t predecessor;
};

struct mr_pool_kind {
	int (*execute)(struct mr_executor *executor, struct mr_task *task);
	const struct mr_executor_ops *ops;
	/* Waits for a task. NULL means that the worker has retired. */
	struct mr_task *(*next_task)(struct mr_worker *worker);
	/* Takes the first waiting task out of the queue, due or not; NULL if there is none. */
	struct mr_task *(*withdraw)(struct mr_pool *pool);
	/* Optional. Under the lock, on entering SHUTDOWN: moves out the tasks that it cancels. */
	void (*take_doomed)(struct mr_pool *pool, struct mr_task_list *doomed);
	/* Optional. Work that is not in the queue: whether there is any, and doing it. */
	bool (*has_loose_work)(const struct mr_pool *pool);
	void (*do_loose_work)(struct mr_worker *worker);
};

struct mr_pool {
	/* Its lock is "the lock" below. */
	struct mr_task_queue tasks;
	/* Makes one worker at a time the queue's consumer. */
	MR_OWN_LINES struct mr_spinlock take_lock;

	/* The state above the worker count. Changed under the lock; the state, under mutex too. */
	MR_OWN_LINES _Atomic uint32_t control;
	struct mr_executor executor;
	const struct mr_pool_kind *kind;
	struct mr_deque *deques;
	struct mr_pool_options options;

	/* Under the lock. Idle workers are woken latest first, so that the others can time out. */
	MR_OWN_LINES struct mr_list idle;
	struct mr_gauge idle_count;
	/* The one worker that is awake and looking for work. While there is one, none is woken. */
	_Atomic(struct mr_worker *) searcher;
	/* The one idle worker that is waiting for a deadline. */
	struct mr_worker *leader;
	uint64_t leader_deadline_ns;
	struct mr_timer_heap timers;
	struct mr_list workers;
	unsigned most_workers;
	/* Threads that are taking tasks out for a shutdown. Termination waits for them. */
	unsigned closers;
	uint64_t completed_by_retired;
	bool has_retired_thread;
	pthread_t last_retired_thread;

	/* Held while launching a worker, which is counted only once its thread exists. */
	MR_OWN_LINES pthread_mutex_t mutex;
	unsigned threads_made;
	_Atomic uint64_t rejected;
	struct mr_launcher launcher;
	struct mr_future *termination;
	char name[MR_NAME_SIZE];
};

extern const struct mr_pool_kind mr_queued_kind, mr_scheduled_kind, mr_fork_join_kind;
extern _Thread_local struct mr_worker *mr_current_worker;

static inline struct mr_pool *mr_pool_of(struct mr_executor *executor)
{
	return MR_CONTAINER_OF(executor, struct mr_pool, executor);
}

static inline void mr_pool_lock(struct mr_pool *pool)
{
	mr_spin_lock(&pool->tasks.lock);
}

static inline void mr_pool_unlock(struct mr_pool *pool)
{
	mr_spin_unlock(&pool->tasks.lock);
}

static inline unsigned mr_pool_worker_count(const struct mr_pool *pool)
{
	return atomic_load(&pool->control) & MR_POOL_MAX_SIZE;
}

/* Whether the next submission should start a worker. */
static inline bool mr_pool_is_short(const struct mr_pool *pool)
{
	unsigned count = mr_pool_worker_count(pool);

	return count < pool->options.core_size || count == 0;
}

static inline size_t mr_pool_queued(const struct mr_pool *pool)
{
	return mr_task_queue_count(&pool->tasks) + mr_gauge_get(&pool->timers.count);
}

static inline bool mr_pool_runs_caller(const struct mr_pool *pool)
{
	return mr_current_worker && mr_current_worker->pool == pool;
}

/* workers.c */

/* Under mutex. first, which may be NULL, is the worker's first task. */
int mr_pool_add_worker(struct mr_pool *pool, struct mr_task *first);

/* Under the lock. Ends the idling of worker, or for NULL the latest; mr_wake the result. */
struct mr_worker *mr_pool_rouse(struct mr_pool *pool, struct mr_worker *worker);

/* Unlocks, and then wakes worker unless that is NULL. */
void mr_pool_unlock_and_wake(struct mr_pool *pool, const struct mr_worker *worker);

/* Called and returns under the lock. Returns whether deadline_ns came before a rousing. */
bool mr_worker_idle(struct mr_worker *worker, uint64_t deadline_ns);

/* Under the lock. When a worker that is idle from now on should exit, or MR_NEVER. */
uint64_t mr_pool_keep_alive_deadline_ns(const struct mr_pool *pool);

/* Under the lock. Whether a worker whose keep-alive has run out may exit. */
bool mr_pool_can_spare_worker(const struct mr_pool *pool);

/* Called under the lock, and unlocks. Returns NULL, for next_task to return. */
struct mr_task *mr_worker_retire(struct mr_worker *worker);

/* On its thread, before other work. Returns whether it was interrupted. */
bool mr_worker_clear_interrupt(const struct mr_worker *worker);

/* queued.c */
int mr_queued_execute(struct mr_executor *executor, struct mr_task *task);
struct mr_task *mr_queued_next_task(struct mr_worker *worker);
struct mr_task *mr_queued_withdraw(struct mr_pool *pool);

/* Called under the lock, and unlocks. Makes sure that some worker is looking for work. */
void mr_pool_unlock_and_alert(struct mr_pool *pool);

/* rejection.c. offer tries the submission again. */
int mr_pool_reject(struct mr_pool *pool, struct mr_task *task, int error,
		   int (*offer)(struct mr_pool *pool, struct mr_task *task));

/* lifecycle.c */
void mr_pool_try_to_terminate(struct mr_pool *pool, bool was_closing);

/* fork_join.c */
int mr_pool_create_deques(struct mr_pool *pool);
void mr_pool_free_deques(struct mr_pool *pool);
void mr_worker_give_up_deque(struct mr_worker *worker);

#endif
