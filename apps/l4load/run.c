#include "run.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include <millrace/log.h>

#include "plan.h"
#include "report.h"

/* Long enough for every worker to hear of the start before it comes. */
#define NOTICE_NS (20 * MR_NS_PER_MS)

static struct {
	struct mr_runtime *runtime;
	unsigned worker_count;
	atomic_uint ready;
	_Atomic uint64_t start_ns;
	atomic_bool has_given_up;

	pthread_mutex_t lock;
	unsigned handed_in, finished;
	uint64_t measured_ns;
	bool was_interrupted;
	struct tally second, total;
} run = { .lock = PTHREAD_MUTEX_INITIALIZER };

void run_prepare(struct mr_runtime *runtime, unsigned worker_count)
{
	run.runtime = runtime;
	run.worker_count = worker_count;
}

void run_note_ready(uint64_t now_ns)
{
	if (++run.ready == run.worker_count)
		run.start_ns = now_ns + NOTICE_NS;
}

uint64_t run_start_ns(void)
{
	return run.start_ns;
}

void run_give_up(const char *why)
{
	char text[MR_ADDRESS_TEXT_BYTES];

	if (!atomic_exchange(&run.has_given_up, true))
		mr_log(MR_LOG_ERROR, "cannot load %s: %s", mr_endpoint_format(&plan.to, text), why);
	mr_runtime_stop(run.runtime);
}

void run_hand_in_second(struct tally *tally)
{
	pthread_mutex_lock(&run.lock);
	tally_add(&run.second, tally);
	tally_add(&run.total, tally);
	if (++run.handed_in % run.worker_count == 0) {
		report_second(run.handed_in / run.worker_count, &run.second);
		memset(&run.second, 0, sizeof(run.second));
	}
	pthread_mutex_unlock(&run.lock);
	memset(tally, 0, sizeof(*tally));
}

void run_finish(struct tally *tally, uint64_t measured_ns, bool was_interrupted)
{
	pthread_mutex_lock(&run.lock);
	tally_add(&run.total, tally);
	if (measured_ns > run.measured_ns)
		run.measured_ns = measured_ns;
	run.was_interrupted |= was_interrupted;
	if (++run.finished == run.worker_count)
		mr_runtime_stop(run.runtime);
	pthread_mutex_unlock(&run.lock);
	memset(tally, 0, sizeof(*tally));
}

bool run_report(void)
{
	if (run.has_given_up)
		return false;
	if (run.measured_ns)
		return report_result(&run.total, (double)run.measured_ns / MR_NS_PER_SEC,
				     run.was_interrupted);
	mr_log(MR_LOG_ERROR, "stopped before the load began, so there is no result");
	return false;
}
