/* Memory: what a peer can make a connection hold, and what happens when it runs short. */
#include "stack/stack.h"
#include "tcp/backlog.h"
#include "unit/tcp/groups.h"
#include "unit/tcp/script.h"

#define SMALL_STORE_BYTES (1 << 20)

static size_t stored_bytes(void)
{
	return (size_t)script.host->stacks[0]->store.used_pages * MR_STORE_PAGE_BYTES;
}

static void send_from_last_ack(uint32_t end)
{
	for (uint32_t seq = flow->host_ack; seq < end; seq += 1000)
		peer_sends(". %u:%u", seq, RTE_MIN(seq + 1000, end));
	pass_ms(50);
	discard_segments();
}

static void gaps_past_the_limit_are_refused_and_the_stream_recovers(void **state __rte_unused)
{
	script_start_connected(WITH_SACK);
	for (unsigned i = 1; i <= 10 * MR_MAX_ISLANDS; i++)
		peer_sends(". %u:%u", 2 * i, 2 * i + 1);
	assert_int_equal(counted(MR_DROP_TCP_BACKLOG_FULL), 9 * MR_MAX_ISLANDS);
	assert_in_range(stored_bytes(), 0, 256 * MR_MAX_ISLANDS);
	send_from_last_ack(30001);
	assert_int_equal(flow->received, 30000);
}

static void single_bytes_in_any_order_are_kept_compactly(void **state __rte_unused)
{
	enum { BYTES = 20000 };

	script_start(NULL);
	for (unsigned order = 0; order < 3; order++) {
		use_flow(order);
		peer_connects(PLAIN);
		for (unsigned i = 0; i < BYTES; i++) {
			unsigned seq = 2 + (order == 0 ? i : order == 1 ? BYTES - 1 - i : i ^ 1);

			peer_sends(". %u:%u", seq, seq + 1);
			discard_segments();
		}
		assert_in_range(stored_bytes(), 0,
				3 * BYTES + MR_CELL_CLASSES * MR_STORE_PAGE_BYTES);
		peer_sends(". 1:2");
		assert_int_equal(flow->received, BYTES + 1);
		discard_segments();
	}
}

static void nothing_is_held_once_the_gaps_have_closed(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	peer_sends(". 101:201");
	peer_sends(". 1:201");
	assert_null(mr_conn_of(flow->ctx->pipeline)->tcb.backlog);
}

static void tiny_sack_blocks_take_no_memory(void **state __rte_unused)
{
	struct mr_random random = test_random();

	script_start_connected(WITH_SACK);
	app_writes(10000);
	peer_sends(". 1 sack=2:3");

	size_t before = stored_bytes();

	for (unsigned i = 0; i < 10 * MR_MAX_ISLANDS; i++) {
		unsigned at = 2 + mr_random_below(&random, 9990);

		peer_queues(". 1 sack=%u:%u,%u:%u", at, at + 1, at + 2, at + 3);
		if (i % 32 == 31)
			settle();
	}
	assert_int_equal(stored_bytes(), before);
	assert_int_equal(app_info().retransmits, 0);
}

static void tiny_writes_that_are_never_acknowledged_are_kept_compactly(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	for (unsigned i = 0; i < 10000; i++)
		app_writes(1);
	assert_in_range(segments_waiting(), 10, 100);
	assert_in_range(stored_bytes(), 0, MR_CELL_CLASSES * MR_STORE_PAGE_BYTES);
}

static void paused_readers_shut_windows_and_lose_nothing(void **state __rte_unused)
{
	enum { FLOWS = 30, END = 60001 };

	script_start(&(struct script_options){ .host.net.buffer_bytes = SMALL_STORE_BYTES,
					       .flow_count = FLOWS + 1 });
	for (unsigned i = 0; i < FLOWS; i++) {
		use_flow(i);
		peer_connects(PLAIN);
		app_does(mr_pause_reads);
		send_from_last_ack(END);
	}
	assert_in_range(flow->host_ack, 1, END / 2);
	peer_sends(". %u", flow->host_ack - 1);
	expect(". 1 win=0");

	use_flow(FLOWS);
	peer_connects(PLAIN);
	send_from_last_ack(END);
	assert_int_equal(flow->received, END - 1);

	for (unsigned i = 0; i < FLOWS; i++) {
		use_flow(i);
		app_does(mr_resume_reads);
		assert_true(next_segment().win > 0);
		send_from_last_ack(END);
		assert_int_equal(flow->received, END - 1);
	}
}

static void start_and_fill_store(size_t bytes)
{
	script_start(&(struct script_options){ .host.net.buffer_bytes = SMALL_STORE_BYTES });
	peer_connects(PLAIN " win=0");
	while (stored_bytes() < bytes && app_writes(400) == 0)
		continue;
}

static void a_full_store_refuses_writes_and_drains(void **state __rte_unused)
{
	start_and_fill_store(SMALL_STORE_BYTES);
	assert_int_equal(app_writes(400), -ENOBUFS);
	while (flow->ack != flow->written + 1) {
		peer_sends(". 1 ack=%u win=65535", flow->host_nxt);
		pass_ms(5);
	}
	assert_int_equal(app_writes(400), 0);
}

/* Otherwise two hosts that are both short of memory would each wait for the other for ever. */
static void a_reader_is_not_shut_for_data_that_the_peer_will_not_take(void **state __rte_unused)
{
	start_and_fill_store(SMALL_STORE_BYTES * 8 / 10);
	send_from_last_ack(5001);
	assert_int_equal(flow->received, 5000);
}

static void nor_is_it_when_every_other_window_is_shut(void **state __rte_unused)
{
	start_and_fill_store(SMALL_STORE_BYTES * 7 / 8);
	assert_int_equal(script.host->stacks[0]->store.pressure, MR_CRITICAL);
	send_from_last_ack(5001);
	assert_int_equal(flow->received, 5000);
}

static void
a_flow_that_holds_nothing_is_served_beside_one_that_holds_the_rest(void **state __rte_unused)
{
	script_start(&(struct script_options){ .host.net.buffer_bytes = SMALL_STORE_BYTES,
					       .flow_count = 2 });
	peer_connects(PLAIN " win=0");
	while (stored_bytes() < SMALL_STORE_BYTES * 7 / 8)
		assert_int_equal(app_writes(400), 0);
	assert_int_equal(script.host->stacks[0]->store.pressure, MR_CRITICAL);

	use_flow(1);
	peer_connects(PLAIN);
	/* A reply that is on its way holds up no further request. */
	assert_int_equal(app_writes(6000), 0);
	send_from_last_ack(5001);
	assert_int_equal(flow->received, 5000);
}

static void an_empty_pool_delays_data_and_loses_none(void **state __rte_unused)
{
	script_start_connected(PLAIN);
	mr_sim_set_faults(script.sim, NULL, &(struct mr_sim_faults){ .allocation_failure = 1 });
	assert_int_equal(app_writes(9500), 0);
	pass_ms(50);
	assert_in_range(segments_waiting(), 0, 9);
	mr_sim_set_faults(script.sim, NULL, &(struct mr_sim_faults){ 0 });
	pass_ms(2);
	expect_data(1, 9501, 1000);
}

int test_pressure(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT(gaps_past_the_limit_are_refused_and_the_stream_recovers),
		SCRIPT(single_bytes_in_any_order_are_kept_compactly),
		SCRIPT(nothing_is_held_once_the_gaps_have_closed),
		SCRIPT(tiny_sack_blocks_take_no_memory),
		SCRIPT(tiny_writes_that_are_never_acknowledged_are_kept_compactly),
		SCRIPT(paused_readers_shut_windows_and_lose_nothing),
		SCRIPT(a_full_store_refuses_writes_and_drains),
		SCRIPT(a_reader_is_not_shut_for_data_that_the_peer_will_not_take),
		SCRIPT(nor_is_it_when_every_other_window_is_shut),
		SCRIPT(a_flow_that_holds_nothing_is_served_beside_one_that_holds_the_rest),
		SCRIPT(an_empty_pool_delays_data_and_loses_none),
	};

	return cmocka_run_group_tests_name("pressure", tests, NULL, NULL);
}
