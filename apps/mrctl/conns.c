/* Prints each page as it comes, so that memory does not grow with the number of connections. */
#include <stdlib.h>

#include "mrctl.h"

/* In the order of a row's cells. Negative widths are set to the left. */
static const struct {
	const char *heading;
	int width;
} columns[] = {
	{ "STATE", -12 }, { "LOCAL", -21 }, { "REMOTE", -21 }, { "LCORE", 5 },	 { "RTT-US", 7 },
	{ "RTO-MS", 6 },  { "MSS", 5 },	    { "CWND", 8 },     { "SND-WND", 8 }, { "RCV-WND", 8 },
	{ "UNREAD", 7 },  { "UNACKED", 7 }, { "UNSENT", 7 },   { "RETRANS", 7 }, { "OPTIONS", 0 },
};

#define COLUMN_COUNT (sizeof(columns) / sizeof(*columns))

/* With no row, the headings. */
static void print_line(const json_t *row)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		const json_t *cell = json_array_get(row, i);

		if (json_is_integer(cell))
			printf("%*" JSON_INTEGER_FORMAT, columns[i].width,
			       json_integer_value(cell));
		else
			printf("%*s", columns[i].width,
			       json_is_string(cell) ? json_string_value(cell) : columns[i].heading);
		putchar(i + 1 < COLUMN_COUNT ? ' ' : '\n');
	}
}

static void print_page(const struct mr_ctl *ctl, const json_t *page)
{
	json_t *object = json_object(), *row, *name;
	size_t i, column;

	json_array_foreach(json_object_get(page, "rows"), i, row) {
		if (!ctl->json) {
			print_line(row);
			continue;
		}
		json_array_foreach(json_object_get(page, "columns"), column, name)
			json_object_set(object, json_string_value(name),
					json_array_get(row, column));
		mr_ctl_print_json(object);
	}
	json_decref(object);
	mr_ctl_flush();
}

static void print_cursor(const struct mr_ctl *ctl)
{
	json_t *line = json_pack("{ss}", "next", mr_ctl_option(ctl, "after"));

	if (ctl->json)
		mr_ctl_print_json(line);
	else
		printf("There may be more: --after %s\n", mr_ctl_text(line, "next"));
	json_decref(line);
}

int mr_ctl_conns(struct mr_ctl *ctl)
{
	const char *limit = mr_ctl_option(ctl, "limit");
	uint64_t left = limit ? strtoull(limit, NULL, 10) : UINT32_MAX;
	bool has_more, is_first = true;

	do {
		json_t *page = mr_ctl_ask(ctl, "conns", ctl->options);

		if (is_first && !ctl->json)
			print_line(NULL);
		is_first = false;
		print_page(ctl, page);
		left -= json_array_size(json_object_get(page, "rows"));
		has_more = json_is_string(json_object_get(page, "next"));
		json_object_set(ctl->options, "after", json_object_get(page, "next"));
		json_object_set_new(ctl->options, "limit", json_sprintf("%u", (unsigned)left));
		json_decref(page);
	} while (has_more && left);
	if (has_more)
		print_cursor(ctl);
	return 0;
}
