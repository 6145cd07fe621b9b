/* The library's messages: one line each, on standard error unless redirected. */
#ifndef MILLRACE_LOG_H
#define MILLRACE_LOG_H

#include <millrace/base.h>

MR_BEGIN_DECLS

enum mr_log_level { MR_LOG_ERROR, MR_LOG_WARNING, MR_LOG_INFO };

/* Called on whichever thread logs. Borrows line, which has no control characters. */
typedef void (*mr_log_sink)(enum mr_log_level level, const char *line);

/* Any thread. NULL restores standard error. */
void mr_log_set_sink(mr_log_sink sink);

/* Any thread. Logs one line, cut at 1,023 bytes. */
void mr_log(enum mr_log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

MR_END_DECLS

#endif
