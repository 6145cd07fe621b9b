/* What `mrctl stats`, `top` and `metrics` show. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#include "exec/load.h"
#include "runtime/control.h"
#include "runtime/report.h"
#include "stack/inspect.h"

#define MOST_TIMED_SECONDS 3602

struct loop_reading {
	const struct mr_host *host;
	const struct mr_stack *stack;
	struct mr_stack_gauges gauges;
	int rx_waiting; /* negative if no driver can tell */
	uint32_t timed_seconds;
	uint64_t now_ns, busy_ns;
	struct mr_peaks peaks;
};

struct port_readings {
	const struct mr_host *host;
	struct rte_eth_stats stats[MR_MAX_PORTS];
	bool link_is_up[MR_MAX_PORTS];
};

static void set_number(json_t *object, const char *name, uint64_t value)
{
	json_object_set_new(object, name, json_integer((json_int_t)value));
}

static void read_loop(void *arg)
{
	struct loop_reading *reading = arg;
	const struct mr_stack *stack = reading->stack;
	struct mr_load *load = mr_loop_load(mr_loop_current());

	reading->now_ns = load->turn_began_ns;
	reading->busy_ns = mr_gauge_get(&load->busy_ns);
	reading->peaks = mr_load_peaks(load, reading->now_ns);
	if (reading->timed_seconds)
		mr_load_time_callbacks(load,
				       reading->now_ns + reading->timed_seconds * MR_NS_PER_SEC);
	reading->gauges = mr_stack_gauges(stack);
	for (unsigned i = 0; i < stack->port_count; i++) {
		const struct mr_ethdev *dev = &reading->host->ports[i];

		if (stack->index < dev->port.queue_count && !dev->queues[stack->index].is_paused)
			reading->rx_waiting = RTE_MAX(
				reading->rx_waiting, rte_eth_rx_queue_count(dev->id, stack->index));
	}
}

/* Most functions are not exported, so they are given as addr2line takes them. */
static json_t *name_of(const void *function)
{
	struct link_map *object;
	char name[256];
	Dl_info info;

	if (!function)
		return json_string("I/O and handlers");
	if (!dladdr1(function, &info, (void **)&object, RTLD_DL_LINKMAP))
		return json_sprintf("%p", function);
	if (info.dli_saddr == function)
		return mr_control_text(info.dli_sname);
	snprintf(name, sizeof(name), "%s+%#tx", basename(info.dli_fname),
		 (ptrdiff_t)((uintptr_t)function - object->l_addr));
	return mr_control_text(name);
}

static void add_load(json_t *json, const struct loop_reading *reading)
{
	set_number(json, "time_ns", reading->now_ns);
	set_number(json, "busy_ns", reading->busy_ns);
	set_number(json, "longest_turn_ns", reading->peaks.turn_ns);
	set_number(json, "timer_lateness_ns", reading->peaks.timer_lateness_ns);
	if (!reading->peaks.callback_ns)
		return;
	set_number(json, "longest_callback_ns", reading->peaks.callback_ns);
	json_object_set_new(json, "longest_callback", name_of(reading->peaks.callback));
}

static void add_gauges(json_t *json, const struct loop_reading *reading)
{
	const struct mr_stack_gauges *gauges = &reading->gauges;

	set_number(json, "flows", gauges->flows);
	set_number(json, "flow_capacity", gauges->flow_capacity);
	set_number(json, "half_open", gauges->half_open);
	set_number(json, "time_wait", gauges->time_wait);
	if (reading->rx_waiting >= 0)
		set_number(json, "rx_queue", reading->rx_waiting);
	set_number(json, "tx_queue", gauges->tx_waiting);
	set_number(json, "queued_bytes", gauges->queued_bytes);
	set_number(json, "queued_limit_bytes", gauges->queued_limit_bytes);
}

static json_t *describe_counters(const struct mr_net *net, unsigned index)
{
	json_t *json = json_object();
	struct mr_counters counters;

	mr_net_read_counters(net, index, &counters);
	for (unsigned i = 0; i < MR_COUNTER_COUNT; i++)
		set_number(json, mr_counter_name(i), counters.values[i]);
	return json;
}

/* A loop that is stuck is when these matter most, so what needs no call is given anyway. */
static json_t *describe_loop(const struct mr_host *host, unsigned index, int64_t patience_ns,
			     uint32_t timed_seconds)
{
	const struct mr_net *net = host->net;
	struct loop_reading reading = { host, net->stacks[index], .rx_waiting = -1,
					.timed_seconds = timed_seconds };
	size_t tasks = mr_loop_pending_tasks(mr_net_loop(net, index));
	bool answers = mr_control_call(net, index, read_loop, &reading, patience_ns) == 0;
	json_t *json = json_pack("{sisssb}", "lcore", reading.stack->lcore, "role",
				 mr_report_role(index, net->loop_count), "answers", answers);

	if (answers) {
		add_load(json, &reading);
		add_gauges(json, &reading);
	}
	set_number(json, "task_queue", tasks);
	set_number(json, "buffers_used", rte_mempool_in_use_count(host->pools[index]));
	set_number(json, "buffers", host->pools[index]->size);
	json_object_set_new(json, "counters", describe_counters(net, index));
	return json;
}

/* On the master, because a driver's control calls must not overlap. */
static void read_ports(void *arg)
{
	struct port_readings *readings = arg;

	for (unsigned i = 0; i < readings->host->port_count; i++) {
		const struct mr_ethdev *dev = &readings->host->ports[i];

		if (!dev->started || rte_eth_stats_get(dev->id, &readings->stats[i]))
			readings->stats[i] = (struct rte_eth_stats){ 0 };
		readings->link_is_up[i] = dev->started && (dev->links_up & 1);
	}
}

static json_t *describe_ports(const struct mr_host *host, int64_t patience_ns)
{
	struct port_readings readings = { .host = host };
	json_t *ports = json_array();

	if (mr_control_call(host->net, MR_MASTER, read_ports, &readings, patience_ns))
		return ports;
	for (unsigned i = 0; i < host->port_count; i++) {
		const struct rte_eth_stats *stats = &readings.stats[i];
		json_t *port = json_pack("{sosb}", "name", mr_control_text(host->ports[i].name),
					 "link_up", readings.link_is_up[i]);

		set_number(port, "rx_missed", stats->imissed);
		set_number(port, "rx_errors", stats->ierrors);
		set_number(port, "rx_no_buffer", stats->rx_nombuf);
		set_number(port, "tx_errors", stats->oerrors);
		json_array_append_new(ports, port);
	}
	return ports;
}

json_t *mr_control_stats(const struct mr_host *host, const json_t *request)
{
	const struct mr_net *net = host->net;
	/* Even with every loop stuck, the reply comes before a scraper gives up. */
	int64_t patience_ns = 2 * MR_CONTROL_PATIENCE_NS / (net->loop_count + 1);
	uint32_t timed_seconds = 0;

	if (!mr_control_number(request, "timed_seconds", 0, MOST_TIMED_SECONDS, &timed_seconds))
		return mr_control_error("the interval must be under an hour");

	json_t *lcores = json_array();

	for (unsigned i = 0; i < net->loop_count; i++)
		json_array_append_new(lcores, describe_loop(host, i, patience_ns, timed_seconds));

	json_t *json =
		json_pack("{sosssb}", "program", mr_control_text(program_invocation_short_name),
			  "version", MR_VERSION, "draining", (int)net->is_refusing);

	set_number(json, "time_ns", mr_clock_now_ns(NULL));
	set_number(json, "connections", mr_net_open_conns(net));
	set_number(json, "max_connections", net->max_conns);
	json_object_set_new(json, "lcores", lcores);
	json_object_set_new(json, "ports", describe_ports(host, patience_ns));
	return json;
}
