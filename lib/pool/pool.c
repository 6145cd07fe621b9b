/* Makes and frees pools, and answers questions about them. */
#include "pool/pool.h"

#include <errno.h>
#include <string.h>

#include <rte_common.h>

#include <millrace/log.h>

#include "base/node_memory.h"
#include "exec/wait.h"

enum {
	DEFAULT_QUEUE_CAPACITY = 1 << 24,
	INITIAL_QUEUE_CAPACITY = 4095,
	CACHED_KEEP_ALIVE_SECONDS = 60,
	SCHEDULED_KEEP_ALIVE_MS = 10,
};

struct mr_pool_options mr_pool_fixed(unsigned size)
{
	return (struct mr_pool_options){ .core_size = size, .max_size = size };
}

struct mr_pool_options mr_pool_single(void)
{
	return mr_pool_fixed(1);
}

struct mr_pool_options mr_pool_cached(void)
{
	return (struct mr_pool_options){
		.max_size = MR_POOL_UNLIMITED_SIZE,
		.keep_alive_ns = CACHED_KEEP_ALIVE_SECONDS * MR_NS_PER_SEC,
		.queue = MR_QUEUE_HANDOFF,
	};
}

struct mr_pool_options mr_pool_scheduled(unsigned core_size)
{
	return (struct mr_pool_options){
		.core_size = core_size,
		.max_size = RTE_MAX(core_size, MR_POOL_UNLIMITED_SIZE),
		.keep_alive_ns = SCHEDULED_KEEP_ALIVE_MS * MR_NS_PER_MS,
		.queue = MR_QUEUE_DEADLINES,
	};
}

struct mr_pool_options mr_pool_fork_join(unsigned parallelism)
{
	return (struct mr_pool_options){
		.core_size = parallelism,
		.max_size = parallelism,
		.queue = MR_QUEUE_WORK_STEALING,
	};
}

static const char *fault_in(const struct mr_pool_options *options)
{
	if (options->max_size == 0 || options->max_size < options->core_size)
		return "max_size is too small; use at least 1, and at least core_size";
	if (options->max_size > MR_POOL_MAX_SIZE)
		return "max_size is too large; use at most 2^29 - 1";
	if (options->keep_alive_ns < 0)
		return "keep_alive_ns is negative; use 0 or more";
	if (options->allow_core_timeout && options->keep_alive_ns == 0)
		return "allow_core_timeout needs time to wait; set keep_alive_ns";
	if ((unsigned)options->queue > MR_QUEUE_WORK_STEALING)
		return "queue is unknown; use an mr_pool_queue";
	if ((unsigned)options->policy > MR_POLICY_CALLER_RUNS)
		return "policy is unknown; use an mr_pool_policy";
	if (options->queue == MR_QUEUE_BOUNDED && options->queue_capacity == 0)
		return "a bounded queue needs a size; set queue_capacity";
	if (options->queue_capacity > MR_TASK_QUEUE_MAX)
		return "queue_capacity is too large; use at most 2^30";
	if (options->queue == MR_QUEUE_WORK_STEALING &&
	    (options->core_size != options->max_size || options->max_size > MR_POOL_UNLIMITED_SIZE))
		return "a fork-join pool has one size; set core_size and max_size alike, to 32767 "
		       "at most";
	return NULL;
}

static const struct mr_pool_kind *kind_for(enum mr_pool_queue queue)
{
	if (queue == MR_QUEUE_DEADLINES)
		return &mr_scheduled_kind;
	return queue == MR_QUEUE_WORK_STEALING ? &mr_fork_join_kind : &mr_queued_kind;
}

static void free_pool(struct mr_pool *pool)
{
	mr_pool_free_deques(pool);
	mr_task_queue_free(&pool->tasks);
	mr_timer_heap_free(&pool->timers);
	mr_future_release(pool->termination);
	pthread_mutex_destroy(&pool->mutex);
	mr_node_free(pool, sizeof(*pool), pool->launcher.node);
}

static struct mr_pool *allocate(const char *name, const struct mr_pool_options *options,
				const struct mr_launcher *launcher)
{
	size_t limit = options->queue_capacity ? options->queue_capacity : DEFAULT_QUEUE_CAPACITY;
	size_t reserved = RTE_MIN(limit, (size_t)INITIAL_QUEUE_CAPACITY);
	struct mr_pool *pool = mr_node_alloc(sizeof(*pool), launcher->node);

	if (!pool)
		return NULL;
	memset(pool, 0, sizeof(*pool));
	memcpy(pool->name, name, sizeof(pool->name));
	pool->kind = kind_for(options->queue);
	pool->executor = (struct mr_executor){ pool->kind->execute, pool->kind->ops };
	pool->options = *options;
	pool->launcher = *launcher;
	mr_list_init(&pool->idle);
	mr_list_init(&pool->workers);
	pthread_mutex_init(&pool->mutex, NULL);
	if (mr_task_queue_init(&pool->tasks, reserved, limit, launcher->node) == 0 &&
	    mr_timer_heap_init(&pool->timers, (uint32_t)limit, launcher->node) == 0 &&
	    mr_termination_create(&pool->termination) == 0 && mr_pool_create_deques(pool) == 0)
		return pool;
	free_pool(pool);
	return NULL;
}

int mr_pool_create(struct mr_pool **pool, struct mr_pool_options options)
{
	static _Atomic unsigned pool_count;
	char name[MR_NAME_SIZE] = "";
	struct mr_launcher launcher;
	const char *fault;

	mr_choose_name(name, options.name, "pool", &pool_count);
	if (!pool || mr_launcher_init(&launcher, name, &options.thread, options.has_numa_node,
				      options.numa_node) < 0)
		return -EINVAL;
	if (options.queue == MR_QUEUE_WORK_STEALING && !options.core_size && !options.max_size)
		options.core_size = options.max_size = mr_launcher_cpu_count(&launcher);
	fault = fault_in(&options);
	if (fault) {
		mr_log(MR_LOG_ERROR, "%s: %s", name, fault);
		return -EINVAL;
	}
	*pool = allocate(name, &options, &launcher);
	if (*pool)
		return 0;
	mr_log(MR_LOG_ERROR, "cannot create %s: out of memory; free some, or lower its size", name);
	return -ENOMEM;
}

static bool is_done(void *future)
{
	return mr_future_is_done(future);
}

void mr_pool_destroy(struct mr_pool *pool)
{
	if (!pool)
		return;
	if (mr_pool_runs_caller(pool)) {
		mr_log(MR_LOG_ERROR, "%s cannot destroy itself; do that from another thread",
		       pool->name);
		return;
	}
	mr_pool_shutdown(pool);
	mr_wait_until(pool, is_done, pool->termination);
	if (pool->has_retired_thread)
		pthread_join(pool->last_retired_thread, NULL);
	free_pool(pool);
}

struct mr_executor *mr_pool_executor(struct mr_pool *pool)
{
	return pool ? &pool->executor : NULL;
}

struct mr_pool_stats mr_pool_stats(struct mr_pool *pool)
{
	struct mr_pool_stats stats;

	mr_pool_lock(pool);
	stats = (struct mr_pool_stats){
		.workers = mr_pool_worker_count(pool),
		.idle_workers = (unsigned)mr_gauge_get(&pool->idle_count),
		.most_workers = pool->most_workers,
		.queued = mr_pool_queued(pool),
		.completed = pool->completed_by_retired,
		.rejected = atomic_load(&pool->rejected),
	};
	for (struct mr_list *link = pool->workers.next; link != &pool->workers; link = link->next)
		stats.completed +=
			mr_gauge_get(&MR_CONTAINER_OF(link, struct mr_worker, link)->completed);
	mr_pool_unlock(pool);
	return stats;
}
