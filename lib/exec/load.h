/*
 * How hard a loop works, and what holds it up. The loop's thread owns all of it. It uses the times
 * that a turn reads anyway, unless somebody has asked for callbacks to be timed.
 */
#ifndef MR_EXEC_LOAD_H
#define MR_EXEC_LOAD_H

#include <millrace/base.h>

#include "base/gauge.h"

#define MR_LOAD_WINDOW_NS (5 * MR_NS_PER_SEC)

struct mr_loop;
struct mr_task;

struct mr_peaks {
	uint64_t turn_ns, timer_lateness_ns, callback_ns;
	/* That task's or timer's function; NULL for the I/O phase, with all of its handlers. */
	const void *callback;
};

struct mr_load {
	struct mr_gauge busy_ns; /* in turns that did some work; any thread may read it */
	uint64_t turn_began_ns;
	bool is_turn_open; /* the last turn worked, and the next reading of the clock ends it */
	bool is_timed;
	uint64_t window_end_ns;
	struct mr_peaks peaks, earlier_peaks;
	uint64_t timed_until_ns;
};

struct mr_load *mr_loop_load(struct mr_loop *loop);

/* Starts a new window of peaks, if one is due. */
void mr_load_advance(struct mr_load *load, uint64_t now_ns);

/* Of the last one to two windows. */
struct mr_peaks mr_load_peaks(struct mr_load *load, uint64_t now_ns);

/* Times every callback from now until at least until_ns. */
void mr_load_time_callbacks(struct mr_load *load, uint64_t until_ns);

/* These do their work, and note how long it took. */
void mr_loop_run_timed(struct mr_loop *loop, struct mr_task *task);
unsigned mr_loop_poll_timed(struct mr_loop *loop);

static inline void mr_load_close_turn(struct mr_load *load, uint64_t now_ns)
{
	uint64_t turn_ns = now_ns - load->turn_began_ns;

	load->is_turn_open = false;
	mr_gauge_add(&load->busy_ns, (int64_t)turn_ns);
	if (now_ns >= load->window_end_ns)
		mr_load_advance(load, now_ns);
	if (turn_ns > load->peaks.turn_ns)
		load->peaks.turn_ns = turn_ns;
}

static inline void mr_load_note_timer(struct mr_load *load, uint64_t deadline_ns, uint64_t now_ns)
{
	if (now_ns >= load->window_end_ns)
		mr_load_advance(load, now_ns);
	if (now_ns - deadline_ns > load->peaks.timer_lateness_ns)
		load->peaks.timer_lateness_ns = now_ns - deadline_ns;
}

#endif
