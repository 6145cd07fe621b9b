/* Timers embedded in the caller's objects. For timers with futures, see mr_schedule. */
#ifndef MILLRACE_TIMER_H
#define MILLRACE_TIMER_H

#include <millrace/clock.h>
#include <millrace/task.h>

MR_BEGIN_DECLS

struct mr_loop;

/* Zero it and set task.run, which may start the timer again. */
struct mr_timer {
	/* task.discard is called if the loop's shutdown cancels the timer. */
	struct mr_task task;
	/* Read only. When it is, or was last, due. */
	uint64_t deadline_ns;
	/* Private. */
	uint64_t sequence;
	uint32_t slot;
	/* Keeps running while the loop is SHUTTING_DOWN, as a transport's timers must. */
	bool survives_shutdown;
};

/*
 * Loop thread. Borrows timer until it fires or is cancelled; a pending timer is moved.
 * -ESHUTDOWN once the loop is shutting down, -EAGAIN at max_timers, -EPERM on another thread.
 */
int mr_timer_start(struct mr_loop *loop, struct mr_timer *timer, int64_t delay_ns);

/* Loop thread. As mr_timer_start, for a time on the loop's clock. Reads no clock. */
int mr_timer_start_at(struct mr_loop *loop, struct mr_timer *timer, uint64_t deadline_ns);

/* Loop thread. Gives timer back, with no callback. Returns whether it was pending on loop. */
bool mr_timer_cancel(struct mr_loop *loop, struct mr_timer *timer);

/* Loop thread. Borrows timer. */
static inline bool mr_timer_is_pending(const struct mr_timer *timer)
{
	return timer->slot != 0;
}

MR_END_DECLS

#endif
