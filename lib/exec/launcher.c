#include "exec/launcher.h"

#include <errno.h>
#include <numa.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include <rte_common.h>
#include <rte_lcore.h>

#include <millrace/log.h>

#include "base/node_memory.h"

struct launch {
	char name[MR_NAME_SIZE];
	int node;
	void (*start)(void *context);
	void *context;
	void (*body)(void *arg);
	void *arg;
};

static cpu_set_t process_cpus;
static _Thread_local char thread_name[MR_NAME_SIZE];

/* Before main, because EAL pins the thread that starts it, and new threads would inherit that. */
__attribute__((constructor)) static void remember_process_cpus(void)
{
	sched_getaffinity(0, sizeof(process_cpus), &process_cpus);
}

static void avoid_lcores(cpu_set_t *cpus)
{
	cpu_set_t rest = *cpus;
	unsigned lcore;

	if (rte_lcore_count() == 0)
		return;
	RTE_LCORE_FOREACH(lcore) {
		rte_cpuset_t taken = rte_lcore_cpuset(lcore);

		CPU_AND(&taken, &taken, &rest);
		CPU_XOR(&rest, &rest, &taken);
	}
	if (CPU_COUNT(&rest) > 0)
		*cpus = rest;
}

static void prefer_node(cpu_set_t *cpus, int node)
{
	cpu_set_t local;

	CPU_ZERO(&local);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, cpus) && numa_node_of_cpu(cpu) == node)
			CPU_SET(cpu, &local);
	if (CPU_COUNT(&local) > 0)
		*cpus = local;
}

static int copy_cpus(cpu_set_t *cpus, const char *owner, const struct mr_thread_factory *factory)
{
	unsigned cpu_limit = (unsigned)RTE_MIN(numa_num_configured_cpus(), CPU_SETSIZE);

	CPU_ZERO(cpus);
	for (size_t i = 0; i < factory->cpu_count; i++) {
		if (!factory->cpus || factory->cpus[i] >= cpu_limit) {
			mr_log(MR_LOG_ERROR, "%s: entry %zu of cpus is no CPU; use 0 to %u", owner,
			       i, cpu_limit - 1);
			return -EINVAL;
		}
		CPU_SET(factory->cpus[i], cpus);
	}
	return 0;
}

int mr_launcher_init(struct mr_launcher *launcher, const char *owner,
		     const struct mr_thread_factory *factory, bool has_node, unsigned node)
{
	if (has_node && node > (unsigned)numa_max_node()) {
		mr_log(MR_LOG_ERROR, "%s: there is no NUMA node %u; use 0 to %d", owner, node,
		       numa_max_node());
		return -EINVAL;
	}
	launcher->factory = *factory;
	launcher->node = has_node ? (int)node : MR_ANY_NODE;
	if (factory->cpu_count)
		return copy_cpus(&launcher->cpus, owner, factory);
	launcher->cpus = process_cpus;
	if (has_node && numa_max_node() > 0)
		prefer_node(&launcher->cpus, launcher->node);
	avoid_lcores(&launcher->cpus);
	return 0;
}

unsigned mr_launcher_cpu_count(const struct mr_launcher *launcher)
{
	return (unsigned)RTE_MAX(CPU_COUNT(&launcher->cpus), 1);
}

static void *thread_main(void *arg)
{
	struct launch launch = *(struct launch *)arg;

	free(arg);
	memcpy(thread_name, launch.name, sizeof(thread_name));
	prctl(PR_SET_NAME, thread_name);
	if (launch.node != MR_ANY_NODE && numa_max_node() > 0)
		numa_set_preferred(launch.node);
	if (launch.start)
		launch.start(launch.context);
	launch.body(launch.arg);
	return NULL;
}

static int create_thread(const struct mr_launcher *launcher, const struct launch *launch,
			 pthread_t *thread)
{
	struct launch *copy = malloc(sizeof(*copy));
	pthread_attr_t attributes;
	int error = 0;

	if (!copy)
		return -ENOMEM;
	*copy = *launch;
	pthread_attr_init(&attributes);
	if (CPU_COUNT(&launcher->cpus) > 0)
		error = pthread_attr_setaffinity_np(&attributes, sizeof(cpu_set_t),
						    &launcher->cpus);
	if (!error && launcher->factory.stack_bytes)
		error = pthread_attr_setstacksize(&attributes, launcher->factory.stack_bytes);
	if (!error)
		error = pthread_create(thread, &attributes, thread_main, copy);
	pthread_attr_destroy(&attributes);
	if (error)
		free(copy);
	return -error;
}

int mr_launch(const struct mr_launcher *launcher, const char *name, void (*body)(void *arg),
	      void *arg, pthread_t *thread)
{
	const struct mr_thread_factory *factory = &launcher->factory;
	struct launch launch = { "", launcher->node, factory->start, factory->arg, body, arg };
	int error = factory->capture ? factory->capture(factory->arg, &launch.context) : 0;

	if (error >= 0) {
		snprintf(launch.name, sizeof(launch.name), "%s", name);
		error = create_thread(launcher, &launch, thread);
		if (error < 0 && factory->abandon)
			factory->abandon(launch.context);
	}
	if (error < 0)
		mr_log(MR_LOG_ERROR,
		       "cannot start thread %s: %s; check its factory and the limit on threads",
		       name, strerror(-error));
	return error;
}

const char *mr_thread_name(void)
{
	return thread_name;
}

void mr_choose_name(char name[MR_NAME_SIZE], const char *given, const char *kind,
		    _Atomic unsigned *count)
{
	if (given)
		snprintf(name, MR_NAME_SIZE, "%s", given);
	else
		snprintf(name, MR_NAME_SIZE, "%s-%u", kind, atomic_fetch_add(count, 1) + 1);
}
