/*
 * Records who reads and who writes each cache line, in the program as it was built, libraries and
 * all. Every page is made to fault, and the instruction that faults is stepped. For one thread,
 * whose stack and thread-local data are left out. x86-64 only.
 */
#ifndef MR_BENCH_TRACER_H
#define MR_BENCH_TRACER_H

#include <stddef.h>
#include <stdint.h>

enum { TRACER_LINES = 1 << 16 };

struct traced_line {
	uintptr_t address; /* 0 in an entry that is not used */
	uint32_t readers, writers; /* a bit for each actor */
	uintptr_t read_at, written_at; /* the last instructions to do so */
};

/* Forgets what was recorded, and starts. exempt is whole pages, and is left out. */
void tracer_start(const void *exempt, size_t bytes);

/* Says who makes the accesses from now on: 0 to 31, or negative for nobody who counts. */
void tracer_set_actor(int actor);

/* Returns TRACER_LINES entries, which are good until the next start. */
const struct traced_line *tracer_stop(void);

#endif
