#include "runtime/option_table.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include <millrace/log.h>

#define MAX_OPTIONS 256
/* getopt_long returns this plus an option's index: past every character. */
#define FIRST_CODE 256
#define HELP_COLUMN 30

struct option_index {
	size_t count;
	const struct mr_option *options[MAX_OPTIONS];
	struct option for_getopt[MAX_OPTIONS + 1];
};

bool mr_parse_number(const char *text, uint32_t min, uint32_t max, uint32_t *number)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || value < min || value > max)
		return false;
	*number = value;
	return true;
}

static int add_to_index(struct option_index *index, const struct mr_option *option)
{
	if (index->count == MAX_OPTIONS) {
		mr_log(MR_LOG_ERROR, "a program may have at most %d options", MAX_OPTIONS);
		return -EINVAL;
	}
	if (!!option->flag + !!option->number + !!option->text + !!option->parse != 1) {
		mr_log(MR_LOG_ERROR, "option --%s must set one of flag, number, text and parse",
		       option->name);
		return -EINVAL;
	}
	for (size_t i = 0; i < index->count; i++) {
		if (strcmp(index->options[i]->name, option->name) == 0) {
			mr_log(MR_LOG_ERROR, "option --%s is defined twice; rename the program's",
			       option->name);
			return -EINVAL;
		}
	}
	index->options[index->count] = option;
	index->for_getopt[index->count] = (struct option){
		.name = option->name,
		.has_arg = option->flag ? no_argument : required_argument,
		.val = FIRST_CODE + (int)index->count,
	};
	index->count++;
	return 0;
}

int mr_option_set(const struct mr_option *option, const char *place, const char *value)
{
	const char *expected = NULL;

	if (option->flag) {
		*option->flag = true;
	} else if (option->text) {
		*option->text = value;
	} else if (option->parse) {
		expected = option->parse(option->arg, value);
	} else if (!mr_parse_number(value, option->min, option->max, option->number)) {
		mr_log(MR_LOG_ERROR, "%s %s: expected a whole number from %u to %u", place, value,
		       option->min, option->max);
		return -EINVAL;
	}
	if (!expected)
		return 0;
	mr_log(MR_LOG_ERROR, "%s %s: expected %s", place, value, expected);
	return -EINVAL;
}

static int apply(const struct mr_option *option, const char *value)
{
	char place[128];

	snprintf(place, sizeof(place), "--%s", option->name);
	return mr_option_set(option, place, value);
}

static int complain(const struct option_index *index, const char *word)
{
	const struct mr_option *option =
		optopt >= FIRST_CODE ? index->options[optopt - FIRST_CODE] : NULL;

	if (!option)
		mr_log(MR_LOG_ERROR,
		       "unknown option %s; --help lists the options, and EAL's go before the --",
		       word);
	else if (option->flag)
		mr_log(MR_LOG_ERROR, "%s: --%s takes no value", word, option->name);
	else
		mr_log(MR_LOG_ERROR, "--%s needs a value: --%s %s", option->name, option->name,
		       option->value_name ? option->value_name : "VALUE");
	return -EINVAL;
}

static int read_words(const struct option_index *index, int argc, char **argv)
{
	int code, word = 1, err = 0;

	optind = 0;
	while (!err && (code = getopt_long(argc, argv, "+:", index->for_getopt, NULL)) != -1) {
		err = code >= FIRST_CODE ? apply(index->options[code - FIRST_CODE], optarg)
					 : complain(index, argv[word]);
		word = optind;
	}
	if (err || optind >= argc)
		return err;
	mr_log(MR_LOG_ERROR, "unexpected argument %s; --help lists the options", argv[optind]);
	return -EINVAL;
}

static int build_index(struct option_index *index, const struct mr_option *const *tables)
{
	int err;

	for (; *tables; tables++)
		for (const struct mr_option *option = *tables; option->name; option++)
			if ((err = add_to_index(index, option)))
				return err;
	return 0;
}

int mr_options_check(const struct mr_option *const *tables)
{
	return build_index(&(struct option_index){ 0 }, tables);
}

int mr_options_parse(const struct mr_option *const *tables, int argc, char **argv)
{
	struct option_index index = { 0 };
	int err = build_index(&index, tables);

	return err ? err : read_words(&index, argc, argv);
}

const struct mr_option *mr_options_find(const struct mr_option *const *tables, const char *name)
{
	for (; *tables; tables++)
		for (const struct mr_option *option = *tables; option->name; option++)
			if (strcmp(option->name, name) == 0)
				return option;
	return NULL;
}

void mr_options_describe(const struct mr_option *table, FILE *out)
{
	for (const struct mr_option *option = table; option->name; option++) {
		int column = fprintf(out, "  --%s %s", option->name,
				     option->value_name ? option->value_name : "");

		if (column >= HELP_COLUMN) {
			fputc('\n', out);
			column = 0;
		}
		fprintf(out, "%*s%s\n", HELP_COLUMN - column, "", option->help ? option->help : "");
	}
}
