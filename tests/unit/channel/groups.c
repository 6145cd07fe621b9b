/* Channel groups, across the workers of a simulated host. */
#include <millrace/channel_group.h>

#include "unit/channel/rig.h"
#include "unit/channel/suites.h"

enum { PEERS = 6 };

static void join(struct mr_ctx *ctx)
{
	struct mr_channel *channel = mr_channel_of(ctx);

	if (mr_channel_group_add(mr_ctx_arg(ctx), channel) == 0)
		assert_int_equal(mr_channel_group_add(mr_ctx_arg(ctx), channel), -EEXIST);
	mr_channel_release(channel);
}

static void tell_the_others(struct mr_ctx *ctx, struct mr_buf *buf)
{
	struct mr_channel *channel = mr_channel_of(ctx);

	assert_int_equal(mr_channel_group_send(mr_ctx_arg(ctx), buf, channel), 0);
	mr_channel_release(channel);
}

static struct mr_channel_group *open_room(struct world *world, struct peer *peers)
{
	static const struct mr_handler chat = { .on_open = join, .on_read = tell_the_others };
	struct mr_channel_group *room;

	*world = make_world(3, NULL);
	assert_int_equal(mr_channel_group_create(&room), 0);
	serve(world, &chat, room);
	for (unsigned i = 0; i < PEERS; i++)
		connect_peer(world, &peers[i]);
	run_ms(world, 20);
	assert_int_equal(mr_channel_group_size(room), PEERS);
	return room;
}

static void a_broadcast_reaches_every_other_member_and_closed_ones_leave(void **state)
{
	static const char message[1000] = "hello";
	struct peer peers[PEERS];
	struct world world;
	struct mr_channel_group *room = open_room(&world, peers);

	(void)state;
	peer_do(&peers[1], mr_abort);
	run_ms(&world, 20);
	assert_int_equal(mr_channel_group_size(room), PEERS - 1);
	peer_send(&peers[0], message, sizeof(message));
	run_ms(&world, 20);
	for (unsigned i = 0; i < PEERS; i++) {
		assert_int_equal(peers[i].received, i < 2 ? 0 : sizeof(message));
		assert_string_equal(peers[i].text, i < 2 ? "" : "hello");
	}
	mr_channel_group_destroy(room);
	run_ms(&world, 20);
	assert_int_equal(peers[0].closes, 0);
	end_world(&world);
}

static void closing_a_group_closes_its_members_and_any_that_come_later(void **state)
{
	struct peer peers[PEERS + 1];
	struct world world;
	struct mr_channel_group *room = open_room(&world, peers);
	struct mr_future *emptied;

	(void)state;
	assert_int_equal(mr_channel_group_send(room, text_buf("bye"), NULL), 0);
	assert_int_equal(mr_channel_group_close(room, &emptied), 0);
	assert_false(mr_future_is_done(emptied));
	connect_peer(&world, &peers[PEERS]);
	run_ms(&world, 1000);
	assert_int_equal(mr_future_result(emptied, NULL), 0);
	for (unsigned i = 0; i <= PEERS; i++) {
		assert_string_equal(peers[i].text, i < PEERS ? "bye" : "");
		assert_int_equal(peers[i].closes, 1);
	}
	mr_future_release(emptied);
	mr_channel_group_destroy(room);
	end_world(&world);
}

static void a_member_that_cannot_take_a_broadcast_is_aborted(void **state)
{
	struct mr_channel *channel = mr_channel_of(mr_embedded_ctx(*state));
	struct mr_channel_group *group;

	assert_int_equal(mr_channel_group_create(&group), 0);
	assert_int_equal(mr_channel_group_add(group, channel), 0);
	while (mr_channel_flush(channel) == 0)
		continue;
	assert_int_equal(mr_channel_group_send(group, text_buf("news"), NULL), 1);
	mr_embedded_run(*state);
	assert_true(mr_embedded_was_aborted(*state));
	assert_int_equal(mr_channel_group_remove(group, channel), -ENOENT);
	mr_channel_group_destroy(group);
	mr_channel_release(channel);
}

int run_channel_group_tests(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_broadcast_reaches_every_other_member_and_closed_ones_leave),
		cmocka_unit_test(closing_a_group_closes_its_members_and_any_that_come_later),
		EMBEDDED_TEST(a_member_that_cannot_take_a_broadcast_is_aborted),
	};

	return cmocka_run_group_tests_name("groups", tests, NULL, NULL);
}
