/* Outgoing flows: their source ports, their loops, and the errors that they hear. */
#include <netinet/in.h>
#include <stdlib.h>

#include <millrace/handle.h>
#include <millrace/loop.h>

#include "unit/stack/groups.h"
#include "unit/tcp/script.h"

#define SOURCE_PORTS (65536 - 1024)

static const struct mr_handler deaf;

static struct mr_connect_options to_port(uint16_t port)
{
	return (struct mr_connect_options){ .remote = { script.peer_addr, port },
					    .handler = &deaf };
}

static void connect_from_every_worker(bool one_queue)
{
	enum { FLOWS = 24, LOOPS = 4 };
	struct mr_counters counters;

	script_start(&(struct script_options){
		.host = { .loop_count = LOOPS, .one_queue = one_queue }, .flow_count = FLOWS });
	for (unsigned i = 0; i < FLOWS; i++) {
		use_flow(i);
		peer_accepts(PLAIN);
		peer_sends(". 1:101");
		expect(". 1 ack=101");
		assert_int_equal(flow->received, 100);
	}
	for (unsigned loop = 1; loop < LOOPS; loop++) {
		mr_net_read_counters(script.host, loop, &counters);
		assert_int_equal(counters.values[MR_TCP_CONNECTED], FLOWS / (LOOPS - 1));
	}
}

static void replies_reach_the_loop_that_connected(void **state __rte_unused)
{
	connect_from_every_worker(false);
}

static void replies_reach_it_through_a_port_with_one_queue(void **state __rte_unused)
{
	connect_from_every_worker(true);
}

struct spree {
	bool is_used[65536];
	unsigned count, repeats;
	int error;
	struct mr_ctx *last;
};

static void connect_until_refused(void *arg)
{
	const struct mr_connect_options options = to_port(80);
	struct spree *spree = arg;

	while (!(spree->error = mr_connect(&options, &spree->last))) {
		uint16_t port = mr_local_endpoint(spree->last).port;

		spree->repeats += spree->is_used[port] || port < 1024;
		spree->is_used[port] = true;
		spree->count++;
	}
}

static void run_spree(struct spree *spree, unsigned loop)
{
	assert_int_equal(mr_sim_call(script.sim, mr_net_loop(script.host, loop),
				     connect_until_refused, spree),
			 0);
}

static void each_destination_has_every_port_and_running_out_is_an_error(void **state __rte_unused)
{
	static struct spree spree;

	script_start(&(struct script_options){ .host.net.max_conns = 70000 });
	run_spree(&spree, 0);
	assert_int_equal(spree.error, -EADDRNOTAVAIL);
	assert_int_equal(spree.count, SOURCE_PORTS);
	assert_int_equal(spree.repeats, 0);
	assert_int_equal(app_connects((struct mr_connect_options){ 0 }), 0);

	flow->ctx = spree.last;
	app_does(mr_abort);
	run_spree(&spree, 0);
	assert_int_equal(spree.count, SOURCE_PORTS + 1);
}

static void a_full_table_and_the_master_refuse_to_connect(void **state __rte_unused)
{
	static struct spree spree;

	script_start(&(struct script_options){ .host = { .loop_count = 2, .net.max_conns = 10 } });
	run_spree(&spree, 0);
	assert_int_equal(spree.error, -EPERM);
	run_spree(&spree, 1);
	assert_int_equal(spree.error, -EMFILE);
	assert_int_equal(spree.count, 10);
}

static void one_destinations_ports_say_nothing_of_anothers(void **state __rte_unused)
{
	unsigned close_pairs = 0;

	script_start(&(struct script_options){ .flow_count = 50 });
	for (unsigned i = 0; i < 50; i++) {
		use_flow(i);
		assert_int_equal(app_connects((struct mr_connect_options){ 0 }), 0);
		close_pairs += i && abs(flow->host_port - flow[-1].host_port) < 100;
	}
	assert_in_range(close_pairs, 0, 3);
}

static void addresses_that_name_no_single_reachable_host_are_refused(void **state __rte_unused)
{
	static const char *const remotes[] = { "192.0.2.255", "224.0.0.1", "255.255.255.255",
					       "198.51.100.1", "2001:db8::1" };

	script_start(NULL);
	for (size_t i = 0; i < RTE_DIM(remotes); i++) {
		script.peer_addr = test_addr(remotes[i]);
		assert_int_equal(app_connects((struct mr_connect_options){ 0 }), -ENETUNREACH);
	}
	expect_nothing_for(5000);
}

static void
a_neighbour_that_never_answers_fails_the_connect_within_seconds(void **state __rte_unused)
{
	script_start(NULL);
	script.peer_addr = test_addr("192.0.2.77");
	mr_sim_capture(script.sim, NULL, NULL);
	app_connects((struct mr_connect_options){ 0 });
	pass_ms(5000);
	assert_ended_with(EHOSTUNREACH);
}

static void send_datagram(uint16_t from_port, uint32_t seq)
{
	uint8_t udp[8 + 50] = { [5] = sizeof(udp) };

	test_put(udp, 4, (uint32_t)from_port << 16 | flow->host_port);
	stream_fill(udp + 8, seq, 50);
	peer_queues_packet(peer_packet(IPPROTO_UDP, udp, sizeof(udp)));
	settle();
}

static void connected_udp_hears_its_own_peer_and_its_own_errors(void **state __rte_unused)
{
	script_start(&(struct script_options){ .host.loop_count = 3 });
	assert_int_equal(app_connects((struct mr_connect_options){ .protocol = MR_UDP }), 0);
	assert_int_equal(app_writes(10), 0);
	send_datagram(flow->peer_port + 1, 1);
	assert_int_equal(counted(MR_DROP_UDP_NO_LISTENER), 1);

	flow->peer_port++;
	router_reports(PORT_UNREACHABLE, IPPROTO_UDP, 0, 0);
	flow->peer_port--;
	assert_int_equal(flow->error, 0);
	router_reports(PORT_UNREACHABLE, IPPROTO_UDP, 0, 0);
	assert_int_equal(flow->error, -ECONNREFUSED);

	/* An error does not end it. */
	send_datagram(flow->peer_port, 1);
	assert_int_equal(flow->received, 50);
}

static void connected_udp_fragments_once_it_is_told_of_a_narrow_path(void **state __rte_unused)
{
	script_start(NULL);
	app_connects((struct mr_connect_options){ .protocol = MR_UDP });
	assert_int_equal(app_writes(1400), 0);
	assert_int_equal(counted(MR_FRAGMENTS_SENT), 0);
	router_reports(TOO_BIG, IPPROTO_UDP, 0, 1300);
	assert_int_equal(flow->error, -EMSGSIZE);
	assert_int_equal(app_writes(1400), 0);
	assert_int_equal(counted(MR_FRAGMENTS_SENT), 2);
}

static void send_a_mebibyte(void *arg __rte_unused)
{
	static const uint8_t bytes[1 << 20];
	struct mr_channel *handle = mr_channel_of(flow->ctx);

	assert_int_equal(mr_channel_send_bytes(handle, bytes, sizeof(bytes), NULL), -EMSGSIZE);
	assert_int_equal(mr_write_bytes(flow->ctx, bytes, sizeof(bytes)), -EMSGSIZE);
	mr_channel_release(handle);
}

static void a_datagram_longer_than_the_pool_is_refused_for_its_length(void **state __rte_unused)
{
	script_start(&(struct script_options){ .host.buffers = 256 });
	assert_int_equal(app_connects((struct mr_connect_options){ .protocol = MR_UDP }), 0);
	assert_int_equal(mr_sim_call(script.sim, mr_ctx_loop(flow->ctx), send_a_mebibyte, NULL), 0);
}

int test_connect(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT_IN_BOTH_FAMILIES(replies_reach_the_loop_that_connected),
		SCRIPT_IN_BOTH_FAMILIES(replies_reach_it_through_a_port_with_one_queue),
		SCRIPT(each_destination_has_every_port_and_running_out_is_an_error),
		SCRIPT(a_full_table_and_the_master_refuse_to_connect),
		SCRIPT(one_destinations_ports_say_nothing_of_anothers),
		SCRIPT(addresses_that_name_no_single_reachable_host_are_refused),
		SCRIPT(a_neighbour_that_never_answers_fails_the_connect_within_seconds),
		SCRIPT_IN_BOTH_FAMILIES(connected_udp_hears_its_own_peer_and_its_own_errors),
		SCRIPT_IN_BOTH_FAMILIES(connected_udp_fragments_once_it_is_told_of_a_narrow_path),
		SCRIPT(a_datagram_longer_than_the_pool_is_refused_for_its_length),
	};

	return cmocka_run_group_tests_name("connect", tests, NULL, NULL);
}
