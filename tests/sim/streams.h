/* A scenario's TCP flows. Every byte is checked as it is read. */
#ifndef MR_TESTS_STREAMS_H
#define MR_TESTS_STREAMS_H

#include "world.h"

struct streams;

/* Listens on every host, and schedules the flows. Free the result once the simulation is gone. */
struct streams *streams_start(struct world *world);

/* The index of a flow with an end that has not closed, or -1. */
int streams_first_unfinished(const struct streams *streams);
void streams_fail_unfinished(const struct streams *streams);

/* From now on any flow may be cut short. */
void streams_expect_shutdown(struct streams *streams);

#endif
