#include "runtime/idle.h"

#include "port/interrupts.h"
#include "stack/doze.h"

/* Longer than the gap between a reply and the next request on a local network. */
#define LINGER_NS (300 * MR_NS_PER_US)
/* Without interrupts, naps grow with the silence. The longest bounds the first frame's wait. */
#define SHORTEST_NAP_NS ((uint64_t)MR_NS_PER_MS)
#define LONGEST_NAP_NS ((uint64_t)4 * MR_NS_PER_MS)
#define SILENCE_PER_NAP 64
/* A ring that ran out of buffers is refilled only by polling, and raises no interrupt. */
#define NAP_WITH_INTERRUPTS_NS (100 * MR_NS_PER_MS)

void mr_idler_init(struct mr_idler *idler, struct mr_host *host, unsigned loop)
{
	*idler = (struct mr_idler){ .host = host, .stack = host->net->stacks[loop] };
	host->net->loops_sleep = true;
}

/* The port, if this loop has a queue on it. */
static const struct mr_ethdev *port_at(const struct mr_idler *idler, unsigned index)
{
	const struct mr_ethdev *dev = &idler->host->ports[index];

	return idler->stack->index < dev->port.queue_count ? dev : NULL;
}

static bool arm_port(const struct mr_idler *idler, const struct mr_ethdev *dev,
		     struct mr_loop *loop)
{
	uint16_t queue = idler->stack->index;

	if (!mr_interrupts_arm(dev, queue))
		return false;

	int err = mr_loop_watch_fd(loop, dev->queues[queue].interrupt_fd);

	return !err || err == -EEXIST;
}

static void arm(struct mr_idler *idler, struct mr_loop *loop)
{
	idler->is_armed = idler->has_interrupts = true;
	for (unsigned i = 0; i < idler->host->port_count; i++)
		if (port_at(idler, i))
			idler->has_interrupts &= arm_port(idler, port_at(idler, i), loop);
	mr_doze_begin(idler->stack);
}

static void disarm(struct mr_idler *idler)
{
	idler->is_armed = false;
	mr_doze_end(idler->stack);
	for (unsigned i = 0; i < idler->host->port_count; i++)
		if (port_at(idler, i))
			mr_interrupts_disarm(port_at(idler, i), idler->stack->index);
}

static bool was_roused(const struct mr_idler *idler)
{
	if (!mr_is_dozing(idler->stack))
		return true;
	for (unsigned i = 0; i < idler->host->port_count; i++)
		if (port_at(idler, i) && mr_interrupts_take(port_at(idler, i), idler->stack->index))
			return true;
	return false;
}

static uint64_t nap_ns(const struct mr_idler *idler, uint64_t silence_ns)
{
	uint64_t grown_ns = RTE_MAX(silence_ns / SILENCE_PER_NAP, SHORTEST_NAP_NS);

	return idler->has_interrupts ? NAP_WITH_INTERRUPTS_NS : RTE_MIN(grown_ns, LONGEST_NAP_NS);
}

int mr_idler_select(struct mr_loop *loop, void *arg)
{
	struct mr_idler *idler = arg;
	struct mr_stack *stack = idler->stack;
	uint64_t now_ns = mr_loop_now_ns(loop);
	/* What a task or a timer has sent is likely to be answered. */
	uint64_t work = stack->work_done + stack->counters.values[MR_TX_FRAMES];

	if (work != idler->seen_work || (idler->is_armed && was_roused(idler))) {
		idler->seen_work = work;
		idler->worked_at_ns = now_ns;
		if (idler->is_armed)
			disarm(idler);
	}
	if (now_ns < idler->worked_at_ns + LINGER_NS)
		return MR_SELECT_BUSY_WAIT;
	/* One more turn finds what came just before. */
	if (!idler->is_armed) {
		arm(idler, loop);
		return MR_SELECT_BUSY_WAIT;
	}
	stack->poll_by_ns = now_ns + nap_ns(idler, now_ns - idler->worked_at_ns);
	return MR_SELECT_SLEEP;
}
