#include <rte_common.h>

#include "exec/loop.h"

struct mr_load *mr_loop_load(struct mr_loop *loop)
{
	return &loop->load;
}

void mr_load_advance(struct mr_load *load, uint64_t now_ns)
{
	if (now_ns < load->window_end_ns)
		return;

	bool follows_on = now_ns - load->window_end_ns < MR_LOAD_WINDOW_NS;

	load->earlier_peaks = follows_on ? load->peaks : (struct mr_peaks){ 0 };
	load->peaks = (struct mr_peaks){ 0 };
	load->window_end_ns = (follows_on ? load->window_end_ns : now_ns) + MR_LOAD_WINDOW_NS;
}

struct mr_peaks mr_load_peaks(struct mr_load *load, uint64_t now_ns)
{
	const struct mr_peaks *a = &load->peaks, *b = &load->earlier_peaks;

	mr_load_advance(load, now_ns);

	struct mr_peaks peaks = a->callback_ns >= b->callback_ns ? *a : *b;

	peaks.turn_ns = RTE_MAX(a->turn_ns, b->turn_ns);
	peaks.timer_lateness_ns = RTE_MAX(a->timer_lateness_ns, b->timer_lateness_ns);
	return peaks;
}

void mr_load_time_callbacks(struct mr_load *load, uint64_t until_ns)
{
	load->is_timed = true;
	load->timed_until_ns = RTE_MAX(load->timed_until_ns, until_ns);
}

static void note_callback(struct mr_loop *loop, const void *callback, uint64_t began_ns)
{
	struct mr_load *load = &loop->load;
	uint64_t now_ns = mr_clock_now_ns(mr_loop_time_source(loop));

	mr_load_advance(load, now_ns);
	if (now_ns - began_ns > load->peaks.callback_ns) {
		load->peaks.callback_ns = now_ns - began_ns;
		load->peaks.callback = callback;
	}
}

void mr_loop_run_timed(struct mr_loop *loop, struct mr_task *task)
{
	/* Running may free the task. */
	const void *callback = task->run == mr_job_run ? (const void *)mr_job_of_task(task)->call.fn
						       : (const void *)task->run;
	uint64_t began_ns = mr_clock_now_ns(mr_loop_time_source(loop));

	mr_task_run(task, loop->name);
	note_callback(loop, callback ? callback : (const void *)mr_job_run, began_ns);
}

unsigned mr_loop_poll_timed(struct mr_loop *loop)
{
	struct mr_loop_io *io = loop->options.io;
	uint64_t began_ns = loop->now_ns;
	unsigned work = io ? io->poll(io, began_ns) : 0;

	if (work)
		note_callback(loop, NULL, began_ns);
	loop->load.is_timed = began_ns < loop->load.timed_until_ns;
	return work;
}
