/* How executors make their threads, and how a thread is asked to stop waiting. */
#ifndef MILLRACE_THREAD_H
#define MILLRACE_THREAD_H

#include <millrace/clock.h>

MR_BEGIN_DECLS

/* Room for a name and its terminator. The kernel shows the first 15 bytes. */
#define MR_NAME_SIZE 48

/* Zero means defaults. An executor copies this, and the CPU list, when it is created. */
struct mr_thread_factory {
	/* By default the process's CPUs, less those of EAL's lcores if that leaves any. */
	const unsigned *cpus;
	size_t cpu_count;
	size_t stack_bytes;
	/* Runs on the thread that causes the launch. A negative errno fails the launch. */
	int (*capture)(void *arg, void **context);
	/* Runs first on the new thread, with what capture stored, or else with arg. */
	void (*start)(void *context);
	/* Takes the context back when the thread cannot be made after all. */
	void (*abandon)(void *context);
	void *arg;
};

/* Any thread has one, valid until it exits. */
struct mr_thread;

/* Any thread. Borrowed. */
struct mr_thread *mr_thread_self(void);

/* Any thread. Borrowed. The name that an executor gave the calling thread, or "". */
const char *mr_thread_name(void);

/* Any thread. Borrows thread. Sets its flag: until cleared, Millrace waits there give -EINTR. */
void mr_thread_interrupt(struct mr_thread *thread);

/* Any thread. Whether the caller's flag is set. Long tasks should look now and then. */
bool mr_is_interrupted(void);

/* Any thread. Clears the caller's flag, and returns whether it was set. */
bool mr_clear_interrupt(void);

/* Any thread but a loop's (-EDEADLK). -EINTR if interrupted; signals do not shorten it. */
int mr_sleep(int64_t duration_ns);

MR_END_DECLS

#endif
