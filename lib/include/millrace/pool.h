/*
 * Pools of ordinary threads, for work that blocks or takes long. None of this needs EAL.
 *
 * Every function may be called on any thread, and borrows the pool, unless it says otherwise.
 */
#ifndef MILLRACE_POOL_H
#define MILLRACE_POOL_H

#include <millrace/executor.h>
#include <millrace/thread.h>

MR_BEGIN_DECLS

/* The most that max_size may be. */
#define MR_POOL_MAX_SIZE ((1U << 29) - 1)
/* The max_size of the presets that grow on demand. */
#define MR_POOL_UNLIMITED_SIZE 32767U

struct mr_pool;

enum mr_pool_queue {
	/* First in, first out. The pool never grows past core_size, or 1 if that is 0. */
	MR_QUEUE_UNBOUNDED,
	/* First in, first out. When it is full, the pool grows to max_size. */
	MR_QUEUE_BOUNDED,
	/* None: a task goes to an idle worker, or to a new one. */
	MR_QUEUE_HANDOFF,
	/* By deadline, which makes a scheduled pool. */
	MR_QUEUE_DEADLINES,
	/* First in, first out, and a deque for each worker, which makes a fork-join pool. */
	MR_QUEUE_WORK_STEALING,
};

/* What becomes of a task that a full or shut-down pool cannot take. */
enum mr_pool_policy {
	/* The submission fails with -EAGAIN or -ESHUTDOWN. */
	MR_POLICY_ABORT,
	/* The submission succeeds, and the task is discarded, which cancels its future. */
	MR_POLICY_DISCARD,
	/* The queue's first task is discarded to make room. After shutdown, as DISCARD. */
	MR_POLICY_DISCARD_OLDEST,
	/* The submitter runs it. After shutdown, as DISCARD. On a loop or for a timer, as ABORT. */
	MR_POLICY_CALLER_RUNS,
};

enum mr_pool_state {
	MR_POOL_RUNNING,
	MR_POOL_SHUTDOWN,
	MR_POOL_STOP,
	MR_POOL_TIDYING,
	MR_POOL_TERMINATED,
};

/* Start from a preset, or set at least max_size. */
struct mr_pool_options {
	/* Copied. By default "pool-N". Threads are named "NAME-thread-M". */
	const char *name;
	unsigned core_size;
	unsigned max_size;
	/* How long a worker beyond core_size idles before it exits. */
	int64_t keep_alive_ns;
	/* Core workers exit too. Needs a positive keep_alive_ns. */
	bool allow_core_timeout;
	enum mr_pool_queue queue;
	/* Up to 2^30. Required for MR_QUEUE_BOUNDED; otherwise 2^24 by default. */
	size_t queue_capacity;
	enum mr_pool_policy policy;
	/* In place of policy. Gives the submission's result: with 0, it has taken task. */
	int (*on_reject)(struct mr_pool *pool, struct mr_task *task, int error, void *arg);
	struct mr_thread_factory thread;
	/* Where threads, and the memory that they and the queue use, are put. */
	bool has_numa_node;
	unsigned numa_node;
	/* Borrowed. A virtual clock for deadlines and keep-alive. */
	const struct mr_clock *clock;

	/* On the worker, around each task. By after_task, task may have been freed. */
	void (*before_task)(struct mr_task *task, void *arg);
	void (*after_task)(const struct mr_task *task, int error, void *arg);
	/* Once, in TIDYING. */
	void (*on_terminated)(struct mr_pool *pool, void *arg);

	/* Scheduled pools: returns what to run in call's place. Its release is always called. */
	struct mr_call (*decorate)(struct mr_call call, void *arg);
	/* Scheduled pools: these invert what mr_pool_shutdown does with waiting tasks. */
	bool cancel_delayed_on_shutdown;
	bool keep_periodic_on_shutdown;

	/* Passed to the callbacks above. */
	void *arg;
};

struct mr_pool_stats {
	unsigned workers;
	unsigned idle_workers;
	unsigned most_workers;
	uint64_t queued;
	uint64_t completed;
	uint64_t rejected;
};

/* size threads and an unbounded queue. */
struct mr_pool_options mr_pool_fixed(unsigned size);

/* One thread, so tasks run strictly in order. */
struct mr_pool_options mr_pool_single(void);

/* No queue: an idle thread if there is one, or a new one, which lasts until idle for 60 s. */
struct mr_pool_options mr_pool_cached(void);

/* For mr_schedule and its periodic forms. */
struct mr_pool_options mr_pool_scheduled(unsigned core_size);

/* For mr_fork and mr_join. 0 means one worker for each CPU that the pool may use. */
struct mr_pool_options mr_pool_fork_join(unsigned parallelism);

/* The caller owns the pool, which has no thread yet. Logs why it failed. */
int mr_pool_create(struct mr_pool **pool, struct mr_pool_options options);

/* Not on one of pool's threads. Takes pool: mr_pool_shutdown, then waits for it to terminate. */
void mr_pool_destroy(struct mr_pool *pool);

/* Borrowed from pool. */
struct mr_executor *mr_pool_executor(struct mr_pool *pool);

/* Returns at once. Rejects new tasks, and lets queued and running ones finish. */
void mr_pool_shutdown(struct mr_pool *pool);

/*
 * Returns at once. Interrupts running tasks, and gives each unstarted one to on_unstarted, to be
 * run once or discarded, at any time; with NULL they are discarded. Returns how many.
 */
size_t mr_pool_shutdown_now(struct mr_pool *pool,
			    void (*on_unstarted)(struct mr_task *task, void *arg), void *arg);

/* 0 once terminated, -ETIMEDOUT or -EINTR; -EDEADLK on a loop or one of pool's threads. */
int mr_pool_await_termination(struct mr_pool *pool, int64_t timeout_ns);

/* Borrowed from pool. Its listeners run on the global loop. */
struct mr_future *mr_pool_termination(struct mr_pool *pool);

enum mr_pool_state mr_pool_state(const struct mr_pool *pool);
bool mr_pool_is_shutdown(const struct mr_pool *pool);
bool mr_pool_is_terminating(const struct mr_pool *pool);
bool mr_pool_is_terminated(const struct mr_pool *pool);
struct mr_pool_stats mr_pool_stats(struct mr_pool *pool);

MR_END_DECLS

#endif
