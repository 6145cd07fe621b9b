#include "machine.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *root_folder = "";

void mr_ctl_set_root(const char *root)
{
	root_folder = root;
}

static struct mr_ctl_text path_of(const char *format, va_list arguments)
{
	struct mr_ctl_text path;
	int len = snprintf(path.text, sizeof(path.text), "%.2048s/", root_folder);

	vsnprintf(path.text + len, sizeof(path.text) - len, format, arguments);
	return path;
}

struct mr_ctl_text mr_ctl_path(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	struct mr_ctl_text path = path_of(format, arguments);

	va_end(arguments);
	return path;
}

struct mr_ctl_text mr_ctl_read(const char *format, ...)
{
	struct mr_ctl_text line = { "" };
	va_list arguments;

	va_start(arguments, format);
	FILE *file = fopen(path_of(format, arguments).text, "re");

	va_end(arguments);
	if (!file)
		return line;
	if (fgets(line.text, sizeof(line.text), file))
		line.text[strcspn(line.text, "\n")] = '\0';
	fclose(file);
	return line;
}

struct mr_ctl_text mr_ctl_link_name(const char *format, ...)
{
	struct mr_ctl_text name;
	va_list arguments;

	va_start(arguments, format);
	char *target = realpath(path_of(format, arguments).text, NULL);

	va_end(arguments);
	snprintf(name.text, sizeof(name.text), "%s", target ? basename(target) : "");
	free(target);
	return name;
}

glob_t mr_ctl_glob(const char *format, ...)
{
	glob_t found = { 0 };
	va_list arguments;

	va_start(arguments, format);
	glob(path_of(format, arguments).text, 0, NULL, &found);
	va_end(arguments);
	return found;
}

const char *mr_ctl_found_name(const glob_t *found, size_t index)
{
	return basename(found->gl_pathv[index]);
}

bool mr_ctl_parse_cpus(const char *list, cpu_set_t *cpus)
{
	CPU_ZERO(cpus);
	while (isdigit((unsigned char)*list)) {
		char *end;
		unsigned long first = strtoul(list, &end, 10), last = first;

		if (*end == '-' && isdigit((unsigned char)end[1]))
			last = strtoul(end + 1, &end, 10);
		if (last < first || last >= CPU_SETSIZE)
			return false;
		for (unsigned long cpu = first; cpu <= last; cpu++)
			CPU_SET(cpu, cpus);
		if (*end != ',')
			return !*end;
		list = end + 1;
	}
	return false;
}

struct mr_ctl_text mr_ctl_format_cpus(const cpu_set_t *cpus)
{
	struct mr_ctl_text list = { "" };
	size_t len = 0;

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		bool continues = cpu && CPU_ISSET(cpu - 1, cpus);

		if (!CPU_ISSET(cpu, cpus) || (continues && CPU_ISSET(cpu + 1, cpus)))
			continue;
		if (len)
			list.text[len++] = continues ? '-' : ',';
		len += snprintf(list.text + len, sizeof(list.text) - len, "%d", cpu);
	}
	return list;
}
