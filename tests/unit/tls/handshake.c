/* Who gets through a TLS handshake, and on what terms. */
#include <errno.h>
#include <string.h>

#include <rte_common.h>

#include "party.h"

typedef struct mr_tls_options options;

static const enum mr_tls_version versions[] = { MR_TLS_1_2, MR_TLS_1_3 };

static void assert_refused(const struct party *party, int error, const char *cause)
{
	assert_int_equal(party->error, error);
	assert_int_equal(party->readies + party->len, 0);
	assert_null(client.ctx);
	assert_null(server.ctx);
	if (!strstr(party->failure, cause))
		fail_msg("\"%s\" does not say \"%s\"", party->failure, cause);
}

static void either_version_is_spoken_and_a_mismatch_is_refused(void **state __rte_unused)
{
	configure((options){ 0 }, (options){ 0 });
	meet(SERVER_NAME);
	assert_string_equal(info_of(&client).version, "TLSv1.3");
	configure((options){ .only_version = MR_TLS_1_2 }, (options){ 0 });
	meet(SERVER_NAME);
	assert_string_equal(info_of(&server).version, "TLSv1.2");
	configure((options){ .only_version = MR_TLS_1_2 }, (options){ .only_version = MR_TLS_1_3 });
	meet(SERVER_NAME);
	assert_refused(&client, -EPROTO, "protocol version");
}

static void a_client_checks_the_chain_the_dates_and_the_name(void **state __rte_unused)
{
	static const struct {
		enum holder shown;
		const char *name, *cause;
	} cases[] = {
		{ STRANGER, SERVER_NAME, "self-signed" },
		{ EXPIRED, SERVER_NAME, "expired" },
		{ ONE, "two.example", "hostname mismatch" },
		{ ONE, "192.0.2.3", "IP address mismatch" },
		{ WILD, "a.b.wild.example", "hostname mismatch" },
	};

	for (size_t i = 0; i < 2 * RTE_DIM(cases); i++) {
		const options shown = { .identities = &identities[cases[i / 2].shown],
					.only_version = versions[i % 2] };

		configure((options){ 0 }, shown);
		dial(cases[i / 2].name);
		say(&client, "a secret");
		carry_all();
		assert_refused(&client, -EKEYREJECTED, cases[i / 2].cause);
		assert_refused(&server, -EPROTO, "alert");

		configure((options){ .insecure_skip_verify = true }, shown);
		meet(cases[i / 2].name);
		assert_true(info_of(&client).is_ready);
		assert_null(info_of(&client).peer_subject);
	}
}

static void a_client_with_no_options_verifies_and_needs_a_name(void **state __rte_unused)
{
	configure((options){ 0 }, (options){ 0 });
	mr_tls_destroy(client.tls);
	assert_int_equal(mr_tls_create_client(&client.tls, NULL), 0);
	dial(SERVER_NAME);
	assert_int_equal(mr_tls_add(client.ctx, client.tls, NULL), -EINVAL);
	assert_int_equal(mr_tls_add(client.ctx, client.tls, ""), -EINVAL);
	assert_int_equal(mr_tls_add(client.ctx, client.tls, ".example"), -EINVAL);
	carry_all();
	assert_refused(&client, -EKEYREJECTED, "issuer");
}

static void the_name_chooses_the_certificate(void **state __rte_unused)
{
	for (size_t i = 0; i < RTE_DIM(versions); i++) {
		configure((options){ .only_version = versions[i], .alpn = "h2" },
			  (options){ .identities = &identities[ONE],
				     .identity_count = 2,
				     .alpn = "h2" });
		for (int again = 0; again < 2; again++) {
			meet("www.wild.example");
			assert_string_equal(info_of(&client).peer_subject, "CN=wild");
			assert_string_equal(info_of(&client).alpn, "h2");
			assert_string_equal(info_of(&server).server_name, "www.wild.example");
			assert_int_equal(info_of(&server).is_resumed, again);
		}
		meet("192.0.2.2");
		assert_string_equal(info_of(&client).peer_subject, "CN=one");
		assert_null(info_of(&server).server_name);
	}
}

static void alpn_takes_the_servers_favourite_or_fails(void **state __rte_unused)
{
	const options offered = { .alpn = "h2,http/1.1" };

	configure((options){ .alpn = "http/1.1,h2" }, offered);
	meet(SERVER_NAME);
	assert_string_equal(info_of(&client).alpn, "h2");
	assert_string_equal(info_of(&server).alpn, "h2");
	configure((options){ 0 }, offered);
	meet(SERVER_NAME);
	assert_null(info_of(&server).alpn);
	configure((options){ .alpn = "imap" }, offered);
	meet(SERVER_NAME);
	assert_refused(&client, -EPROTO, "no application protocol");
}

static void a_server_with_a_ca_demands_a_certificate_from_it(void **state __rte_unused)
{
	for (size_t i = 0; i < RTE_DIM(versions); i++) {
		options demanding = { .identities = &identities[ONE],
				      .identity_count = 2,
				      .ca_file = identities[ROOT].cert_file,
				      .only_version = versions[i] };

		configure((options){ .identities = &identities[ALICE] }, demanding);
		for (int again = 0; again < 2; again++) {
			meet(SERVER_NAME);
			assert_int_equal(info_of(&server).is_resumed, again);
			assert_string_equal(info_of(&server).peer_subject, "CN=alice");
		}
		configure((options){ 0 }, demanding);
		meet("www.wild.example");
		assert_refused(&server, -EPROTO, "did not return a certificate");

		demanding.client_certificate_optional = true;
		configure((options){ 0 }, demanding);
		meet(SERVER_NAME);
		assert_true(info_of(&server).is_ready);
		assert_null(info_of(&server).peer_subject);
		configure((options){ .identities = &identities[STRANGER] }, demanding);
		meet(SERVER_NAME);
		assert_refused(&server, -EKEYREJECTED, "self-signed");
	}
}

static void a_session_is_resumed_only_under_the_name_that_passed(void **state __rte_unused)
{
	for (size_t i = 0; i < RTE_DIM(versions); i++) {
		configure((options){ .only_version = versions[i] }, (options){ 0 });
		meet(SERVER_NAME);
		meet("two.example");
		assert_refused(&client, -EKEYREJECTED, "hostname mismatch");
		meet(SERVER_NAME);
		assert_true(info_of(&client).is_resumed);
	}
}

static void a_slow_handshake_times_out_and_a_finished_one_does_not(void **state __rte_unused)
{
	configure((options){ .handshake_timeout_ms = 500 }, (options){ 0 });
	dial(SERVER_NAME);
	for (int second = 0; second < 10; second++) {
		assert_int_equal(server.errors, 0);
		carry(&client, &server, 1);
		mr_embedded_advance(server.channel, MR_NS_PER_SEC);
	}
	mr_embedded_advance(client.channel, 500 * MR_NS_PER_MS);
	assert_refused(&server, -ETIMEDOUT, "too long");
	assert_refused(&client, -ETIMEDOUT, "too long");

	meet(SERVER_NAME);
	mr_embedded_advance(server.channel, 3600 * MR_NS_PER_SEC);
	assert_true(mr_embedded_is_open(server.channel));
}

static void options_that_make_no_sense_are_refused(void **state __rte_unused)
{
	const options wrong[] = {
		{ .alpn = "" },
		{ .alpn = "h2,,x" },
		{ .alpn = "h2, x" },
		{ .tls12_ciphers = "nonsense" },
		{ .tls13_ciphers = "nonsense" },
		{ .client_certificate_optional = true },
		{ .insecure_skip_verify = true, .ca_file = identities[ROOT].cert_file },
		{ .identities = identities, .identity_count = 2 },
		{ .identities = &(struct mr_tls_identity){ 0 }, .identity_count = 1 },
	};
	struct mr_tls *tls;

	assert_int_equal(mr_tls_create_server(&tls, NULL), -EINVAL);
	for (size_t i = 0; i < RTE_DIM(wrong); i++) {
		assert_int_equal(mr_tls_create_client(&tls, &wrong[i]), -EINVAL);
		assert_null(tls);
	}
}

int main(void)
{
	const struct CMUnitTest handshakes[] = {
		cmocka_unit_test(either_version_is_spoken_and_a_mismatch_is_refused),
		cmocka_unit_test(a_client_checks_the_chain_the_dates_and_the_name),
		cmocka_unit_test(a_client_with_no_options_verifies_and_needs_a_name),
		cmocka_unit_test(the_name_chooses_the_certificate),
		cmocka_unit_test(alpn_takes_the_servers_favourite_or_fails),
		cmocka_unit_test(a_server_with_a_ca_demands_a_certificate_from_it),
		cmocka_unit_test(a_session_is_resumed_only_under_the_name_that_passed),
		cmocka_unit_test(a_slow_handshake_times_out_and_a_finished_one_does_not),
		cmocka_unit_test(options_that_make_no_sense_are_refused),
	};

	make_certificates();
	return cmocka_run_group_tests(handshakes, NULL, part) + run_stream_tests() +
	       run_network_tests();
}
