/* Rates, from the differences between readings of the stats. */
#include <math.h>
#include <unistd.h>

#include "mrctl.h"

#define CLEAR_SCREEN "\033[H\033[J"

/* One lcore, at both ends of an interval. */
struct interval {
	const json_t *before, *after;
	double seconds;
};

static double rate_of(const struct interval *interval, const char *counter)
{
	return (double)(mr_ctl_number(json_object_get(interval->after, "counters"), counter) -
			mr_ctl_number(json_object_get(interval->before, "counters"), counter)) /
	       interval->seconds;
}

static void set_real(json_t *object, const char *key, double value)
{
	json_object_set_new(object, key, json_real(value));
}

/* Only if the lcore gave both numbers. */
static void set_share(json_t *row, const char *key, const json_t *lcore, const char *part,
		      const char *whole)
{
	if (mr_ctl_number(lcore, whole))
		set_real(row, key,
			 100.0 * (double)mr_ctl_number(lcore, part) /
				 (double)mr_ctl_number(lcore, whole));
}

static void set_microseconds(json_t *row, const char *key, const json_t *lcore, const char *ns_key)
{
	if (json_object_get(lcore, ns_key))
		set_real(row, key, (double)mr_ctl_number(lcore, ns_key) / 1e3);
}

static void set_load(json_t *row, const struct interval *interval)
{
	const json_t *before = interval->before, *after = interval->after;
	json_int_t busy_ns = mr_ctl_number(after, "busy_ns") - mr_ctl_number(before, "busy_ns");
	json_int_t all_ns = mr_ctl_number(after, "time_ns") - mr_ctl_number(before, "time_ns");

	if (json_object_get(before, "busy_ns") && json_object_get(after, "busy_ns") && all_ns > 0)
		set_real(row, "load_percent", 100.0 * (double)busy_ns / (double)all_ns);
	set_microseconds(row, "timer_lateness_us", after, "timer_lateness_ns");
	set_microseconds(row, "longest_callback_us", after, "longest_callback_ns");
}

static json_t *drops_of(const struct interval *interval)
{
	json_t *drops = json_object(), *value;
	const char *name;

	json_object_foreach(json_object_get(interval->after, "counters"), name, value)
		if (mr_ctl_drop_reason(name) && rate_of(interval, name) > 0)
			set_real(drops, mr_ctl_drop_reason(name), rate_of(interval, name));
	return drops;
}

static json_t *row_of(const struct interval *interval)
{
	static const char *const copied[] = {
		"lcore",    "role",	  "answers",	      "flows", "rx_queue",
		"tx_queue", "task_queue", "longest_callback", NULL
	};
	json_t *row = json_object();

	for (const char *const *key = copied; *key; key++)
		json_object_set(row, *key, json_object_get(interval->after, *key));
	set_load(row, interval);
	set_real(row, "rx_pps", rate_of(interval, "rx_frames"));
	set_real(row, "tx_pps", rate_of(interval, "tx_frames"));
	set_real(row, "rx_mbit_s", rate_of(interval, "rx_bytes") * 8e-6);
	set_real(row, "tx_mbit_s", rate_of(interval, "tx_bytes") * 8e-6);
	set_real(row, "new_per_s",
		 rate_of(interval, "tcp_accepted") + rate_of(interval, "tcp_connected"));
	set_real(row, "retransmits_per_s", rate_of(interval, "tcp_retransmits"));
	set_share(row, "pool_percent", interval->after, "buffers_used", "buffers");
	set_share(row, "queued_percent", interval->after, "queued_bytes", "queued_limit_bytes");
	json_object_set_new(row, "drops_per_s", drops_of(interval));
	return row;
}

static json_t *view_of(const json_t *before, json_t *after)
{
	double seconds =
		(double)(mr_ctl_number(after, "time_ns") - mr_ctl_number(before, "time_ns")) / 1e9;
	json_t *view = json_copy(after), *rows = json_array(), *lcore;
	size_t i;

	json_array_foreach(json_object_get(after, "lcores"), i, lcore) {
		const struct interval interval = {
			json_array_get(json_object_get(before, "lcores"), i), lcore, seconds
		};

		json_array_append_new(rows, row_of(&interval));
	}
	json_object_set_new(view, "lcores", rows);
	set_real(view, "seconds", seconds);
	return view;
}

static void print_drops(const json_t *lcores)
{
	static const struct mr_ctl_column columns[] = {
		{ "lcore", "LCORE" }, { "rate", "DROPS/S" }, { "reason", "REASON" }, { 0 }
	};
	json_t *rows = json_array(), *lcore, *rate;
	const char *reason;
	size_t i;

	json_array_foreach(lcores, i, lcore)
		json_object_foreach(json_object_get(lcore, "drops_per_s"), reason, rate)
			json_array_append_new(rows, json_pack("{sOsOss}", "lcore",
							      json_object_get(lcore, "lcore"),
							      "rate", rate, "reason", reason));
	putchar('\n');
	if (json_array_size(rows))
		mr_ctl_print_table(columns, rows);
	else
		puts("No drops.");
	json_decref(rows);
}

static void print_view(const json_t *view)
{
	static const struct mr_ctl_column rates[] = {
		{ "lcore", "LCORE" },
		{ "role", "ROLE" },
		{ "load_percent", "LOAD%" },
		{ "rx_pps", "RX-PPS" },
		{ "rx_mbit_s", "RX-MBIT/S" },
		{ "tx_pps", "TX-PPS" },
		{ "tx_mbit_s", "TX-MBIT/S" },
		{ "flows", "FLOWS" },
		{ "new_per_s", "NEW/S" },
		{ "retransmits_per_s", "RETRANS/S" },
		{ 0 },
	};
	static const struct mr_ctl_column health[] = {
		{ "lcore", "LCORE" },
		{ "answers", "ANSWERS" },
		{ "rx_queue", "RXQ" },
		{ "tx_queue", "TXQ" },
		{ "task_queue", "TASKS" },
		{ "pool_percent", "POOL%" },
		{ "queued_percent", "QUEUED%" },
		{ "timer_lateness_us", "LATE-US" },
		{ "longest_callback_us", "LONGEST-US" },
		{ "longest_callback", "CALLBACK" },
		{ 0 },
	};
	const json_t *lcores = json_object_get(view, "lcores");

	fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "", stdout);
	mr_ctl_print_heading(view);
	mr_ctl_print_table(rates, lcores);
	putchar('\n');
	mr_ctl_print_table(health, lcores);
	print_drops(lcores);
	mr_ctl_print_ports(json_object_get(view, "ports"));
	putchar('\n');
}

int mr_ctl_top(struct mr_ctl *ctl)
{
	double seconds = mr_ctl_positive_option(ctl, "interval", 1);
	double count = mr_ctl_positive_option(ctl, "count", INFINITY);
	/* Callbacks are timed only for as long as somebody asks. */
	json_t *request = json_pack("{so}", "timed_seconds", json_sprintf("%.0f", seconds + 2));
	json_t *before = mr_ctl_ask(ctl, "stats", request);

	for (uint64_t shown = 0; (double)shown < count; shown++) {
		mr_ctl_sleep(seconds);

		json_t *after = mr_ctl_ask(ctl, "stats", request), *view = view_of(before, after);

		if (ctl->json)
			mr_ctl_print_json(view);
		else
			print_view(view);
		mr_ctl_flush();
		json_decref(view);
		json_decref(before);
		before = after;
	}
	json_decref(before);
	json_decref(request);
	return 0;
}
