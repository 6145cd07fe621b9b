#include "support/check.h"

#include <string.h>

#include <rte_thash.h>

#include "base/compat.h"
#include "buf/frames.h"
#include "mock_nic.h"
#include "port/health.h"
#include "support/eal.h"
#include "unit/port/log_capture.h"

#define LOOPS 6
#define JUMBO_MTU 9000

static struct rte_mempool *pools[LOOPS];
static struct mr_steering *steering;
static struct mr_ethdev devs[2];
static const char *names[RTE_DIM(devs)];
static unsigned dev_count;
static struct mr_ethdev_options options;

static int set_up(void **state)
{
	struct mr_random random = test_random();
	const uint64_t secret[2] = { mr_random_next(&random), mr_random_next(&random) };

	(void)state;
	test_log_capture();
	options = (struct mr_ethdev_options){ .mtu = RTE_ETHER_MTU };
	steering = mr_steering_create(LOOPS, secret);
	pools[0] = rte_pktmbuf_pool_create("test", 255, 0, MR_MBUF_PRIVATE_BYTES,
					   mr_ethdev_data_room(JUMBO_MTU), SOCKET_ID_ANY);
	for (unsigned i = 1; i < LOOPS; i++)
		pools[i] = pools[0];
	return steering && pools[0] ? 0 : -1;
}

static int tear_down(void **state)
{
	(void)state;
	while (dev_count) {
		mr_ethdev_close(&devs[--dev_count]);
		rte_eal_hotplug_remove("vdev", names[dev_count]);
	}
	assert_true(rte_mempool_full(pools[0]));
	rte_mempool_free(pools[0]);
	mr_steering_destroy(steering);
	memset(mock_nics, 0, sizeof(mock_nics));
	return 0;
}

static uint16_t plug(const char *name)
{
	uint16_t id;

	assert_int_equal(rte_eal_hotplug_add("vdev", name, ""), 0);
	assert_int_equal(mr_ethdev_find(name, &id), 0);
	names[dev_count] = name;
	return id;
}

static int try_port(uint16_t id)
{
	struct mr_ethdev *dev = &devs[dev_count++];
	int err = mr_ethdev_configure(dev, id, LOOPS, &options, steering);

	return err ? err : mr_ethdev_start(dev, pools);
}

static struct mr_port *open_port(uint16_t id, uint16_t mtu)
{
	options.mtu = mtu;
	assert_int_equal(try_port(id), 0);
	return &devs[dev_count - 1].port;
}

static uint16_t plug_mock(struct mock_nic model)
{
	uint16_t id = plug(dev_count ? "net_null1" : "net_null0");

	mock_nics[id] = model;
	mock_nics[id].driver = model.driver ? model.driver : "net_mock";
	mock_nics[id].max_queues = model.max_queues ? model.max_queues : MOCK_MAX_QUEUES;
	return id;
}

static struct mock_nic *open_mock(struct mock_nic model)
{
	uint16_t id = plug_mock(model);

	assert_int_equal(try_port(id), 0);
	return &mock_nics[id];
}

static bool steer(void)
{
	return mr_ethdev_steer(devs, dev_count, steering, LOOPS);
}

static struct rte_mbuf *frame_of(char fill, uint16_t len)
{
	struct rte_mbuf *m = rte_pktmbuf_alloc(pools[0]);

	assert_non_null(m);
	memset(rte_pktmbuf_append(m, len), fill, len);
	return m;
}

static void assert_delivers_to_owners(const struct mock_nic *nic)
{
	struct mr_ip_addr remote, local;

	assert_int_equal(mr_ip_addr_parse(&remote, "192.0.2.1"), 0);
	assert_int_equal(mr_ip_addr_parse(&local, "192.0.2.2"), 0);
	for (uint32_t port = 1024; port < 5000; port++) {
		uint32_t tuple[] = { RTE_IPV4(192U, 0, 2, 1), RTE_IPV4(192U, 0, 2, 2),
				     port << 16 | 7 };
		uint32_t hash = rte_softrss(tuple, RTE_DIM(tuple), nic->key);

		assert_int_equal(nic->table[hash % nic->table_entries],
				 mr_steering_owner(steering, &remote, &local,
						   rte_cpu_to_be_16(port), RTE_BE16(7)));
	}
}

static void no_port_says_how_to_get_one(void **state)
{
	uint16_t id;

	(void)state;
	assert_int_equal(mr_ethdev_find(NULL, &id), -ENODEV);
	assert_logged("bind a NIC");
	assert_logged("--vdev");
}

static void a_port_that_another_driver_owns_is_passed_over(void **state)
{
	struct rte_eth_dev_owner owner = { .name = "failsafe" };
	uint16_t owned = plug("net_null1"), unowned = plug("net_null0"), id;

	(void)state;
	assert_int_equal(rte_eth_dev_owner_new(&owner.id), 0);
	assert_int_equal(rte_eth_dev_owner_set(owned, &owner), 0);
	assert_int_equal(mr_ethdev_find(NULL, &id), 0);
	assert_int_equal(id, unowned);
	assert_int_equal(mr_ethdev_find("net_null1", &id), -ENODEV);
	assert_logged("dev=net_null1 is not a usable port; choose from: net_null0");
	assert_int_equal(rte_eal_hotplug_remove("vdev", "net_null0"), 0);
	assert_int_equal(rte_eal_hotplug_remove("vdev", "net_null1"), 0);
}

static void null_gets_a_queue_for_each_loop_and_its_rss_is_not_believed(void **state)
{
	struct mr_port *port = open_port(plug("net_null0"), RTE_ETHER_MTU);
	struct rte_mbuf *frames[MR_BURST];

	(void)state;
	assert_int_equal(port->queue_count, LOOPS);
	assert_false(steer());
	assert_logged("port net_null0 has no RSS");
	for (uint16_t queue = 0; queue < LOOPS; queue++) {
		assert_int_equal(port->receive(port, queue, frames, MR_BURST), MR_BURST);
		assert_int_equal(port->transmit(port, queue, frames, MR_BURST), MR_BURST);
	}
}

static void a_ring_never_gives_the_receiver_the_senders_mbuf(void **state)
{
	struct mr_port *port = open_port(plug("net_ring0"), RTE_ETHER_MTU);
	struct rte_mbuf *kept = frame_of('a', 100), *frames[MR_BURST] = { kept };

	(void)state;
	rte_mbuf_refcnt_update(kept, 1);
	assert_int_equal(port->transmit(port, 0, frames, 1), 1);
	assert_int_equal(port->receive(port, 0, frames, MR_BURST), 1);
	assert_ptr_not_equal(frames[0]->buf_addr, kept->buf_addr);
	assert_true(mr_frame_is_private(frames[0]));
	assert_int_equal(frames[0]->pkt_len, 100);
	assert_memory_equal(rte_pktmbuf_mtod(frames[0], void *), rte_pktmbuf_mtod(kept, void *),
			    100);
	rte_pktmbuf_free(frames[0]);
	rte_pktmbuf_free(kept);
}

static void a_jumbo_chain_reaches_the_driver_as_one_mbuf(void **state)
{
	struct mr_port *port = open_port(plug("net_ring1"), JUMBO_MTU);
	struct rte_mbuf *frames[MR_BURST] = { frame_of('h', RTE_ETHER_HDR_LEN) };

	(void)state;
	for (int part = 0; part < 9; part++)
		assert_int_equal(rte_pktmbuf_chain(frames[0], frame_of('0' + part, 1000)), 0);
	assert_int_equal(port->transmit(port, 0, frames, 1), 1);
	assert_int_equal(rte_eth_rx_burst(devs[0].id, 0, frames, MR_BURST), 1);
	assert_int_equal(frames[0]->data_len, RTE_ETHER_HDR_LEN + JUMBO_MTU);
	for (int at = 0; at < JUMBO_MTU; at++)
		assert_int_equal(
			*rte_pktmbuf_mtod_offset(frames[0], char *, RTE_ETHER_HDR_LEN + at),
			'0' + at / 1000);
	rte_pktmbuf_free(frames[0]);
}

static void closing_returns_frames_that_nobody_read(void **state)
{
	struct mr_port *port = open_port(plug("net_ring2"), RTE_ETHER_MTU);
	struct rte_mbuf *frame = frame_of('a', 64);

	(void)state;
	assert_int_equal(port->transmit(port, 1, &frame, 1), 1);
	mr_ethdev_close(&devs[--dev_count]);
	assert_true(rte_mempool_full(pools[0]));
	rte_eal_hotplug_remove("vdev", "net_ring2");
}

static void an_mtu_past_the_drivers_limit_is_refused_with_the_limit(void **state)
{
	uint16_t id = plug("net_memif0");

	(void)state;
	options.mtu = JUMBO_MTU;
	assert_int_equal(try_port(id), -EINVAL);
	assert_logged("MTU of 9000");
	assert_logged("to 1500");
}

static void tap_gets_few_queues_and_a_mac_that_the_kernel_does_not_have(void **state)
{
	struct rte_ether_addr kernels;

	(void)state;
	open_mock((struct mock_nic){ .driver = "net_tap" });
	assert_int_equal(devs[0].port.queue_count, RTE_MIN(LOOPS, MR_TAP_MAX_QUEUES));
	assert_int_equal(rte_eth_macaddr_get(devs[0].id, &kernels), 0);
	assert_false(rte_is_same_ether_addr(&kernels, &devs[0].port.mac));
	assert_true(rte_is_valid_assigned_ether_addr(&devs[0].port.mac));
}

static void nics_with_different_keys_and_tables_all_deliver_to_the_owner(void **state)
{
	const struct mock_nic *large =
		open_mock((struct mock_nic){ .key_len = 52, .table_entries = 512 });
	const struct mock_nic *small =
		open_mock((struct mock_nic){ .key_len = 40, .table_entries = 64 });

	(void)state;
	assert_true(steer());
	assert_delivers_to_owners(large);
	assert_delivers_to_owners(small);
}

static void a_nic_that_takes_its_key_only_as_an_update_steers(void **state)
{
	const struct mock_nic *nic = open_mock((struct mock_nic){
		.key_len = 40, .table_entries = 128, .ignores_configured_key = true });

	(void)state;
	assert_true(steer());
	assert_delivers_to_owners(nic);
}

static void each_rss_fault_falls_back_to_software_and_says_why(void **state)
{
	static const struct {
		struct mock_nic nic;
		const char *message;
	} faults[] = {
		{ { .key_len = 40, .table_entries = 128, .refuses_rss = true }, "has no RSS" },
		{ { .key_len = 40 }, "has no usable RSS table" },
		{ { .key_len = 40, .table_entries = 128, .ignores_table = true },
		  "ignores the RSS table" },
		{ { .key_len = 40,
		    .table_entries = 128,
		    .ignores_configured_key = true,
		    .ignores_updated_key = true },
		  "ignores the RSS key" },
	};

	for (size_t i = 0; i < RTE_DIM(faults); i++) {
		open_mock(faults[i].nic);
		assert_false(steer());
		assert_logged(faults[i].message);
		tear_down(state);
		assert_int_equal(set_up(state), 0);
	}
}

static void with_too_few_queues_the_master_is_still_left_out(void **state)
{
	const struct mock_nic *nic = open_mock(
		(struct mock_nic){ .key_len = 40, .table_entries = 128, .max_queues = 3 });

	(void)state;
	assert_false(steer());
	assert_int_equal(devs[0].port.queue_count, 3);
	for (unsigned entry = 0; entry < nic->table_entries; entry++) {
		unsigned owner = mr_steering_owner_of_hash(steering, entry);

		assert_in_range(nic->table[entry], 1, 2);
		assert_true(owner > 2 || nic->table[entry] == owner);
	}
}

static void a_table_that_shrinks_to_the_queue_count_is_grown_again(void **state)
{
	const struct mock_nic *nic = open_mock((struct mock_nic){
		.driver = "mlx5_pci", .key_len = 40, .table_entries = 512, .resizes_table = true });

	(void)state;
	assert_int_equal(nic->table_entries, 8);
	assert_true(steer());
	assert_int_equal(nic->table_entries, 512);
	assert_delivers_to_owners(nic);
}

static void a_driver_that_needs_a_power_of_two_gets_one(void **state)
{
	(void)state;
	open_mock((struct mock_nic){ .driver = "net_vmxnet3", .needs_power_of_two_queues = true });
	assert_int_equal(devs[0].port.queue_count, 4);
}

static void offloads_are_used_only_on_drivers_that_are_trusted_with_them(void **state)
{
	static const struct {
		const char *driver;
		bool off, checks, fills;
		uint16_t reported_parts, parts, least_mss;
	} rows[] = {
		{ "net_i40e", false, true, true, UINT8_MAX, 7, 256 },
		{ "net_ice", false, true, true, 0, 7, 64 },
		{ "mlx5_pci", false, true, true, 20, 20, 64 },
		{ "net_ena", false, true, true, 17, 0, 0 },
		{ "net_virtio", false, false, true, 0, 32, 64 },
		{ "net_i40e", .off = true },
		{ "net_tap", .off = false },
		{ "net_unknown", .off = false },
	};

	for (size_t i = 0; i < RTE_DIM(rows); i++) {
		options.no_offloads = rows[i].off;

		const struct mock_nic *nic = open_mock((struct mock_nic){
			.driver = rows[i].driver, .most_parts = rows[i].reported_parts });

		assert_int_equal(nic->conf.rxmode.offloads != 0, rows[i].checks);
		assert_int_equal(nic->conf.txmode.offloads != 0, rows[i].fills);
		assert_int_equal(devs[0].port.fills_checksums, rows[i].fills);
		assert_int_equal(devs[0].port.tso_most_parts, rows[i].parts);
		assert_int_equal(devs[0].port.tso_least_mss, rows[i].least_mss);
		tear_down(state);
		assert_int_equal(set_up(state), 0);
	}
}

static void a_port_without_enough_vectors_starts_without_interrupts(void **state)
{
	(void)state;
	options.rx_interrupts = true;
	assert_true(open_mock((struct mock_nic){ .driver = "net_ice" })->conf.intr_conf.rxq);
	assert_false(open_mock((struct mock_nic){ .driver = "net_ice", .lacks_vectors = true })
			     ->conf.intr_conf.rxq);
}

static void an_mtu_that_only_the_device_refuses_stops_the_start(void **state)
{
	(void)state;
	assert_int_equal(try_port(plug_mock(
				 (struct mock_nic){ .driver = "net_gve", .hidden_max_mtu = 1460 })),
			 -EINVAL);
	assert_logged("refuses an MTU of 1500");
	options.mtu = JUMBO_MTU;
	assert_int_equal(try_port(plug_mock((struct mock_nic){ .driver = "net_netvsc",
							       .cannot_set_mtu = true })),
			 -ENOTSUP);
	assert_logged("refuses an MTU of 9000");
}

static void rings_have_the_size_that_was_asked_for(void **state)
{
	(void)state;
	options.rx_ring = 4096;
	options.tx_ring = 256;
	open_mock((struct mock_nic){ 0 });
	assert_int_equal(devs[0].rx_descriptors, 4096);
	assert_int_equal(devs[0].tx_descriptors, 256);
}

/* Whether the port is found stalled in a minute with this much happening in each second. */
static bool stalls_with(uint32_t taken, uint32_t refused)
{
	static uint64_t now_ns;
	bool stalled = false;

	mr_health_check_links(&devs[0]);
	for (int second = 0; second < 60; second++) {
		devs[0].queues[1].frames_taken += taken;
		devs[0].queues[1].bursts_refused += refused;
		now_ns += MR_NS_PER_SEC;
		stalled |= mr_health_complaint(&devs[0], now_ns) != NULL;
	}
	return stalled;
}

static void only_refusals_with_a_link_and_no_progress_are_a_stall(void **state)
{
	struct mock_nic *nic = open_mock((struct mock_nic){ 0 });

	(void)state;
	assert_false(stalls_with(0, 0));
	assert_false(stalls_with(1, 1000));
	assert_true(stalls_with(0, 1));
	assert_false(stalls_with(0, 0));
	nic->is_unplugged = true;
	assert_false(stalls_with(0, 1));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(no_port_says_how_to_get_one),
		TEST(a_port_that_another_driver_owns_is_passed_over),
		TEST(null_gets_a_queue_for_each_loop_and_its_rss_is_not_believed),
		TEST(a_ring_never_gives_the_receiver_the_senders_mbuf),
		TEST(a_jumbo_chain_reaches_the_driver_as_one_mbuf),
		TEST(closing_returns_frames_that_nobody_read),
		TEST(an_mtu_past_the_drivers_limit_is_refused_with_the_limit),
		TEST(tap_gets_few_queues_and_a_mac_that_the_kernel_does_not_have),
		TEST(nics_with_different_keys_and_tables_all_deliver_to_the_owner),
		TEST(a_nic_that_takes_its_key_only_as_an_update_steers),
		TEST(each_rss_fault_falls_back_to_software_and_says_why),
		TEST(with_too_few_queues_the_master_is_still_left_out),
		TEST(a_table_that_shrinks_to_the_queue_count_is_grown_again),
		TEST(a_driver_that_needs_a_power_of_two_gets_one),
		TEST(offloads_are_used_only_on_drivers_that_are_trusted_with_them),
		TEST(a_port_without_enough_vectors_starts_without_interrupts),
		TEST(an_mtu_that_only_the_device_refuses_stops_the_start),
		TEST(rings_have_the_size_that_was_asked_for),
		TEST(only_refusals_with_a_link_and_no_progress_are_a_stall),
	};

	return cmocka_run_group_tests(tests, test_eal_start, NULL);
}
