#include "stack/admission.h"

#include <errno.h>

#include "stack/accept.h"
#include "stack/doze.h"
#include "stack/ring.h"

/* A worker has fewer questions open than this, so neither ring can refuse one. */
#define SLOTS 4096

struct question {
	struct mr_listener *listener;
	uint32_t conn; /* its index */
	uint32_t remote; /* where the worker has put it, if the listener has a callback */
};

#define ADMITTED 0x80000000u /* added to the index, in an answer */

struct rings {
	struct rte_ring *questions, *answers;
	/* Kept out of the questions, so that half as many cache lines cross to the master. */
	struct mr_endpoint *remotes;
};

/* No loop reads another's, which would take its cache lines from it. */
struct mr_admission {
	struct rings rings;
	unsigned open_count, next_remote;
	unsigned unsent_count;
	struct question unsent[MR_BURST];

	/* The master's. */
	uint64_t admitted, known_released;
	const struct mr_listener *recounted; /* since the questions at hand were asked */
	struct rings workers[MR_MAX_LOOPS];
};

int mr_admission_create(struct mr_stack *stack, int numa_node)
{
	struct mr_admission *admission =
		rte_zmalloc_socket("admission", sizeof(*admission), RTE_CACHE_LINE_SIZE, numa_node);

	stack->admission = admission;
	if (!admission)
		return -ENOMEM;
	if (stack->index == MR_MASTER)
		return 0;
	admission->rings = (struct rings){
		mr_ring_create(SLOTS, sizeof(struct question), MR_RING_ONE_TO_ONE, numa_node),
		mr_ring_create(SLOTS, sizeof(uint32_t), MR_RING_ONE_TO_ONE, numa_node),
		rte_calloc_socket("remotes", SLOTS, sizeof(struct mr_endpoint), 0, numa_node),
	};
	stack->net->stacks[MR_MASTER]->admission->workers[stack->index] = admission->rings;
	return admission->rings.questions && admission->rings.answers && admission->rings.remotes
		       ? 0
		       : -ENOMEM;
}

void mr_admission_destroy(struct mr_stack *stack)
{
	if (!stack->admission)
		return;
	rte_free(stack->admission->rings.questions);
	rte_free(stack->admission->rings.answers);
	rte_free(stack->admission->rings.remotes);
	rte_free(stack->admission);
}

bool mr_admission_has_room(const struct mr_stack *stack, bool is_proven)
{
	return stack->admission->open_count < (is_proven ? SLOTS - 1 : SLOTS / 2);
}

static uint64_t read_count(const _Atomic uint64_t *count)
{
	return atomic_load_explicit(count, memory_order_relaxed);
}

static void add_one(_Atomic uint64_t *count)
{
	atomic_store_explicit(count, read_count(count) + 1, memory_order_relaxed);
}

static bool seems_to_have_room(const struct mr_stack *master, const struct mr_listener *listener)
{
	const struct mr_admission *all = master->admission;

	return all->admitted - all->known_released < master->net->max_conns &&
	       listener->admitted - listener->known_released < listener->options.max_conns;
}

/* The workers' counts are read only when the last reading is not enough, and once a burst. */
static bool has_room(struct mr_stack *master, struct mr_listener *listener)
{
	if (likely(seems_to_have_room(master, listener)))
		return true;
	if (master->admission->recounted == listener)
		return false;
	master->admission->recounted = listener;
	master->admission->known_released = listener->known_released = 0;
	for (unsigned i = 0; i < master->loop_count; i++) {
		master->admission->known_released += read_count(&master->net->stacks[i]->released);
		listener->known_released += read_count(&listener->shares[i].released);
	}
	return seems_to_have_room(master, listener);
}

static bool has_room_here(const struct mr_stack *stack, struct mr_listener *listener)
{
	unsigned workers = mr_net_worker_count(stack->net);

	return (uint64_t)mr_listener_share(listener, stack)->admitted_here * workers <
	       listener->options.max_conns;
}

static bool decide(struct mr_stack *stack, struct mr_listener *listener,
		   const struct mr_endpoint *remote)
{
	const struct mr_listen_options *options = &listener->options;

	if (!(options->admit_on_worker ? has_room_here(stack, listener)
				       : has_room(stack, listener)) ||
	    listener->is_closed || (options->admit && !options->admit(options->arg, remote))) {
		mr_count(&stack->counters, MR_FLOWS_REFUSED);
		return false;
	}
	mr_count(&stack->counters, MR_FLOWS_ADMITTED);
	if (options->admit_on_worker) {
		mr_listener_share(listener, stack)->admitted_here++;
	} else {
		stack->admission->admitted++;
		listener->admitted++;
	}
	return true;
}

void mr_admission_release(struct mr_stack *stack, struct mr_listener *listener)
{
	struct mr_listener_share *share = mr_listener_share(listener, stack);

	if (listener->options.admit_on_worker) {
		share->admitted_here--;
		return;
	}
	add_one(&share->released);
	add_one(&stack->released);
}

void mr_admission_ask(struct mr_stack *stack, struct mr_conn *conn, struct mr_listener *listener)
{
	struct mr_admission *admission = stack->admission;
	struct mr_endpoint remote = mr_key_remote(&conn->key);
	struct question question = { listener, conn - stack->flows.conns, 0 };

	if (stack->index == MR_MASTER || listener->options.admit_on_worker) {
		admission->recounted = NULL;
		mr_accept_answer(stack, conn, decide(stack, listener, &remote));
		return;
	}
	if (listener->options.admit) {
		question.remote = admission->next_remote++ % SLOTS;
		admission->rings.remotes[question.remote] = remote;
	}
	admission->open_count++;
	admission->unsent[admission->unsent_count++] = question;
	if (admission->unsent_count == MR_BURST)
		mr_admission_flush(stack);
}

void mr_admission_flush(struct mr_stack *stack)
{
	struct mr_admission *admission = stack->admission;

	if (!admission->unsent_count)
		return;
	rte_ring_sp_enqueue_bulk_elem(admission->rings.questions, admission->unsent,
				      sizeof(struct question), admission->unsent_count, NULL);
	admission->unsent_count = 0;
	mr_doze_rouse(stack->net, MR_MASTER);
}

/* These lines are in the worker's cache, and would otherwise be waited for one after another. */
static void prefetch_exchange(const struct rings *worker)
{
	const struct question *questions = (const struct question *)(worker->questions + 1);
	const uint32_t *answers = (const uint32_t *)(worker->answers + 1);
	unsigned count = RTE_MIN(rte_ring_count(worker->questions), (unsigned)MR_BURST);

	rte_prefetch0(&worker->answers->cons);
	for (unsigned i = 0; i < count; i += RTE_CACHE_LINE_SIZE / sizeof(*questions))
		rte_prefetch0(&questions[(worker->questions->cons.head + i) % SLOTS]);
	MR_PREFETCH_TO_WRITE(&worker->questions->cons);
	MR_PREFETCH_TO_WRITE(&worker->answers->prod);
	for (unsigned i = 0; i <= count; i += RTE_CACHE_LINE_SIZE / sizeof(*answers))
		MR_PREFETCH_TO_WRITE(&answers[(worker->answers->prod.head + i) % SLOTS]);
}

static unsigned answer_worker(struct mr_stack *master, unsigned loop)
{
	const struct rings *worker = &master->admission->workers[loop];
	struct question questions[MR_BURST];
	uint32_t answers[MR_BURST];

	if (rte_ring_empty(worker->questions))
		return 0;
	prefetch_exchange(worker);

	unsigned count = rte_ring_sc_dequeue_burst_elem(worker->questions, questions,
							sizeof(*questions), MR_BURST, NULL);

	for (unsigned i = 0; i < count; i++)
		rte_prefetch0(&worker->remotes[questions[i].remote]);
	master->admission->recounted = NULL;
	for (unsigned i = 0; i < count; i++) {
		const struct question *asked = &questions[i];
		bool admits = decide(master, asked->listener, &worker->remotes[asked->remote]);

		answers[i] = asked->conn | (admits ? ADMITTED : 0);
	}
	rte_ring_sp_enqueue_bulk_elem(worker->answers, answers, sizeof(*answers), count, NULL);
	mr_doze_rouse(master->net, loop);
	return count;
}

static unsigned take_answers(struct mr_stack *stack)
{
	uint32_t answers[2 * MR_BURST];
	unsigned count = rte_ring_sc_dequeue_burst_elem(stack->admission->rings.answers, answers,
							sizeof(*answers), RTE_DIM(answers), NULL);

	stack->admission->open_count -= count;
	for (unsigned i = 0; i < count; i++)
		mr_accept_answer(stack, &stack->flows.conns[answers[i] & ~ADMITTED],
				 answers[i] & ADMITTED);
	return count;
}

unsigned mr_admission_poll(struct mr_stack *stack)
{
	unsigned work = 0;

	if (stack->index != MR_MASTER)
		return stack->admission->open_count ? take_answers(stack) : 0;
	for (unsigned i = MR_MASTER + 1; i < stack->loop_count; i++)
		work += answer_worker(stack, i);
	return work;
}

bool mr_admission_has_work(const struct mr_stack *stack)
{
	if (stack->index != MR_MASTER)
		return stack->admission->unsent_count ||
		       !rte_ring_empty(stack->admission->rings.answers);
	for (unsigned i = MR_MASTER + 1; i < stack->loop_count; i++)
		if (!rte_ring_empty(stack->admission->workers[i].questions))
			return true;
	return false;
}
