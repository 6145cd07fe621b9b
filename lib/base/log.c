#include <millrace/log.h>

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

static _Atomic(mr_log_sink) current_sink;

static void print_line(enum mr_log_level level, const char *line)
{
	static const char *const labels[] = {
		[MR_LOG_ERROR] = "error: ",
		[MR_LOG_WARNING] = "warning: ",
		[MR_LOG_INFO] = "",
	};

	fprintf(stderr, "%s: %s%s\n", program_invocation_short_name, labels[level], line);
}

void mr_log_set_sink(mr_log_sink sink)
{
	atomic_store(&current_sink, sink);
}

void mr_log(enum mr_log_level level, const char *format, ...)
{
	mr_log_sink sink = atomic_load(&current_sink);
	char line[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);

	/* Quoted input must not forge a second line or drive the terminal. */
	for (char *c = line; *c; c++)
		if (iscntrl((unsigned char)*c))
			*c = '?';
	(sink ? sink : print_line)(level, line);
}
