/* A TLS client and server on two embedded channels, with the test carrying their bytes. */
#ifndef MR_TESTS_TLS_PARTY_H
#define MR_TESTS_TLS_PARTY_H

#include <millrace/embedded.h>

#include "certificates.h"
#include "support/check.h"

#define MOST_RECEIVED (1 << 20)

/* One end, and what its handler has seen. */
struct party {
	struct mr_tls *tls;
	struct mr_embedded *channel;
	struct mr_ctx *ctx; /* NULL once closed */
	const char *server_name;
	bool pauses_at_each_read;
	unsigned readies, reads, eofs, errors, unwritables, writables;
	int error;
	char failure[128];
	size_t len;
	uint8_t *received;
};

extern struct party client, server;

/* Makes both ends' TLS. Unless the options say otherwise, the server is ONE and is trusted. */
void configure(struct mr_tls_options for_client, struct mr_tls_options for_server);

/* Gives both ends a new channel. Nothing is carried yet. */
void dial(const char *server_name);

/* Carries up to most bytes, or else the end of the stream. Returns whether there was any. */
bool carry(struct party *from, struct party *to, size_t most);
void carry_all(void);

/* Dials and carries. */
void meet(const char *server_name);

void say(struct party *party, const char *text);
void assert_heard(const struct party *party, const char *text);
struct mr_tls_info info_of(const struct party *party);

/* A cmocka teardown, which also checks for leaks. */
int part(void **state);

int run_stream_tests(void);
int run_network_tests(void);

#endif
