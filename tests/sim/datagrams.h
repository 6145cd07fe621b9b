/* A scenario's UDP flows. Each sends datagrams of many sizes, until each has come back exact. */
#ifndef MR_TESTS_DATAGRAMS_H
#define MR_TESTS_DATAGRAMS_H

#include "world.h"

struct datagrams;

/* Listens on every host, and schedules the flows. Free the result once the simulation is gone. */
struct datagrams *datagrams_start(struct world *world);

bool datagrams_are_finished(const struct datagrams *datagrams);
void datagrams_fail_unfinished(const struct datagrams *datagrams);

#endif
