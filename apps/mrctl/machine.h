/* Reads sysfs and procfs for doctor. Paths are printf formats, without the leading slash. */
#ifndef MR_CTL_MACHINE_H
#define MR_CTL_MACHINE_H

#include <glob.h>
#include <sched.h>
#include <stdbool.h>

#define MR_CTL_PATH_FORMAT __attribute__((format(printf, 1, 2)))

struct mr_ctl_text {
	char text[4096];
};

/* Borrows root, which is put before every path. */
void mr_ctl_set_root(const char *root);

struct mr_ctl_text mr_ctl_path(const char *format, ...) MR_CTL_PATH_FORMAT;
/* A file's first line; empty if there is none. */
struct mr_ctl_text mr_ctl_read(const char *format, ...) MR_CTL_PATH_FORMAT;
/* The last part of where a link leads; empty if there is none. */
struct mr_ctl_text mr_ctl_link_name(const char *format, ...) MR_CTL_PATH_FORMAT;
/* Free it with globfree. The name is a match's last part. */
glob_t mr_ctl_glob(const char *format, ...) MR_CTL_PATH_FORMAT;
const char *mr_ctl_found_name(const glob_t *found, size_t index);

/* Lists such as 2-5,8. */
bool mr_ctl_parse_cpus(const char *list, cpu_set_t *cpus);
struct mr_ctl_text mr_ctl_format_cpus(const cpu_set_t *cpus);

#endif
