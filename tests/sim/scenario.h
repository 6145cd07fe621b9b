/* A random network with random traffic, all from one seed, and the checks on it. */
#ifndef MR_TESTS_SCENARIO_H
#define MR_TESTS_SCENARIO_H

#include <millrace/sim.h>

struct scenario_options {
	uint64_t seed;
	const char *pcap_path;
	bool verbose; /* describe the network and each flow on standard output */
};

struct scenario_result {
	char failure[256]; /* the first thing that went wrong; empty if nothing did */
	uint64_t fingerprint;
	uint64_t bytes_checked;
	struct mr_counters counters; /* of all loops */
};

void scenario_run(const struct scenario_options *options, struct scenario_result *result);

#endif
