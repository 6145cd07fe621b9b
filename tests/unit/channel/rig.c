#include "unit/channel/rig.h"

#include <stdio.h>

static char journal[4096];

int set_up_embedded(void **state)
{
	clear_journal();
	return mr_embedded_create((struct mr_embedded **)state, NULL, NULL);
}

int tear_down_embedded(void **state)
{
	return mr_embedded_destroy(*state);
}

struct mr_ctx *add_last(struct mr_embedded *channel, const struct mr_handler *handler, void *arg)
{
	struct mr_ctx *ctx;

	assert_int_equal(mr_handler_add(mr_embedded_ctx(channel), MR_LAST, handler, arg, &ctx), 0);
	return ctx;
}

struct mr_buf *text_buf(const char *text)
{
	return mr_buf_from(text, strlen(text));
}

void feed_text(struct mr_embedded *channel, const char *text)
{
	assert_int_equal(mr_embedded_feed(channel, text, strlen(text)), 0);
}

void expect_text(struct mr_buf *buf, const char *text)
{
	char found[1024] = "";

	assert_non_null(buf);
	assert_int_equal(mr_buf_copy_out(buf, 0, found, sizeof(found) - 1), strlen(text));
	assert_string_equal(found, text);
	mr_buf_free(buf);
}

void expect_written(struct mr_embedded *channel, const char *text)
{
	char found[1024] = "";

	mr_embedded_take_bytes(channel, found, sizeof(found) - 1);
	assert_string_equal(found, text);
}

void note(const char *format, ...)
{
	size_t used = strlen(journal);
	va_list args;

	va_start(args, format);
	vsnprintf(journal + used, sizeof(journal) - used, format, args);
	va_end(args);
}

void clear_journal(void)
{
	journal[0] = '\0';
}

void expect_journal(const char *text)
{
	assert_string_equal(journal, text);
	clear_journal();
}

static struct mr_ctx *noted(struct mr_ctx *ctx, const char *what)
{
	note("%s:%s ", (const char *)mr_ctx_arg(ctx), what);
	return ctx;
}

static void see_open(struct mr_ctx *ctx)
{
	noted(ctx, "open");
}

static void see_closed(struct mr_ctx *ctx)
{
	noted(ctx, "closed");
}

static void see_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	mr_fire_read(noted(ctx, "read"), buf);
}

static void see_eof(struct mr_ctx *ctx)
{
	mr_fire_eof(noted(ctx, "eof"));
}

static void see_unwritable(struct mr_ctx *ctx)
{
	mr_fire_unwritable(noted(ctx, "unwritable"));
}

static void see_writable(struct mr_ctx *ctx)
{
	mr_fire_writable(noted(ctx, "writable"));
}

static void see_error(struct mr_ctx *ctx, int error)
{
	mr_fire_error(noted(ctx, strerrorname_np(-error)), error);
}

static void see_event(struct mr_ctx *ctx, const void *event)
{
	mr_fire_event(noted(ctx, "event"), event);
}

static int see_write(struct mr_ctx *ctx, struct mr_buf *buf)
{
	return mr_write(noted(ctx, "write"), buf);
}

static void see_flush(struct mr_ctx *ctx)
{
	mr_flush(noted(ctx, "flush"));
}

static void see_shutdown(struct mr_ctx *ctx)
{
	mr_shutdown_output(noted(ctx, "shutdown"));
}

static void see_close(struct mr_ctx *ctx)
{
	mr_close(noted(ctx, "close"));
}

const struct mr_handler witness = {
	.on_open = see_open,
	.on_closed = see_closed,
	.on_read = see_read,
	.on_eof = see_eof,
	.on_unwritable = see_unwritable,
	.on_writable = see_writable,
	.on_error = see_error,
	.on_event = see_event,
	.write = see_write,
	.flush = see_flush,
	.shutdown_output = see_shutdown,
	.close = see_close,
};

static void write_back(struct mr_ctx *ctx, struct mr_buf *buf)
{
	if (mr_write(ctx, buf) < 0)
		mr_abort(ctx);
}

const struct mr_handler echo = { .on_read = write_back,
				 .on_read_complete = mr_flush,
				 .on_unwritable = mr_pause_reads,
				 .on_writable = mr_resume_reads };

static int keep_task(struct mr_executor *executor, struct mr_task *task)
{
	struct by_hand *by_hand = MR_CONTAINER_OF(executor, struct by_hand, executor);

	assert_in_range(by_hand->count, 0, COUNT_OF(by_hand->tasks) - 1);
	if (!by_hand->refusal)
		by_hand->tasks[by_hand->count++] = task;
	return by_hand->refusal;
}

struct mr_executor *start_by_hand(struct by_hand *by_hand)
{
	*by_hand = (struct by_hand){ .executor.execute = keep_task };
	return &by_hand->executor;
}

unsigned run_by_hand(struct by_hand *by_hand)
{
	const struct by_hand waiting = *by_hand;

	by_hand->count = 0;
	for (unsigned i = 0; i < waiting.count; i++)
		waiting.tasks[i]->run(waiting.tasks[i]);
	return waiting.count;
}

struct world make_world(unsigned server_loops, const struct mr_sim_link *link)
{
	const struct mr_sim_host_options server = { .addresses = "192.0.2.2/24",
						    .loop_count = server_loops };
	const struct mr_sim_host_options client = { .addresses = "192.0.2.1/24" };
	struct mr_sim_options options = { .seed = 1, .link.delay_ns = MR_NS_PER_MS };
	struct world world;

	if (link)
		options.link = *link;
	clear_journal();
	assert_int_equal(mr_sim_create(&world.sim, &options), 0);
	assert_int_equal(mr_sim_add_host(world.sim, &server, &world.server), 0);
	assert_int_equal(mr_sim_add_host(world.sim, &client, &world.client), 0);
	return world;
}

void end_world(struct world *world)
{
	assert_int_equal(mr_sim_destroy(world->sim), 0);
}

void serve(struct world *world, const struct mr_handler *handler, void *arg)
{
	const struct mr_listen_options options = { .local.port = SERVER_PORT,
						   .handler = handler,
						   .arg = arg };

	assert_int_equal(mr_listen(world->server, &options, NULL), 0);
}

struct mr_connect_options to_server(const struct mr_handler *handler, void *arg)
{
	struct mr_connect_options options = { .remote.port = SERVER_PORT,
					      .handler = handler,
					      .arg = arg };

	assert_int_equal(mr_ip_addr_parse(&options.remote.addr, "192.0.2.2"), 0);
	return options;
}

void run_ms(struct world *world, uint64_t ms)
{
	mr_sim_run_for(world->sim, ms * MR_NS_PER_MS);
}

static struct peer *peer_of(const struct mr_ctx *ctx)
{
	return mr_ctx_arg(ctx);
}

static void peer_open(struct mr_ctx *ctx)
{
	peer_of(ctx)->opens++;
	peer_of(ctx)->ctx = ctx;
	peer_of(ctx)->loop = mr_ctx_loop(ctx);
}

static void peer_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct peer *peer = peer_of(ctx);

	if (peer->received < sizeof(peer->text))
		mr_buf_copy_out(buf, 0, peer->text + peer->received,
				sizeof(peer->text) - 1 - peer->received);
	peer->received += mr_buf_len(buf);
	for (const struct mr_buf *part = buf; part; part = mr_buf_next_part(part))
		peer->digest = digest_of(peer->digest, mr_buf_data(part), mr_buf_part_len(part));
	mr_buf_free(buf);
}

static void peer_eof(struct mr_ctx *ctx)
{
	peer_of(ctx)->eofs++;
	mr_fire_eof(ctx);
}

static void peer_error(struct mr_ctx *ctx, int error)
{
	peer_of(ctx)->errors++;
	peer_of(ctx)->error = error;
}

static void peer_closed(struct mr_ctx *ctx)
{
	peer_of(ctx)->closes++;
	peer_of(ctx)->ctx = NULL;
}

const struct mr_handler peer_handler = { .on_open = peer_open,
					 .on_read = peer_read,
					 .on_eof = peer_eof,
					 .on_error = peer_error,
					 .on_closed = peer_closed };

void connect_peer(struct world *world, struct peer *peer)
{
	const struct mr_connect_options options = to_server(&peer_handler, peer);

	*peer = (struct peer){ .world = world, .loop = mr_net_loop(world->client, 0) };
	assert_int_equal(mr_sim_connect(world->sim, world->client, &options, &peer->ctx), 0);
}

struct errand {
	struct mr_ctx *ctx;
	const void *bytes;
	size_t len;
	void (*operation)(struct mr_ctx *ctx);
};

static void run_errand(void *arg)
{
	const struct errand *errand = arg;

	assert_non_null(errand->ctx);
	if (errand->len)
		assert_int_equal(mr_write_bytes(errand->ctx, errand->bytes, errand->len), 0);
	errand->operation(errand->ctx);
}

void peer_send(struct peer *peer, const void *bytes, size_t len)
{
	struct errand errand = { peer->ctx, bytes, len, mr_flush };

	assert_int_equal(mr_sim_call(peer->world->sim, peer->loop, run_errand, &errand), 0);
}

void peer_do(struct peer *peer, void (*operation)(struct mr_ctx *ctx))
{
	struct errand errand = { .ctx = peer->ctx, .operation = operation };

	assert_int_equal(mr_sim_call(peer->world->sim, peer->loop, run_errand, &errand), 0);
}

uint64_t digest_of(uint64_t digest, const void *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++)
		digest = digest * 1000003 + ((const uint8_t *)bytes)[i] + 1;
	return digest;
}

uint8_t *random_bytes(struct mr_random *random, size_t len)
{
	uint8_t *bytes = malloc(len);

	assert_non_null(bytes);
	for (size_t i = 0; i < len; i++)
		bytes[i] = (uint8_t)mr_random_next(random);
	return bytes;
}
