#include "support/check.h"

#include <string.h>

#include <rte_thash.h>

#include "port/steering.h"

static struct mr_steering *random_steering(struct mr_random *random, unsigned loop_count)
{
	const uint64_t secret[2] = { mr_random_next(random), mr_random_next(random) };
	struct mr_steering *steering = mr_steering_create(loop_count, secret);

	assert_non_null(steering);
	return steering;
}

static struct mr_ip_addr random_addr(struct mr_random *random, bool v4)
{
	struct mr_ip_addr addr = { .words = { mr_random_next(random), mr_random_next(random) } };

	if (v4) {
		memset(addr.bytes, 0, 10);
		memset(addr.bytes + 10, 0xff, 2);
	}
	return addr;
}

/* From Microsoft's "Verifying the RSS Hash Calculation". */
static void the_hash_gives_the_published_vectors(void **state)
{
	static const uint8_t key[] = {
		0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
		0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
		0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
	};
	static const struct {
		const char *from, *to;
		uint32_t hash;
	} vectors[] = {
		{ "66.9.149.187:2794", "161.142.100.80:1766", 0x51ccc178 },
		{ "199.92.111.2:14230", "65.69.140.83:4739", 0xc626b0ea },
		{ "24.19.198.95:12898", "12.22.207.184:38024", 0x5c2b394a },
		{ "38.27.205.30:48228", "209.142.163.6:2217", 0xafc7327f },
		{ "153.39.163.191:44251", "202.188.127.2:1303", 0x10e828a2 },
		{ "[3ffe:2501:200:1fff::7]:2794", "[3ffe:2501:200:3::1]:1766", 0x40207d3d },
		{ "[3ffe:501:8::260:97ff:fe40:efab]:14230", "[ff02::1]:4739", 0xdde51bbf },
		{ "[3ffe:1900:4545:3:200:f8ff:fe21:67cf]:44251", "[fe80::200:f8ff:fe21:67cf]:38024",
		  0x02d1feef },
	};
	struct mr_random random = test_random();
	struct mr_steering *steering = random_steering(&random, 4);
	struct mr_endpoint from, to;

	(void)state;
	mr_steering_set_key(steering, key, sizeof(key));
	for (size_t i = 0; i < RTE_DIM(vectors); i++) {
		assert_int_equal(mr_endpoint_parse(&from, vectors[i].from), 0);
		assert_int_equal(mr_endpoint_parse(&to, vectors[i].to), 0);
		assert_int_equal(mr_steering_hash(steering, &from.addr, &to.addr,
						  rte_cpu_to_be_16(from.port),
						  rte_cpu_to_be_16(to.port)),
				 vectors[i].hash);
	}
	mr_steering_destroy(steering);
}

static uint32_t dpdk_hash(const uint8_t *key, const struct mr_ip_addr *from,
			  const struct mr_ip_addr *to, uint32_t ports)
{
	size_t len = mr_ip_addr_is_v4(from) ? 4 : 16, count = len / 2;
	uint32_t words[9];

	memcpy(words, from->bytes + 16 - len, len);
	memcpy(words + len / 4, to->bytes + 16 - len, len);
	for (size_t i = 0; i < count; i++)
		words[i] = rte_be_to_cpu_32(words[i]);
	words[count] = ports;
	return rte_softrss(words, count + 1, key);
}

static void the_hash_agrees_with_rte_softrss(void **state)
{
	struct mr_random random = test_random();

	(void)state;
	for (int keys = 0; keys < 20; keys++) {
		struct mr_steering *steering = random_steering(&random, 4);

		for (int flow = 0; flow < 1000; flow++) {
			struct mr_ip_addr from = random_addr(&random, flow % 2);
			struct mr_ip_addr to = random_addr(&random, flow % 2);
			uint32_t ports = mr_random_next(&random);

			assert_int_equal(mr_steering_hash(steering, &from, &to,
							  rte_cpu_to_be_16(ports >> 16),
							  rte_cpu_to_be_16(ports & 0xffff)),
					 dpdk_hash(mr_steering_key(steering), &from, &to, ports));
		}
		mr_steering_destroy(steering);
	}
}

/* Linux gives one client's connections even ports in a row. */
static void any_key_spreads_one_clients_flows_evenly_over_the_workers(void **state)
{
	enum { FLOWS = 4096 };
	struct mr_random random = test_random();

	(void)state;
	for (int round = 0; round < 400; round++) {
		unsigned loops = 2 + mr_random_below(&random, 32), flows[33] = { 0 };
		struct mr_steering *steering = random_steering(&random, loops);
		struct mr_ip_addr from = random_addr(&random, round % 2);
		struct mr_ip_addr to = random_addr(&random, round % 2);

		for (unsigned i = 0; i < FLOWS; i++)
			flows[mr_steering_owner(steering, &from, &to,
						rte_cpu_to_be_16(32768 + 2 * i), RTE_BE16(7))]++;
		assert_int_equal(flows[0], 0);
		for (unsigned worker = 1; worker < loops; worker++)
			assert_in_range(flows[worker] * (loops - 1), FLOWS * 9 / 10,
					FLOWS * 11 / 10);
		mr_steering_destroy(steering);
	}
}

static void a_lone_loop_owns_everything(void **state)
{
	struct mr_random random = test_random();
	struct mr_steering *steering = random_steering(&random, 1);
	struct mr_ip_addr addr = random_addr(&random, true);

	(void)state;
	assert_int_equal(mr_steering_owner(steering, &addr, &addr, 1, 2), 0);
	mr_steering_destroy(steering);
}

static void the_table_shrinks_only_to_what_reaches_every_worker(void **state)
{
	struct mr_random random = test_random();
	struct mr_steering *steering = random_steering(&random, 101);

	(void)state;
	assert_false(mr_steering_fit_table(steering, 0));
	assert_false(mr_steering_fit_table(steering, 64));
	assert_false(mr_steering_fit_table(steering, 192));
	assert_true(mr_steering_fit_table(steering, 128));
	assert_true(mr_steering_fit_table(steering, 2048));
	for (uint32_t hash = 0; hash < 4096; hash++)
		assert_int_equal(mr_steering_owner_of_hash(steering, hash),
				 mr_steering_owner_of_hash(steering, hash % 128));
	mr_steering_destroy(steering);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_hash_gives_the_published_vectors),
		cmocka_unit_test(the_hash_agrees_with_rte_softrss),
		cmocka_unit_test(any_key_spreads_one_clients_flows_evenly_over_the_workers),
		cmocka_unit_test(a_lone_loop_owns_everything),
		cmocka_unit_test(the_table_shrinks_only_to_what_reaches_every_worker),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
