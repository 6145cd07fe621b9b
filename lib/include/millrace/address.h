/* IP addresses and endpoints of either family. Any thread; every argument is borrowed. */
#ifndef MILLRACE_ADDRESS_H
#define MILLRACE_ADDRESS_H

#include <millrace/base.h>

MR_BEGIN_DECLS

/* In network order. IPv4 is held as ::ffff:a.b.c.d. All zeros means "any". */
struct mr_ip_addr {
	union {
		uint8_t bytes[16];
		uint64_t words[2];
	};
};

struct mr_endpoint {
	struct mr_ip_addr addr;
	uint16_t port; /* in host order */
};

/* Room for the text of any address or endpoint. */
#define MR_ADDRESS_TEXT_BYTES 56

/* Reads "192.0.2.2" or "2001:db8::2". -EINVAL if it is neither. */
int mr_ip_addr_parse(struct mr_ip_addr *addr, const char *text);

/* Reads "192.0.2.2/24" or "2001:db8::2/64". The length counts bits of that family. */
int mr_ip_prefix_parse(struct mr_ip_addr *addr, uint8_t *prefix_len, const char *text);

/* Reads "192.0.2.2:7" or "[2001:db8::2]:7". */
int mr_endpoint_parse(struct mr_endpoint *endpoint, const char *text);

/* Both return text. */
const char *mr_ip_addr_format(const struct mr_ip_addr *addr, char text[MR_ADDRESS_TEXT_BYTES]);
const char *mr_endpoint_format(const struct mr_endpoint *endpoint,
			       char text[MR_ADDRESS_TEXT_BYTES]);

static inline bool mr_ip_addr_is_v4(const struct mr_ip_addr *addr)
{
	const uint8_t *b = addr->bytes;

	return !addr->words[0] &&
	       (b[8] | b[9] << 8 | b[10] << 16 | (uint32_t)b[11] << 24) == 0xffff0000;
}

static inline bool mr_ip_addr_is_any(const struct mr_ip_addr *addr)
{
	return !(addr->words[0] | addr->words[1]);
}

static inline bool mr_ip_addr_equal(const struct mr_ip_addr *a, const struct mr_ip_addr *b)
{
	return !((a->words[0] ^ b->words[0]) | (a->words[1] ^ b->words[1]));
}

MR_END_DECLS

#endif
