/* A server whose replies are written by a second thread, through handles. */
#ifndef MR_BENCH_OTHER_THREAD_H
#define MR_BENCH_OTHER_THREAD_H

#include <millrace/channel.h>

extern const struct mr_handler other_thread_server;

void other_thread_start(unsigned cpu);

/* Returns the nanoseconds that the thread spent on each reply. */
double other_thread_stop(void);

#endif
