/* A client's latest session with each server, which any loop may resume. */
#ifndef MR_HANDLER_TLS_SESSIONS_H
#define MR_HANDLER_TLS_SESSIONS_H

#include <openssl/ssl.h>

#include <millrace/address.h>

/* The longest DNS name, and its terminator. */
#define MR_TLS_NAME_BYTES 254

/* Resuming skips the certificate, so a session is good only for the name that was verified. */
struct mr_tls_server_id {
	_Alignas(uint32_t) uint16_t port; /* rte_jhash reads whole words */
	char name[MR_TLS_NAME_BYTES]; /* padded with zeros */
};

/* Keeps the sessions that context's connections are given. NULL without memory. */
struct mr_tls_sessions *mr_tls_sessions_create(SSL_CTX *context);
void mr_tls_sessions_destroy(struct mr_tls_sessions *sessions);

/* Before the handshake: has ssl offer the session, if any, of the server that is its app data. */
void mr_tls_sessions_offer(struct mr_tls_sessions *sessions, SSL *ssl);

#endif
