#include <ctype.h>
#include <string.h>

#include "mrctl.h"

#define MAX_COLUMNS 160
#define CELL_BYTES 256

void mr_ctl_print_json(const json_t *json)
{
	json_dumpf(json, stdout, JSON_COMPACT | JSON_REAL_PRECISION(9));
	putchar('\n');
}

static const char *format_cell(const json_t *value, char text[CELL_BYTES])
{
	if (json_is_integer(value))
		snprintf(text, CELL_BYTES, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else if (json_is_real(value))
		snprintf(text, CELL_BYTES, "%.1f", json_real_value(value));
	else if (json_is_boolean(value))
		snprintf(text, CELL_BYTES, "%s", json_is_true(value) ? "yes" : "no");
	else
		snprintf(text, CELL_BYTES, "%s",
			 json_is_string(value) ? json_string_value(value) : "-");
	for (char *c = text; *c; c++)
		if (iscntrl((unsigned char)*c))
			*c = '?';
	return text;
}

/* As printf takes it: negative for text, which is set to the left. */
static int width_of(const struct mr_ctl_column *column, const json_t *rows)
{
	size_t width = strlen(column->heading);
	bool has_numbers = false;
	char text[CELL_BYTES];

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *value = json_object_get(json_array_get(rows, i), column->key);
		size_t len = strlen(format_cell(value, text));

		width = len > width ? len : width;
		has_numbers |= json_is_number(value);
	}
	return has_numbers ? (int)width : -(int)width;
}

static void print_cell(const char *text, int width, bool is_last)
{
	printf("%*s%s", is_last && width < 0 ? 0 : width, text, is_last ? "\n" : "  ");
}

void mr_ctl_print_table(const struct mr_ctl_column *columns, const json_t *rows)
{
	int widths[MAX_COLUMNS], count = 0;
	char text[CELL_BYTES];

	for (; count < MAX_COLUMNS && columns[count].key; count++)
		widths[count] = width_of(&columns[count], rows);
	for (int i = 0; i < count; i++)
		print_cell(columns[i].heading, widths[i], i + 1 == count);
	for (size_t row = 0; row < json_array_size(rows); row++)
		for (int i = 0; i < count; i++)
			print_cell(format_cell(json_object_get(json_array_get(rows, row),
							       columns[i].key),
					       text),
				   widths[i], i + 1 == count);
}
