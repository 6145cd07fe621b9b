/* The simulator itself: does the link do what it is told, and does it notice what it promises to?
 */
#include "support/check.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <pcap/pcap.h>
#include <rte_arp.h>

#include <millrace/loop.h>
#include <millrace/sim.h>

#include "scenario.h"
#include "unit/port/log_capture.h"

#define PORT 7000
#define UDP_FRAME_OVERHEAD 42

/* Two hosts, with a UDP flow from the client whose neighbour is already known. */
static struct pair {
	struct mr_sim *sim;
	struct mr_net *client, *server;
	struct mr_ctx *ctx;
	bool leaks;
	unsigned to_send, len;
	unsigned received, out_of_order, last_number;
	uint64_t last_arrival_ns;
} pair;

static void on_datagram(struct mr_ctx *ctx, struct mr_buf *buf)
{
	unsigned number = 0;

	mr_buf_copy_out(buf, 0, &number, sizeof(number));
	pair.received += mr_buf_len(buf) == pair.len;
	pair.out_of_order += number < pair.last_number;
	pair.last_number = number;
	pair.last_arrival_ns = mr_loop_now_ns(mr_ctx_loop(ctx));
	if (!pair.leaks)
		mr_buf_free(buf);
}

static void ignore_error(struct mr_ctx *ctx, int error)
{
	(void)ctx;
	(void)error;
}

static const struct mr_handler counter = { .on_read = on_datagram, .on_error = ignore_error };

static void write_datagrams(void *arg)
{
	static unsigned payload[4096];

	(void)arg;
	for (payload[0] = 0; payload[0] < pair.to_send; payload[0]++)
		mr_write_bytes(pair.ctx, payload, pair.len);
}

/* Returns how many arrived. */
static unsigned send_over(struct mr_sim_link link, unsigned count, unsigned len)
{
	pair.to_send = count;
	pair.len = len;
	pair.received = pair.out_of_order = pair.last_number = 0;
	mr_sim_set_link(pair.sim, pair.client, &link);
	assert_int_equal(mr_sim_call(pair.sim, mr_ctx_loop(pair.ctx), write_datagrams, NULL), 0);
	mr_sim_run_for(pair.sim, MR_NS_PER_SEC);
	return pair.received;
}

static void connect_to(const char *endpoint)
{
	struct mr_connect_options options = { MR_UDP, .handler = &counter };

	assert_int_equal(mr_endpoint_parse(&options.remote, endpoint), 0);
	assert_int_equal(mr_sim_connect(pair.sim, pair.client, &options, &pair.ctx), 0);
	assert_int_equal(send_over((struct mr_sim_link){ 0 }, 1, 4), 1);
}

static void make_pair(struct mr_sim_options options, struct mr_sim_host_options server)
{
	const struct mr_sim_host_options client = { .addresses = "192.0.2.1/24 2001:db8::1/64" };
	const struct mr_listen_options listen = { MR_UDP, .local.port = PORT, .handler = &counter };

	pair = (struct pair){ 0 };
	server.addresses = "192.0.2.2/24 2001:db8::2/64";
	assert_int_equal(mr_sim_create(&pair.sim, &options), 0);
	assert_int_equal(mr_sim_add_host(pair.sim, &client, &pair.client), 0);
	assert_int_equal(mr_sim_add_host(pair.sim, &server, &pair.server), 0);
	assert_int_equal(mr_listen(pair.server, &listen, NULL), 0);
	mr_sim_run_for(pair.sim, 5 * MR_NS_PER_SEC);
	connect_to("192.0.2.2:7000");
}

static int set_up(void **state)
{
	struct mr_random random = test_random();

	(void)state;
	test_log_capture();
	make_pair((struct mr_sim_options){ .seed = mr_random_next(&random) },
		  (struct mr_sim_host_options){ .loop_count = 3 });
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	return mr_sim_destroy(pair.sim);
}

static uint64_t total(const struct mr_net *host, enum mr_counter counter_id)
{
	struct mr_counters counters;
	uint64_t sum = 0;

	for (unsigned loop = 0; loop < mr_net_loop_count(host); loop++) {
		mr_net_read_counters(host, loop, &counters);
		sum += counters.values[counter_id];
	}
	return sum;
}

static void frames_take_their_time_on_the_wire_and_then_the_delay(void **state)
{
	const struct mr_sim_link link = { .bits_per_second = 8000000,
					  .delay_ns = 50 * MR_NS_PER_MS };
	uint64_t start_ns = mr_sim_now_ns(pair.sim);

	(void)state;
	assert_int_equal(send_over(link, 100, 1000 - UDP_FRAME_OVERHEAD), 100);
	assert_in_range(pair.last_arrival_ns - start_ns, 150 * MR_NS_PER_MS, 151 * MR_NS_PER_MS);
	assert_int_equal(pair.out_of_order, 0);
}

static void a_full_queue_drops_the_tail(void **state)
{
	const struct mr_sim_link link = { .bits_per_second = 8000000, .queue_bytes = 10500 };

	(void)state;
	assert_int_equal(send_over(link, 100, 1000 - UDP_FRAME_OVERHEAD), 11);
	assert_int_equal(pair.last_number, 10);
}

static void each_link_fault_strikes_at_its_rate(void **state)
{
	(void)state;
	assert_in_range(send_over((struct mr_sim_link){ .loss = 0.3 }, 500, 8), 300, 400);
	assert_in_range(send_over((struct mr_sim_link){ .duplication = 0.3 }, 500, 8), 600, 700);
	assert_in_range(send_over((struct mr_sim_link){ .corruption = 0.3 }, 500, 1000), 300, 400);
	assert_in_range(total(pair.server, MR_DROP_UDP_CHECKSUM), 100, 200);
	assert_int_equal(send_over((struct mr_sim_link){ .reordering = 0.3 }, 500, 8), 500);
	assert_in_range(pair.out_of_order, 40, 110);
	assert_int_equal(send_over((struct mr_sim_link){ .partitioned = true }, 500, 8), 0);
}

static void a_narrow_hop_fragments_ipv4_and_tells_ipv6_unless_it_is_a_black_hole(void **state)
{
	const struct mr_sim_link narrow = { .mtu = 1280 };
	const struct mr_sim_link black_hole = { .mtu = 1280, .mtu_black_hole = true };

	(void)state;
	assert_int_equal(send_over(black_hole, 1, 4000), 1);
	connect_to("[2001:db8::2]:7000");
	assert_int_equal(send_over(black_hole, 1, 1400), 0);
	assert_int_equal(send_over(narrow, 1, 1400), 0);
	assert_int_equal(send_over(narrow, 1, 1400), 1);
}

static void host_faults_lose_frames_only_for_want_of_a_buffer(void **state)
{
	const struct mr_sim_link perfect = { 0 };

	(void)state;
	mr_sim_set_faults(pair.sim, NULL,
			  &(struct mr_sim_faults){ .full_transmit_ring = 0.9,
						   .stall = 0.9,
						   .stall_ns = 3 * MR_NS_PER_MS });

	uint64_t start_ns = mr_sim_now_ns(pair.sim);

	assert_int_equal(send_over(perfect, 500, 8), 500);
	assert_true(pair.last_arrival_ns - start_ns > MR_NS_PER_MS);
	mr_sim_set_faults(pair.sim, pair.server,
			  &(struct mr_sim_faults){ .allocation_failure = 0.3 });
	assert_in_range(send_over(perfect, 500, 8), 300, 400);
}

static void dropped_frames_leave_a_small_pool_able_to_receive(void **state)
{
	(void)state;
	make_pair((struct mr_sim_options){ 0 }, (struct mr_sim_host_options){ .buffers = 64 });
	send_over((struct mr_sim_link){ .corruption = 1 }, 500, 100);
	assert_int_equal(send_over((struct mr_sim_link){ 0 }, 10, 8), 10);
	assert_int_equal(mr_sim_destroy(pair.sim), 0);
}

static void rss_delivers_to_the_owner_and_one_queue_needs_the_master(void **state)
{
	(void)state;
	for (int one_queue = 0; one_queue <= 1; one_queue++) {
		make_pair((struct mr_sim_options){ 0 },
			  (struct mr_sim_host_options){ .loop_count = 4, .one_queue = one_queue });

		uint64_t before = total(pair.server, MR_STEERED);

		for (int flow = 0; flow < 20; flow++)
			connect_to("192.0.2.2:7000");
		assert_int_equal(total(pair.server, MR_STEERED) - before, one_queue ? 20 : 0);
		assert_int_equal(mr_sim_destroy(pair.sim), 0);
	}
}

static void a_buffer_that_a_handler_keeps_is_reported(void **state)
{
	(void)state;
	pair.leaks = true;
	assert_int_equal(send_over((struct mr_sim_link){ 0 }, 3, 8), 3);
	assert_int_equal(mr_sim_destroy(pair.sim), -EBUSY);
	assert_logged("host 1 leaked 3 buffer");
}

struct arp_frame {
	struct rte_ether_hdr ether;
	struct rte_arp_hdr arp;
};

static bool keep_arp(void *arg, struct mr_net *sender, const void *frame, size_t len)
{
	const struct rte_ether_hdr *ether = frame;

	if (sender == pair.server && ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP) &&
	    len >= sizeof(struct arp_frame))
		memcpy(arg, frame, sizeof(struct arp_frame));
	return false;
}

static void a_test_can_play_the_peer(void **state)
{
	static const uint8_t too_long[1515];
	const struct rte_ether_addr own = { { 2, 9, 9, 9, 9, 9 } };
	const struct arp_frame request = {
		{ { { 255, 255, 255, 255, 255, 255 } }, own, RTE_BE16(RTE_ETHER_TYPE_ARP) },
		{ RTE_BE16(RTE_ARP_HRD_ETHER),
		  RTE_BE16(RTE_ETHER_TYPE_IPV4),
		  6,
		  4,
		  RTE_BE16(RTE_ARP_OP_REQUEST),
		  { own, RTE_BE32(0xc0000209), .arp_tip = RTE_BE32(0xc0000202) } },
	};
	struct arp_frame reply = { 0 };

	(void)state;
	mr_sim_capture(pair.sim, keep_arp, &reply);
	assert_int_equal(mr_sim_inject(pair.sim, pair.server, too_long, sizeof(too_long)),
			 -EMSGSIZE);
	assert_int_equal(mr_sim_inject(pair.sim, pair.server, too_long, 0), 0);
	assert_int_equal(mr_sim_inject(pair.sim, pair.server, &request, sizeof(request)), 0);
	mr_sim_run_for(pair.sim, MR_NS_PER_MS);
	assert_int_equal(reply.arp.arp_opcode, RTE_BE16(RTE_ARP_OP_REPLY));
	assert_memory_equal(&reply.arp.arp_data.arp_sha, mr_sim_mac(pair.sim, pair.server), 6);
	assert_int_equal(send_over((struct mr_sim_link){ 0 }, 1, 8), 0);
	mr_sim_capture(pair.sim, NULL, NULL);
}

static bool count_rounds(void *arg)
{
	++*(unsigned *)arg;
	return false;
}

static void the_clock_jumps_over_an_idle_day(void **state)
{
	const uint64_t day_ns = MR_NS_PER_SEC * 24 * 3600, start_ns = mr_sim_now_ns(pair.sim);
	unsigned rounds = 0;

	(void)state;
	assert_int_equal(mr_sim_run_until(pair.sim, count_rounds, &rounds, day_ns), -ETIMEDOUT);
	assert_int_equal(mr_sim_now_ns(pair.sim), start_ns + day_ns);
	assert_in_range(rounds, 2, 10000);
}

static void a_bad_host_is_refused_and_the_simulation_goes_on(void **state)
{
	const struct mr_sim_host_options bad = { .addresses = "192.0.2.3/24 nowhere" };
	struct mr_net *host;

	(void)state;
	assert_int_equal(mr_sim_add_host(pair.sim, &bad, &host), -EINVAL);
	assert_logged("nowhere");
	assert_int_equal(send_over((struct mr_sim_link){ 0 }, 1, 8), 1);
}

static void the_pcap_holds_what_arrived_and_when(void **state)
{
	char path[] = P_tmpdir "/millrace-XXXXXX", error[PCAP_ERRBUF_SIZE];
	struct pcap_pkthdr *header;
	const u_char *bytes;
	unsigned found = 0;

	(void)state;
	close(mkstemp(path));
	make_pair((struct mr_sim_options){ .pcap_path = path }, (struct mr_sim_host_options){ 0 });

	unsigned arrived =
		send_over((struct mr_sim_link){ .loss = 0.5, .delay_ns = 12345 }, 20, 777);

	assert_int_equal(mr_sim_destroy(pair.sim), 0);

	pcap_t *file =
		pcap_open_offline_with_tstamp_precision(path, PCAP_TSTAMP_PRECISION_NANO, error);

	unlink(path);
	assert_non_null(file);
	while (pcap_next_ex(file, &header, &bytes) == 1)
		found += header->caplen == 777 + UDP_FRAME_OVERHEAD &&
			 header->ts.tv_sec * MR_NS_PER_SEC + header->ts.tv_usec ==
				 pair.last_arrival_ns;
	pcap_close(file);
	assert_in_range(arrived, 1, 19);
	assert_int_equal(found, arrived);
}

static void the_same_seed_gives_the_same_packets(void **state)
{
	struct mr_random random = test_random();
	struct scenario_result first, again;
	uint64_t previous = 0;

	(void)state;
	for (int i = 0; i < 40; i++) {
		const struct scenario_options options = { .seed = (uint32_t)mr_random_next(
								  &random) };

		scenario_run(&options, &first);
		scenario_run(&options, &again);
		assert_int_equal(first.fingerprint, again.fingerprint);
		assert_memory_equal(&first.counters, &again.counters, sizeof(first.counters));
		assert_int_not_equal(first.fingerprint, previous);
		previous = first.fingerprint;
	}
}

#define PAIR_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(frames_take_their_time_on_the_wire_and_then_the_delay),
		PAIR_TEST(a_full_queue_drops_the_tail),
		PAIR_TEST(each_link_fault_strikes_at_its_rate),
		PAIR_TEST(a_narrow_hop_fragments_ipv4_and_tells_ipv6_unless_it_is_a_black_hole),
		PAIR_TEST(host_faults_lose_frames_only_for_want_of_a_buffer),
		PAIR_TEST(a_test_can_play_the_peer),
		PAIR_TEST(the_clock_jumps_over_an_idle_day),
		PAIR_TEST(a_bad_host_is_refused_and_the_simulation_goes_on),
		cmocka_unit_test_setup(a_buffer_that_a_handler_keeps_is_reported, set_up),
		cmocka_unit_test(dropped_frames_leave_a_small_pool_able_to_receive),
		cmocka_unit_test(rss_delivers_to_the_owner_and_one_queue_needs_the_master),
		cmocka_unit_test(the_pcap_holds_what_arrived_and_when),
		cmocka_unit_test(the_same_seed_gives_the_same_packets),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
