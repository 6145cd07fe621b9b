#include <string.h>

#include "mrctl.h"

#define MAX_LCORES 128

const char *mr_ctl_drop_reason(const char *counter)
{
	return strncmp(counter, "drop_", strlen("drop_")) == 0 ? counter + strlen("drop_") : NULL;
}

void mr_ctl_print_heading(const json_t *stats)
{
	printf("%s, Millrace %s: %" JSON_INTEGER_FORMAT " of %" JSON_INTEGER_FORMAT
	       " connections%s\n\n",
	       mr_ctl_text(stats, "program"), mr_ctl_text(stats, "version"),
	       mr_ctl_number(stats, "connections"), mr_ctl_number(stats, "max_connections"),
	       json_is_true(json_object_get(stats, "draining")) ? ", DRAINING" : "");
}

void mr_ctl_print_ports(const json_t *ports)
{
	static const struct mr_ctl_column columns[] = {
		{ "name", "PORT" },
		{ "link_up", "LINK" },
		{ "rx_missed", "RX-MISSED" },
		{ "rx_errors", "RX-ERRORS" },
		{ "rx_no_buffer", "RX-NO-BUFFER" },
		{ "tx_errors", "TX-ERRORS" },
		{ 0 },
	};

	putchar('\n');
	mr_ctl_print_table(columns, ports);
}

/* Counters that are zero everywhere are left out. */
static void add_counter(json_t *rows, const char *name, const json_t *lcores,
			const struct mr_ctl_column *lcore_columns)
{
	json_t *row = json_pack("{ss}", "name", name), *lcore;
	json_int_t total = 0;
	size_t i;

	json_array_foreach(lcores, i, lcore) {
		json_t *value = json_object_get(json_object_get(lcore, "counters"), name);

		json_object_set(row, lcore_columns[i].key, value);
		total += json_integer_value(value);
	}
	json_object_set_new(row, "total", json_integer(total));
	if (total)
		json_array_append(rows, row);
	json_decref(row);
}

static void print_counters(const json_t *lcores)
{
	struct mr_ctl_column columns[MAX_LCORES + 3] = { { "name", "COUNTER" },
							 { "total", "TOTAL" } };
	char headings[MAX_LCORES][32];
	json_t *rows = json_array(), *value;
	const char *name;

	if (json_array_size(lcores) > MAX_LCORES)
		mr_ctl_fail("a table holds at most %d lcores; use --json", MAX_LCORES);
	for (size_t i = 0; i < json_array_size(lcores); i++) {
		snprintf(headings[i], sizeof(headings[i]), "LCORE-%" JSON_INTEGER_FORMAT,
			 mr_ctl_number(json_array_get(lcores, i), "lcore"));
		columns[i + 2] = (struct mr_ctl_column){ headings[i], headings[i] };
	}
	json_object_foreach(json_object_get(json_array_get(lcores, 0), "counters"), name, value)
		add_counter(rows, name, lcores, columns + 2);
	putchar('\n');
	mr_ctl_print_table(columns, rows);
	json_decref(rows);
}

int mr_ctl_stats(struct mr_ctl *ctl)
{
	static const struct mr_ctl_column columns[] = {
		{ "lcore", "LCORE" },
		{ "role", "ROLE" },
		{ "answers", "ANSWERS" },
		{ "flows", "FLOWS" },
		{ "half_open", "HALF-OPEN" },
		{ "time_wait", "TIME-WAIT" },
		{ "rx_queue", "RXQ" },
		{ "tx_queue", "TXQ" },
		{ "task_queue", "TASKS" },
		{ "buffers_used", "BUFFERS" },
		{ "buffers", "OF" },
		{ "queued_bytes", "QUEUED-BYTES" },
		{ 0 },
	};
	json_t *stats = mr_ctl_ask(ctl, "stats", NULL);

	if (ctl->json) {
		mr_ctl_print_json(stats);
	} else {
		mr_ctl_print_heading(stats);
		mr_ctl_print_table(columns, json_object_get(stats, "lcores"));
		print_counters(json_object_get(stats, "lcores"));
		mr_ctl_print_ports(json_object_get(stats, "ports"));
	}
	json_decref(stats);
	return 0;
}
