/* Tests a handler over a bad link, on many seeds, with no root and no device. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include <millrace/sim.h>

/* The handler under test: answers in capitals. */
static void shout(struct mr_ctx *ctx, struct mr_buf *buf)
{
	char *bytes = mr_buf_data(buf);

	for (size_t i = 0; i < mr_buf_len(buf); i++)
		bytes[i] = (char)toupper((unsigned char)bytes[i]);
	if (mr_write(ctx, buf) < 0)
		mr_abort(ctx);
}

static const struct mr_handler shouter = { .on_read = shout, .on_read_complete = mr_flush };

/* The test's client: asks, and keeps the answer. */
struct answer {
	char text[32];
	size_t len;
	bool complete;
};

static void ask(struct mr_ctx *ctx)
{
	mr_write_bytes(ctx, "hello", 5);
	mr_shutdown_output(ctx);
}

static void keep(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct answer *answer = mr_ctx_arg(ctx);

	answer->len += mr_buf_copy_out(buf, 0, answer->text + answer->len,
				       sizeof(answer->text) - 1 - answer->len);
	mr_buf_free(buf);
}

static void finish(struct mr_ctx *ctx)
{
	((struct answer *)mr_ctx_arg(ctx))->complete = true;
}

static bool is_complete(void *answer)
{
	return ((struct answer *)answer)->complete;
}

static const struct mr_handler asker = { .on_open = ask, .on_read = keep, .on_closed = finish };

static bool converse(struct mr_sim *sim, struct answer *answer)
{
	const struct mr_sim_host_options server_host = { .addresses = "192.0.2.2/24",
							 .loop_count = 3 };
	const struct mr_sim_host_options client_host = { .addresses = "192.0.2.1/24" };
	const struct mr_listen_options listen = { .local.port = 7, .handler = &shouter };
	struct mr_connect_options connect = { .handler = &asker, .arg = answer };
	struct mr_net *server, *client;

	return mr_sim_add_host(sim, &server_host, &server) == 0 &&
	       mr_sim_add_host(sim, &client_host, &client) == 0 &&
	       mr_listen(server, &listen, NULL) == 0 &&
	       mr_endpoint_parse(&connect.remote, "192.0.2.2:7") == 0 &&
	       mr_sim_connect(sim, client, &connect, NULL) == 0 &&
	       mr_sim_run_until(sim, is_complete, answer, 600 * MR_NS_PER_SEC) == 0;
}

static bool passes(unsigned seed)
{
	const struct mr_sim_options options = {
		.seed = seed,
		.link = { .delay_ns = 40 * MR_NS_PER_MS, .loss = 0.03, .reordering = 0.2 },
	};
	struct answer answer = { 0 };
	struct mr_sim *sim;

	if (mr_sim_create(&sim, &options) < 0)
		return false;

	bool finished = converse(sim, &answer);

	/* This is also the check for leaked buffers. */
	return mr_sim_destroy(sim) == 0 && finished && strcmp(answer.text, "HELLO") == 0;
}

int main(void)
{
	for (unsigned seed = 1; seed <= 100; seed++) {
		if (!passes(seed)) {
			printf("seed %u failed\n", seed);
			return 1;
		}
	}
	return 0;
}
