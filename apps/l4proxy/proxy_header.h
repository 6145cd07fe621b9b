/* The PROXY protocol's version 2 header, which tells an upstream who the client is. */
#ifndef L4PROXY_PROXY_HEADER_H
#define L4PROXY_PROXY_HEADER_H

#include <millrace/channel.h>

/* Writes it to upstream, with the result of mr_write. */
int proxy_header_write(struct mr_ctx *upstream, const struct mr_ctx *client);

#endif
