#include "proxy_header.h"

#include <string.h>

#define SIGNATURE "\r\n\r\n\0\r\nQUIT\n"

enum { VERSION_2_PROXY = 0x21, TCP_OVER_IPV4 = 0x11, TCP_OVER_IPV6 = 0x21, LONGEST_HEADER = 52 };

static uint8_t *put(uint8_t *at, const void *bytes, size_t len)
{
	memcpy(at, bytes, len);
	return at + len;
}

static uint8_t *put_be16(uint8_t *at, uint16_t value)
{
	return put(at, (const uint8_t[]){ value >> 8, value & 0xff }, 2);
}

int proxy_header_write(struct mr_ctx *upstream, const struct mr_ctx *client)
{
	const struct mr_endpoint from = mr_remote_endpoint(client), to = mr_local_endpoint(client);
	const bool is_v4 = mr_ip_addr_is_v4(&from.addr);
	const size_t addr_len = is_v4 ? 4 : 16, skipped = sizeof(from.addr.bytes) - addr_len;
	uint8_t header[LONGEST_HEADER];
	uint8_t *at = put(header, SIGNATURE, sizeof(SIGNATURE) - 1);

	*at++ = VERSION_2_PROXY;
	*at++ = is_v4 ? TCP_OVER_IPV4 : TCP_OVER_IPV6;
	at = put_be16(at, 2 * (addr_len + sizeof(from.port)));
	at = put(at, from.addr.bytes + skipped, addr_len);
	at = put(at, to.addr.bytes + skipped, addr_len);
	at = put_be16(at, from.port);
	at = put_be16(at, to.port);
	return mr_write_bytes(upstream, header, at - header);
}
