/* Runs a range of scenarios, and names each seed that fails. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/option_table.h"
#include "scenario.h"

#define SECONDS_PER_SEED 60

/* Present under a sanitizer, which ends the process without a signal. */
void __sanitizer_set_death_callback(void (*callback)(void)) __attribute__((weak));

static char last_words[64];

static void say_last_words(void)
{
	if (write(STDOUT_FILENO, last_words, strlen(last_words)) < 0)
		_exit(1);
}

static void on_fatal_signal(int number)
{
	say_last_words();
	raise(number);
}

static void name_the_seed_on_death(void)
{
	const struct sigaction action = { .sa_handler = on_fatal_signal, .sa_flags = SA_RESETHAND };

	sigaction(SIGALRM, &action, NULL);
	sigaction(SIGABRT, &action, NULL);
	if (__sanitizer_set_death_callback) {
		__sanitizer_set_death_callback(say_last_words);
		return;
	}
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGFPE, &action, NULL);
}

static bool run_seed(const struct scenario_options *options, struct scenario_result *totals)
{
	struct scenario_result result;

	snprintf(last_words, sizeof(last_words), "seed %" PRIu64 " crashed or hung\n",
		 options->seed);
	alarm(SECONDS_PER_SEED);
	scenario_run(options, &result);
	last_words[0] = '\0';
	totals->bytes_checked += result.bytes_checked;
	for (unsigned i = 0; i < MR_COUNTER_COUNT; i++)
		totals->counters.values[i] += result.counters.values[i];
	if (result.failure[0])
		printf("seed %" PRIu64 " failed %s\n", options->seed, result.failure);
	return !result.failure[0];
}

int main(int argc, char **argv)
{
	struct scenario_options options = { 0 };
	struct scenario_result totals = { 0 };
	uint32_t first = 1, count = 1, failed = 0;
	bool help = false;
	const struct mr_option table[] = {
		{ "seed", "N", "the first seed [1]", .number = &first, .max = UINT32_MAX },
		{ "count", "N", "how many to run [1]", .number = &count, .min = 1,
		  .max = UINT32_MAX },
		{ "pcap", "FILE", "write the last seed's frames", .text = &options.pcap_path },
		{ "verbose", NULL, "describe each network and flow", .flag = &options.verbose },
		{ "help", NULL, "print this and exit", .flag = &help },
		{ 0 },
	};

	if (mr_options_parse((const struct mr_option *const[]){ table, NULL }, argc, argv))
		return 2;
	if (help) {
		mr_options_describe(table, stdout);
		return 0;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	name_the_seed_on_death();
	for (options.seed = first; options.seed < (uint64_t)first + count; options.seed++)
		failed += !run_seed(&options, &totals);

	for (unsigned i = 0; i < MR_COUNTER_COUNT; i++)
		if (totals.counters.values[i])
			printf("%s=%" PRIu64 " ", mr_counter_name(i), totals.counters.values[i]);
	printf("\n%u of %u seeds failed; %" PRIu64 " bytes checked\n", failed, count,
	       totals.bytes_checked);
	return failed ? 1 : 0;
}
