#include "runtime/port_watch.h"

#include <millrace/log.h>

#include "port/health.h"
#include "stack/stack.h"

/* Asking for a link's state takes some drivers a round trip to their firmware. */
#define CHECK_INTERVAL_NS (200 * MR_NS_PER_MS)
#define RESTART_INTERVAL_NS MR_NS_PER_SEC
/* Fragments and odd headers go astray on a sound NIC too, so a few misses prove nothing. */
#define LEAST_MISSES 16
#define FRAMES_PER_TOLERATED_MISS 16

static int run_errand(struct mr_task *task)
{
	struct mr_port_errand *errand = MR_CONTAINER_OF(task, struct mr_port_errand, task);
	struct mr_port_watch *watch = errand->watch;
	struct mr_host *host = watch->host;
	struct mr_stack *stack = host->net->stacks[errand->loop];
	uint32_t paid = RTE_MIN(errand->keepable_owed, stack->store.keepable_mbufs);

	for (unsigned i = 0; i < host->port_count; i++)
		if (errand->loop < host->ports[i].port.queue_count)
			host->ports[i].queues[errand->loop].is_paused =
				watch->paused_ports >> i & 1;
	stack->store.keepable_mbufs -= paid;
	errand->keepable_owed -= paid;
	/* A loop that sleeps must arm its interrupts anew. */
	stack->work_done++;
	atomic_fetch_sub(&watch->errands_out, 1);
	return 0;
}

void mr_port_watch_init(struct mr_port_watch *watch, struct mr_host *host)
{
	*watch = (struct mr_port_watch){ .host = host };
	for (unsigned i = 0; i < host->net->loop_count; i++)
		watch->errands[i] = (struct mr_port_errand){ .task.run = run_errand,
							     .watch = watch,
							     .loop = i };
}

/* A loop that refuses one has ended, and polls no more. */
static void send_errands(struct mr_port_watch *watch)
{
	const struct mr_net *net = watch->host->net;

	atomic_store(&watch->errands_out, net->loop_count);
	for (unsigned i = 0; i < net->loop_count; i++)
		if (mr_loop_post_urgent(mr_net_loop(net, i), &watch->errands[i].task))
			atomic_fetch_sub(&watch->errands_out, 1);
}

static void announce(const struct mr_host *host, unsigned port)
{
	mr_ip_announce(host->net->stacks[MR_MASTER]->ip, port);
}

/* Returns whether a port was restarted. */
static bool restart_paused(struct mr_port_watch *watch, uint64_t now_ns)
{
	struct mr_host *host = watch->host;
	uint32_t before = watch->paused_ports;

	if (!before || now_ns < watch->next_restart_ns)
		return false;
	watch->next_restart_ns = now_ns + RESTART_INTERVAL_NS;
	for (unsigned i = 0; i < host->port_count; i++) {
		if (!(before >> i & 1) || mr_ethdev_restart(&host->ports[i]))
			continue;
		mr_ethdev_steer_again(&host->ports[i], host->steering);
		mr_log(MR_LOG_INFO, "port %s has restarted", host->ports[i].name);
		mr_count(&host->net->stacks[MR_MASTER]->counters, MR_PORT_RESTARTS);
		watch->paused_ports &= ~(1U << i);
		announce(host, i);
	}
	return watch->paused_ports != before;
}

/* Returns whether it is to be paused. */
static bool check_port(struct mr_port_watch *watch, unsigned index, uint64_t now_ns)
{
	struct mr_ethdev *dev = &watch->host->ports[index];

	if (watch->paused_ports >> index & 1)
		return false;

	const char *complaint = mr_health_complaint(dev, now_ns);

	if (complaint) {
		mr_log(MR_LOG_WARNING, "port %s %s; restarting it, and keeping its connections",
		       dev->name, complaint);
		watch->paused_ports |= 1U << index;
	} else if (mr_health_check_links(dev)) {
		announce(watch->host, index);
	}
	return complaint;
}

static uint64_t total_of(const struct mr_net *net, enum mr_counter counter)
{
	uint64_t total = 0;

	for (unsigned i = 0; i < net->loop_count; i++)
		total += __atomic_load_n(&net->stacks[i]->counters.values[counter],
					 __ATOMIC_RELAXED);
	return total;
}

static bool rss_is_wrong(struct mr_port_watch *watch)
{
	uint64_t misses = total_of(watch->host->net, MR_TCP_STEERED) - watch->misses_before;
	uint64_t frames = total_of(watch->host->net, MR_RX_FRAMES) - watch->frames_before;
	bool is_wrong = misses >= LEAST_MISSES && misses * FRAMES_PER_TOLERATED_MISS >= frames;

	if (frames >= (uint64_t)LEAST_MISSES * FRAMES_PER_TOLERATED_MISS) {
		watch->misses_before += misses;
		watch->frames_before += frames;
	}
	return is_wrong;
}

/* Frames are passed on regardless. What changes is how many mbufs the workers may keep. */
static void check_rss(struct mr_port_watch *watch)
{
	struct mr_host *host = watch->host;

	if (!host->nics_steer || !rss_is_wrong(watch))
		return;
	mr_log(MR_LOG_WARNING,
	       "port %s%s does not deliver flows as its RSS settings say, so flows are steered in "
	       "software",
	       host->ports[0].name, host->port_count > 1 ? " or another" : "");
	host->nics_steer = false;
	for (unsigned i = 1; i < host->net->loop_count; i++)
		watch->errands[i].keepable_owed =
			host->keepable - mr_host_keepable_when_passing(host);
}

/* Mbufs that are kept just now are given up as they come back. */
static bool any_loop_owes(const struct mr_port_watch *watch)
{
	for (unsigned i = 0; i < watch->host->net->loop_count; i++)
		if (watch->errands[i].keepable_owed)
			return true;
	return false;
}

void mr_port_watch_tick(struct mr_port_watch *watch, uint64_t now_ns)
{
	struct mr_host *host = watch->host;

	for (unsigned i = 0; i < host->port_count; i++)
		mr_health_keep_alive(&host->ports[i]);
	if (atomic_load(&watch->errands_out))
		return;

	bool has_news = restart_paused(watch, now_ns);

	if (!has_news && now_ns >= watch->next_check_ns) {
		watch->next_check_ns = now_ns + CHECK_INTERVAL_NS;
		for (unsigned i = 0; i < host->port_count; i++)
			has_news |= check_port(watch, i, now_ns);
		check_rss(watch);
		has_news |= any_loop_owes(watch);
	}
	if (has_news)
		send_errands(watch);
}
