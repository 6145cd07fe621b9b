/* INI files whose keys are the names of options. */
#ifndef MR_RUNTIME_CONFIG_FILE_H
#define MR_RUNTIME_CONFIG_FILE_H

#include <millrace/runtime.h>

#define MR_MAX_EAL_WORDS 1024

struct mr_eal_words {
	int count;
	char *words[MR_MAX_EAL_WORDS];
};

/* Borrows word. Logs and returns false if there are too many. */
bool mr_eal_words_add(struct mr_eal_words *eal, const char *word);

/*
 * Applies a file's keys to tables, which ends with NULL, and adds its [eal] section to eal. Like
 * argv, the values last as long as the process. Logs the first mistake, with its file and line.
 */
int mr_config_file_read(const char *path, const struct mr_option *const *tables,
			struct mr_eal_words *eal);

#endif
