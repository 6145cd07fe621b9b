/* The stats in Prometheus's text format. */
#include <string.h>

#include "mrctl.h"

struct metric {
	const char *key, *name, *help;
};

static const struct metric program_metrics[] = {
	{ "connections", "connections", "Open TCP connections." },
	{ "max_connections", "max_connections", "The size of the connection tables." },
	{ "draining", "draining", "Whether new connections are refused." },
	{ 0 },
};

static const struct metric lcore_metrics[] = {
	{ "answers", "lcore_answers", "Whether the lcore answered this scrape in time." },
	{ "busy_ns", "busy_seconds_total", "Time in turns that did some work." },
	{ "longest_turn_ns", "longest_turn_seconds", "The longest recent turn of the loop." },
	{ "timer_lateness_ns", "timer_lateness_seconds", "The most that a recent timer was late." },
	{ "flows", "flows", "Entries in use in the flow table." },
	{ "flow_capacity", "flow_capacity", "The size of the flow table." },
	{ "half_open", "half_open_connections", "Handshakes under way." },
	{ "time_wait", "time_wait_records", "TIME-WAIT records that have not yet expired." },
	{ "rx_queue", "rx_queue_frames", "Frames waiting in the fullest receive queue." },
	{ "tx_queue", "tx_queue_frames", "Frames waiting for the fullest port." },
	{ "task_queue", "task_queue_tasks", "Tasks waiting for the loop." },
	{ "buffers_used", "buffers_used", "Packet buffers out of the pool." },
	{ "buffers", "buffers", "The size of the pool of packet buffers." },
	{ "queued_bytes", "queued_bytes", "Memory that holds queued data." },
	{ "queued_limit_bytes", "queued_limit_bytes", "The limit of memory for queued data." },
	{ 0 },
};

static const struct metric port_metrics[] = {
	{ "link_up", "port_link_up", "Whether the link is up." },
	{ "rx_missed", "port_rx_missed_total", "Frames that found the receive queue full." },
	{ "rx_errors", "port_rx_errors_total", "Frames received with errors." },
	{ "rx_no_buffer", "port_rx_no_buffer_total", "Times that the driver found no buffer." },
	{ "tx_errors", "port_tx_errors_total", "Frames that could not be sent." },
	{ 0 },
};

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static void declare(const struct metric *metric)
{
	printf("# HELP millrace_%s %s\n# TYPE millrace_%s %s\n", metric->name, metric->help,
	       metric->name, ends_with(metric->name, "_total") ? "counter" : "gauge");
}

static void print_label(const char *name, const json_t *value)
{
	printf("%s=\"", name);
	if (json_is_integer(value))
		printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
	for (const char *c = json_string_value(value); c && *c; c++) {
		if (strchr("\\\"\n", *c))
			putchar('\\');
		putchar(*c == '\n' ? 'n' : *c);
	}
	putchar('"');
}

/* Takes labels, an object. */
static void print_sample(const struct metric *metric, json_t *labels, const json_t *source)
{
	const json_t *value = json_object_get(source, metric->key);
	const char *name, *separator = "{";
	json_t *label;

	if (!value) {
		json_decref(labels);
		return;
	}
	printf("millrace_%s", metric->name);
	json_object_foreach(labels, name, label) {
		fputs(separator, stdout);
		print_label(name, label);
		separator = ",";
	}
	fputs(json_object_size(labels) ? "} " : " ", stdout);
	if (ends_with(metric->key, "_ns"))
		printf("%.9f\n", json_number_value(value) / 1e9);
	else
		printf("%" JSON_INTEGER_FORMAT "\n",
		       json_is_true(value) + json_integer_value(value));
	json_decref(labels);
}

static void print_for_each(const struct metric *metrics, const json_t *items, const char *label,
			   const char *label_key)
{
	json_t *item;
	size_t i;

	for (const struct metric *metric = metrics; metric->key; metric++) {
		declare(metric);
		json_array_foreach(items, i, item)
			print_sample(metric,
				     json_pack("{sO}", label, json_object_get(item, label_key)),
				     item);
	}
}

static void print_counter(const struct metric *metric, const json_t *lcores)
{
	json_t *lcore;
	size_t i;

	json_array_foreach(lcores, i, lcore)
		print_sample(metric,
			     json_pack("{sOss*}", "lcore", json_object_get(lcore, "lcore"),
				       "reason", mr_ctl_drop_reason(metric->key)),
			     json_object_get(lcore, "counters"));
}

static void print_counters(const json_t *lcores)
{
	json_t *counters = json_object_get(json_array_get(lcores, 0), "counters"), *value;
	struct metric drops = { .name = "drops_total", .help = "Frames dropped, by reason." };
	char name[128], help[128];
	const char *key;

	json_object_foreach(counters, key, value) {
		if (mr_ctl_drop_reason(key))
			continue;
		snprintf(name, sizeof(name), "%s_total", key);
		snprintf(help, sizeof(help), "The stack's counter %s.", key);
		declare(&(struct metric){ key, name, help });
		print_counter(&(struct metric){ key, name, help }, lcores);
	}
	declare(&drops);
	json_object_foreach(counters, drops.key, value)
		if (mr_ctl_drop_reason(drops.key))
			print_counter(&drops, lcores);
}

int mr_ctl_metrics(struct mr_ctl *ctl)
{
	static const struct metric info = { "up", "info", "The program, and Millrace's version." };

	if (ctl->json)
		return mr_ctl_stats(ctl);

	json_t *stats = mr_ctl_ask(ctl, "stats", NULL);

	json_object_set_new(stats, info.key, json_true());
	declare(&info);
	print_sample(&info,
		     json_pack("{ssss}", "program", mr_ctl_text(stats, "program"), "version",
			       mr_ctl_text(stats, "version")),
		     stats);
	for (const struct metric *metric = program_metrics; metric->key; metric++) {
		declare(metric);
		print_sample(metric, json_object(), stats);
	}
	print_for_each(lcore_metrics, json_object_get(stats, "lcores"), "lcore", "lcore");
	print_counters(json_object_get(stats, "lcores"));
	print_for_each(port_metrics, json_object_get(stats, "ports"), "port", "name");
	json_decref(stats);
	return 0;
}
