/*
 * The one way that a thread blocks, other than a loop's sleep.
 *
 * A key is only an address: nothing is read through it, so a waker may use one whose object the
 * woken thread has already freed.
 */
#ifndef MR_EXEC_WAIT_H
#define MR_EXEC_WAIT_H

#include <time.h>

#include <millrace/thread.h>

/* About the cost of sleeping and being woken, so spinning first at most doubles it. */
enum { MR_SPIN_NS = 20000 };

struct mr_wait {
	const void *key;
	bool (*is_over)(void *arg);
	void *arg;
	const struct mr_clock *clock;
	uint64_t deadline_ns;
	bool ignores_interrupts;
};

/* 0 once is_over is true; -ETIMEDOUT; -EINTR. Whoever makes it true then calls mr_wake. */
int mr_wait(const struct mr_wait *wait);

/* Waits for as long as it takes, interrupted or not. */
void mr_wait_until(const void *key, bool (*is_over)(void *arg), void *arg);

/* Polls is_over for up to duration_ns of real time, and returns its last answer. */
bool mr_spin_until(bool (*is_over)(void *arg), void *arg, int64_t duration_ns);

void mr_spin_for(int64_t duration_ns);

void mr_wake(const void *key);

static inline struct timespec mr_timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / MR_NS_PER_SEC), (long)(ns % MR_NS_PER_SEC) };
}

#endif
