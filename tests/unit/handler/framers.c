/* The framers, their base and the prepender. */
#include <millrace/framers.h>

#include "unit/channel/rig.h"
#include "unit/handler/suites.h"

enum kind { LENGTH, DELIMITER, LINE, FIXED, LOOKAHEAD, KINDS };
enum { FRAMES = 40, LONGEST = 700, LIMIT = 1024 };

/* A stream, built from its frames, and so what a framer must find in it. */
struct script {
	enum kind kind;
	struct mr_length_field field;
	size_t fixed_bytes;
	uint8_t stream[(FRAMES + 1) * 2 * LIMIT];
	size_t len;
	uint64_t digest;
};

static uint64_t digest_frame(uint64_t digest, const void *bytes, size_t len)
{
	return digest_of(digest_of(digest, &len, sizeof(len)), bytes, len);
}

/* A frame begins with ">a", so its end shows only two bytes into the next one. */
static int cut_before_marker(void *state, const uint8_t *bytes, size_t len, struct mr_cut *cut)
{
	(void)state;
	for (size_t at = cut->seen > 2 ? cut->seen : 2; at < len && !cut->size; at++)
		if (bytes[at - 1] == '>')
			cut->size = at - 1;
	return 0;
}

static void add_framer(struct mr_ctx *ctx, const struct script *script)
{
	const struct mr_delimiter delimiter = { "aab", 3, .max_bytes = LIMIT };
	const struct mr_decoder decoder = { cut_before_marker, .max_bytes = LIMIT };
	int error = script->kind == LENGTH
			    ? mr_length_framer_add(ctx, MR_LAST, &script->field, NULL)
		    : script->kind == DELIMITER
			    ? mr_delimiter_framer_add(ctx, MR_LAST, &delimiter, NULL)
		    : script->kind == LINE ? mr_line_framer_add(ctx, MR_LAST, LIMIT, NULL)
		    : script->kind == FIXED
			    ? mr_fixed_framer_add(ctx, MR_LAST, script->fixed_bytes, NULL)
			    : mr_decoder_add(ctx, MR_LAST, &decoder, NULL);

	assert_int_equal(error, 0);
}

static void put(struct script *script, const void *bytes, size_t len)
{
	memcpy(script->stream + script->len, bytes, len);
	script->len += len;
}

static void put_header(struct script *script, size_t len)
{
	const struct mr_length_field *field = &script->field;
	uint64_t value = len - field->adjustment;

	put(script, "xyz", field->offset);
	for (unsigned i = 0; i < field->width; i++)
		script->stream[script->len++] =
			value >> 8 * (field->is_little_endian ? i : field->width - 1 - i);
}

static void put_frame(struct script *script, struct mr_random *random, size_t len, bool counts)
{
	size_t start = script->len;

	if (script->kind == LENGTH)
		put_header(script, len);
	if (script->kind == LENGTH && !script->field.keeps_header)
		start = script->len;
	if (script->kind == LOOKAHEAD)
		put(script, ">a", 2);
	/* Near misses of the delimiters, but none of them whole. */
	for (size_t i = 0; i < len; i++)
		put(script,
		    &"a\rc"[i + 1 == len ? 2 * mr_random_below(random, 2)
					 : mr_random_below(random, 3)],
		    1);
	if (counts)
		script->digest =
			digest_frame(script->digest, script->stream + start, script->len - start);
	if (script->kind == DELIMITER)
		put(script, "aab", 3);
	if (script->kind == LINE && mr_random_below(random, 2))
		put(script, "\r", 1);
	if (script->kind == LINE)
		put(script, "\n", 1);
}

/* All but the fixed kind end with a frame that is too long. */
static void write_script(struct script *script, enum kind kind, struct mr_random *random)
{
	script->kind = kind;
	script->len = script->digest = 0;
	script->fixed_bytes = 1 + mr_random_below(random, LONGEST);
	script->field =
		(struct mr_length_field){ .offset = mr_random_below(random, 4),
					  .width = 2 + mr_random_below(random, 7),
					  .is_little_endian = mr_random_below(random, 2),
					  .adjustment = -(int32_t)mr_random_below(random, 9),
					  .keeps_header = mr_random_below(random, 2),
					  .max_bytes = LIMIT };
	for (unsigned i = 0; i < FRAMES; i++) {
		size_t len = mr_random_below(random, mr_random_below(random, 2) ? 4 : LONGEST);

		put_frame(script, random, kind == FIXED ? script->fixed_bytes : len, true);
	}
	if (kind != FIXED)
		put_frame(script, random, LIMIT, false);
}

struct collector {
	struct mr_random *random;
	struct mr_ctx *ctx;
	bool is_paused;
	unsigned frames;
	uint64_t digest;
};

static void collect(struct mr_ctx *ctx, struct mr_buf *frame)
{
	struct collector *collector = mr_ctx_arg(ctx);

	assert_false(collector->is_paused);
	assert_null(mr_buf_next_part(frame));
	collector->frames++;
	collector->digest = digest_frame(collector->digest, mr_buf_data(frame), mr_buf_len(frame));
	mr_buf_free(frame);
	collector->is_paused = !mr_random_below(collector->random, 4);
	if (collector->is_paused)
		mr_pause_reads(ctx);
}

static void resume_all(struct mr_embedded *channel, struct collector *collector)
{
	while (collector->is_paused && mr_embedded_is_open(channel)) {
		collector->is_paused = false;
		mr_resume_reads(collector->ctx);
		mr_embedded_run(channel);
	}
}

static void play(const struct script *script, struct mr_random *random, uint32_t longest_read)
{
	static const struct mr_handler handler = { .on_read = collect };
	struct collector collector = { .random = random };
	struct mr_embedded *channel;

	assert_int_equal(mr_embedded_create(&channel, NULL, NULL), 0);
	add_framer(mr_embedded_ctx(channel), script);
	collector.ctx = add_last(channel, &handler, &collector);
	for (size_t at = 0, len; at < script->len; at += len) {
		len = 1 + mr_random_below(random, longest_read);
		len = len < script->len - at ? len : script->len - at;
		mr_embedded_feed(channel, script->stream + at, len);
		if (!mr_random_below(random, 3))
			resume_all(channel, &collector);
	}
	resume_all(channel, &collector);
	assert_int_equal(collector.frames, FRAMES);
	assert_true(collector.digest == script->digest);
	assert_int_equal(mr_embedded_take_error(channel), script->kind == FIXED ? 0 : -EMSGSIZE);
	assert_int_equal(mr_embedded_is_open(channel), script->kind == FIXED);
	assert_int_equal(mr_embedded_destroy(channel), 0);
}

static void a_framer_gives_the_same_frames_however_the_bytes_are_split_or_paused(void **state)
{
	static const uint32_t longest_reads[] = { 1, 5, 150, 1460, 100000 };
	static struct script script;
	struct mr_random random = test_random();

	(void)state;
	for (unsigned round = 0; round < 10 * KINDS; round++) {
		write_script(&script, round % KINDS, &random);
		for (size_t i = 0; i < COUNT_OF(longest_reads); i++)
			play(&script, &random, longest_reads[i]);
	}
}

static size_t bytes_searched, moves;
static const uint8_t *last_place;

static int count_work(void *state, const uint8_t *bytes, size_t len, struct mr_cut *cut)
{
	(void)state;
	bytes_searched += len - cut->seen;
	moves += bytes != last_place;
	last_place = bytes;
	if (bytes[len - 1] == '.')
		cut->size = len;
	return 0;
}

static void a_drip_of_single_bytes_is_searched_once_and_seldom_moved(void **state)
{
	const struct mr_decoder decoder = { .cut = count_work };

	assert_int_equal(mr_decoder_add(mr_embedded_ctx(*state), MR_LAST, &decoder, NULL), 0);
	for (unsigned i = 1; i <= 50000; i++)
		feed_text(*state, i < 50000 ? "x" : ".");

	struct mr_buf *frame = mr_embedded_take_read(*state);

	assert_int_equal(mr_buf_len(frame), 50000);
	assert_int_equal(bytes_searched, 50000);
	assert_in_range(moves, 1, 16);
	mr_buf_free(frame);
}

static int error_after(const struct mr_length_field *field, const void *header, size_t len)
{
	struct mr_embedded *channel;

	assert_int_equal(mr_embedded_create(&channel, NULL, NULL), 0);
	assert_int_equal(mr_length_framer_add(mr_embedded_ctx(channel), MR_LAST, field, NULL), 0);
	assert_int_equal(mr_embedded_feed(channel, header, len), 0);

	int error = mr_embedded_take_error(channel);

	assert_int_equal(mr_embedded_is_open(channel), !error);
	assert_int_equal(mr_embedded_destroy(channel), 0);
	return error;
}

static void a_bad_length_is_refused_from_the_header_alone(void **state)
{
	const struct mr_length_field small = { .width = 1, .max_bytes = 10 };
	const struct mr_length_field wide = { .width = 8, .adjustment = 1 };
	const struct mr_length_field inclusive = { .width = 2, .adjustment = -2 };

	(void)state;
	assert_int_equal(error_after(&small, "\x09", 1), 0);
	assert_int_equal(error_after(&small, "\x0a", 1), -EMSGSIZE);
	assert_int_equal(error_after(&wide, "\xff\xff\xff\xff\xff\xff\xff\xff", 8), -EMSGSIZE);
	assert_int_equal(error_after(&inclusive, "\0\1", 2), -EBADMSG);
}

static void impossible_options_are_refused(void **state)
{
	struct mr_ctx *ctx = mr_embedded_ctx(*state);
	const struct mr_length_field wide = { .width = 9 }, far = { .offset = SIZE_MAX };
	const struct mr_length_field offset = { .offset = 1 };

	assert_int_equal(mr_length_framer_add(ctx, MR_LAST, &wide, NULL), -EINVAL);
	assert_int_equal(mr_length_framer_add(ctx, MR_LAST, &far, NULL), -EINVAL);
	assert_int_equal(mr_length_prepender_add(ctx, MR_LAST, &offset, NULL), -EINVAL);
	assert_int_equal(mr_delimiter_framer_add(ctx, MR_LAST, &(struct mr_delimiter){ 0 }, NULL),
			 -EINVAL);
	assert_int_equal(mr_fixed_framer_add(ctx, MR_LAST, 0, NULL), -EINVAL);
	assert_int_equal(mr_line_framer_add(ctx, MR_LAST, SIZE_MAX, NULL), -EINVAL);
}

static struct mr_ctx *add_lines(struct mr_embedded *channel)
{
	struct mr_ctx *framer;

	assert_int_equal(mr_line_framer_add(mr_embedded_ctx(channel), MR_LAST, 0, &framer), 0);
	return framer;
}

static void a_stream_that_ends_inside_a_frame_is_an_error(void **state)
{
	add_lines(*state);
	add_last(*state, &witness, "w");
	feed_text(*state, "whole\nhal");
	mr_embedded_feed_eof(*state);
	expect_journal("w:open w:read w:EBADMSG w:eof w:close w:closed ");
}

static void close_on_read(struct mr_ctx *ctx, struct mr_buf *frame)
{
	note("frame ");
	mr_buf_free(frame);
	mr_close(ctx);
}

static const struct mr_handler closer = { .on_read = close_on_read };

static void no_frame_follows_a_close_made_mid_decode(void **state)
{
	add_lines(*state);
	add_last(*state, &closer, NULL);
	feed_text(*state, "one\ntwo\nthree\n");
	expect_journal("frame ");
}

static void put_off(struct mr_ctx *ctx)
{
	(void)ctx;
}

static void no_frame_follows_a_close_that_an_earlier_handler_delays(void **state)
{
	static const struct mr_handler delayer = { .close = put_off };

	add_last(*state, &delayer, NULL);
	add_lines(*state);
	add_last(*state, &closer, NULL);
	feed_text(*state, "one\ntwo\n");
	feed_text(*state, "three\n");
	expect_journal("frame ");
}

static void switch_to_triples(struct mr_ctx *ctx, struct mr_buf *frame)
{
	assert_int_equal(mr_fixed_framer_add(mr_ctx_arg(ctx), MR_AFTER, 3, NULL), 0);
	mr_handler_remove(mr_ctx_arg(ctx));
	mr_handler_remove(ctx);
	mr_fire_read(ctx, frame);
}

static void a_protocol_can_change_framers_mid_read(void **state)
{
	static const struct mr_handler switcher = { .on_read = switch_to_triples };

	add_last(*state, &switcher, add_lines(*state));
	feed_text(*state, "upg");
	feed_text(*state, "rade\na\nbcd");
	feed_text(*state, "e");
	expect_text(mr_embedded_take_read(*state), "upgrade");
	expect_text(mr_embedded_take_read(*state), "a\nb");
	expect_text(mr_embedded_take_read(*state), "cde");
}

static void a_removed_framer_passes_on_what_it_holds_before_newer_bytes(void **state)
{
	struct mr_ctx *framer = add_lines(*state);

	add_last(*state, &echo, NULL);
	feed_text(*state, "old");
	mr_handler_remove(framer);
	feed_text(*state, "new");
	expect_written(*state, "oldnew");
}

/* As an off-loop handler's do, when they come back in the same turn. */
static void reads_that_heed_no_pause_do_not_overtake_a_removed_framers_bytes(void **state)
{
	static const struct mr_handler nothing;
	struct mr_ctx *source = add_last(*state, &nothing, NULL), *framer = add_lines(*state);

	add_last(*state, &echo, NULL);
	feed_text(*state, "old");
	mr_handler_remove(framer);
	mr_fire_read(source, text_buf("new\n"));
	mr_fire_read(source, text_buf("est"));
	mr_fire_read_complete(source);
	feed_text(*state, "!");
	expect_written(*state, "oldnew\nest!");
}

static int drop_comments(void *state, const uint8_t *bytes, size_t len, struct mr_cut *cut)
{
	(void)len;
	cut->size = ++*(size_t *)state;
	cut->is_dropped = bytes[0] == '#';
	return bytes[0] == '!' ? -EPROTO : 0;
}

static void a_decoder_has_state_and_can_drop_a_frame_or_fail(void **state)
{
	const size_t last_size = 1;
	const struct mr_decoder decoder = { drop_comments, &last_size, sizeof(last_size), 0 };

	assert_int_equal(mr_decoder_add(mr_embedded_ctx(*state), MR_LAST, &decoder, NULL), 0);
	feed_text(*state, "ab#");
	feed_text(*state, "..cdef!ghijk");
	expect_text(mr_embedded_take_read(*state), "ab");
	expect_text(mr_embedded_take_read(*state), "cdef");
	assert_null(mr_embedded_take_read(*state));
	assert_int_equal(mr_embedded_take_error(*state), -EPROTO);
}

static void the_prepender_writes_what_the_framer_reads_and_refuses_the_rest(void **state)
{
	const struct mr_length_field field = { .width = 1, .adjustment = -1 };
	struct mr_ctx *ctx = mr_embedded_ctx(*state);
	static const char long_text[255];

	assert_int_equal(mr_length_framer_add(ctx, MR_LAST, &field, NULL), 0);
	assert_int_equal(mr_length_prepender_add(ctx, MR_LAST, &field, NULL), 0);
	assert_int_equal(mr_write_bytes(ctx, long_text, sizeof(long_text)), -EMSGSIZE);
	add_last(*state, &echo, NULL);
	feed_text(*state, "\3hi\1\4you");
	expect_written(*state, "\3hi\1\4you");
}

static void serve_frames(struct mr_ctx *ctx)
{
	mr_length_framer_add(ctx, MR_LAST, &(struct mr_length_field){ .width = 2 }, NULL);
	mr_handler_add(ctx, MR_LAST, &echo, NULL, NULL);
}

static void clients_half_way_through_a_frame_do_not_starve_the_port(void **state)
{
	enum { CLIENTS = 2000, HALF = 2000 };
	static const struct mr_handler server = { .on_open = serve_frames };
	const struct mr_sim_host_options small = { .addresses = "192.0.2.3/24",
						   .net.max_conns = 4 * CLIENTS,
						   .buffers = 512 };
	const struct mr_sim_host_options crowd = { .addresses = "192.0.2.4/24",
						   .net.max_conns = CLIENTS };
	static const uint8_t half[2 + HALF] = { 2 * HALF >> 8, 2 * HALF & 0xff };
	struct peer *peers = calloc(CLIENTS, sizeof(*peers));
	struct world world = make_world(1, NULL);

	(void)state;
	assert_int_equal(mr_sim_add_host(world.sim, &small, &world.server), 0);
	assert_int_equal(mr_sim_add_host(world.sim, &crowd, &world.client), 0);
	serve(&world, &server, NULL);
	for (unsigned i = 0; i < CLIENTS; i++) {
		struct mr_connect_options options = to_server(&peer_handler, &peers[i]);

		mr_ip_addr_parse(&options.remote.addr, "192.0.2.3");
		peers[i] = (struct peer){ .world = &world, .loop = mr_net_loop(world.client, 0) };
		assert_int_equal(mr_sim_connect(world.sim, world.client, &options, &peers[i].ctx),
				 0);
		peer_send(&peers[i], half, sizeof(half));
		run_ms(&world, i % 50 ? 0 : 10);
	}
	for (unsigned i = 0; i < CLIENTS; i++) {
		run_ms(&world, i % 50 ? 0 : 10);
		peer_send(&peers[i], half + 2, HALF);
	}
	run_ms(&world, 10);
	for (unsigned i = 0; i < CLIENTS; i++)
		assert_int_equal(peers[i].received, 2 * HALF);
	end_world(&world);
	free(peers);
}

int run_framer_tests(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_framer_gives_the_same_frames_however_the_bytes_are_split_or_paused),
		EMBEDDED_TEST(a_drip_of_single_bytes_is_searched_once_and_seldom_moved),
		cmocka_unit_test(a_bad_length_is_refused_from_the_header_alone),
		EMBEDDED_TEST(impossible_options_are_refused),
		EMBEDDED_TEST(a_stream_that_ends_inside_a_frame_is_an_error),
		EMBEDDED_TEST(no_frame_follows_a_close_made_mid_decode),
		EMBEDDED_TEST(no_frame_follows_a_close_that_an_earlier_handler_delays),
		EMBEDDED_TEST(a_protocol_can_change_framers_mid_read),
		EMBEDDED_TEST(a_removed_framer_passes_on_what_it_holds_before_newer_bytes),
		EMBEDDED_TEST(reads_that_heed_no_pause_do_not_overtake_a_removed_framers_bytes),
		EMBEDDED_TEST(a_decoder_has_state_and_can_drop_a_frame_or_fail),
		EMBEDDED_TEST(the_prepender_writes_what_the_framer_reads_and_refuses_the_rest),
		cmocka_unit_test(clients_half_way_through_a_frame_do_not_starve_the_port),
	};

	return cmocka_run_group_tests_name("framers", tests, NULL, NULL);
}
