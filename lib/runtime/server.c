#include <millrace/server.h>

#include <errno.h>
#include <string.h>

#include <millrace/log.h>

/* A server is a runtime that listens: the type only keeps the two interfaces apart. */
struct mr_runtime *mr_server_runtime(const struct mr_server *server)
{
	return (struct mr_runtime *)server;
}

static int serve(struct mr_runtime *runtime, enum mr_protocol protocol,
		 const struct mr_handler *handler, void *arg)
{
	struct mr_listen_options options = mr_runtime_listen_options(runtime, protocol);

	if (!handler)
		return 0;
	if (!options.local.port) {
		mr_log(MR_LOG_ERROR, "no port to listen on; give one with --port");
		return -EINVAL;
	}
	options.handler = handler;
	options.arg = arg;

	int err = mr_listen(mr_runtime_net(runtime), &options, NULL);

	if (err)
		mr_log(MR_LOG_ERROR, "cannot listen on %s port %u: %s",
		       protocol == MR_TCP ? "TCP" : "UDP", options.local.port, strerror(-err));
	return err;
}

int mr_server_start(struct mr_server **server, int argc, char **argv,
		    const struct mr_server_options *options)
{
	const struct mr_runtime_options program = {
		.summary = options->summary,
		.options = options->options,
		.port = options->port,
	};
	struct mr_runtime *runtime;
	int err = mr_runtime_create(&runtime, argc, argv, &program);

	*server = NULL;
	if (err || !runtime)
		return err;
	if ((err = serve(runtime, MR_TCP, options->tcp, options->arg)) ||
	    (err = serve(runtime, MR_UDP, options->udp, options->arg))) {
		mr_runtime_destroy(runtime);
		return err;
	}
	*server = (struct mr_server *)runtime;
	return 0;
}

int mr_server_wait(struct mr_server *server)
{
	return server ? mr_runtime_run(mr_server_runtime(server)) : 0;
}
