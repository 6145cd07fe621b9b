/*
 * An echo server behind a login, which the master checks. A client's first line is the token in
 * $LOGIN_TOKEN. It crosses the network in the clear, so a real server would add TLS first.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <millrace/framers.h>
#include <millrace/login.h>
#include <millrace/loop.h>
#include <millrace/runtime.h>

/* Takes as long wherever the first difference is. */
static bool is_token(const struct mr_buf *line, const char *token)
{
	const char *given = mr_buf_data(line);
	unsigned difference = 0;

	if (mr_buf_len(line) != strlen(token))
		return false;
	for (size_t i = 0; token[i]; i++)
		difference |= (unsigned char)(given[i] ^ token[i]);
	return !difference;
}

static void expect_a_line(struct mr_ctx *ctx)
{
	if (mr_line_framer_add(ctx, MR_BEFORE, 256, NULL) < 0)
		mr_abort(ctx);
}

static void check(struct mr_ctx *ctx, struct mr_buf *line)
{
	if (!is_token(line, mr_ctx_arg(ctx)) || mr_login_admit(ctx, NULL, 0) < 0) {
		mr_write_bytes(ctx, "refused\n", 8);
		mr_close(ctx);
	}
	mr_buf_free(line);
}

static const struct mr_handler checker = { .on_open = expect_a_line, .on_read = check };

static void write_back(struct mr_ctx *ctx, struct mr_buf *buf)
{
	if (mr_write(ctx, buf) < 0)
		mr_abort(ctx);
}

static const struct mr_handler echo = { .on_read = write_back,
					.on_read_complete = mr_flush,
					.on_unwritable = mr_pause_reads,
					.on_writable = mr_resume_reads };

static int listen_behind_login(struct mr_runtime *runtime, char *token, struct mr_login **login)
{
	struct mr_net *net = mr_runtime_net(runtime);
	struct mr_listen_options listen = mr_runtime_listen_options(runtime, MR_TCP);
	const struct mr_login_options options = {
		.login_handler = &checker,
		.login_arg = token,
		.handler = &echo,
	};
	int error = mr_login_create(login, &options);

	listen.handler = &mr_login_gate;
	listen.arg = *login;
	return error ? error : mr_listen(net, &listen, NULL);
}

int main(int argc, char **argv)
{
	char *token = getenv("LOGIN_TOKEN");
	struct mr_login *login = NULL;
	struct mr_runtime *runtime;

	if (!token || !*token) {
		fputs("set LOGIN_TOKEN to the line that clients must send first\n", stderr);
		return 1;
	}
	if (mr_runtime_create(&runtime, argc, argv, &(struct mr_runtime_options){ .port = 7000 }) <
	    0)
		return 1;
	if (!runtime)
		return 0;

	int error = listen_behind_login(runtime, token, &login);

	if (error) {
		fprintf(stderr, "cannot listen: %s\n", strerror(-error));
		mr_runtime_destroy(runtime);
	} else {
		error = mr_runtime_run(runtime);
	}
	mr_login_destroy(login);
	return error ? 1 : 0;
}
