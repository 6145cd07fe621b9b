#include "ends.h"

#include <string.h>

#include <millrace/log.h>
#include <millrace/loop.h>

struct ends ends = { .conns = 1 };
static bool has_failed;
static struct mr_timer timer;

const char *ends_parse_target(void *arg, const char *value)
{
	(void)arg;
	return mr_endpoint_parse(&ends.to, value) ? "ADDR:PORT" : NULL;
}

void ends_note_error(struct mr_ctx *ctx, int error)
{
	(void)ctx;
	if (ends.is_stopping)
		return;
	mr_log(MR_LOG_ERROR, "a connection failed: %s", strerror(-error));
	has_failed = true;
}

static int stop(struct mr_task *task)
{
	(void)task;
	ends.is_stopping = true;
	mr_runtime_stop(ends.runtime);
	return 0;
}

static int start_clients(struct mr_task *task)
{
	const struct mr_connect_options options = { .remote = ends.to, .handler = ends.client };

	for (uint32_t i = 0; i < ends.conns; i++)
		has_failed |= mr_connect(&options, NULL) < 0;
	task->run = stop;
	return mr_timer_start(mr_loop_current(), &timer, ends.run_ms * MR_NS_PER_MS);
}

bool ends_run(void)
{
	struct mr_net *net = mr_runtime_net(ends.runtime);
	struct mr_listen_options listen = mr_runtime_listen_options(ends.runtime, MR_TCP);

	listen.handler = ends.server;
	timer.task.run = start_clients;
	if ((ends.server && mr_listen(net, &listen, NULL) < 0) ||
	    (ends.client && mr_loop_execute(mr_net_loop(net, 0), &timer.task) < 0)) {
		mr_runtime_destroy(ends.runtime);
		return false;
	}
	return mr_runtime_run(ends.runtime) == 0 && !has_failed;
}

struct mr_tls *ends_make_tls(bool is_server, const char *pem, const char *cipher)
{
	const struct mr_tls_options options = {
		.identities = &(struct mr_tls_identity){ pem, pem },
		.identity_count = is_server,
		.ca_file = is_server ? NULL : pem,
		.only_version = MR_TLS_1_3,
		.tls13_ciphers = cipher,
	};
	struct mr_tls *tls;

	(is_server ? mr_tls_create_server : mr_tls_create_client)(&tls, &options);
	return tls;
}
