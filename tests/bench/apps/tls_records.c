/* `tls_records PEM CIPHER SECONDS`: the TLS handler with no network, each direction timed apart. */
#include <stdlib.h>

#include <millrace/clock.h>
#include <millrace/embedded.h>

#include "ends.h"

#define RECORDS_PER_FLUSH 3

static uint64_t received;

static void count(struct mr_ctx *ctx, struct mr_buf *buf)
{
	(void)ctx;
	received += mr_buf_len(buf);
	mr_buf_free(buf);
}

static const struct mr_handler counter = { .on_read = count };

static struct mr_embedded *open_end(struct mr_tls *tls, const char *name)
{
	struct mr_embedded *channel;

	if (!tls || mr_embedded_create(&channel, NULL, NULL) ||
	    mr_tls_add(mr_embedded_ctx(channel), tls, name) ||
	    mr_handler_add(mr_embedded_ctx(channel), MR_LAST, &counter, NULL, NULL))
		exit(1);
	return channel;
}

static void carry(struct mr_embedded *from, struct mr_embedded *to)
{
	for (struct mr_buf *buf; (buf = mr_embedded_take_written(from));)
		mr_embedded_feed_buf(to, buf);
}

static uint64_t seal_some(struct mr_ctx *ctx)
{
	static const uint8_t record[RECORD_BYTES];

	for (int i = 0; i < RECORDS_PER_FLUSH; i++)
		if (!ctx || mr_write_bytes(ctx, record, sizeof(record)))
			exit(1);
	mr_flush(ctx);
	return RECORDS_PER_FLUSH * sizeof(record);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;

	struct mr_embedded *client = open_end(ends_make_tls(false, argv[1], argv[2]), TLS_NAME);
	struct mr_embedded *server = open_end(ends_make_tls(true, argv[1], argv[2]), NULL);
	uint64_t sent = 0, sealing_ns = 0, opening_ns = 0;

	for (int flight = 0; flight < 2; flight++) {
		carry(client, server);
		carry(server, client);
	}
	for (double limit_ns = strtod(argv[3], NULL) * 1e9;
	     (double)(sealing_ns + opening_ns) < limit_ns;) {
		uint64_t began_ns = mr_now_ns();

		sent += seal_some(mr_embedded_ctx(client));

		uint64_t sealed_ns = mr_now_ns();

		carry(client, server);
		sealing_ns += sealed_ns - began_ns;
		opening_ns += mr_now_ns() - sealed_ns;
	}
	printf("{\"sending\": %f, \"receiving\": %f}\n", (double)sent / (double)sealing_ns,
	       (double)sent / (double)opening_ns);
	return received == sent ? 0 : 1;
}
