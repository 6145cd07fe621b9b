/* Who gets in, which loop decides, and listeners that come and go. */
#include <millrace/loop.h>

#include "unit/stack/groups.h"
#include "unit/tcp/script.h"

#define FLOWS 40

static unsigned asked_on_master, asked_on_worker;

static bool admit_even_ports(void *arg __rte_unused, const struct mr_endpoint *remote)
{
	bool on_master = mr_loop_current() == mr_net_loop(script.host, 0);

	asked_on_master += on_master;
	asked_on_worker += !on_master;
	return remote->port % 2 == 0 && mr_ip_addr_equal(&remote->addr, &script.peer_addr);
}

static void start(unsigned loop_count, struct mr_listen_options listen)
{
	asked_on_master = asked_on_worker = 0;
	script_start(&(struct script_options){
		.host.loop_count = loop_count, .listen = listen, .flow_count = FLOWS });
}

static bool gets_in(unsigned index)
{
	use_flow(index);
	peer_sends("S 0");

	struct segment answer = next_segment();

	assert_int_equal(answer.ack, 1);
	if (answer.flags & RST)
		return false;
	peer_sends(". 1 ack=1");
	assert_non_null(flow->ctx);
	return true;
}

static unsigned count_admitted(unsigned from, unsigned to)
{
	unsigned count = 0;

	while (from < to)
		count += gets_in(from++);
	return count;
}

static void reset_all(void)
{
	for (unsigned i = 0; i < FLOWS; i++) {
		use_flow(i);
		peer_sends("R 1");
	}
}

static void the_master_runs_the_callback_and_workers_get_the_flows(void **state __rte_unused)
{
	start(3, (struct mr_listen_options){ .admit = admit_even_ports });
	for (unsigned i = 0; i < FLOWS; i++) {
		assert_int_equal(gets_in(i), i % 2 == 0);
		assert_true(!flow->ctx || mr_ctx_loop(flow->ctx) != mr_net_loop(script.host, 0));
	}
	assert_int_equal(asked_on_master, FLOWS);
	assert_int_equal(asked_on_worker, 0);
	assert_int_equal(counted(MR_FLOWS_REFUSED), FLOWS / 2);
}

static void the_callback_is_given_each_address_of_a_burst(void **state __rte_unused)
{
	start(2, (struct mr_listen_options){ .admit = admit_even_ports });
	for (unsigned i = 0; i < FLOWS; i++) {
		use_flow(i);
		peer_queues("S 0");
	}
	peer_sends("S 0");
	discard_segments();
	assert_int_equal(asked_on_master, FLOWS);
	for (unsigned i = 0; i < FLOWS; i++)
		assert_int_equal(gets_in(i), i % 2 == 0);
}

static void a_listener_may_decide_on_the_workers(void **state __rte_unused)
{
	start(3, (struct mr_listen_options){ .admit = admit_even_ports, .admit_on_worker = true });
	assert_int_equal(count_admitted(0, FLOWS), FLOWS / 2);
	assert_int_equal(asked_on_worker, FLOWS);
	assert_int_equal(asked_on_master, 0);
}

static void a_syn_that_comes_twice_is_asked_about_once(void **state __rte_unused)
{
	start(3, (struct mr_listen_options){ .admit = admit_even_ports });
	peer_queues("S 0");
	peer_sends("S 0");
	expect("S. 0 ack=1");
	assert_int_equal(asked_on_master, 1);
}

static void a_reset_while_the_master_decides_frees_the_place(void **state __rte_unused)
{
	start(3, (struct mr_listen_options){ .max_conns = 1 });
	peer_queues("S 0");
	peer_sends("R 1");
	peer_sends("R 1");
	discard_segments();
	assert_int_equal(count_admitted(1, 3), 1);
}

static void a_listeners_limit_refuses_and_falls_again(void **state __rte_unused)
{
	for (unsigned way = 0; way < 4; way++) {
		start(way & 1 ? 3 : 1,
		      (struct mr_listen_options){ .max_conns = 6, .admit_on_worker = way & 2 });
		assert_int_equal(count_admitted(0, FLOWS), 6);
		reset_all();
		assert_int_equal(count_admitted(0, FLOWS), 6);
		script_end(NULL);
	}
}

static void the_networks_limit_holds_across_workers(void **state __rte_unused)
{
	script_start(&(struct script_options){ .host = { .loop_count = 4, .net.max_conns = 10 },
					       .flow_count = FLOWS });
	assert_int_equal(count_admitted(0, FLOWS), 10);
	reset_all();
	assert_int_equal(count_admitted(0, FLOWS), 10);
}

static void a_cookie_does_not_get_round_the_callback(void **state __rte_unused)
{
	start(2, (struct mr_listen_options){ .admit = admit_even_ports, .backlog = 1 });
	peer_sends("S 0");
	expect("S. 0");
	use_flow(1);
	peer_sends("S 0");
	expect("S. 0");
	peer_sends(". 1:101 ack=1");
	while (!(next_segment().flags & RST))
		continue;
	assert_int_equal(flow->opens + flow->received, 0);
	assert_int_equal(counted(MR_FLOWS_REFUSED), 1);
}

static void closing_a_listener_ends_handshakes_and_spares_connections(void **state __rte_unused)
{
	const struct mr_listen_options again = { .local.port = HOST_PORT, .handler = &app_handler };

	start(3, (struct mr_listen_options){ 0 });
	assert_true(gets_in(0));
	use_flow(1);
	peer_sends("S 0");
	expect("S. 0");
	assert_int_equal(mr_listen(script.host, &again, NULL), -EADDRINUSE);
	mr_listener_close(script.listener);
	peer_sends(". 1 ack=1");
	expect("R. 1");
	assert_int_equal(flow->opens, 0);
	assert_false(gets_in(2));
	use_flow(0);
	peer_sends(". 1:101");
	expect(". 1 ack=101");
	assert_int_equal(mr_listen(script.host, &again, NULL), 0);
	assert_true(gets_in(3));
}

static void a_listener_on_one_address_comes_before_one_on_all(void **state __rte_unused)
{
	struct mr_listen_options narrow = { .local = { test_addr("192.0.2.9"), HOST_PORT },
					    .handler = &app_handler,
					    .admit = admit_even_ports };

	start(1, (struct mr_listen_options){ 0 });
	assert_int_equal(mr_listen(script.host, &narrow, NULL), -EADDRNOTAVAIL);
	narrow.local.addr = script.host_addr;
	assert_int_equal(mr_listen(script.host, &narrow, NULL), 0);
	assert_int_equal(count_admitted(0, 4), 2);
}

int test_admission(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT_IN_BOTH_FAMILIES(the_master_runs_the_callback_and_workers_get_the_flows),
		SCRIPT(the_callback_is_given_each_address_of_a_burst),
		SCRIPT(a_listener_may_decide_on_the_workers),
		SCRIPT(a_syn_that_comes_twice_is_asked_about_once),
		SCRIPT(a_reset_while_the_master_decides_frees_the_place),
		SCRIPT(a_listeners_limit_refuses_and_falls_again),
		SCRIPT(the_networks_limit_holds_across_workers),
		SCRIPT(a_cookie_does_not_get_round_the_callback),
		SCRIPT(closing_a_listener_ends_handshakes_and_spares_connections),
		SCRIPT(a_listener_on_one_address_comes_before_one_on_all),
	};

	return cmocka_run_group_tests_name("admission", tests, NULL, NULL);
}
