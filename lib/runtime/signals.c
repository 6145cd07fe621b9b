#include "runtime/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include <millrace/base.h>

/* timeout and sudo signal both the process and its group: that is one request. */
#define SAME_REQUEST_NS (50 * MR_NS_PER_MS)

static atomic_uint requests;
static _Atomic uint64_t last_request_ns;
static struct sigaction old_interrupt, old_terminate;

static void on_signal(int number)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);

	uint64_t now_ns = now.tv_sec * MR_NS_PER_SEC + now.tv_nsec;
	int64_t since_last_ns = (int64_t)(now_ns - atomic_exchange(&last_request_ns, now_ns));

	if (since_last_ns < (int64_t)SAME_REQUEST_NS)
		return;
	/* The way out when a handler never returns to its loop. */
	if (atomic_fetch_add(&requests, 1) >= 2) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

void mr_signals_catch(void)
{
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	struct sigaction on_pipe;

	sigaction(SIGINT, &action, &old_interrupt);
	sigaction(SIGTERM, &action, &old_terminate);
	if (sigaction(SIGPIPE, NULL, &on_pipe) == 0 && on_pipe.sa_handler == SIG_DFL)
		signal(SIGPIPE, SIG_IGN);
}

void mr_signals_restore(void)
{
	sigaction(SIGINT, &old_interrupt, NULL);
	sigaction(SIGTERM, &old_terminate, NULL);
}

unsigned mr_signals_count(void)
{
	return atomic_load(&requests);
}
