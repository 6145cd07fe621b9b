#include <millrace/clock.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include <rte_branch_prediction.h>
#include <rte_cycles.h>

enum { SCALE_SHIFT = 32, CALIBRATION_NS = 2000000, SAMPLE_TRIES = 16 };

/* Nanoseconds per cycle, shifted. Zero until calibrated, and where cycles cannot be trusted. */
static _Atomic uint64_t scale;

/* A reading of the kernel's clock, taken between two of the cycle counter. */
struct sample {
	uint64_t cycles_before, ns, cycles_after;
};

static uint64_t kernel_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * MR_NS_PER_SEC + (uint64_t)now.tv_nsec;
}

/* The kernel keeps time by the counter only if it is steady and agrees across CPUs. */
static bool kernel_trusts_cycles(void)
{
	FILE *file =
		fopen("/sys/devices/system/clocksource/clocksource0/current_clocksource", "re");
	char name[32];
	bool trusted;

	if (!file)
		return false;
	trusted = fgets(name, sizeof(name), file) &&
		  (strcmp(name, "tsc\n") == 0 || strcmp(name, "arch_sys_counter\n") == 0);
	fclose(file);
	return trusted;
}

static struct sample tightest_sample(void)
{
	struct sample best = { .cycles_after = UINT64_MAX };

	for (int i = 0; i < SAMPLE_TRIES; i++) {
		struct sample next;

		next.cycles_before = rte_rdtsc_precise();
		next.ns = kernel_now_ns();
		next.cycles_after = rte_rdtsc_precise();
		if (next.cycles_after - next.cycles_before < best.cycles_after - best.cycles_before)
			best = next;
	}
	return best;
}

static void calibrate(void)
{
	struct sample first, last;

	if (!kernel_trusts_cycles())
		return;
	first = tightest_sample();
	while (kernel_now_ns() - first.ns < CALIBRATION_NS)
		nanosleep(&(struct timespec){ .tv_nsec = CALIBRATION_NS }, NULL);
	last = tightest_sample();
	/* Dividing by the widest span errs towards a slow clock, whose timers are never early. */
	atomic_store(&scale, (uint64_t)(((__uint128_t)(last.ns - first.ns) << SCALE_SHIFT) /
					(last.cycles_after - first.cycles_before)));
}

static uint64_t scaled_cycles(uint64_t factor)
{
	return (uint64_t)((__uint128_t)rte_rdtsc() * factor >> SCALE_SHIFT);
}

static __rte_noinline uint64_t now_without_scale(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	uint64_t factor;

	pthread_once(&once, calibrate);
	factor = atomic_load(&scale);
	return factor ? scaled_cycles(factor) : kernel_now_ns();
}

uint64_t mr_now_ns(void)
{
	uint64_t factor = atomic_load_explicit(&scale, memory_order_relaxed);

	return likely(factor) ? scaled_cycles(factor) : now_without_scale();
}

uint64_t mr_clock_now_ns(const struct mr_clock *clock)
{
	return clock ? __atomic_load_n(&clock->now_ns, __ATOMIC_ACQUIRE) : mr_now_ns();
}
