/* What l4load prints. */
#ifndef L4LOAD_REPORT_H
#define L4LOAD_REPORT_H

#include "tally.h"

void report_second(unsigned second, const struct tally *tally);

/* Prints the result. Returns whether the server passed, having logged why if it did not. */
bool report_result(const struct tally *tally, double seconds, bool was_interrupted);

#endif
