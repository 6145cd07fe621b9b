/* Inspects and steers a running Millrace program. */
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "mrctl.h"

enum { LONG_ONLY = 256 };

struct command {
	const char *name;
	int (*run)(struct mr_ctl *ctl);
	const char *options; /* the long names that it takes, each between spaces */
	bool takes_words;
};

static const struct command commands[] = {
	{ "stats", mr_ctl_stats, "", false },
	{ "top", mr_ctl_top, " interval count ", false },
	{ "metrics", mr_ctl_metrics, "", false },
	{ "conns", mr_ctl_conns, " state local remote lcore limit after ", false },
	{ "capture", mr_ctl_capture, " write count snap ", true },
	{ "addr", mr_ctl_addr, "", true },
	{ "route", mr_ctl_route, "", true },
	{ "neigh", mr_ctl_neigh, "", true },
	{ "drain", mr_ctl_drain, " wait undo ", false },
	{ "doctor", mr_ctl_doctor, " cpus root ", true },
	{ 0 },
};

static const struct option options[] = {
	{ "file-prefix", required_argument, NULL, 'p' },
	{ "json", no_argument, NULL, 'j' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ "count", required_argument, NULL, 'c' },
	{ "interval", required_argument, NULL, 'i' },
	{ "snap", required_argument, NULL, 's' },
	{ "write", required_argument, NULL, 'w' },
	{ "state", required_argument, NULL, LONG_ONLY },
	{ "local", required_argument, NULL, LONG_ONLY + 1 },
	{ "remote", required_argument, NULL, LONG_ONLY + 2 },
	{ "lcore", required_argument, NULL, LONG_ONLY + 3 },
	{ "limit", required_argument, NULL, LONG_ONLY + 4 },
	{ "after", required_argument, NULL, LONG_ONLY + 5 },
	{ "wait", required_argument, NULL, LONG_ONLY + 6 },
	{ "undo", no_argument, NULL, LONG_ONLY + 7 },
	{ "cpus", required_argument, NULL, LONG_ONLY + 8 },
	{ "root", required_argument, NULL, LONG_ONLY + 9 },
	{ 0 },
};

static const char help[] =
	"Usage: mrctl [--file-prefix P] [--json] COMMAND\n"
	"Inspects and steers a running Millrace program.\n"
	"\n"
	"Options:\n"
	"  -p, --file-prefix P         the program's EAL --file-prefix [rte]\n"
	"  -j, --json                  print JSON instead of tables\n"
	"  -h, --help                  print this and exit\n"
	"  -V, --version               print the version and exit\n"
	"\n"
	"Commands:\n"
	"  stats                       counters and gauges of each lcore and port\n"
	"  top [-i SECONDS] [-c COUNT]\n"
	"                              load, rates, queues and drops, live\n"
	"  metrics                     Prometheus text\n"
	"  conns [--state S] [--local END] [--remote END] [--lcore N] [--limit N] [--after "
	"CURSOR]\n"
	"                              TCP connections; END is ADDR, ADDR/LEN, ADDR:PORT or :PORT\n"
	"  capture [-c COUNT] [-s BYTES] -w FILE [FILTER]\n"
	"                              frames that pass a tcpdump filter; -w - for a pipe\n"
	"  addr [add|del ADDR/LEN [dev NAME] [vlan ID]]\n"
	"                              show or change addresses\n"
	"  route [add|replace|del PREFIX/LEN|default [via GATEWAY]]\n"
	"                              show or change routes\n"
	"  neigh [add|replace|del ADDR [lladdr MAC] [dev NAME] [vlan ID] | flush]\n"
	"                              show or change neighbours\n"
	"  drain [--wait SECONDS | --undo]\n"
	"                              refuse new connections, and let open ones finish\n"
	"  doctor [--cpus LIST] [--root FOLDER] [DEVICE...]\n"
	"                              check this machine; needs no program\n";

void mr_ctl_fail(const char *format, ...)
{
	va_list arguments;

	fflush(stdout);
	fputs("mrctl: error: ", stderr);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	/* Whatever was being built is left to the system. */
	_Exit(1);
}

const char *mr_ctl_option(const struct mr_ctl *ctl, const char *name)
{
	return json_string_value(json_object_get(ctl->options, name));
}

double mr_ctl_positive_option(const struct mr_ctl *ctl, const char *name, double otherwise)
{
	const char *text = mr_ctl_option(ctl, name);
	char *end;

	if (!text)
		return otherwise;

	double value = strtod(text, &end);

	if (*end || !(value > 0 && value <= UINT32_MAX))
		mr_ctl_fail("--%s %s: expected a number above 0", name, text);
	return value;
}

void mr_ctl_flush(void)
{
	if (fflush(stdout) || ferror(stdout))
		mr_ctl_fail("cannot write the output: %s", strerror(errno));
}

void mr_ctl_sleep(double seconds)
{
	time_t whole = (time_t)seconds;

	nanosleep(&(struct timespec){ whole, (long)((seconds - (double)whole) * 1e9) }, NULL);
}

static void keep_option(struct mr_ctl *ctl, int code)
{
	const struct option *option = options;

	while (option->name && option->val != code)
		option++;
	if (!option->name)
		mr_ctl_fail("--help lists the options");
	if (json_object_set_new(ctl->options, option->name, json_string(optarg ? optarg : "")))
		mr_ctl_fail("--%s: expected text in UTF-8", option->name);
}

static const struct command *find_command(const struct mr_ctl *ctl)
{
	const struct command *command = commands;
	const char *name;
	json_t *value;

	while (command->name && strcmp(command->name, ctl->command) != 0)
		command++;
	if (!command->name)
		mr_ctl_fail("there is no command %s; --help lists them", ctl->command);
	if (ctl->word_count && !command->takes_words)
		mr_ctl_fail("%s: unexpected argument %s; see --help", command->name, ctl->words[0]);
	json_object_foreach(ctl->options, name, value) {
		char spaced[32];

		snprintf(spaced, sizeof(spaced), " %s ", name);
		if (!strstr(command->options, spaced))
			mr_ctl_fail("%s has no option --%s; see --help", command->name, name);
	}
	return command;
}

static int run(struct mr_ctl *ctl, int argc, char **argv)
{
	int code;

	while ((code = getopt_long(argc, argv, "p:jhVc:i:s:w:", options, NULL)) != -1) {
		if (code == 'h' || code == 'V') {
			fputs(code == 'h' ? help : "mrctl (Millrace) " MR_VERSION "\n", stdout);
			return 0;
		}
		if (code == 'p')
			ctl->file_prefix = optarg;
		else if (code == 'j')
			ctl->json = true;
		else
			keep_option(ctl, code);
	}
	if (optind == argc)
		mr_ctl_fail("no command; --help lists them");
	ctl->command = argv[optind];
	ctl->words = argv + optind + 1;
	ctl->word_count = argc - optind - 1;
	return find_command(ctl)->run(ctl);
}

static void *allocate(size_t bytes)
{
	void *memory = malloc(bytes);

	if (!memory)
		mr_ctl_fail("out of memory; raise the process's limit");
	return memory;
}

int main(int argc, char **argv)
{
	json_set_alloc_funcs(allocate, free);

	struct mr_ctl ctl = { .file_prefix = "rte", .options = json_object(), .fd = -1 };
	int status = run(&ctl, argc, argv);

	json_decref(ctl.options);
	mr_ctl_flush();
	return status;
}
