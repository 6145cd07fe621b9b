#include "unit/port/log_capture.h"

#include <stdio.h>
#include <string.h>

#include <millrace/log.h>

#include "support/check.h"

static char lines[8192];
static unsigned count;

static void keep(enum mr_log_level level, const char *line)
{
	size_t len = strlen(lines);

	(void)level;
	snprintf(lines + len, sizeof(lines) - len, "%s\n", line);
	count++;
}

void test_log_capture(void)
{
	lines[0] = '\0';
	count = 0;
	mr_log_set_sink(keep);
}

unsigned test_log_count(void)
{
	return count;
}

void assert_logged(const char *text)
{
	if (!strstr(lines, text))
		fail_msg("\"%s\" is not in the log:\n%s", text, lines);
}
