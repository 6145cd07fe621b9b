/*
 * Prints the nanoseconds that OpenSSL needs for a TLS server's work, with no network.
 *
 * usage: openssl_alone SECONDS cipher BYTES    opening and sealing a message, with AES-128-GCM
 *        openssl_alone SECONDS full|resumed PEM    a handshake, over a pair of memory BIOs
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <openssl/ssl.h>

#include "executors/measure.h"

#define RECORD_BYTES SSL3_RT_MAX_PLAIN_LENGTH
#define TAG_BYTES EVP_GCM_TLS_TAG_LEN

static EVP_CIPHER_CTX *sealer, *opener;
static SSL_CTX *server_context, *client_context;
static SSL_SESSION *session;

static void require(bool has_worked)
{
	must(has_worked ? 0 : -EPROTO, "use OpenSSL");
}

static void pass_through(EVP_CIPHER_CTX *cipher, uint8_t *record, int len)
{
	static const uint8_t nonce[12], header[SSL3_RT_HEADER_LENGTH];
	int done;

	require(EVP_CipherInit_ex(cipher, NULL, NULL, NULL, nonce, -1));
	if (cipher == opener)
		require(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_BYTES,
					    record + len));
	require(EVP_CipherUpdate(cipher, NULL, &done, header, sizeof(header)) &&
		EVP_CipherUpdate(cipher, record, &done, record, len) &&
		EVP_CipherFinal_ex(cipher, record + len, &done));
	if (cipher == sealer)
		require(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_BYTES,
					    record + len));
}

static uint64_t time_cipher(const char *bytes)
{
	enum { MESSAGES = 50 };
	static uint8_t record[RECORD_BYTES + TAG_BYTES];
	long len = strtol(bytes, NULL, 10);
	uint64_t began_ns = wall_ns();

	for (int i = 0; i < MESSAGES; i++) {
		for (long left = len; left > 0; left -= RECORD_BYTES) {
			pass_through(sealer, record,
				     left < RECORD_BYTES ? (int)left : RECORD_BYTES);
			pass_through(opener, record,
				     left < RECORD_BYTES ? (int)left : RECORD_BYTES);
		}
	}
	return (wall_ns() - began_ns) / MESSAGES;
}

static void set_up_cipher(void)
{
	static const uint8_t key[16];

	sealer = EVP_CIPHER_CTX_new();
	opener = EVP_CIPHER_CTX_new();
	require(sealer && opener &&
		EVP_EncryptInit_ex(sealer, EVP_aes_128_gcm(), NULL, key, NULL) &&
		EVP_DecryptInit_ex(opener, EVP_aes_128_gcm(), NULL, key, NULL));
}

static uint64_t time_handshake(const char *kind)
{
	SSL *client = SSL_new(client_context);
	BIO *near = NULL, *far = NULL;
	uint8_t none;

	require(client && BIO_new_bio_pair(&near, 0, &far, 0) && SSL_set_session(client, session));
	SSL_set_bio(client, far, far);
	SSL_connect(client);

	uint64_t spent_ns = -wall_ns();
	SSL *server = SSL_new(server_context);

	require(server);
	SSL_set_bio(server, near, near);
	SSL_accept(server);
	spent_ns += wall_ns();
	require(SSL_connect(client) == 1 && SSL_session_reused(client) == !!session);
	spent_ns -= wall_ns();
	require(SSL_accept(server) == 1);
	spent_ns += wall_ns();
	/* This takes the tickets in. */
	SSL_read(client, &none, 1);
	SSL_shutdown(client);
	if (strcmp(kind, "resumed") == 0) {
		SSL_SESSION_free(session);
		session = SSL_get1_session(client);
	}
	SSL_free(client);
	spent_ns -= wall_ns();
	SSL_free(server);
	return spent_ns + wall_ns();
}

static void set_up_contexts(const char *pem)
{
	server_context = SSL_CTX_new(TLS_server_method());
	client_context = SSL_CTX_new(TLS_client_method());
	require(server_context && client_context &&
		SSL_CTX_use_certificate_chain_file(server_context, pem) &&
		SSL_CTX_use_PrivateKey_file(server_context, pem, SSL_FILETYPE_PEM) &&
		SSL_CTX_set_ciphersuites(server_context, "TLS_AES_128_GCM_SHA256"));
	SSL_CTX_set_session_cache_mode(server_context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_mode(server_context, SSL_MODE_NO_AUTO_CHAIN);
}

int main(int argc, char **argv)
{
	static double samples[10000];
	size_t count = 0;

	if (argc != 4)
		return 2;

	bool is_cipher = strcmp(argv[2], "cipher") == 0;

	if (is_cipher)
		set_up_cipher();
	else
		set_up_contexts(argv[3]);
	for (uint64_t end_ns = wall_ns() + (uint64_t)(strtod(argv[1], NULL) * 1e9);
	     count < sizeof(samples) / sizeof(*samples) && (!count || wall_ns() < end_ns);)
		samples[count++] =
			(double)(is_cipher ? time_cipher(argv[3]) : time_handshake(argv[2]));
	printf("%.0f\n", percentile(samples, count, 0.5));
	return 0;
}
