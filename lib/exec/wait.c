#include "exec/wait.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdalign.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <millrace/loop.h>

#include "base/spinlock.h"

enum { BUCKET_BITS = 10, BUCKET_COUNT = 1 << BUCKET_BITS, SPINS_PER_CLOCK_READ = 16 };

/* Keys that share a bucket wake each other, and look again. */
struct bucket {
	alignas(MR_CACHE_LINE) _Atomic uint32_t wakes;
	_Atomic uint32_t sleepers;
};

struct mr_thread {
	atomic_bool is_interrupted;
	_Atomic(struct bucket *) asleep_in;
};

static struct bucket buckets[BUCKET_COUNT];
static _Thread_local struct mr_thread self;

static struct bucket *bucket_of(const void *key)
{
	return &buckets[(uint64_t)(uintptr_t)key * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS)];
}

static void wake_bucket(struct bucket *bucket)
{
	atomic_fetch_add(&bucket->wakes, 1);
	if (atomic_load(&bucket->sleepers))
		syscall(SYS_futex, &bucket->wakes, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

void mr_wake(const void *key)
{
	wake_bucket(bucket_of(key));
}

static int wait_in(struct bucket *bucket, const struct mr_wait *wait)
{
	for (;;) {
		uint32_t wakes = atomic_load(&bucket->wakes);
		struct timespec left;
		uint64_t now_ns;

		if (wait->is_over(wait->arg))
			return 0;
		if (!wait->ignores_interrupts && mr_is_interrupted())
			return -EINTR;
		now_ns = mr_clock_now_ns(wait->clock);
		if (now_ns >= wait->deadline_ns)
			return -ETIMEDOUT;
		left = mr_timespec_of(wait->deadline_ns - now_ns);
		syscall(SYS_futex, &bucket->wakes, FUTEX_WAIT_PRIVATE, wakes,
			wait->clock || wait->deadline_ns == MR_NEVER ? NULL : &left, NULL, 0);
	}
}

int mr_wait(const struct mr_wait *wait)
{
	struct bucket *bucket = bucket_of(wait->key);
	int result;

	atomic_fetch_add(&bucket->sleepers, 1);
	atomic_store(&self.asleep_in, bucket);
	result = wait_in(bucket, wait);
	atomic_store(&self.asleep_in, NULL);
	atomic_fetch_sub(&bucket->sleepers, 1);
	return result;
}

void mr_wait_until(const void *key, bool (*is_over)(void *arg), void *arg)
{
	mr_wait(&(struct mr_wait){ key, is_over, arg, .deadline_ns = MR_NEVER,
				   .ignores_interrupts = true });
}

bool mr_spin_until(bool (*is_over)(void *arg), void *arg, int64_t duration_ns)
{
	uint64_t deadline_ns = mr_deadline_after(mr_now_ns(), duration_ns);

	while (mr_now_ns() < deadline_ns) {
		for (int i = 0; i < SPINS_PER_CLOCK_READ; i++) {
			if (is_over(arg))
				return true;
			rte_pause();
		}
	}
	return is_over(arg);
}

void mr_spin_for(int64_t duration_ns)
{
	uint64_t deadline_ns = mr_deadline_after(mr_now_ns(), duration_ns);

	while (mr_now_ns() < deadline_ns)
		rte_pause();
}

void mr_clock_advance(struct mr_clock *clock, uint64_t ns)
{
	__atomic_fetch_add(&clock->now_ns, ns, __ATOMIC_SEQ_CST);
	for (size_t i = 0; i < BUCKET_COUNT; i++)
		if (atomic_load(&buckets[i].sleepers))
			wake_bucket(&buckets[i]);
}

struct mr_thread *mr_thread_self(void)
{
	return &self;
}

void mr_thread_interrupt(struct mr_thread *thread)
{
	struct bucket *bucket;

	atomic_store(&thread->is_interrupted, true);
	bucket = atomic_load(&thread->asleep_in);
	if (bucket)
		wake_bucket(bucket);
}

bool mr_is_interrupted(void)
{
	return atomic_load(&self.is_interrupted);
}

bool mr_clear_interrupt(void)
{
	return mr_is_interrupted() && atomic_exchange(&self.is_interrupted, false);
}

static bool never(void *arg)
{
	(void)arg;
	return false;
}

int mr_sleep(int64_t duration_ns)
{
	struct mr_wait wait = { &self, never,
				.deadline_ns = mr_deadline_after(mr_now_ns(), duration_ns) };

	if (mr_loop_current())
		return -EDEADLK;
	return mr_wait(&wait) == -EINTR ? -EINTR : 0;
}
