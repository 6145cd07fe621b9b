/* Bytes, back-pressure and endings through TLS. */
#include <errno.h>

#include <rte_common.h>

#include <millrace/login.h>

#include "handler/tls_context.h"
#include "party.h"

static uint8_t data[MOST_RECEIVED];

static void use_version(unsigned round)
{
	configure((struct mr_tls_options){ .only_version = round % 2 ? MR_TLS_1_2 : MR_TLS_1_3 },
		  (struct mr_tls_options){ 0 });
}

static size_t some_length(struct mr_random *random)
{
	return 1 + mr_random_below(random, 1 << mr_random_below(random, 17));
}

static size_t write_some(struct party *party, size_t sent, size_t len)
{
	if (len % 2) {
		assert_int_equal(mr_write_bytes(party->ctx, data + sent, len), 0);
		return sent + len;
	}

	struct mr_buf *buf = mr_buf_alloc(len / 3);

	assert_int_equal(mr_buf_append(buf, data + sent, len), 0);
	assert_int_equal(mr_write(party->ctx, buf), 0);
	return sent + len;
}

static void bytes_arrive_whole_however_they_are_written_cut_and_paused(void **state __rte_unused)
{
	struct mr_random random = test_random();
	struct party *const parties[] = { &client, &server };

	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = mr_random_below(&random, 256);
	for (unsigned round = 0; round < 20; round++) {
		size_t sent[2] = { 0 };

		use_version(round);
		dial(SERVER_NAME);
		for (unsigned step = 0; step < 200; step++) {
			unsigned side = mr_random_below(&random, 2),
				 act = mr_random_below(&random, 8);
			struct party *party = parties[side];

			party->pauses_at_each_read = mr_random_below(&random, 2);
			if (act < 2 && sent[side] < sizeof(data) / 2)
				sent[side] = write_some(party, sent[side], some_length(&random));
			else if (act < 4)
				(act == 2 ? mr_flush : mr_resume_reads)(party->ctx);
			else
				carry(party, parties[!side], some_length(&random));
		}
		for (unsigned side = 0; side < 2; side++) {
			parties[side]->pauses_at_each_read = false;
			mr_resume_reads(parties[side]->ctx);
			mr_shutdown_output(parties[side]->ctx);
		}
		carry_all();
		for (unsigned side = 0; side < 2; side++) {
			assert_int_equal(parties[side]->error, 0);
			assert_int_equal(parties[side]->eofs, 1);
			assert_int_equal(parties[side]->len, sent[!side]);
			assert_memory_equal(parties[side]->received, data, sent[!side]);
		}
	}
}

static void writes_between_flushes_share_a_record(void **state __rte_unused)
{
	use_version(0);
	meet(SERVER_NAME);
	for (size_t sent = 0; sent < 1000;)
		sent = write_some(&client, sent, 10);
	assert_false(carry(&client, &server, SIZE_MAX));
	mr_flush(client.ctx);
	carry_all();
	assert_int_equal(server.len, 1000);
	assert_int_equal(server.reads, 1);
}

static void a_pause_holds_back_later_records_and_the_end(void **state __rte_unused)
{
	use_version(0);
	meet(SERVER_NAME);
	server.pauses_at_each_read = true;
	say(&client, "a");
	say(&client, "b");
	mr_close(client.ctx);
	carry_all();
	assert_heard(&server, "a");
	mr_resume_reads(server.ctx);
	carry_all();
	assert_heard(&server, "ab");
	assert_int_equal(server.eofs, 0);
	mr_resume_reads(server.ctx);
	carry_all();
	assert_int_equal(server.eofs, 1);
	assert_int_equal(server.error, 0);
}

static void count_read(struct mr_ctx *ctx, struct mr_buf *buf)
{
	++*(unsigned *)mr_ctx_arg(ctx);
	mr_fire_read(ctx, buf);
}

static void a_slow_reader_draws_no_more_ciphertext_than_it_uses(void **state __rte_unused)
{
	enum { RECORDS_PER_READ = 10, RECORDS = 100 };
	static const struct mr_handler counter = { .on_read = count_read };
	static unsigned reads;

	use_version(0);
	meet(SERVER_NAME);
	assert_int_equal(mr_handler_add(server.ctx, MR_FIRST, &counter, &reads, NULL), 0);
	server.pauses_at_each_read = true;
	for (unsigned i = 1; i <= RECORDS; i++) {
		say(&client, "a");
		if (i % RECORDS_PER_READ == 0)
			carry_all();
	}
	for (unsigned i = 0; i < RECORDS; i++) {
		assert_int_equal(server.len, i + 1);
		assert_in_range(reads, 1, i / RECORDS_PER_READ + 2);
		mr_resume_reads(server.ctx);
		mr_embedded_run(server.channel);
	}
}

/* Returns how many bytes the client had flushed. */
static size_t exchange_with_client(SSL *ssl)
{
	uint8_t bytes[1 << 14];
	int len = BIO_read(SSL_get_wbio(ssl), bytes, sizeof(bytes));

	if (len > 0)
		mr_embedded_feed(client.channel, bytes, len);

	size_t answer_len = mr_embedded_take_bytes(client.channel, bytes, sizeof(bytes));

	BIO_write(SSL_get_rbio(ssl), bytes, (int)answer_len);
	return answer_len;
}

static void renegotiation_is_refused_at_once_and_not_without_end(void **state __rte_unused)
{
	use_version(1);
	dial(SERVER_NAME);

	SSL *ssl = SSL_new(server.tls->contexts[0]);

	SSL_clear_options(ssl, SSL_OP_NO_RENEGOTIATION);
	SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
	while (exchange_with_client(ssl))
		SSL_accept(ssl);
	assert_int_equal(client.readies, 1);
	for (unsigned i = 0; i < 9; i++) {
		assert_int_equal(client.error, 0);
		assert_int_equal(SSL_renegotiate(ssl), 1);
		assert_int_equal(SSL_do_handshake(ssl), 1);
		assert_int_not_equal(exchange_with_client(ssl), 0);
	}
	assert_int_equal(client.error, -EPROTO);
	SSL_free(ssl);
}

static void try_tls_and_admit(struct mr_ctx *ctx, struct mr_buf *name)
{
	mr_buf_free(name);
	assert_int_equal(mr_tls_add(ctx, server.tls, NULL), -ENOTSUP);
	assert_int_equal(mr_login_admit(ctx, NULL, 0), 0);
}

static void tls_goes_before_a_login_and_never_inside_it(void **state __rte_unused)
{
	static const struct mr_handler doorman = { .on_read = try_tls_and_admit }, nothing;
	const struct mr_login_options options = { .login_handler = &doorman, .handler = &nothing };
	struct mr_login *login;

	use_version(0);
	dial(SERVER_NAME);
	assert_int_equal(mr_login_create(&login, &options), 0);
	assert_int_equal(mr_handler_add(server.ctx, MR_BEFORE, &mr_login_gate, login, NULL), 0);
	carry_all();
	say(&client, "name");
	say(&client, "question");
	carry_all();
	assert_heard(&server, "question");
	say(&server, "answer");
	carry_all();
	assert_heard(&client, "answer");
	mr_login_destroy(login);
}

static void a_half_closed_client_still_hears_the_answer(void **state __rte_unused)
{
	for (unsigned round = 0; round < 2; round++) {
		use_version(round);
		dial(SERVER_NAME);
		say(&client, "question");
		mr_shutdown_output(client.ctx);
		assert_int_equal(mr_write_bytes(client.ctx, "x", 1), -EPIPE);
		carry_all();
		assert_heard(&server, "question");
		assert_int_equal(server.eofs, 1);
		say(&server, "answer");
		mr_close(server.ctx);
		carry_all();
		assert_heard(&client, "answer");
		assert_int_equal(client.eofs, 1);
		assert_int_equal(client.errors + server.errors, 0);
		assert_null(client.ctx);
	}
}

static void a_close_waits_for_the_handshake_only_to_deliver_writes(void **state __rte_unused)
{
	use_version(0);
	dial(SERVER_NAME);
	write_some(&client, 0, 100);
	mr_close(client.ctx);
	carry_all();
	assert_int_equal(server.len, 100);
	assert_int_equal(server.eofs, 1);

	dial(SERVER_NAME);
	mr_close(client.ctx);
	mr_embedded_run(client.channel);
	assert_null(client.ctx);
}

static void early_writes_meet_back_pressure_and_then_a_limit(void **state __rte_unused)
{
	size_t sent = 0;

	use_version(0);
	dial(SERVER_NAME);
	while (mr_is_writable(client.ctx))
		sent = write_some(&client, sent, 1000);
	mr_embedded_run(client.channel);
	assert_int_equal(client.unwritables, 1);
	assert_int_equal(client.writables, 0);
	assert_int_equal(mr_write_bytes(client.ctx, data, sizeof(data)), -ENOBUFS);
	mr_flush(client.ctx);
	carry_all();
	assert_int_equal(server.len, sent);
	assert_int_equal(client.writables, 1);
}

static void a_stream_that_ends_without_close_notify_is_an_error(void **state __rte_unused)
{
	const size_t record_len = 5 + 4 + 1 + 16;

	for (size_t round = 0; round < 2 * (record_len + 1); round++) {
		const size_t carried = round / 2;
		const bool allows = round % 2, is_whole = carried % record_len == 0;

		configure((struct mr_tls_options){ 0 },
			  (struct mr_tls_options){ .allow_missing_close_notify = allows });
		meet(SERVER_NAME);
		say(&client, "text");
		carry(&client, &server, carried);
		mr_embedded_feed_eof(server.channel);
		assert_heard(&server, carried == record_len ? "text" : "");
		assert_int_equal(server.eofs, allows && is_whole);
		assert_int_equal(server.error, allows && is_whole ? 0 : -ECONNABORTED);
	}
}

static void a_changed_bit_ends_both_sides_with_an_error(void **state __rte_unused)
{
	for (unsigned round = 0; round < 2; round++) {
		uint8_t record[100];

		use_version(round);
		meet(SERVER_NAME);
		say(&client, "text");

		size_t len = mr_embedded_take_bytes(client.channel, record, sizeof(record));

		record[len - 18] ^= 1;
		mr_embedded_feed(server.channel, record, len);
		carry_all();
		assert_heard(&server, "");
		assert_int_equal(server.error, -EPROTO);
		assert_int_equal(client.error, -EPROTO);
		assert_int_equal(client.eofs + server.eofs, 0);
	}
}

static void a_record_that_cannot_be_queued_ends_the_channel(void **state __rte_unused)
{
	int error;

	use_version(0);
	meet(SERVER_NAME);
	while (!(error = mr_write_bytes(client.ctx, data, sizeof(data))))
		continue;
	assert_int_equal(error, -ENOBUFS);
	assert_int_equal(client.errors, 0);
	mr_embedded_run(client.channel);
	assert_int_equal(client.error, -ENOBUFS);
	assert_true(mr_embedded_was_aborted(client.channel));
}

int run_stream_tests(void)
{
	const struct CMUnitTest streams[] = {
		cmocka_unit_test(bytes_arrive_whole_however_they_are_written_cut_and_paused),
		cmocka_unit_test(writes_between_flushes_share_a_record),
		cmocka_unit_test(a_pause_holds_back_later_records_and_the_end),
		cmocka_unit_test(a_slow_reader_draws_no_more_ciphertext_than_it_uses),
		cmocka_unit_test(renegotiation_is_refused_at_once_and_not_without_end),
		cmocka_unit_test(tls_goes_before_a_login_and_never_inside_it),
		cmocka_unit_test(a_half_closed_client_still_hears_the_answer),
		cmocka_unit_test(a_close_waits_for_the_handshake_only_to_deliver_writes),
		cmocka_unit_test(early_writes_meet_back_pressure_and_then_a_limit),
		cmocka_unit_test(a_stream_that_ends_without_close_notify_is_an_error),
		cmocka_unit_test(a_changed_bit_ends_both_sides_with_an_error),
		cmocka_unit_test(a_record_that_cannot_be_queued_ends_the_channel),
	};

	return cmocka_run_group_tests(streams, NULL, part);
}
