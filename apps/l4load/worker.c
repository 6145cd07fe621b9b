#include "worker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "flow.h"
#include "run.h"

#define TICK_NS MR_NS_PER_MS
/* More would overrun a server's backlog, or the packets that may wait for ARP. */
#define MOST_OPENING 128
#define MOST_PACED_PER_TURN 256
/* Every UDP flow is looked at once in this many ticks. */
#define TICKS_PER_SWEEP 32

static void finish(struct worker *worker, bool was_interrupted)
{
	uint64_t now_ns = mr_loop_now_ns(worker->loop);
	uint64_t until_ns = now_ns < worker->end_ns ? now_ns : worker->end_ns;

	if (worker->phase == FINISHED)
		return;
	worker->phase = FINISHED;
	run_finish(&worker->tally, until_ns > worker->start_ns ? until_ns - worker->start_ns : 0,
		   was_interrupted);
}

static void give_up(struct worker *worker, const char *why)
{
	run_give_up(why);
	finish(worker, true);
}

static const char *advice_for(int error)
{
	switch (-error) {
	case ECONNREFUSED:
		return "it refuses; check that the server listens there, and its connection limit";
	case ENETUNREACH:
		return "there is no route; give a --gateway or a --route";
	case EADDRNOTAVAIL:
		return "the source ports have run out; lower --conns";
	case EMFILE:
		return "the connection table is full; raise --max-conns";
	case EHOSTUNREACH:
	case ETIMEDOUT:
		return "no answer; check the link and both addresses, or raise --connect-timeout";
	default:
		return strerror(-error);
	}
}

void worker_note_ready(struct worker *worker)
{
	worker->give_up_ns = mr_loop_now_ns(worker->loop) + plan.connect_timeout_ms * MR_NS_PER_MS;
	if (++worker->ready_count < worker->flow_count)
		return;
	worker->phase = READY;
	run_note_ready(mr_loop_now_ns(worker->loop));
}

/* Silence is tried again, since a link may take a while to come up. */
void worker_note_failure(struct worker *worker, int error)
{
	if (error != -EHOSTUNREACH && error != -ETIMEDOUT)
		give_up(worker, advice_for(error));
}

static void open_flows(struct worker *worker)
{
	for (unsigned i = 0; i < MOST_OPENING && worker->opening_count < MOST_OPENING; i++) {
		struct flow *flow = worker->closed;

		if (!flow || worker->phase == FINISHED)
			return;
		worker->closed = flow->next_closed;
		if (!flow_open(flow))
			return;
	}
}

static void sweep(struct worker *worker)
{
	for (uint32_t i = 0; i <= worker->flow_count / TICKS_PER_SWEEP; i++)
		udp_flow_check(&worker->flows[worker->sweep_index++ % worker->flow_count]);
}

static int pace(struct mr_task *task)
{
	struct worker *worker = MR_CONTAINER_OF(task, struct worker, pacer.task);
	uint64_t now_ns = mr_loop_now_ns(worker->loop);

	for (unsigned sent = 0; worker->phase != FINISHED; sent++) {
		struct flow *flow = &worker->flows[worker->paced_index];
		uint64_t due_ns = worker->start_ns + plan_due_ns(flow->id, flow->asked);

		if (due_ns >= worker->end_ns)
			break;
		/* A deadline in the past would stay ahead of every other timer, and starve them. */
		if (due_ns > now_ns || sent == MOST_PACED_PER_TURN)
			return mr_timer_start_at(worker->loop, &worker->pacer,
						 due_ns > now_ns ? due_ns : now_ns);
		flow_ask(flow);
		worker->paced_index = (worker->paced_index + 1) % worker->flow_count;
	}
	return 0;
}

static void begin_measuring(struct worker *worker)
{
	worker->phase = MEASURING;
	if (plan.rate) {
		pace(&worker->pacer.task);
		return;
	}
	for (uint32_t i = 0; i < worker->flow_count; i++) {
		worker->flows[i].asked_at_ns = mr_loop_now_ns(worker->loop);
		flow_ask(&worker->flows[i]);
	}
}

/* What fell due but was never reached must not vanish from the result. */
static void count_unpaced(struct worker *worker)
{
	uint64_t all = (uint64_t)plan.rate * plan.seconds;

	for (uint32_t i = 0; i < worker->flow_count; i++) {
		const struct flow *flow = &worker->flows[i];
		uint64_t due = all / plan.conns + (flow->id < all % plan.conns);

		if (due > flow->asked)
			worker->tally.requests += due - flow->asked;
	}
}

static void end_second(struct worker *worker)
{
	run_hand_in_second(&worker->tally);
	if (++worker->seconds_done == plan.seconds)
		worker->phase = COLLECTING;
}

/* A pacer that has fallen behind may catch up meanwhile. */
static void collect(struct worker *worker, uint64_t now_ns)
{
	if ((worker->outstanding || mr_timer_is_pending(&worker->pacer)) &&
	    now_ns < worker->end_ns + plan.timeout_ms * MR_NS_PER_MS)
		return;
	count_unpaced(worker);
	finish(worker, false);
}

static uint64_t end_of_second_ns(const struct worker *worker)
{
	return worker->start_ns + (worker->seconds_done + 1) * MR_NS_PER_SEC;
}

/* Moves through the phases. Returns when the next change is due. */
static uint64_t advance(struct worker *worker, uint64_t now_ns)
{
	if (worker->phase == OPENING && now_ns >= worker->give_up_ns)
		give_up(worker, advice_for(-ETIMEDOUT));
	if (worker->phase == READY && run_start_ns()) {
		worker->start_ns = run_start_ns();
		worker->end_ns = worker->start_ns + plan.seconds * MR_NS_PER_SEC;
		if (now_ns < worker->start_ns)
			return worker->start_ns;
		begin_measuring(worker);
	}
	if (worker->phase == MEASURING && now_ns >= end_of_second_ns(worker))
		end_second(worker);
	if (worker->phase == COLLECTING)
		collect(worker, now_ns);
	return worker->phase == MEASURING ? end_of_second_ns(worker) : MR_NEVER;
}

static int tick(struct mr_task *task)
{
	struct worker *worker = MR_CONTAINER_OF(task, struct worker, tick.task);
	uint64_t now_ns = mr_loop_now_ns(worker->loop);
	uint64_t next_ns = advance(worker, now_ns);

	if (worker->phase < COLLECTING)
		open_flows(worker);
	if (worker->phase < COLLECTING && plan.is_udp)
		sweep(worker);
	if (next_ns > now_ns + TICK_NS)
		next_ns = now_ns + TICK_NS;
	if (worker->phase != FINISHED &&
	    mr_timer_start_at(worker->loop, &worker->tick, next_ns) < 0)
		finish(worker, true);
	return 0;
}

/* A signal shuts the loop down, which cancels the timer. */
static void interrupt(struct mr_task *task)
{
	finish(MR_CONTAINER_OF(task, struct worker, tick.task), true);
}

/* On the worker's own thread, so that its flows are on its NUMA node. */
static int begin(struct mr_task *task)
{
	struct worker *worker = MR_CONTAINER_OF(task, struct worker, tick.task);

	worker->flows = calloc(worker->flow_count, sizeof(*worker->flows));
	if (!worker->flows) {
		give_up(worker, "there is no memory for the flows; lower --conns");
		return 0;
	}
	for (uint32_t i = worker->flow_count; i--;) {
		worker->flows[i] = (struct flow){ .worker = worker,
						  .id = worker->first_id + i * worker->step,
						  .next_closed = worker->closed };
		worker->closed = &worker->flows[i];
	}
	worker->give_up_ns = mr_loop_now_ns(worker->loop) + plan.connect_timeout_ms * MR_NS_PER_MS;
	worker->tick = (struct mr_timer){ .task = { .run = tick, .discard = interrupt } };
	return tick(task);
}

struct worker *worker_start(struct mr_loop *loop, unsigned index, unsigned worker_count)
{
	struct worker *worker = calloc(1, sizeof(*worker));

	if (!worker)
		return NULL;
	worker->loop = loop;
	worker->first_id = index;
	worker->step = worker_count;
	worker->flow_count = plan.conns / worker_count + (index < plan.conns % worker_count);
	worker->tick.task.run = begin;
	worker->pacer.task.run = pace;
	if (mr_loop_execute(loop, &worker->tick.task) == 0)
		return worker;
	free(worker);
	return NULL;
}

void worker_free(struct worker *worker)
{
	if (worker)
		free(worker->flows);
	free(worker);
}
