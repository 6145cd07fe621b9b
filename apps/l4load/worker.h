/* One lcore's share of the load, from opening its flows to handing in its counts. */
#ifndef L4LOAD_WORKER_H
#define L4LOAD_WORKER_H

#include <millrace/loop.h>

#include "tally.h"

enum phase { OPENING, READY, MEASURING, COLLECTING, FINISHED };

struct worker {
	struct mr_loop *loop;
	enum phase phase;
	uint64_t start_ns, end_ns;
	uint64_t outstanding; /* requests that may yet be answered */

	/* Every step-th of all the flows, from first_id on. */
	uint32_t first_id, step, flow_count;
	struct flow *flows;

	/* Flows that have no channel, and are to get one at the next tick. */
	struct flow *closed;
	uint32_t opening_count, ready_count;
	uint64_t give_up_ns;

	struct mr_timer tick, pacer;
	uint32_t paced_index, sweep_index, seconds_done;
	struct tally tally;
};

/* Any thread. The caller frees the worker once its loop has ended. NULL on failure. */
struct worker *worker_start(struct mr_loop *loop, unsigned index, unsigned worker_count);
void worker_free(struct worker *worker);

/* Its own thread. A flow has become ready, or has failed to. */
void worker_note_ready(struct worker *worker);
void worker_note_failure(struct worker *worker, int error);

#endif
