#include <millrace/runtime.h>

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <millrace/group.h>
#include <millrace/log.h>

#include "runtime/control.h"
#include "runtime/eal.h"
#include "runtime/host.h"
#include "runtime/idle.h"
#include "runtime/port_watch.h"
#include "runtime/report.h"
#include "runtime/settings.h"
#include "runtime/signals.h"

#define TICK_NS (10 * MR_NS_PER_MS)
#define QUIET_NS (20 * MR_NS_PER_MS)
/* For peers to take what was written to them. */
#define CLOSING_NS (3 * MR_NS_PER_SEC)

enum phase { SERVING, DRAINING, CLOSING };

struct mr_runtime {
	struct mr_settings settings;
	struct mr_host_setup setup;
	struct mr_host host;
	struct mr_loop *loops[MR_MAX_LOOPS];
	struct mr_idler idlers[MR_MAX_LOOPS];
	unsigned loop_count;
	struct mr_group *workers;
	FILE *out;
	atomic_bool stop_asked;

	/* The master's. */
	struct mr_task first_task;
	struct mr_timer tick;
	enum phase phase;
	uint64_t drain_end_ns;
	struct mr_rates rates;
	struct mr_port_watch port_watch;
};

static int choose_lcores(struct mr_host_setup *setup)
{
	unsigned lcore;

	if (rte_lcore_count() > MR_MAX_LOOPS) {
		mr_log(MR_LOG_ERROR, "%u lcores are too many; choose at most %d with -l",
		       rte_lcore_count(), MR_MAX_LOOPS);
		return -EINVAL;
	}
	setup->lcores[setup->loop_count++] = rte_get_main_lcore();
	RTE_LCORE_FOREACH_WORKER(lcore)
		setup->lcores[setup->loop_count++] = lcore;
	return 0;
}

/* Only ports that have an address are used. */
static int choose_ports(struct mr_host_setup *setup, struct mr_settings *settings)
{
	for (size_t i = 0; i < settings->net.address_count; i++) {
		const char *name = settings->devices[i];
		unsigned index = 0;
		uint16_t id;
		int err = mr_ethdev_find(*name ? name : NULL, &id);

		if (err)
			return err;
		while (index < setup->port_count && setup->port_ids[index] != id)
			index++;
		if (index == MR_MAX_PORTS) {
			mr_log(MR_LOG_ERROR, "dev=%s is one port too many; use at most %d", name,
			       MR_MAX_PORTS);
			return -EINVAL;
		}
		if (index == setup->port_count)
			setup->port_ids[setup->port_count++] = id;
		settings->addresses[i].port = index;
	}
	return 0;
}

static int create_loop(struct mr_runtime *runtime, unsigned index)
{
	unsigned lcore = runtime->setup.lcores[index];
	char name[16];
	struct mr_loop_options options = {
		.name = name,
		.io = mr_net_io(runtime->host.net, index),
		.placement = index == MR_MASTER ? MR_LOOP_ON_CALLER : MR_LOOP_ON_LCORE,
		.lcore = lcore,
		.has_numa_node = true,
		.numa_node = rte_lcore_to_socket_id(lcore),
		.yield_when_idle = mr_lcore_shares_cpu(lcore),
	};

	if (runtime->settings.sleeps) {
		mr_idler_init(&runtime->idlers[index], &runtime->host, index);
		options.strategy = mr_idler_select;
		options.arg = &runtime->idlers[index];
	}
	snprintf(name, sizeof(name), index == MR_MASTER ? "master" : "worker-%u", lcore);

	int err = mr_loop_create(&runtime->loops[index], &options);

	if (err)
		return err;
	runtime->loop_count++;
	mr_net_attach(runtime->host.net, index, runtime->loops[index]);
	return 0;
}

static int start_loops(struct mr_runtime *runtime)
{
	unsigned count = runtime->setup.loop_count, first_worker = count > 1;
	int err;

	for (unsigned i = 0; i < count; i++)
		if ((err = create_loop(runtime, i)))
			return err;
	err = mr_group_create_from(&runtime->workers, runtime->loops + first_worker,
				   count - first_worker);
	for (unsigned i = 1; i < count && !err; i++)
		err = mr_loop_start(runtime->loops[i]);
	if (err)
		mr_log(MR_LOG_ERROR, "cannot start the workers: %s", rte_strerror(-err));
	return err;
}

static int open_network(struct mr_runtime *runtime)
{
	struct mr_host_setup *setup = &runtime->setup;
	int err;

	setup->options = &runtime->settings.net;
	setup->device = (struct mr_ethdev_options){
		.mtu = runtime->settings.mtu,
		.rx_ring = runtime->settings.rx_ring,
		.tx_ring = runtime->settings.tx_ring,
		.no_offloads = runtime->settings.no_offloads,
		.rx_interrupts = runtime->settings.sleeps,
	};
	setup->kernel_tap = runtime->settings.kernel_tap;
	setup->kernel_tap_rate = runtime->settings.kernel_tap_rate;
	if ((err = choose_lcores(setup)) || (err = choose_ports(setup, &runtime->settings)) ||
	    (err = mr_host_open(&runtime->host, setup)))
		return err;
	mr_port_watch_init(&runtime->port_watch, &runtime->host);
	return start_loops(runtime);
}

static int start_eal(struct mr_runtime *runtime, const struct mr_runtime_options *options)
{
	int err = options->check ? options->check(options->arg) : 0;

	if (err)
		return err;
	mr_signals_catch();
	if ((err = mr_eal_start(runtime->settings.eal.count, runtime->settings.eal.words)))
		mr_signals_restore();
	return err;
}

int mr_runtime_create(struct mr_runtime **runtime, int argc, char **argv,
		      const struct mr_runtime_options *options)
{
	static const struct mr_runtime_options defaults;
	struct mr_runtime *made = aligned_alloc(_Alignof(struct mr_runtime), sizeof(*made));
	int err;

	*runtime = NULL;
	if (!made) {
		mr_log(MR_LOG_ERROR, "no memory to start with; raise the process's limit");
		return -ENOMEM;
	}
	memset(made, 0, sizeof(*made));
	made->out = stdout;
	if (!options)
		options = &defaults;
	if ((err = mr_settings_read(&made->settings, argc, argv, options)) ||
	    made->settings.answered || (err = start_eal(made, options))) {
		free(made);
		return err;
	}
	if ((err = open_network(made))) {
		mr_runtime_destroy(made);
		return err;
	}
	*runtime = made;
	return 0;
}

static void advance_shutdown(struct mr_runtime *runtime, uint64_t now_ns)
{
	struct mr_loop *master = runtime->loops[MR_MASTER];
	unsigned signals = mr_signals_count();

	if (runtime->phase == SERVING && (signals || atomic_load(&runtime->stop_asked))) {
		mr_control_refuse_for_good(runtime->host.net);
		runtime->drain_end_ns = now_ns + runtime->settings.drain_seconds * MR_NS_PER_SEC;
		runtime->phase = DRAINING;
	}
	if (runtime->phase == DRAINING &&
	    (now_ns >= runtime->drain_end_ns || !mr_net_open_conns(runtime->host.net))) {
		mr_group_shutdown_gracefully(runtime->workers, QUIET_NS, CLOSING_NS, NULL);
		runtime->phase = CLOSING;
	}
	if (signals > 1)
		mr_group_shutdown(runtime->workers);
	/* The master goes last: the workers' final frames may pass through it. */
	if (mr_group_is_terminated(runtime->workers))
		mr_loop_shutdown_gracefully(master, 0, signals > 1 ? 0 : CLOSING_NS, NULL);
}

static int tick(struct mr_task *task)
{
	struct mr_runtime *runtime = MR_CONTAINER_OF(task, struct mr_runtime, tick.task);
	struct mr_loop *master = runtime->loops[MR_MASTER];
	uint64_t now_ns = mr_loop_now_ns(master);

	mr_port_watch_tick(&runtime->port_watch, now_ns);
	if (runtime->settings.stats && now_ns >= runtime->rates.at_ns + MR_NS_PER_SEC)
		mr_report_rates(runtime->out, runtime->host.net, &runtime->rates, now_ns);
	advance_shutdown(runtime, now_ns);
	return mr_loop_is_shutdown(master) ? 0 : mr_timer_start(master, &runtime->tick, TICK_NS);
}

static int begin_serving(struct mr_task *task)
{
	struct mr_runtime *runtime = MR_CONTAINER_OF(task, struct mr_runtime, first_task);

	mr_control_start(&runtime->host);
	mr_report_ready(runtime->out, &runtime->host, &runtime->setup, runtime->settings.port);
	runtime->rates.at_ns = mr_loop_now_ns(runtime->loops[MR_MASTER]);
	runtime->tick = (struct mr_timer){ .task.run = tick, .survives_shutdown = true };
	return tick(&runtime->tick.task);
}

/* A loop may post to the others until it has terminated, so none is freed before then. */
static void end_loops(struct mr_runtime *runtime)
{
	for (unsigned i = 1; i < runtime->loop_count; i++)
		mr_loop_shutdown(runtime->loops[i]);
	for (unsigned i = 1; i < runtime->loop_count; i++)
		mr_loop_await_termination(runtime->loops[i], MR_FOREVER);
}

static void destroy_loops(struct mr_runtime *runtime)
{
	if (runtime->workers)
		mr_group_destroy(runtime->workers);
	for (unsigned i = 0; i < runtime->loop_count; i++)
		mr_loop_destroy(runtime->loops[i]);
}

static int finish(struct mr_runtime *runtime, bool report)
{
	mr_control_stop();
	end_loops(runtime);
	if (report)
		mr_report_counters(runtime->out, runtime->host.net, runtime->setup.lcores);
	destroy_loops(runtime);

	int err = mr_host_close(&runtime->host);
	struct mr_buffer_census census = mr_host_free(&runtime->host);

	if (report)
		mr_report_buffers(runtime->out, census);
	rte_eal_cleanup();
	mr_signals_restore();
	free(runtime);
	return census.missing ? -EBUSY : err;
}

int mr_runtime_run(struct mr_runtime *runtime)
{
	struct mr_loop *master = runtime->loops[MR_MASTER];
	int err;

	runtime->first_task.run = begin_serving;
	if ((err = mr_loop_post_urgent(master, &runtime->first_task)) ||
	    (err = mr_loop_run(master)))
		mr_log(MR_LOG_ERROR, "cannot run the master loop: %s", rte_strerror(-err));

	int leak = finish(runtime, true);

	return err ? err : leak;
}

void mr_runtime_destroy(struct mr_runtime *runtime)
{
	if (runtime)
		finish(runtime, false);
}

void mr_runtime_print_to(struct mr_runtime *runtime, FILE *out)
{
	runtime->out = out;
}

void mr_runtime_stop(struct mr_runtime *runtime)
{
	atomic_store(&runtime->stop_asked, true);
}

struct mr_net *mr_runtime_net(const struct mr_runtime *runtime)
{
	return runtime->host.net;
}

struct mr_group *mr_runtime_workers(const struct mr_runtime *runtime)
{
	return runtime->workers;
}

struct mr_listen_options mr_runtime_listen_options(const struct mr_runtime *runtime,
						   enum mr_protocol protocol)
{
	return (struct mr_listen_options){
		.protocol = protocol,
		.local.port = runtime->settings.port,
		.admit_on_worker = runtime->settings.admit_on_worker,
	};
}
