/* What the executor benchmarks share. */
#ifndef MR_BENCH_MEASURE_H
#define MR_BENCH_MEASURE_H

#include <millrace/base.h>

/* Ends the program if error is negative. */
void must(int error, const char *what);

/* The kernel's clock, which is also Java's. */
uint64_t wall_ns(void);

/* Sorts values. share is 0 to 1. */
double percentile(double *values, size_t count, double share);

#endif
