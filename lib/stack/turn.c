/* A loop's I/O phase, and its part in shutdown. No step does unbounded work in one turn. */
#include <errno.h>

#include "stack/accept.h"
#include "stack/admission.h"
#include "stack/kernel_tap.h"
#include "stack/mesh.h"
#include "stack/receive.h"
#include "stack/tcp_channel.h"
#include "stack/transmit.h"

#define TIMERS_PER_TURN 64
#define CLOSES_PER_TURN 64
#define SETTLES_PER_TURN 256
#define BURSTS_SENT_PER_TURN 8

static struct mr_stack *stack_of_io(struct mr_loop_io *io)
{
	return MR_CONTAINER_OF(io, struct mr_stack, io);
}

static unsigned receive(struct mr_stack *stack, unsigned port_index)
{
	struct mr_port *port = stack->outlets[port_index].port;
	struct rte_mbuf *frames[MR_BURST];
	uint64_t bytes = 0;

	if (unlikely(stack->index >= port->queue_count))
		return 0;

	unsigned count = port->receive(port, stack->index, frames, MR_BURST);

	if (!count)
		return 0;
	for (unsigned i = 0; i < count; i++) {
		rte_prefetch0(rte_pktmbuf_mtod(frames[i], void *));
		frames[i]->port = port_index;
		bytes += frames[i]->pkt_len;
	}
	mr_count_by(&stack->counters, MR_RX_FRAMES, count);
	mr_count_by(&stack->counters, MR_RX_BYTES, bytes);
	mr_receive_burst(stack, frames, count);
	return count;
}

static __rte_noinline unsigned run_timers(struct mr_stack *stack)
{
	unsigned count = 0;

	/* Meanwhile the wheel stays behind, which brings us back. */
	if (mr_flows_expire_waits(&stack->flows, stack->tcp.now_ms, 4 * TIMERS_PER_TURN))
		return 1;
	for (; count < TIMERS_PER_TURN; count++) {
		struct mr_wheel_entry *entry = mr_wheel_take(&stack->tcp.wheel);

		if (!entry)
			break;

		struct mr_conn *conn = MR_CONTAINER_OF(entry, struct mr_conn, tcb.visit);

		mr_tcp_run_timers(&stack->tcp, &conn->tcb);
		mr_pipeline_mark(&conn->pipeline);
	}
	return count;
}

static void abort_conn(struct mr_stack *stack, struct mr_conn *conn)
{
	conn->pipeline.flags |= MR_PIPELINE_CLOSING;
	if (conn->pipeline.transport == &stack->tcp_transport)
		mr_tcp_abort(&stack->tcp, &conn->tcb, ESHUTDOWN);
	mr_pipeline_mark(&conn->pipeline);
}

static __rte_noinline unsigned close_some(struct mr_stack *stack)
{
	unsigned count = 0;

	for (; count < CLOSES_PER_TURN && stack->closed_up_to < stack->flows.touched; count++) {
		struct mr_conn *conn = &stack->flows.conns[stack->closed_up_to++];

		if (!conn->pipeline.transport)
			continue;
		if (mr_pipeline_is_live(&conn->pipeline))
			mr_pipeline_close(&conn->pipeline);
		else if (!mr_conn_has(conn, MR_CONN_ORPHAN))
			abort_conn(stack, conn);
	}
	return count;
}

static unsigned settle_channels(struct mr_stack *stack)
{
	unsigned count = 0, bursts = 0;

	while (stack->channels.marked && count < SETTLES_PER_TURN) {
		if (unlikely(mr_transmit_waiting(stack) >= MR_BURST)) {
			mr_transmit(stack);
			if (++bursts == BURSTS_SENT_PER_TURN || mr_transmit_is_congested(stack))
				return count + 1;
		}
		mr_channels_settle_first(&stack->channels);
		count++;
	}
	return count;
}

static inline unsigned send_all(struct mr_stack *stack)
{
	unsigned work = settle_channels(stack);

	mr_transmit(stack);
	if (stack->mesh) {
		mr_admission_flush(stack);
		mr_mesh_flush(stack);
	}
	return work;
}

static unsigned poll_stack(struct mr_loop_io *io, uint64_t now_ns)
{
	struct mr_stack *stack = stack_of_io(io);
	unsigned work = 0;

	mr_tcp_set_time(&stack->tcp, now_ns);
	mr_ip_advance(stack->ip, now_ns);
	/* Frames that others passed on are older than those in our own queue. */
	if (stack->mesh)
		work += mr_admission_poll(stack) + mr_mesh_poll(stack);
	for (unsigned i = 0; i < stack->port_count; i++)
		work += receive(stack, i);
	if (unlikely(mr_wheel_is_behind(&stack->tcp.wheel)))
		work += run_timers(stack);
	if (unlikely(stack->is_closing))
		work += close_some(stack);
	if (unlikely(stack->serves_kernel_tap))
		work += mr_kernel_tap_poll(stack);
	work += send_all(stack);
	stack->work_done += work;
	return work;
}

static void flush(struct mr_loop_io *io)
{
	send_all(stack_of_io(io));
}

static struct mr_pipeline *bound_port_at(struct mr_list *link)
{
	return &MR_CONTAINER_OF(link, struct mr_conn, udp.link)->pipeline;
}

static void close_channels(struct mr_loop_io *io)
{
	struct mr_stack *stack = stack_of_io(io);

	stack->is_closing = true;
	for (struct mr_list *link = stack->bound_udp.next; link != &stack->bound_udp;
	     link = link->next)
		mr_pipeline_close(bound_port_at(link));
}

/* Any loop may be receiving or resolving for another, so those that shut down end together. */
static bool is_drained(struct mr_loop_io *io)
{
	struct mr_stack *stack = stack_of_io(io);

	stack->is_drained = !stack->channels.live && !stack->channels.marked &&
			    !mr_transmit_waiting(stack) &&
			    stack->closed_up_to == stack->flows.touched;
	for (unsigned i = 0; i < stack->loop_count; i++) {
		const struct mr_stack *other = stack->net->stacks[i];

		if (!other->is_drained && mr_loop_is_shutting_down(other->channels.loop))
			return false;
	}
	return true;
}

static void settle_everything(struct mr_stack *stack)
{
	while (stack->channels.marked) {
		mr_channels_settle_first(&stack->channels);
		if (mr_transmit_waiting(stack) >= MR_BURST)
			mr_transmit(stack);
	}
}

static void release(struct mr_loop_io *io)
{
	struct mr_stack *stack = stack_of_io(io);

	stack->is_closing = true;
	for (struct mr_list *link = stack->bound_udp.next; link != &stack->bound_udp;
	     link = link->next)
		abort_conn(stack, mr_conn_of(bound_port_at(link)));
	for (uint32_t i = 0; i < stack->flows.touched; i++) {
		struct mr_conn *conn = &stack->flows.conns[i];

		if (!conn->pipeline.transport)
			continue;
		/* Its peer has all of its data and its FIN, which a reset might destroy unread. */
		if (mr_conn_has(conn, MR_CONN_ORPHAN))
			conn->tcb.state = MR_CLOSED;
		/* The master may still be deciding, so the listener must outlast the question. */
		if (mr_conn_has(conn, MR_CONN_ASKING)) {
			mr_listener_share(mr_conn_profile(conn)->listener, stack)->users++;
			conn->pipeline.transport_flags &= ~MR_CONN_ASKING;
		}
		abort_conn(stack, conn);
	}
	settle_everything(stack);
	mr_transmit(stack);
	mr_transmit_discard(stack);
	stack->is_drained = true;
}

static uint64_t next_deadline_ns(struct mr_loop_io *io)
{
	struct mr_stack *stack = stack_of_io(io);
	const struct mr_flows *flows = &stack->flows;
	uint64_t at_ms = mr_wheel_next_ms(&stack->tcp.wheel);

	/* A port that is full is tried again shortly. */
	if (mr_transmit_waiting(stack))
		return stack->tcp.now_ns + 20 * MR_NS_PER_US;
	if (stack->channels.marked || (stack->is_closing && stack->closed_up_to < flows->touched) ||
	    (stack->mesh && (mr_mesh_has_work(stack) || mr_admission_has_work(stack))))
		return stack->tcp.now_ns;
	if (flows->wait_count) {
		uint32_t age_ms = stack->tcp.now_ms - flows->waits[flows->oldest_wait].began_at_ms;
		uint32_t left_ms = age_ms < MR_TIME_WAIT_MS ? MR_TIME_WAIT_MS - age_ms : 0;

		at_ms = RTE_MIN(at_ms, stack->tcp.wheel.now_ms + left_ms);
	}

	uint64_t other_ns = RTE_MIN(mr_ip_next_deadline_ns(stack->ip), stack->poll_by_ns);

	return RTE_MIN(at_ms == UINT64_MAX ? UINT64_MAX : at_ms * MR_NS_PER_MS, other_ns);
}

void mr_stack_init_io(struct mr_stack *stack)
{
	stack->poll_by_ns = MR_NEVER;
	stack->io = (struct mr_loop_io){
		.poll = poll_stack,
		.flush = flush,
		.close_channels = close_channels,
		.is_drained = is_drained,
		.release = release,
		.next_deadline_ns = next_deadline_ns,
	};
}

struct mr_stack *mr_stack_current(void)
{
	struct mr_loop *loop = mr_loop_current();
	struct mr_loop_io *io = loop ? mr_loop_io(loop) : NULL;

	return io && io->poll == poll_stack ? stack_of_io(io) : NULL;
}
