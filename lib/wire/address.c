/* Addresses to and from text. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "wire/address_kinds.h"

static int parse_family(struct mr_ip_addr *addr, bool v6, const char *text, size_t len)
{
	char copy[INET6_ADDRSTRLEN];
	uint8_t bytes[16];

	if (len >= sizeof(copy))
		return -EINVAL;
	memcpy(copy, text, len);
	copy[len] = '\0';
	if (inet_pton(v6 ? AF_INET6 : AF_INET, copy, bytes) != 1)
		return -EINVAL;
	*addr = mr_addr_load(bytes, v6);
	return 0;
}

static long parse_decimal(const char *text, long max)
{
	if (!*text || text[strspn(text, "0123456789")])
		return -EINVAL;

	long value = strtol(text, NULL, 10);

	return value <= max ? value : -EINVAL;
}

int mr_ip_addr_parse(struct mr_ip_addr *addr, const char *text)
{
	return parse_family(addr, strchr(text, ':'), text, strlen(text));
}

int mr_ip_prefix_parse(struct mr_ip_addr *addr, uint8_t *prefix_len, const char *text)
{
	const char *slash = strchr(text, '/');
	struct mr_ip_addr parsed;

	if (!slash || parse_family(&parsed, strchr(text, ':'), text, slash - text) < 0)
		return -EINVAL;

	long bits = parse_decimal(slash + 1, mr_addr_is_v6(&parsed) ? 128 : 32);

	if (bits < 0)
		return -EINVAL;
	*addr = parsed;
	*prefix_len = bits;
	return 0;
}

int mr_endpoint_parse(struct mr_endpoint *endpoint, const char *text)
{
	const char *colon = strrchr(text, ':');
	bool v6 = *text == '[';

	if (!colon || (v6 && colon[-1] != ']'))
		return -EINVAL;

	long port = parse_decimal(colon + 1, UINT16_MAX);

	if (port < 0 || parse_family(&endpoint->addr, v6, text + v6, colon - text - 2 * v6) < 0)
		return -EINVAL;
	endpoint->port = port;
	return 0;
}

const char *mr_ip_addr_format(const struct mr_ip_addr *addr, char text[MR_ADDRESS_TEXT_BYTES])
{
	if (mr_addr_is_v6(addr))
		return inet_ntop(AF_INET6, addr->bytes, text, INET6_ADDRSTRLEN);
	return inet_ntop(AF_INET, addr->bytes + 12, text, INET6_ADDRSTRLEN);
}

const char *mr_endpoint_format(const struct mr_endpoint *endpoint, char text[MR_ADDRESS_TEXT_BYTES])
{
	char addr[MR_ADDRESS_TEXT_BYTES];

	snprintf(text, MR_ADDRESS_TEXT_BYTES,
		 mr_addr_is_v6(&endpoint->addr) ? "[%.45s]:%u" : "%.45s:%u",
		 mr_ip_addr_format(&endpoint->addr, addr), endpoint->port);
	return text;
}
