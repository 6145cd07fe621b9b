#include "host.h"

#include <stdio.h>

#include <millrace/log.h>

#include "support/eal.h"

#define MAIL 16384

struct host host;

static struct {
	struct rte_mempool *pool;
	struct mr_frames frames;
	struct mr_counters counters;
	struct mr_tx_queue tx;
	unsigned variant, tx_taken, mail_in, mail_out;
	uint64_t now_ns;
	struct mail {
		unsigned from, to;
		struct rte_mbuf *m;
		struct mr_ip_note note;
	} mail[MAIL];
} rig;

static const unsigned loop_numbers[] = { 0, 1, 2 };

static unsigned owner(void *arg __rte_unused, const struct mr_flow_key *key __rte_unused)
{
	return host.last;
}

static struct mail *new_mail(const unsigned *from, unsigned to)
{
	assert_true(to != *from && to < host.loop_count && rig.mail_in - rig.mail_out < MAIL);
	rig.mail[rig.mail_in % MAIL] = (struct mail){ .from = *from, .to = to };
	return &rig.mail[rig.mail_in++ % MAIL];
}

static void pass_frame(void *arg, unsigned loop, struct rte_mbuf *m)
{
	new_mail(arg, loop)->m = m;
}

static bool post(void *arg, unsigned loop, const struct mr_ip_note *note)
{
	if (!host.rings_full)
		new_mail(arg, loop)->note = *note;
	return !host.rings_full;
}

static bool on_error(void *arg, const struct mr_ip_error *error)
{
	assert_int_equal(*(unsigned *)arg, host.last);
	host.errors++;
	host.error = *error;
	return host.errors_fit;
}

static void keep_log(enum mr_log_level level __rte_unused, const char *line)
{
	snprintf(host.log, sizeof(host.log), "%s", line);
}

static void receive(unsigned loop, struct rte_mbuf *m)
{
	struct mr_packet *packet = &host.packet;

	if (!mr_ip_receive(host.loops[loop], m, packet))
		return;
	if (loop != host.last) {
		receive(host.last, packet->m);
		return;
	}

	const void *bytes = rte_pktmbuf_read(
		packet->m, packet->transport - rte_pktmbuf_mtod(packet->m, uint8_t *),
		packet->transport_len, host.transport);

	assert_non_null(bytes);
	memmove(host.transport, bytes, packet->transport_len);
	host.destination = mr_ip_destination(packet);
	host.received++;
	if (packet->key.local_port == RTE_BE16(9))
		mr_ip_refuse_port(host.loops[loop], packet);
	else
		rte_pktmbuf_free(packet->m);
}

static void deliver_mail(void)
{
	while (rig.mail_out != rig.mail_in) {
		struct mail mail = rig.mail[rig.mail_out++ % MAIL];

		if (mail.m)
			receive(mail.to, mail.m);
		else
			mr_ip_take_note(host.loops[mail.to], mail.from, &mail.note);
	}
}

/* Steps from deadline to deadline, as a sleeping loop would. */
void pass_ms(uint64_t ms)
{
	uint64_t end_ns = rig.now_ns + ms * MR_NS_PER_MS, next_ns;

	deliver_mail();
	do {
		next_ns = UINT64_MAX;
		for (unsigned i = 0; i < host.loop_count; i++)
			next_ns = RTE_MIN(next_ns, mr_ip_next_deadline_ns(host.loops[i]));
		rig.now_ns = RTE_MAX(rig.now_ns, next_ns < end_ns ? next_ns : end_ns);
		for (unsigned i = 0; i < host.loop_count; i++)
			mr_ip_advance(host.loops[i], rig.now_ns);
		deliver_mail();
	} while (next_ns <= end_ns);
}

static int create(struct mr_ip **ip, const struct mr_net_options *options, unsigned loop)
{
	const struct mr_ip_setup setup = {
		.options = options,
		.ports = { { { { 2, 0, 0, 0, 0, 2 } }, 1500, &rig.tx },
			   { { { 2, 0, 0, 0, 0, 3 } }, JUMBO_MTU, &rig.tx } },
		.port_count = 2,
		.loop = loop,
		.loop_count = host.loop_count,
		.numa_node = SOCKET_ID_ANY,
		.secret = { 1, 2 },
		.frames = &rig.frames,
		.counters = &rig.counters,
		.hooks = { (void *)&loop_numbers[loop], owner, pass_frame, post, on_error, NULL },
	};

	return mr_ip_create(ip, &setup);
}

int try_options(const struct mr_net_options *options)
{
	struct mr_ip *ip;
	int result = create(&ip, options, 0);

	mr_ip_destroy(ip);
	return result;
}

struct mr_ip_addr either(const char *v4, const char *v6)
{
	return test_addr(host.v6 ? v6 : v4);
}

struct mr_ip_addr on_link(unsigned n)
{
	struct mr_ip_addr addr = host.us;

	test_put(addr.bytes + 13, 3, 0x10000 + n);
	return addr;
}

static void destroy_loops(void)
{
	discard_sent();
	for (unsigned i = 0; i < host.loop_count; i++) {
		mr_ip_destroy(host.loops[i]);
		host.loops[i] = NULL;
	}
}

void restart_host(void)
{
	const struct mr_net_address addresses[] = {
		{ host.us, host.v6 ? 64 : 8, 0, 0 },
		{ either("198.51.100.2", "2001:db8:1::2"), host.v6 ? 64 : 24, 0, VLAN },
		{ either("203.0.113.2", "2001:db8:2::2"), host.v6 ? 64 : 24, 1, 0 },
	};
	const struct mr_net_route routes[] = {
		{ either("0.0.0.0", "::"), 0, host.gateway },
		{ either("192.0.2.128", "2001:db8:f:80::"), host.v6 ? 57 : 25, host.peer },
	};
	const struct mr_net_options options = {
		.addresses = addresses, .address_count = 3, .routes = routes, .route_count = 2
	};

	destroy_loops();
	for (unsigned i = 0; i < host.loop_count; i++)
		assert_int_equal(create(&host.loops[i], &options, i), 0);
	pass_ms(0);
}

int start_host(void **state __rte_unused)
{
	struct mr_random random = { 7 };

	memset(&host, 0, sizeof(host));
	host.v6 = rig.variant & 1;
	host.loop_count = rig.variant & 2 ? 3 : 1;
	host.last = host.loop_count - 1;
	host.us = either("10.0.0.2", "2001:db8::2");
	host.peer = either("10.0.0.1", "2001:db8::1");
	host.gateway = either("10.0.0.254", "2001:db8::fe");
	host.far = either("192.0.2.7", "2001:db8:f::7");
	host.group = either("239.129.2.3", "ff05::1:3");
	host.icmp = host.v6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP;
	host.errors_fit = true;
	for (size_t i = 0; i < sizeof(host.pattern); i++)
		host.pattern[i] = mr_random_next(&random);
	test_put(host.pattern, 4, 5000 << 16 | 7);
	restart_host();
	meet(host.peer, PEER_MAC);
	pass_ms(3000);
	discard_sent();
	rig.counters = (struct mr_counters){ 0 };
	return 0;
}

unsigned mbufs_in_use(void)
{
	mr_frames_return_spares(&rig.frames);
	return rte_mempool_in_use_count(rig.pool);
}

int stop_host(void **state __rte_unused)
{
	host.rings_full = false;
	pass_ms(0);
	destroy_loops();
	assert_int_equal(mbufs_in_use(), 0);
	return 0;
}

int run_on_hosts(const char *name, const struct CMUnitTest *tests, size_t count)
{
	int failed = 0;

	for (rig.variant = 0; rig.variant < 4; rig.variant++) {
		print_message("%s: IPv%d, %d loops\n", name, rig.variant & 1 ? 6 : 4,
			      rig.variant & 2 ? 3 : 1);
		failed += _cmocka_run_group_tests(name, tests, count, NULL, NULL);
	}
	return failed;
}

uint64_t counted(enum mr_counter counter)
{
	return rig.counters.values[counter];
}

struct test_packet from_peer(uint8_t protocol, const uint8_t *payload, size_t len)
{
	return (struct test_packet){ .to_mac = OUR_MAC,
				     .from_mac = PEER_MAC,
				     .from = host.peer,
				     .to = host.us,
				     .protocol = protocol,
				     .payload = payload,
				     .len = len };
}

void feed_bytes(const uint8_t *frame, size_t len)
{
	struct rte_mbuf *m = test_mbuf_of(rig.pool, frame, len);

	m->port = host.arrival_port;
	receive(host.last, m);
	deliver_mail();
}

void feed(struct test_packet packet)
{
	static uint8_t frame[TEST_MAX_FRAME];

	feed_bytes(frame, test_packet_write(frame, &packet));
}

void feed_sealed(struct test_packet packet)
{
	uint8_t copy[2048];

	packet.payload = memcpy(copy, packet.payload, packet.len);
	test_put(copy + 2, 2, 0);
	test_put(copy + 2, 2, test_packet_checksum(&packet));
	feed(packet);
}

static void feed_about(bool answer, struct mr_ip_addr from, uint64_t mac, struct mr_ip_addr to)
{
	uint8_t arp[28] = { 0, 1, 8, 0, 6, 4, 0, 1 + answer };
	uint8_t nd[32] = { 135 + answer, [4] = answer ? 0x60 : 0, [24] = 1 + answer, 1 };
	struct test_packet packet = from_peer(IPPROTO_ICMPV6, nd, sizeof(nd));

	if (!host.v6) {
		test_put(arp + 8, 6, mac);
		memcpy(arp + 14, from.bytes + 12, 4);
		memcpy(arp + 24, to.bytes + 12, 4);
		feed((struct test_packet){ answer ? OUR_MAC : BROADCAST_MAC, mac, .type = 0x0806,
					   .payload = arp, .len = sizeof(arp) });
		return;
	}
	memcpy(nd + 8, answer ? from.bytes : to.bytes, 16);
	test_put(nd + 26, 6, mac);
	packet.from_mac = mac;
	packet.from = mr_ip_addr_equal(&from, &host.us) ? host.peer : from;
	packet.hop_limit = 255;
	if (!answer) {
		packet.to = test_addr("ff02::1:ff00:0");
		memcpy(packet.to.bytes + 13, to.bytes + 13, 3);
		packet.to_mac = 0x333300000000 | test_get(packet.to.bytes + 12, 4);
	}
	feed_sealed(packet);
}

void feed_question(struct mr_ip_addr from, uint64_t mac, struct mr_ip_addr about)
{
	feed_about(false, from, mac, about);
}

void feed_answer(struct mr_ip_addr from, uint64_t mac)
{
	feed_about(true, from, mac, host.us);
}

struct test_packet expect_question(struct mr_ip_addr about, uint64_t to_mac)
{
	struct test_packet sent = host.v6 ? expect_icmp(135, 0) : next_sent();

	if (host.v6) {
		assert_int_equal(sent.hop_limit, 255);
		assert_memory_equal(sent.payload + 8, about.bytes, 16);
	} else {
		assert_memory_equal(sent.payload, "\0\1\10\0\6\4\0\1", 8);
		assert_memory_equal(sent.payload + 24, about.bytes + 12, 4);
	}
	if (!to_mac)
		to_mac = host.v6 ? 0x3333ff000000 | test_get(about.bytes + 13, 3) : BROADCAST_MAC;
	assert_int_equal(sent.to_mac, to_mac);
	return sent;
}

void meet(struct mr_ip_addr addr, uint64_t mac)
{
	assert_int_equal(send_udp(addr, 8), 0);
	feed_answer(addr, mac);
	discard_sent();
}

struct mr_flow_key flow_to(struct mr_ip_addr remote, uint8_t protocol)
{
	int local = mr_ip_choose_local(host.loops[host.last], &remote);

	return (struct mr_flow_key){ .remote = remote,
				     .remote_port = RTE_BE16(7),
				     .local_port = RTE_BE16(5000),
				     .local = local < 0 ? 0 : local,
				     .protocol = protocol };
}

int send_on(struct mr_flow_key key, struct mr_path *path, size_t len)
{
	int result = mr_ip_send(host.loops[host.last], &key, path,
				test_mbuf_of(rig.pool, host.pattern, len), MR_ECT_0);

	deliver_mail();
	return result;
}

int send_udp(struct mr_ip_addr remote, size_t len)
{
	return send_on(flow_to(remote, IPPROTO_UDP), &(struct mr_path){ 0 }, len);
}

unsigned sent_count(void)
{
	return rig.tx.count - rig.tx_taken;
}

struct test_packet next_sent(void)
{
	static uint8_t frame[TEST_MAX_FRAME];

	assert_true(sent_count());

	struct rte_mbuf *m = rig.tx.frames[rig.tx_taken++];
	size_t len = m->pkt_len;

	memmove(frame, rte_pktmbuf_read(m, 0, len, frame), len);
	rte_pktmbuf_free(m);
	if (!sent_count())
		rig.tx.count = rig.tx_taken = 0;
	return test_packet_read(frame, len);
}

struct test_packet expect_icmp(uint8_t type, uint8_t code)
{
	struct test_packet sent = next_sent();

	assert_int_equal(sent.protocol, host.icmp);
	assert_int_equal(test_get(sent.payload, 2), type << 8 | code);
	assert_int_equal(test_packet_checksum(&sent), 0);
	return sent;
}

void discard_sent(void)
{
	while (sent_count())
		next_sent();
}

int main(void)
{
	if (test_eal_start(NULL) < 0)
		return 1;
	rig.pool = rte_pktmbuf_pool_create("ip", 4095, 0, MR_MBUF_PRIVATE_BYTES,
					   RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	mr_frames_init(&rig.frames, rig.pool);
	mr_log_set_sink(keep_log);
	return !rig.pool || run_input_tests() + run_neighbour_tests() + run_fragment_tests() +
				    run_multicast_tests() + run_live_tests();
}
