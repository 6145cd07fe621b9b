#include "party.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct party client, server;

static struct party *party_of(struct mr_ctx *ctx)
{
	return mr_ctx_arg(ctx);
}

static void on_open(struct mr_ctx *ctx)
{
	party_of(ctx)->ctx = ctx;
	assert_int_equal(mr_tls_add(ctx, party_of(ctx)->tls, party_of(ctx)->server_name), 0);
}

static void on_closed(struct mr_ctx *ctx)
{
	party_of(ctx)->ctx = NULL;
}

static void on_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct party *party = party_of(ctx);

	assert_int_equal(party->readies, 1);
	assert_int_equal(party->eofs + party->errors, 0);
	party->reads++;
	party->len +=
		mr_buf_copy_out(buf, 0, party->received + party->len, MOST_RECEIVED - party->len);
	mr_buf_free(buf);
	if (party->pauses_at_each_read)
		mr_pause_reads(ctx);
}

static void on_eof(struct mr_ctx *ctx)
{
	party_of(ctx)->eofs++;
}

static void on_unwritable(struct mr_ctx *ctx)
{
	party_of(ctx)->unwritables++;
}

static void on_writable(struct mr_ctx *ctx)
{
	party_of(ctx)->writables++;
}

static void on_error(struct mr_ctx *ctx, int error)
{
	struct party *party = party_of(ctx);
	const char *failure = info_of(party).failure;

	assert_int_equal(party->errors++, 0);
	party->error = error;
	snprintf(party->failure, sizeof(party->failure), "%s", failure ? failure : "");
}

static void on_event(struct mr_ctx *ctx, const void *event)
{
	party_of(ctx)->readies += event == &mr_tls_ready;
}

static const struct mr_handler recorder = {
	.on_open = on_open,
	.on_closed = on_closed,
	.on_read = on_read,
	.on_eof = on_eof,
	.on_unwritable = on_unwritable,
	.on_writable = on_writable,
	.on_error = on_error,
	.on_event = on_event,
};

static void hang_up(struct party *party)
{
	assert_int_equal(mr_embedded_destroy(party->channel), 0);
	free(party->received);
	*party = (struct party){ .tls = party->tls };
}

int part(void **state)
{
	(void)state;
	hang_up(&client);
	hang_up(&server);
	mr_tls_destroy(client.tls);
	mr_tls_destroy(server.tls);
	client.tls = server.tls = NULL;
	return 0;
}

void configure(struct mr_tls_options for_client, struct mr_tls_options for_server)
{
	part(NULL);
	if (!for_client.ca_file && !for_client.insecure_skip_verify)
		for_client.ca_file = identities[ROOT].cert_file;
	if (!for_server.identities)
		for_server.identities = &identities[ONE];
	for_client.identity_count = for_client.identities != NULL;
	for_server.identity_count += !for_server.identity_count;
	assert_int_equal(mr_tls_create_client(&client.tls, &for_client), 0);
	assert_int_equal(mr_tls_create_server(&server.tls, &for_server), 0);
}

static void pick_up(struct party *party)
{
	party->received = malloc(MOST_RECEIVED);
	assert_int_equal(mr_embedded_create(&party->channel, &recorder, party), 0);
}

void dial(const char *server_name)
{
	hang_up(&client);
	hang_up(&server);
	client.server_name = server_name;
	pick_up(&client);
	pick_up(&server);
}

bool carry(struct party *from, struct party *to, size_t most)
{
	uint8_t bytes[1 << 16];
	size_t len = mr_embedded_take_bytes(from->channel, bytes,
					    most < sizeof(bytes) ? most : sizeof(bytes));

	if (len)
		mr_embedded_feed(to->channel, bytes, len);
	else if (mr_embedded_has_sent_eof(from->channel))
		mr_embedded_feed_eof(to->channel);
	return len;
}

void carry_all(void)
{
	while (carry(&client, &server, SIZE_MAX) || carry(&server, &client, SIZE_MAX))
		continue;
}

void meet(const char *server_name)
{
	dial(server_name);
	carry_all();
}

void say(struct party *party, const char *text)
{
	assert_int_equal(mr_write_bytes(party->ctx, text, strlen(text)), 0);
	mr_flush(party->ctx);
}

void assert_heard(const struct party *party, const char *text)
{
	assert_int_equal(party->len, strlen(text));
	assert_memory_equal(party->received, text, party->len);
}

struct mr_tls_info info_of(const struct party *party)
{
	struct mr_tls_info info;

	assert_non_null(party->ctx);
	assert_int_equal(mr_tls_get_info(party->ctx, &info), 0);
	return info;
}
