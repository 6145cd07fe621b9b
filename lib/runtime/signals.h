/* SIGINT and SIGTERM, as requests to stop. */
#ifndef MR_RUNTIME_SIGNALS_H
#define MR_RUNTIME_SIGNALS_H

/* Also ignores SIGPIPE, unless the program handles it, so that a closed output is harmless. */
void mr_signals_catch(void);
void mr_signals_restore(void);

/* Any thread. How many requests have come. A third ends the process, as if it were not caught. */
unsigned mr_signals_count(void);

#endif
