#include "runtime/config_file.h"

#include <errno.h>
#include <ini.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <millrace/log.h>

#include "runtime/option_table.h"

#define PLACE_BYTES (PATH_MAX + 256)

struct reading {
	const char *path;
	FILE *file;
	unsigned line;
	bool has_failed;
	const struct mr_option *const *tables;
	struct mr_eal_words *eal;
};

struct kept_text {
	struct kept_text *next;
	char text[];
};

/* EAL's own complaint would name no line. Each list ends with NULL. */
static const char *const eal_flags[] = {
	"--in-memory", "--legacy-mem",	 "--match-allocations",	   "--no-huge",	    "--no-pci",
	"--no-shconf", "--no-telemetry", "--single-file-segments", "--huge-unlink", NULL,
};
static const char *const eal_values[] = {
	"-a",
	"-b",
	"-c",
	"-d",
	"-l",
	"-m",
	"-n",
	"--allow",
	"--base-virtaddr",
	"--block",
	"--file-prefix",
	"--force-max-simd-bitwidth",
	"--huge-dir",
	"--iova-mode",
	"--lcores",
	"--log-level",
	"--main-lcore",
	"--socket-limit",
	"--socket-mem",
	"--vdev",
	"--vfio-intr",
	"--vfio-vf-token",
	NULL,
};

static struct kept_text *kept_texts;

static const char *keep(const char *text)
{
	size_t bytes = strlen(text) + 1;
	struct kept_text *kept = malloc(sizeof(*kept) + bytes);

	if (!kept)
		return NULL;
	kept->next = kept_texts;
	kept_texts = kept;
	return memcpy(kept->text, text, bytes);
}

bool mr_eal_words_add(struct mr_eal_words *eal, const char *word)
{
	if (eal->count == MR_MAX_EAL_WORDS) {
		mr_log(MR_LOG_ERROR, "too many EAL arguments; give fewer than %d",
		       MR_MAX_EAL_WORDS);
		return false;
	}
	eal->words[eal->count++] = (char *)word;
	return true;
}

static bool is_one_of(const char *value, const char *const *words)
{
	while (*words && strcasecmp(value, *words) != 0)
		words++;
	return *words;
}

static bool read_flag(const char *place, const char *value, bool *flag)
{
	*flag = is_one_of(value, (const char *const[]){ "yes", "true", "on", "1", NULL });
	if (*flag || is_one_of(value, (const char *const[]){ "no", "false", "off", "0", NULL }))
		return true;
	mr_log(MR_LOG_ERROR, "%s %s: expected yes or no", place, value);
	return false;
}

static const char *find_eal_word(const char *const *words, const char *name)
{
	while (*words && strcmp(*words + strspn(*words, "-"), name) != 0)
		words++;
	return *words;
}

static bool take_eal_key(struct mr_eal_words *eal, const char *place, const char *name,
			 const char *value)
{
	const char *word = find_eal_word(eal_flags, name);
	bool is_on;

	if (word)
		return read_flag(place, value, &is_on) && (!is_on || mr_eal_words_add(eal, word));
	word = find_eal_word(eal_values, name);
	if (word)
		return mr_eal_words_add(eal, word) && mr_eal_words_add(eal, value);
	mr_log(MR_LOG_ERROR,
	       "%s %s: unknown key in [eal]; it takes EAL's names without their dashes, and the "
	       "program's options go above it",
	       place, value);
	return false;
}

static bool take_option(const struct mr_option *const *tables, const char *place, const char *name,
			const char *value)
{
	const struct mr_option *option = mr_options_find(tables, name);

	if (option && option->flag)
		return read_flag(place, value, option->flag);
	if (option)
		return mr_option_set(option, place, value) == 0;
	mr_log(MR_LOG_ERROR,
	       "%s %s: unknown key; --help lists the options, whose names go here without their "
	       "dashes, and EAL's go under [eal]",
	       place, value);
	return false;
}

static bool fail(struct reading *reading, const char *why)
{
	mr_log(MR_LOG_ERROR, "%s:%u: %s", reading->path, reading->line, why);
	reading->has_failed = true;
	return false;
}

static int take_key(void *arg, const char *section, const char *name, const char *value)
{
	struct reading *reading = arg;
	char place[PLACE_BYTES];

	if (*section && strcmp(section, "eal") != 0)
		return fail(reading, "this key is in an unknown section; options go at the top, "
				     "and the only section is [eal]");
	if (!*value)
		return fail(reading, "this key has no value; give one, or remove the line");
	/* Text options would take these as part of the value. */
	if (*value == '"' || *value == '\'' || strstr(value, " #") || strstr(value, "\t#"))
		return fail(reading,
			    "write the value without quotes, and start a comment after it with ;");
	value = keep(value);
	if (!value)
		return fail(reading, "no memory for the value; raise the process's limit");
	snprintf(place, sizeof(place), "%s:%u: %s =", reading->path, reading->line, name);
	reading->has_failed = *section ? !take_eal_key(reading->eal, place, name, value)
				       : !take_option(reading->tables, place, name, value);
	return !reading->has_failed;
}

/* Gives inih one whole line. It would cut a long one, and join an indented one to the last. */
static bool read_line(struct reading *reading, char *line, int room)
{
	int c, len = 0;

	reading->line++;
	while ((c = getc(reading->file)) != EOF && c != '\n') {
		if (!c || (len && line[len - 1] == '\r'))
			return fail(reading, "this is not plain text; save the file as UTF-8, with "
					     "LF or CRLF line ends");
		bool is_comment = len && (line[0] == '#' || line[0] == ';');

		if ((!len && (c == ' ' || c == '\t')) || (is_comment && c != '\r'))
			continue;
		if (len == room - 1)
			return fail(reading, "the line is too long; shorten it, or give this "
					     "option on the command line");
		line[len++] = (char)c;
	}
	line[len] = '\0';
	if (ferror(reading->file))
		return fail(reading, strerror(errno));
	return len || c != EOF;
}

static char *next_line(char *line, int room, void *arg)
{
	struct reading *reading = arg;

	return !reading->has_failed && read_line(reading, line, room) ? line : NULL;
}

int mr_config_file_read(const char *path, const struct mr_option *const *tables,
			struct mr_eal_words *eal)
{
	struct reading reading = { path, fopen(path, "re"), .tables = tables, .eal = eal };

	if (!reading.file) {
		mr_log(MR_LOG_ERROR, "--config %s: %s; give a file that this user can read", path,
		       strerror(errno));
		return -EINVAL;
	}

	int bad_line = ini_parse_stream(next_line, &reading, take_key, &reading);

	fclose(reading.file);
	if (bad_line && !reading.has_failed) {
		reading.line = bad_line;
		fail(&reading, "expected `name = value`, `[eal]` or a comment; a flag is "
			       "`name = yes`");
	}
	return reading.has_failed ? -EINVAL : 0;
}
