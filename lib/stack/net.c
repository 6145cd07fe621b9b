/* Making and ending a network. */
#include <errno.h>
#include <stdlib.h>

#include <rte_malloc.h>

#include <millrace/log.h>

#include "stack/admission.h"
#include "stack/kernel_tap.h"
#include "stack/mesh.h"
#include "stack/receive.h"
#include "stack/tcp_channel.h"
#include "stack/transmit.h"
#include "stack/udp.h"

#define DEFAULT_BUFFER_BYTES ((size_t)256 << 20)
#define LEAST_DEFAULT_CONNS 256
#define MIB ((size_t)1 << 20)

/* Each use has its own secret, so that what one gives away tells nothing of the others. */
enum use { FOR_IP, FOR_TCP, FOR_FLOW_TABLE };

static void derive(const struct mr_net_setup *setup, enum use use, uint64_t *words, size_t count)
{
	const struct mr_secret secret = { { setup->secret[0], setup->secret[1] } };

	for (size_t i = 0; i < count; i++)
		words[i] = mr_siphash(&secret, (const uint64_t[]){ use, i }, 2);
}

static unsigned owner(void *stack, const struct mr_flow_key *key)
{
	return mr_stack_owner(stack, key);
}

static void pass_frame(void *stack, unsigned loop, struct rte_mbuf *m)
{
	mr_mesh_pass(stack, loop, m);
}

static bool post(void *stack, unsigned loop, const struct mr_ip_note *note)
{
	return mr_mesh_post(stack, loop, note);
}

static bool show_kernel(void *stack, const struct rte_mbuf *m)
{
	return mr_kernel_tap_show(stack, m);
}

static int create_ip(struct mr_stack *stack, const struct mr_net_setup *setup)
{
	struct mr_ip_setup ip = {
		.options = setup->options,
		.port_count = setup->port_count,
		.loop = stack->index,
		.loop_count = setup->loop_count,
		.numa_node = setup->loops[stack->index].numa_node,
		.frames = &stack->frames,
		.counters = &stack->counters,
		.hooks = { stack, owner, pass_frame, post, mr_receive_error, show_kernel },
	};

	for (unsigned i = 0; i < setup->port_count; i++) {
		stack->outlets[i].port = setup->ports[i];
		ip.ports[i] = (struct mr_ip_port){ setup->ports[i]->mac, setup->ports[i]->mtu,
						   &stack->outlets[i].queue };
	}
	derive(setup, FOR_IP, ip.secret, RTE_DIM(ip.secret));
	return mr_ip_create(&stack->ip, &ip);
}

/* A route may change under a flow, so TCP counts only on what all the ports can do. */
static void find_offloads(struct mr_tcp_host *host, const struct mr_net_setup *setup)
{
	host->fills_checksums = true;
	host->tso_most_parts = UINT16_MAX;
	for (unsigned i = 0; i < setup->port_count; i++) {
		const struct mr_port *port = setup->ports[i];

		host->fills_checksums &= port->fills_checksums;
		host->tso_most_parts = RTE_MIN(host->tso_most_parts, port->tso_most_parts);
		host->tso_least_mss = RTE_MAX(host->tso_least_mss, port->tso_least_mss);
	}
	if (!host->fills_checksums)
		host->tso_most_parts = 0;
}

static int create_store(struct mr_stack *stack, const struct mr_net_setup *setup)
{
	const struct mr_net_loop_setup *loop = &setup->loops[stack->index];
	size_t bytes =
		setup->options->buffer_bytes ? setup->options->buffer_bytes : DEFAULT_BUFFER_BYTES;

	if (!mr_stack_is_worker(stack))
		return 0;

	int error = mr_store_init(&stack->store, bytes, loop->numa_node, &stack->frames,
				  loop->keepable_mbufs);

	if (error)
		mr_log(MR_LOG_ERROR,
		       "cannot reserve %zu MiB for lcore %u's queued data; lower --buffer-mb (at "
		       "most %zu)",
		       bytes / MIB, loop->lcore, MR_STORE_MAX_BYTES / MIB);
	return error;
}

static int out_of_memory(unsigned lcore)
{
	mr_log(MR_LOG_ERROR,
	       "no DPDK memory is left for lcore %u; reserve more hugepages, raise -m, or use "
	       "fewer lcores",
	       lcore);
	return -ENOMEM;
}

static int create_stack(struct mr_net *net, const struct mr_net_setup *setup, unsigned index)
{
	const struct mr_net_loop_setup *loop = &setup->loops[index];
	struct mr_stack *stack = rte_zmalloc_socket(
		"stack", sizeof(*stack) + setup->port_count * sizeof(struct mr_outlet),
		RTE_CACHE_LINE_SIZE, loop->numa_node);

	net->stacks[index] = stack;
	if (!stack)
		return out_of_memory(loop->lcore);
	stack->net = net;
	stack->index = index;
	stack->loop_count = setup->loop_count;
	stack->port_count = setup->port_count;
	stack->lcore = loop->lcore;
	stack->outlets = (struct mr_outlet *)(stack + 1);
	mr_frames_init(&stack->frames, loop->pool);
	mr_list_init(&stack->bound_udp);
	mr_channels_init(&stack->channels, &stack->frames);
	stack->channels.master = &net->stacks[MR_MASTER]->channels;
	stack->channels.spare_blocks = &stack->spare_blocks;
	mr_stack_init_io(stack);
	mr_tcp_channel_init_transport(stack);
	mr_udp_init_transport(stack);

	int error = create_ip(stack, setup);

	if (error)
		return error;
	stack->tcp.ip = stack->ip;
	stack->tcp.frames = &stack->frames;
	stack->tcp.store = &stack->store;
	stack->tcp.counters = &stack->counters;
	find_offloads(&stack->tcp, setup);
	derive(setup, FOR_TCP, stack->tcp.secret.words, RTE_DIM(stack->tcp.secret.words));
	if (mr_admission_create(stack, loop->numa_node) < 0 ||
	    (setup->loop_count > 1 && mr_mesh_create(stack, loop->numa_node) < 0))
		return out_of_memory(loop->lcore);
	return create_store(stack, setup);
}

/* The hash does not share flows out exactly, so each worker has room for more than its part. */
static uint32_t capacity_of(const struct mr_stack *stack, uint32_t max_conns)
{
	uint64_t part = max_conns / mr_net_worker_count(stack->net);

	return mr_stack_is_worker(stack) ? RTE_MIN(part + part / 8 + 512, (uint64_t)max_conns) : 0;
}

static int try_tables(struct mr_net *net, const struct mr_net_setup *setup)
{
	uint64_t secret[4];

	derive(setup, FOR_FLOW_TABLE, secret, RTE_DIM(secret));
	for (unsigned i = 0; i < net->loop_count; i++) {
		struct mr_stack *stack = net->stacks[i];

		if (mr_flows_init(&stack->flows, capacity_of(stack, net->max_conns),
				  setup->loops[i].numa_node, secret) == 0)
			continue;
		while (i-- > 0)
			mr_flows_destroy(&net->stacks[i]->flows);
		return -ENOMEM;
	}
	return 0;
}

static int create_tables(struct mr_net *net, const struct mr_net_setup *setup)
{
	uint32_t asked = setup->options->max_conns;
	const struct mr_stack *worker = net->stacks[net->loop_count - 1];

	net->max_conns = asked ? asked : MR_DEFAULT_MAX_CONNS;
	if (capacity_of(worker, net->max_conns) > MR_MAX_CONNS_PER_WORKER) {
		mr_log(MR_LOG_ERROR,
		       "--max-conns %u is more than %u for each worker; lower it, or use more "
		       "lcores",
		       asked, MR_MAX_CONNS_PER_WORKER);
		return -EINVAL;
	}
	while (try_tables(net, setup) < 0) {
		if (asked || net->max_conns == LEAST_DEFAULT_CONNS) {
			mr_log(MR_LOG_ERROR,
			       "tables for %u connections need %zu MiB more DPDK memory; reserve "
			       "more hugepages, raise -m, or lower --max-conns",
			       net->max_conns,
			       mr_flows_bytes(capacity_of(worker, net->max_conns)) *
					       mr_net_worker_count(net) / MIB +
				       1);
			return -ENOMEM;
		}
		net->max_conns /= 2;
	}
	if (!asked && net->max_conns < MR_DEFAULT_MAX_CONNS)
		mr_log(MR_LOG_WARNING,
		       "memory is short: the tables hold %u connections instead of %u; reserve "
		       "more hugepages or raise -m",
		       net->max_conns, MR_DEFAULT_MAX_CONNS);
	return 0;
}

int mr_net_create(struct mr_net **created, const struct mr_net_setup *setup)
{
	if (!setup->loop_count || setup->loop_count > MR_MAX_LOOPS || !setup->port_count ||
	    setup->port_count > MR_MAX_PORTS) {
		mr_log(MR_LOG_ERROR, "a network has 1 to %d loops and 1 to %d ports, not %u and %u",
		       MR_MAX_LOOPS, MR_MAX_PORTS, setup->loop_count, setup->port_count);
		return -EINVAL;
	}

	struct mr_net *net = calloc(1, sizeof(*net));

	if (!net)
		return -ENOMEM;
	net->steering = setup->steering;
	net->loop_count = setup->loop_count;
	net->log_flows = setup->options->log_flows;
	net->tcp = setup->options->tcp;
	pthread_mutex_init(&net->listeners_lock, NULL);
	mr_list_init(&net->all_listeners);

	int error = mr_tcp_complete_options(&net->tcp, NULL);

	for (unsigned i = 0; !error && i < net->loop_count; i++)
		error = create_stack(net, setup, i);
	if (!error)
		error = create_tables(net, setup);
	if (error)
		mr_net_destroy(net);
	else
		*created = net;
	return error;
}

static int destroy_stack(struct mr_stack *stack)
{
	mr_transmit_discard(stack);
	mr_mesh_destroy(stack);
	mr_admission_destroy(stack);
	if (stack->ip)
		mr_ip_destroy(stack->ip);
	mr_flows_destroy(&stack->flows);
	mr_spare_blocks_free(&stack->spare_blocks);
	mr_frames_return_spares(&stack->frames);

	int error = mr_store_destroy(&stack->store);

	if (error)
		mr_log(MR_LOG_ERROR, "lcore %u leaked memory for queued data", stack->lcore);
	rte_free(stack);
	return error;
}

int mr_net_destroy(struct mr_net *net)
{
	int error = 0;

	for (unsigned i = 0; i < net->loop_count && net->stacks[i]; i++)
		if (destroy_stack(net->stacks[i]) < 0)
			error = -EBUSY;
	mr_kernel_tap_close(net);
	mr_listeners_destroy(net);
	pthread_mutex_destroy(&net->listeners_lock);
	free(net);
	return error;
}

struct mr_loop_io *mr_net_io(struct mr_net *net, unsigned index)
{
	return &net->stacks[index]->io;
}

void mr_net_attach(struct mr_net *net, unsigned index, struct mr_loop *loop)
{
	net->stacks[index]->channels.loop = loop;
}

void mr_net_stop_accepting(struct mr_net *net)
{
	net->is_refusing = true;
}

uint64_t mr_net_open_conns(const struct mr_net *net)
{
	uint64_t open = 0;

	for (unsigned i = 0; i < net->loop_count; i++) {
		const uint64_t *values = net->stacks[i]->counters.values;

		/* Closes first, so that one which happens meanwhile cannot make the sum negative.
		 */
		open -= __atomic_load_n(&values[MR_TCP_CLOSED], __ATOMIC_ACQUIRE);
		open += __atomic_load_n(&values[MR_TCP_ACCEPTED], __ATOMIC_RELAXED) +
			__atomic_load_n(&values[MR_TCP_CONNECTED], __ATOMIC_RELAXED);
	}
	return open;
}

unsigned mr_net_loop_count(const struct mr_net *net)
{
	return net->loop_count;
}

unsigned mr_net_worker_count(const struct mr_net *net)
{
	return net->loop_count > 1 ? net->loop_count - 1 : 1;
}

struct mr_loop *mr_net_loop(const struct mr_net *net, unsigned index)
{
	return index < net->loop_count ? net->stacks[index]->channels.loop : NULL;
}

void mr_net_read_counters(const struct mr_net *net, unsigned index, struct mr_counters *counters)
{
	for (unsigned i = 0; i < MR_COUNTER_COUNT; i++)
		counters->values[i] =
			__atomic_load_n(&net->stacks[index]->counters.values[i], __ATOMIC_RELAXED);
}
