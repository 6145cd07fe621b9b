/* Answers whatever a client sends with the machine's uptime, without blocking the loop. */
#include <errno.h>
#include <stdio.h>

#include <millrace/handle.h>
#include <millrace/pool.h>
#include <millrace/server.h>

/* On the pool, where blocking does no harm. */
static int read_uptime(void *arg, void **result)
{
	FILE *file = fopen("/proc/uptime", "re");
	char line[64];

	(void)arg;
	if (!file)
		return -errno;
	*result = mr_buf_from(line, fread(line, 1, sizeof(line), file));
	fclose(file);
	return *result ? 0 : -ENOMEM;
}

/* Back on the channel's loop. There is no ctx if the channel has closed meanwhile. */
static void reply(struct mr_ctx *ctx, void *arg, int error, void *result)
{
	(void)arg;
	if (!ctx) {
		mr_buf_free(result);
		return;
	}
	if (error || mr_write(ctx, result) < 0)
		mr_abort(ctx);
	else
		mr_close(ctx);
}

static void ask(struct mr_ctx *ctx, struct mr_buf *request)
{
	mr_buf_free(request);
	/* This also holds back the end of the stream, which would close the channel. */
	mr_pause_reads(ctx);
	if (mr_offload(ctx, mr_ctx_arg(ctx), (struct mr_call){ .fn = read_uptime }, reply) < 0)
		mr_abort(ctx);
}

int main(int argc, char **argv)
{
	static const struct mr_handler handler = { .on_read = ask };
	struct mr_server *server;
	struct mr_pool *pool;

	if (mr_pool_create(&pool, mr_pool_fixed(4)) < 0)
		return 1;

	const struct mr_server_options options = { .port = 7000,
						   .tcp = &handler,
						   .arg = mr_pool_executor(pool) };
	int error = mr_server_start(&server, argc, argv, &options);

	if (!error)
		error = mr_server_wait(server);
	mr_pool_destroy(pool);
	return error ? 1 : 0;
}
