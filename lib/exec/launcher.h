/* Makes an executor's ordinary threads as its factory asks. */
#ifndef MR_EXEC_LAUNCHER_H
#define MR_EXEC_LAUNCHER_H

#include <pthread.h>
#include <sched.h>

#include <millrace/thread.h>

struct mr_launcher {
	struct mr_thread_factory factory;
	cpu_set_t cpus;
	int node;
};

/* -EINVAL, with a log line that names owner, for a CPU or node that does not exist. */
int mr_launcher_init(struct mr_launcher *launcher, const char *owner,
		     const struct mr_thread_factory *factory, bool has_node, unsigned node);

unsigned mr_launcher_cpu_count(const struct mr_launcher *launcher);

/* Starts a joinable thread, which runs body(arg). */
int mr_launch(const struct mr_launcher *launcher, const char *name, void (*body)(void *arg),
	      void *arg, pthread_t *thread);

/* Copies given, or else makes "kind-N", with the next number from *count. */
void mr_choose_name(char name[MR_NAME_SIZE], const char *given, const char *kind,
		    _Atomic unsigned *count);

#endif
