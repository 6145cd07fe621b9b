/* Tests the tutorial's handler on the embedded channel, and then over a bad simulated link. */
#include <stdio.h>
#include <string.h>

#include <millrace/embedded.h>
#include <millrace/handle.h>
#include <millrace/sim.h>

#include "tally.h"

static const uint8_t request[] = { 0, 8, 0, 0, 0, 40, 0, 0, 0, 2 };
static const uint8_t reply[] = { 0, 8, 0, 0, 0, 0, 0, 0, 0, 42 };

static bool answers_a_split_request_and_then_times_out(void)
{
	struct mr_embedded *channel;
	uint8_t found[32];

	if (mr_embedded_create(&channel, &tally, NULL) < 0)
		return false;
	mr_embedded_feed(channel, request, 3);
	mr_embedded_feed(channel, request + 3, sizeof(request) - 3);

	bool passed = mr_embedded_take_bytes(channel, found, sizeof(found)) == sizeof(reply) &&
		      memcmp(found, reply, sizeof(reply)) == 0 && mr_embedded_is_open(channel);

	mr_embedded_advance(channel, 60 * MR_NS_PER_SEC);
	passed = passed && !mr_embedded_is_open(channel);
	/* This is also the check for leaked buffers. */
	return mr_embedded_destroy(channel) == 0 && passed;
}

static void keep_replies(struct mr_ctx *ctx, struct mr_buf *buf)
{
	if (mr_buf_chain(mr_ctx_arg(ctx), buf) < 0)
		mr_abort(ctx);
}

static bool converse(struct mr_sim *sim, struct mr_buf **replies)
{
	static const struct mr_handler client_handler = { .on_read = keep_replies };
	const struct mr_sim_host_options server_host = { "192.0.2.2/24", .loop_count = 3 };
	const struct mr_sim_host_options client_host = { .addresses = "192.0.2.1/24" };
	const struct mr_listen_options listen = { .local.port = 7000, .handler = &tally };
	struct mr_connect_options connect = { .handler = &client_handler, .arg = replies };
	struct mr_net *server, *client;
	struct mr_channel *channel;

	if (mr_sim_add_host(sim, &server_host, &server) < 0 ||
	    mr_sim_add_host(sim, &client_host, &client) < 0 ||
	    mr_listen(server, &listen, NULL) < 0 ||
	    mr_endpoint_parse(&connect.remote, "192.0.2.2:7000") < 0 ||
	    mr_channel_connect(&channel, client, &connect) < 0)
		return false;
	for (int i = 0; i < 1000; i++)
		mr_channel_send_bytes(channel, request, sizeof(request), NULL);
	mr_sim_run_for(sim, 50 * MR_NS_PER_SEC);
	mr_channel_release(channel);
	return *replies;
}

static bool adds_up_over_a_bad_link(unsigned seed)
{
	const struct mr_sim_options options = {
		.seed = seed,
		.link = { .delay_ns = 20 * MR_NS_PER_MS, .loss = 0.02, .reordering = 0.2 },
	};
	struct mr_buf *replies = NULL;
	struct mr_sim *sim;
	uint64_t total = 0;

	if (mr_sim_create(&sim, &options) < 0)
		return false;
	if (converse(sim, &replies)) {
		struct mr_cursor cursor = mr_cursor_of(replies);

		mr_cursor_skip(&cursor, 999 * sizeof(reply) + 2);
		total = mr_cursor_be(&cursor, 8);
	}
	mr_buf_free(replies);
	return mr_sim_destroy(sim) == 0 && total == 42000;
}

int main(void)
{
	if (!answers_a_split_request_and_then_times_out()) {
		puts("the embedded test failed");
		return 1;
	}
	for (unsigned seed = 1; seed <= 20; seed++) {
		if (!adds_up_over_a_bad_link(seed)) {
			printf("seed %u failed\n", seed);
			return 1;
		}
	}
	return 0;
}
