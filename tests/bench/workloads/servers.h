/* Ways to answer a message with the same bytes. A failure aborts, which the client notices. */
#ifndef MR_BENCH_SERVERS_H
#define MR_BENCH_SERVERS_H

#include <millrace/channel.h>

/* l4echo's. */
extern const struct mr_handler echo_server;

/* Each read is copied to a new reply: by mr_buf_new, by mr_buf_alloc, or by mr_write_bytes. */
extern const struct mr_handler new_buf_server, heap_buf_server, bytes_server;

/*
 * These drop a message and write their own copy of it: by one mr_write_bytes for each unit, as a
 * slice of a shared buffer, or as a chain of one such slice for each unit.
 */
extern const struct mr_handler units_server, slice_server, chain_server;

/* An echo behind the length framer and prepender. */
extern const struct mr_handler framed_server;

/* An echo behind TLS. Its arg is the struct mr_tls. */
extern const struct mr_handler tls_server;

#endif
