/*
 * A request is `/millrace/NAME,OBJECT`, in JSON. The reply is a line of JSON too, sent inside
 * telemetry strings, whose size is limited: `/millrace/more` gives the next piece.
 */
#include "runtime/control.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_telemetry.h>

#include <millrace/log.h>

#include "runtime/option_table.h"

/* Escaping may double it, and telemetry's messages have 16 KiB. */
#define PIECE_BYTES 8000
#define RETRY_US 1000

struct command {
	const char *name, *help;
	json_t *(*run)(const struct mr_host *host, const json_t *request);
};

struct reply {
	size_t len, sent;
	char text[];
};

struct errand {
	void (*fn)(void *arg);
	void *arg;
};

/* Telemetry's commands cannot be taken back, so they stay and find no host. */
static _Atomic(const struct mr_host *) served_host;
static pthread_rwlock_t host_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_key_t reply_key;
static bool refuses_for_good;

static int run_errand(void *arg, void **result __rte_unused)
{
	const struct errand *errand = arg;

	errand->fn(errand->arg);
	return 0;
}

int mr_control_call(const struct mr_net *net, unsigned loop, void (*fn)(void *arg), void *arg,
		    int64_t timeout_ns)
{
	const struct mr_call call = { .fn = run_errand, .arg = &(struct errand){ fn, arg } };
	struct mr_executor *executor = mr_loop_executor(mr_net_loop(net, loop));
	struct mr_future *future;
	int err;

	while ((err = mr_submit(executor, call, &future)) == -EAGAIN) {
		if (timeout_ns != MR_FOREVER && (timeout_ns -= RETRY_US * MR_NS_PER_US) <= 0)
			return -ETIMEDOUT;
		usleep(RETRY_US);
	}
	if (err)
		return err;
	if (mr_future_wait(future, timeout_ns) && mr_future_cancel(future, false))
		err = -ETIMEDOUT;
	else if (mr_future_get(future, MR_FOREVER, NULL))
		err = -ESHUTDOWN;
	mr_future_release(future);
	return err;
}

json_t *mr_control_text(const char *text)
{
	json_t *string = json_string(text);
	char *plain = string ? NULL : strdup(text);

	if (!plain)
		return string;
	for (char *c = plain; *c; c++)
		if (*c & 0x80)
			*c = '?';
	string = json_string(plain);
	free(plain);
	return string;
}

json_t *mr_control_error(const char *format, ...)
{
	char text[1536];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return json_pack("{so}", "error", mr_control_text(text));
}

json_t *mr_control_call_error(const struct mr_net *net, unsigned loop, int error)
{
	if (error == -ENOMEM)
		return NULL;
	if (error == -ESHUTDOWN)
		return mr_control_error("the program is ending");
	return mr_control_error("lcore %u does not answer; one of its callbacks may be stuck",
				net->stacks[loop]->lcore);
}

bool mr_control_number(const json_t *request, const char *name, uint32_t min, uint32_t max,
		       uint32_t *number)
{
	const char *word = mr_control_word(request, name);

	return word ? mr_parse_number(word, min, max, number) : !json_object_get(request, name);
}

void mr_control_refuse_for_good(struct mr_net *net)
{
	refuses_for_good = true;
	mr_net_stop_accepting(net);
}

static void accept_again(void *arg)
{
	struct mr_net *net = arg;

	net->is_refusing = refuses_for_good;
}

static json_t *drain(const struct mr_host *host, const json_t *request)
{
	const char *action = mr_control_word(request, "action");
	struct mr_net *net = host->net;

	if (action && strcmp(action, "begin") == 0)
		mr_net_stop_accepting(net);
	if (action && strcmp(action, "undo") == 0) {
		int err =
			mr_control_call(net, MR_MASTER, accept_again, net, MR_CONTROL_PATIENCE_NS);

		if (err || net->is_refusing)
			return mr_control_call_error(net, MR_MASTER, err ? err : -ESHUTDOWN);
	}
	return json_pack("{sbsI}", "draining", (int)net->is_refusing, "connections",
			 (json_int_t)mr_net_open_conns(net));
}

static const struct command commands[] = {
	{ "/millrace/stats", "Counters and gauges of each lcore and port", mr_control_stats },
	{ "/millrace/conns", "A page of TCP connections", mr_control_conns },
	{ "/millrace/capture", "Streams frames to mrctl", mr_control_capture },
	{ "/millrace/addr", "Shows or changes addresses", mr_control_addr },
	{ "/millrace/route", "Shows or changes routes", mr_control_route },
	{ "/millrace/neigh", "Shows or changes neighbours", mr_control_neigh },
	{ "/millrace/drain", "Stops or resumes accepting", drain },
};

static json_t *run(const struct command *command, const char *parameters)
{
	json_t *request = json_loads(parameters ? parameters : "{}", 0, NULL), *reply;

	pthread_rwlock_rdlock(&host_lock);

	const struct mr_host *host = served_host;

	if (!json_is_object(request))
		reply = mr_control_error("the parameters must be a JSON object");
	else if (!host)
		reply = mr_control_error("the program is ending");
	else
		reply = command->run(host, request);
	pthread_rwlock_unlock(&host_lock);
	json_decref(request);
	return reply;
}

/* Takes json. */
static void keep_reply(json_t *json)
{
	char *text = json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII);
	size_t len = text ? strlen(text) : 0;
	struct reply *reply = text ? malloc(sizeof(*reply) + len + 1) : NULL;

	if (reply) {
		*reply = (struct reply){ .len = len + 1 };
		memcpy(reply->text, text, len + 1);
		reply->text[len] = '\n';
	}
	free(pthread_getspecific(reply_key));
	pthread_setspecific(reply_key, reply);
	free(text);
	json_decref(json);
}

static int send_piece(const char *name __rte_unused, const char *parameters __rte_unused,
		      struct rte_tel_data *data)
{
	struct reply *reply = pthread_getspecific(reply_key);
	char piece[PIECE_BYTES + 1];

	if (!reply || reply->sent == reply->len)
		return -ENODATA;

	size_t len = RTE_MIN(reply->len - reply->sent, (size_t)PIECE_BYTES);

	memcpy(piece, reply->text + reply->sent, len);
	piece[len] = '\0';
	reply->sent += len;
	return rte_tel_data_string(data, piece);
}

static int answer(const char *name, const char *parameters, struct rte_tel_data *data)
{
	for (size_t i = 0; i < RTE_DIM(commands); i++)
		if (strcmp(commands[i].name, name) == 0)
			keep_reply(run(&commands[i], parameters));
	return send_piece(name, NULL, data);
}

/* EAL makes its folder private, but also accepts one that is there already. */
static bool make_folder_private(void)
{
	const char *folder = rte_eal_get_runtime_dir();
	struct stat status;

	/* With --no-shconf it may have none. */
	if (!*folder)
		return false;
	if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
	    chmod(folder, S_IRWXU) == 0)
		return true;
	mr_log(MR_LOG_WARNING,
	       "mrctl is shut out, because %s is not this user's own folder; remove it, or choose "
	       "another --file-prefix",
	       folder);
	return false;
}

void mr_control_start(const struct mr_host *host)
{
	if (!make_folder_private())
		return;
	served_host = host;

	int err = -pthread_key_create(&reply_key, free);

	if (!err)
		err = rte_telemetry_register_cmd("/millrace/more", send_piece,
						 "The next piece of the last reply");
	for (size_t i = 0; i < RTE_DIM(commands) && !err; i++)
		err = rte_telemetry_register_cmd(commands[i].name, answer, commands[i].help);
	if (err)
		mr_log(MR_LOG_WARNING, "mrctl will not work: %s", strerror(-err));
}

bool mr_control_is_stopping(void)
{
	return !served_host;
}

void mr_control_stop(void)
{
	served_host = NULL;
	pthread_rwlock_wrlock(&host_lock);
	pthread_rwlock_unlock(&host_lock);
}
