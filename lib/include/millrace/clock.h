/* Monotonic time, real or virtual. */
#ifndef MILLRACE_CLOCK_H
#define MILLRACE_CLOCK_H

#include <millrace/base.h>

MR_BEGIN_DECLS

/* A timeout that never passes. */
#define MR_FOREVER INT64_MAX
/* A deadline that never comes. */
#define MR_NEVER UINT64_MAX

/* Time that passes only when told to. Wherever one is optional, NULL means real time. */
struct mr_clock {
	uint64_t now_ns;
};

/* Any thread. Real time, from an arbitrary origin. The first call takes about 2 ms. */
uint64_t mr_now_ns(void);

/* Any thread. Borrows clock. */
uint64_t mr_clock_now_ns(const struct mr_clock *clock);

/* Any thread. Borrows clock. Moves it on and wakes the pools that run on it. */
void mr_clock_advance(struct mr_clock *clock, uint64_t ns);

/* Any thread. A negative delay counts as zero, and the sum saturates at MR_NEVER. */
static inline uint64_t mr_deadline_after(uint64_t now_ns, int64_t delay_ns)
{
	if (delay_ns <= 0)
		return now_ns;
	if (delay_ns == MR_FOREVER || now_ns > MR_NEVER - (uint64_t)delay_ns)
		return MR_NEVER;
	return now_ns + (uint64_t)delay_ns;
}

MR_END_DECLS

#endif
