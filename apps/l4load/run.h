/* What the workers share: the common start, and the sums. Any thread, unless it says otherwise. */
#ifndef L4LOAD_RUN_H
#define L4LOAD_RUN_H

#include <millrace/runtime.h>

#include "tally.h"

/* The main thread, before any worker starts. Borrows runtime while it runs. */
void run_prepare(struct mr_runtime *runtime, unsigned worker_count);

/* A worker has all its flows. The last to say so sets the start. */
void run_note_ready(uint64_t now_ns);

/* 0 until then. */
uint64_t run_start_ns(void);

/* The load cannot begin. Logs why, once, and stops the runtime. */
void run_give_up(const char *why);

/* Each takes the counts out of tally. The last worker to finish stops the runtime. */
void run_hand_in_second(struct tally *tally);
void run_finish(struct tally *tally, uint64_t measured_ns, bool was_interrupted);

/* The main thread, after the runtime has ended. Returns whether the server passed. */
bool run_report(void);

#endif
