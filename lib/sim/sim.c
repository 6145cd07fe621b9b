/* The simulation itself: the clock, and the switch between the hosts. */
#include <millrace/sim.h>

#include <millrace/log.h>
#include <millrace/loop.h>

#include "buf/heap.h"
#include "sim/environment.h"
#include "sim/host.h"
#include "sim/trace.h"

#define MAX_HOSTS 1024
/* What a round of turns costs, so that time passes even for loops that are never idle. */
#define ROUND_NS MR_NS_PER_US
#define CLOSING_NS (100 * MR_NS_PER_MS)

struct mr_sim {
	uint64_t now_ns, fingerprint;
	struct mr_random random;
	struct mr_sim_link link;
	struct mr_sim_faults faults;
	struct pcap_dumper *trace;
	mr_sim_capture_fn capture;
	void *capture_arg;
	unsigned host_count;
	struct mr_sim_host *hosts[MAX_HOSTS];
};

static struct mr_sim_host *find_host(const struct mr_sim *sim, const struct mr_net *net)
{
	for (unsigned i = 0; i < sim->host_count; i++)
		if (sim->hosts[i]->net == net)
			return sim->hosts[i];
	return NULL;
}

static void send_frame(struct mr_sim_nic *nic, struct mr_sim_frame *frame)
{
	struct mr_sim_host *host = MR_CONTAINER_OF(nic, struct mr_sim_host, nic);
	struct mr_sim *sim = host->sim;

	sim->fingerprint = mr_sim_hash(sim->fingerprint ^ sim->now_ns, frame->bytes, frame->len);
	frame->sender = host;
	if (sim->capture && !sim->capture(sim->capture_arg, host->net, frame->bytes, frame->len))
		free(frame);
	else
		mr_sim_uplink_send(&host->uplink, frame, sim->now_ns);
}

static void switch_frame(struct mr_sim *sim, struct mr_sim_frame *frame)
{
	const struct rte_ether_addr *to = (const struct rte_ether_addr *)frame->bytes;
	bool to_many = rte_is_multicast_ether_addr(to);

	mr_sim_trace_write(sim->trace, frame, sim->now_ns);
	for (unsigned i = 0; i < sim->host_count; i++) {
		struct mr_sim_host *host = sim->hosts[i];
		struct mr_sim_frame *copy;

		if (host == frame->sender)
			continue;
		if (rte_is_same_ether_addr(to, &host->nic.port.mac)) {
			mr_sim_nic_deliver(&host->nic, frame);
			return;
		}
		if (to_many && (copy = mr_sim_frame_new(frame->bytes, frame->len)))
			mr_sim_nic_deliver(&host->nic, copy);
	}
	free(frame);
}

static bool run_round(struct mr_sim *sim)
{
	struct mr_sim_frame *frame;
	bool worked = false;

	for (unsigned i = 0; i < sim->host_count; i++)
		while ((frame = mr_sim_uplink_take(&sim->hosts[i]->uplink, sim->now_ns)))
			switch_frame(sim, frame);
	for (unsigned i = 0; i < sim->host_count; i++)
		worked |= mr_sim_host_turn(sim->hosts[i], sim->now_ns);
	return worked;
}

static uint64_t next_event_ns(struct mr_sim *sim)
{
	uint64_t next_ns = MR_NEVER;

	for (unsigned i = 0; i < sim->host_count; i++)
		next_ns = RTE_MIN(next_ns, mr_sim_host_next_ns(sim->hosts[i], sim->now_ns));
	return next_ns;
}

int mr_sim_run_until(struct mr_sim *sim, bool (*done)(void *arg), void *arg, uint64_t limit_ns)
{
	/* Deadlines are sums, so the clock stops well short of wrapping. */
	uint64_t end_ns =
		RTE_MIN(mr_deadline_after(sim->now_ns, RTE_MIN(limit_ns, (uint64_t)MR_FOREVER)),
			(uint64_t)MR_FOREVER);

	for (;;) {
		bool worked = run_round(sim);

		if (done && done(arg))
			return 0;
		if (sim->now_ns >= end_ns)
			return -ETIMEDOUT;

		uint64_t next_ns = worked ? 0 : next_event_ns(sim);

		if (next_ns <= sim->now_ns)
			next_ns = sim->now_ns + ROUND_NS;
		sim->now_ns = RTE_MIN(next_ns, end_ns);
	}
}

void mr_sim_run_for(struct mr_sim *sim, uint64_t duration_ns)
{
	mr_sim_run_until(sim, NULL, NULL, duration_ns);
}

int mr_sim_create(struct mr_sim **sim, const struct mr_sim_options *options)
{
	int err = mr_sim_start_environment();
	struct mr_sim *made;

	*sim = NULL;
	if (err)
		return err;
	made = calloc(1, sizeof(*made));
	if (!made) {
		mr_log(MR_LOG_ERROR, "no memory for a simulation; raise the process's limit");
		return -ENOMEM;
	}
	made->now_ns = options->start_ns;
	made->random.state = options->seed;
	made->link = options->link;
	if (options->pcap_path && (err = mr_sim_trace_open(&made->trace, options->pcap_path))) {
		free(made);
		return err;
	}
	mr_heap_begin_audit();
	*sim = made;
	return 0;
}

int mr_sim_add_host(struct mr_sim *sim, const struct mr_sim_host_options *options,
		    struct mr_net **host)
{
	struct mr_sim_host *made = sim->host_count < MAX_HOSTS ? calloc(1, sizeof(*made)) : NULL;
	int err;

	if (!made) {
		mr_log(MR_LOG_ERROR, "no room for simulated host %u; use fewer (at most %d)",
		       sim->host_count, MAX_HOSTS);
		return -ENOMEM;
	}
	made->sim = sim;
	made->random.state = mr_random_next(&sim->random);
	made->nic.send = send_frame;
	mr_sim_uplink_init(&made->uplink, &sim->link, mr_random_next(&sim->random));
	if ((err = mr_sim_host_open(made, sim->host_count, options))) {
		mr_sim_host_close(made, sim->host_count);
		free(made);
		return err;
	}
	made->faults = sim->faults;
	sim->hosts[sim->host_count++] = made;
	*host = made->net;
	/* Sets its loops' clocks. */
	mr_sim_host_turn(made, sim->now_ns);
	return 0;
}

static bool workers_have_ended(void *arg)
{
	const struct mr_sim *sim = arg;

	for (unsigned i = 0; i < sim->host_count; i++) {
		const struct mr_sim_host *host = sim->hosts[i];

		for (unsigned loop = host->loop_count > 1; loop < host->loop_count; loop++)
			if (!mr_loop_is_terminated(host->loops[loop]))
				return false;
	}
	return true;
}

/* As the runtime does: the masters stay until the workers have closed their channels. */
static void end_workers(struct mr_sim *sim)
{
	for (unsigned i = 0; i < sim->host_count; i++) {
		struct mr_sim_host *host = sim->hosts[i];

		for (unsigned loop = host->loop_count > 1; loop < host->loop_count; loop++)
			mr_loop_shutdown_gracefully(host->loops[loop], 0, CLOSING_NS, NULL);
	}
	mr_sim_run_until(sim, workers_have_ended, sim, CLOSING_NS);
}

int mr_sim_destroy(struct mr_sim *sim)
{
	int verdict = 0, err;

	if (!sim)
		return 0;
	end_workers(sim);
	for (unsigned i = 0; i < sim->host_count; i++)
		if ((err = mr_sim_host_close(sim->hosts[i], i)))
			verdict = err;
	for (unsigned i = 0; i < sim->host_count; i++)
		free(sim->hosts[i]);
	if ((err = mr_heap_end_audit()))
		verdict = err;
	err = mr_sim_trace_close(sim->trace);
	free(sim);
	return verdict ? verdict : err;
}

void mr_sim_set_link(struct mr_sim *sim, const struct mr_net *host, const struct mr_sim_link *link)
{
	if (!host)
		sim->link = *link;
	for (unsigned i = 0; i < sim->host_count; i++)
		if (!host || sim->hosts[i]->net == host)
			sim->hosts[i]->uplink.model = *link;
}

void mr_sim_set_faults(struct mr_sim *sim, const struct mr_net *host,
		       const struct mr_sim_faults *faults)
{
	if (!host)
		sim->faults = *faults;
	for (unsigned i = 0; i < sim->host_count; i++)
		if (!host || sim->hosts[i]->net == host)
			sim->hosts[i]->faults = *faults;
}

struct call {
	struct mr_task task;
	void (*fn)(void *arg);
	void *arg;
	bool has_run;
};

static int run_call(struct mr_task *task)
{
	struct call *call = MR_CONTAINER_OF(task, struct call, task);

	call->fn(call->arg);
	call->has_run = true;
	return 0;
}

int mr_sim_call(struct mr_sim *sim, struct mr_loop *loop, void (*fn)(void *arg), void *arg)
{
	struct call call = { .task.run = run_call, .fn = fn, .arg = arg };

	if (mr_loop_current())
		return -EDEADLK;
	if (!loop || !mr_loop_clock(loop))
		return -EINVAL;

	int err = mr_loop_post_urgent(loop, &call.task);

	while (!err && !call.has_run)
		mr_loop_turn(loop, sim->now_ns);
	return err;
}

struct connect_call {
	const struct mr_connect_options *options;
	struct mr_ctx **ctx;
	int result;
};

static void connect_on_worker(void *arg)
{
	struct connect_call *call = arg;

	call->result = mr_connect(call->options, call->ctx);
}

int mr_sim_connect(struct mr_sim *sim, struct mr_net *host,
		   const struct mr_connect_options *options, struct mr_ctx **ctx)
{
	struct mr_sim_host *found = find_host(sim, host);
	struct connect_call call = { options, ctx, 0 };

	if (!found)
		return -EINVAL;

	unsigned worker = found->loop_count - 1 - found->next_worker++ % mr_net_worker_count(host);
	int err = mr_sim_call(sim, found->loops[worker], connect_on_worker, &call);

	return err ? err : call.result;
}

uint64_t mr_sim_now_ns(const struct mr_sim *sim)
{
	return sim->now_ns;
}

uint64_t mr_sim_fingerprint(const struct mr_sim *sim)
{
	return sim->fingerprint;
}

void mr_sim_capture(struct mr_sim *sim, mr_sim_capture_fn capture, void *arg)
{
	sim->capture = capture;
	sim->capture_arg = arg;
}

int mr_sim_inject(struct mr_sim *sim, struct mr_net *host, const void *frame, size_t len)
{
	struct mr_sim_host *found = find_host(sim, host);
	struct mr_sim_frame *copy;

	if (!found)
		return -EINVAL;
	if (len > UINT16_MAX)
		return -EMSGSIZE;
	if (!(copy = mr_sim_frame_new(frame, len)))
		return -ENOMEM;
	mr_sim_trace_write(sim->trace, copy, sim->now_ns);
	return mr_sim_nic_deliver(&found->nic, copy);
}

const uint8_t *mr_sim_mac(const struct mr_sim *sim, const struct mr_net *host)
{
	const struct mr_sim_host *found = find_host(sim, host);

	return found ? found->nic.port.mac.addr_bytes : NULL;
}
