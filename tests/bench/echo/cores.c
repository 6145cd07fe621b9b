/*
 * Prints the nanoseconds that a cache line takes from one CPU to another and back. Every frame on
 * memif pays this, and in a virtual machine it changes as the host moves the cores about.
 *
 * usage: cores CPU CPU
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

enum { BATCHES = 20, TRIPS = 1000 };

static _Alignas(128) atomic_int turn;

static void pin(const char *cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(strtoul(cpu, NULL, 10), &set);
	if (sched_setaffinity(0, sizeof(set), &set) < 0) {
		fprintf(stderr, "cores: cannot run on CPU %s\n", cpu);
		exit(2);
	}
}

static void pass(int from, int times)
{
	while (times--) {
		while (atomic_load_explicit(&turn, memory_order_acquire) != from)
			;
		atomic_store_explicit(&turn, !from, memory_order_release);
	}
}

static void *other_core(void *cpu)
{
	pin(cpu);
	pass(1, BATCHES * TRIPS);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	double best = 1e18;

	if (argc != 3 || pthread_create(&thread, NULL, other_core, argv[2])) {
		fputs("usage: cores CPU CPU\n", stderr);
		return 2;
	}
	pin(argv[1]);
	for (int i = 0; i < BATCHES; i++) {
		double start = now_ns();

		pass(0, TRIPS);
		double each = (now_ns() - start) / TRIPS;

		if (each < best)
			best = each;
	}
	printf("%.0f\n", best);
	return pthread_join(thread, NULL);
}
