/* Checksums, the keyed hash, and addresses as text. */
#include <errno.h>

#include <rte_ip.h>

#include "base/siphash.h"
#include "support/check.h"
#include "wire/checksum.h"

static void sums_agree_with_dpdk_at_any_length_and_cut(void **state __rte_unused)
{
	static uint8_t bytes[9100];
	struct mr_random random = test_random();

	for (unsigned round = 0; round < 3000; round++) {
		size_t len = round < 600 ? round : mr_random_below(&random, 9000);
		size_t start = mr_random_below(&random, 64),
		       cut = mr_random_below(&random, len + 1);
		struct rte_mbuf tail = { .buf_addr = bytes + start + cut,
					 .data_len = len - cut + 3 };
		struct rte_mbuf head = { .buf_addr = bytes,
					 .data_len = start + cut,
					 .next = &tail };

		for (size_t i = 0; i < start + len + 3; i++)
			bytes[i] = round % 5 ? mr_random_next(&random) : 0xff;

		uint16_t expected = rte_raw_cksum(bytes + start, len);

		assert_int_equal(mr_sum_fold(mr_sum(bytes + start, len)), expected);
		assert_int_equal(mr_sum_fold(mr_sum_chain(&head, start, len)), expected);
	}
}

/* The reference vectors for the key 00..0f and the messages of 0, 8 and 16 counting bytes. */
static void siphash_gives_the_published_values(void **state __rte_unused)
{
	const struct mr_secret counting = { { 0x0706050403020100, 0x0f0e0d0c0b0a0908 } };

	assert_int_equal(mr_siphash(&counting, counting.words, 0), 0x726fdb47dd0e0e31);
	assert_int_equal(mr_siphash(&counting, counting.words, 1), 0x93f5f5799a932462);
	assert_int_equal(mr_siphash(&counting, counting.words, 2), 0x3f2acc7f57c29bdb);
}

static void endpoints_survive_the_trip_through_text(void **state __rte_unused)
{
	static const char *const texts[] = { "192.0.2.2:7", "[2001:db8::2]:65535", "[::]:0" };
	struct mr_endpoint endpoint;
	char text[MR_ADDRESS_TEXT_BYTES];

	for (size_t i = 0; i < RTE_DIM(texts); i++) {
		assert_int_equal(mr_endpoint_parse(&endpoint, texts[i]), 0);
		assert_int_equal(mr_ip_addr_is_v4(&endpoint.addr), i == 0);
		assert_string_equal(mr_endpoint_format(&endpoint, text), texts[i]);
	}
}

static void malformed_text_is_refused(void **state __rte_unused)
{
	static const char *const texts[] = {
		"",
		":",
		"[:",
		"[]:7",
		"/",
		"192.0.2.2",
		"192.0.2.2:",
		"192.0.2.2:65536",
		"192.0.2:7",
		"192.0.2.2:-1",
		"::2:7",
		"[192.0.2.2]:7",
		"192.0.2.2/33",
		"::2/129",
		"::2/",
		"::2/6x",
	};
	struct mr_endpoint endpoint;
	uint8_t bits;

	for (size_t i = 0; i < RTE_DIM(texts); i++) {
		assert_int_equal(mr_endpoint_parse(&endpoint, texts[i]), -EINVAL);
		assert_int_equal(mr_ip_prefix_parse(&endpoint.addr, &bits, texts[i]), -EINVAL);
	}
	assert_int_equal(mr_ip_prefix_parse(&endpoint.addr, &bits, "2001:db8::2/128"), 0);
	assert_int_equal(bits, 128);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sums_agree_with_dpdk_at_any_length_and_cut),
		cmocka_unit_test(siphash_gives_the_published_values),
		cmocka_unit_test(endpoints_survive_the_trip_through_text),
		cmocka_unit_test(malformed_text_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
