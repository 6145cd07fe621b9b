/* What the tests of channels and of handlers share. */
#ifndef MR_TESTS_CHANNEL_RIG_H
#define MR_TESTS_CHANNEL_RIG_H

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <millrace/embedded.h>
#include <millrace/loop.h>
#include <millrace/sim.h>

#include "support/check.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The state is an embedded channel with no handler. Tearing down checks for leaks. */
int set_up_embedded(void **state);
int tear_down_embedded(void **state);
#define EMBEDDED_TEST(name) \
	cmocka_unit_test_setup_teardown(name, set_up_embedded, tear_down_embedded)

struct mr_ctx *add_last(struct mr_embedded *channel, const struct mr_handler *handler, void *arg);
struct mr_buf *text_buf(const char *text);
void feed_text(struct mr_embedded *channel, const char *text);

/* Takes buf. */
void expect_text(struct mr_buf *buf, const char *text);
/* All that has been flushed since the last call. */
void expect_written(struct mr_embedded *channel, const char *text);

/* Notes each callback in one journal, as "NAME:what ", and passes it on. Its arg is its name. */
extern const struct mr_handler witness;
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Both empty the journal. */
void expect_journal(const char *text);
void clear_journal(void);

/* Writes back what it reads, and stops reading while it cannot write. */
extern const struct mr_handler echo;

/* An executor whose tasks wait until the test runs them. */
struct by_hand {
	struct mr_executor executor;
	struct mr_task *tasks[8];
	unsigned count;
	int refusal;
};

struct mr_executor *start_by_hand(struct by_hand *by_hand);
/* Returns how many there were. */
unsigned run_by_hand(struct by_hand *by_hand);

/* A server at 192.0.2.2, and a client of one loop. */
struct world {
	struct mr_sim *sim;
	struct mr_net *server, *client;
};

#define SERVER_PORT 7

struct world make_world(unsigned server_loops, const struct mr_sim_link *link);
void end_world(struct world *world);
void serve(struct world *world, const struct mr_handler *handler, void *arg);
struct mr_connect_options to_server(const struct mr_handler *handler, void *arg);
void run_ms(struct world *world, uint64_t ms);

/* A client that the test drives. It keeps the start of what it receives, and counts it all. */
struct peer {
	struct world *world;
	struct mr_ctx *ctx; /* NULL once closed */
	struct mr_loop *loop;
	unsigned opens, eofs, errors, closes;
	int error;
	size_t received;
	uint64_t digest;
	char text[256];
};

extern const struct mr_handler peer_handler;
void connect_peer(struct world *world, struct peer *peer);
void peer_send(struct peer *peer, const void *bytes, size_t len);
void peer_do(struct peer *peer, void (*operation)(struct mr_ctx *ctx));

/* Depends on every byte and its place, but not on how they were split. Start from 0. */
uint64_t digest_of(uint64_t digest, const void *bytes, size_t len);
/* The caller frees them. */
uint8_t *random_bytes(struct mr_random *random, size_t len);

#endif
