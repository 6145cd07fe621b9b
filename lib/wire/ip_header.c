#include "wire/ip_header.h"

enum { V4_END = 0, V4_NOP = 1, V4_LOOSE_ROUTE = 131, V4_STRICT_ROUTE = 137, V4_ROUTER_ALERT = 148 };
enum { V6_PAD_1 = 0, V6_PAD_N = 1, V6_ROUTER_ALERT = 5 };
/* The top two bits of an IPv6 option's type say what to do if it is unknown. */
enum { UNKNOWN_SKIP, UNKNOWN_DROP, UNKNOWN_TELL, UNKNOWN_TELL_UNICAST };

static enum mr_parse_result problem(struct mr_ip_header *header, enum mr_problem code, size_t at)
{
	header->problem = code;
	header->problem_at = at;
	return MR_PARSE_PROBLEM;
}

static enum mr_parse_result read_v4_options(struct mr_ip_header *header, const uint8_t *bytes)
{
	size_t at = MR_IPV4_LEN;

	while (at < header->len && bytes[at] != V4_END) {
		if (bytes[at] == V4_NOP) {
			at++;
			continue;
		}
		if (at + 2 > header->len || bytes[at + 1] < 2 || at + bytes[at + 1] > header->len)
			return problem(header, MR_BAD_FIELD, at);
		/* Source routes let a sender borrow any address (RFC 7126 section 4.3). */
		if (bytes[at] == V4_LOOSE_ROUTE || bytes[at] == V4_STRICT_ROUTE)
			return MR_PARSE_MALFORMED;
		header->router_alert |= bytes[at] == V4_ROUTER_ALERT;
		at += bytes[at + 1];
	}
	return MR_PARSED;
}

static enum mr_parse_result read_v4(struct mr_ip_header *header, const uint8_t *bytes, size_t len)
{
	if (len < MR_IPV4_LEN)
		return MR_PARSE_TRUNCATED;

	uint16_t total_len = mr_get16(bytes + MR_IPV4_TOTAL_LEN);
	uint16_t fragment = mr_get16(bytes + MR_IPV4_FRAGMENT);
	unsigned header_len = (bytes[0] & 0xf) * 4;

	if (bytes[0] >> 4 != 4 || header_len < MR_IPV4_LEN || total_len < header_len)
		return MR_PARSE_MALFORMED;
	if (len < header_len)
		return MR_PARSE_TRUNCATED;
	*header = (struct mr_ip_header){
		.source = mr_addr_load(bytes + MR_IPV4_SOURCE, false),
		.destination = mr_addr_load(bytes + MR_IPV4_DESTINATION, false),
		.protocol = bytes[MR_IPV4_PROTOCOL],
		.hop_limit = bytes[MR_IPV4_TTL],
		.ecn = bytes[1] & 3,
		.len = header_len,
		.payload_len = total_len - header_len,
		.protocol_at = MR_IPV4_PROTOCOL,
		.fragmented = fragment & (MR_IPV4_MORE_FRAGMENTS | MR_IPV4_OFFSET_MASK),
		.more_fragments = fragment & MR_IPV4_MORE_FRAGMENTS,
		.fragment_offset = (fragment & MR_IPV4_OFFSET_MASK) * 8,
		.id = mr_get16(bytes + MR_IPV4_ID),
	};
	return MR_PARSED;
}

static enum mr_parse_result read_v6(struct mr_ip_header *header, const uint8_t *bytes, size_t len)
{
	if (len < MR_IPV6_LEN)
		return MR_PARSE_TRUNCATED;
	*header = (struct mr_ip_header){
		.source = mr_addr_load(bytes + MR_IPV6_SOURCE, true),
		.destination = mr_addr_load(bytes + MR_IPV6_DESTINATION, true),
		.v6 = true,
		.protocol = bytes[MR_IPV6_NEXT],
		.hop_limit = bytes[MR_IPV6_HOP_LIMIT],
		.ecn = bytes[1] >> 4 & 3,
		.len = MR_IPV6_LEN,
		.payload_len = mr_get16(bytes + MR_IPV6_PAYLOAD_LEN),
		.protocol_at = MR_IPV6_NEXT,
	};
	/* A mapped address would pass for IPv4 in every layer above. */
	if (bytes[0] >> 4 != 6 || !mr_addr_is_v6(&header->source) ||
	    !mr_addr_is_v6(&header->destination))
		return MR_PARSE_MALFORMED;
	return MR_PARSED;
}

static enum mr_parse_result read_v6_options(struct mr_ip_header *header, const uint8_t *bytes,
					    size_t end)
{
	size_t at = header->len + 2;

	for (unsigned count = 0; at < end; count++) {
		uint8_t type = bytes[at];

		if (count == MR_MAX_IPV6_OPTIONS)
			return MR_PARSE_MALFORMED;
		if (type == V6_PAD_1) {
			at++;
			continue;
		}
		if (at + 2 > end || at + 2 + bytes[at + 1] > end || type >> 6 == UNKNOWN_DROP)
			return MR_PARSE_MALFORMED;
		if (type >> 6 != UNKNOWN_SKIP) {
			header->problem_even_to_many = type >> 6 == UNKNOWN_TELL;
			return problem(header, MR_BAD_OPTION, at);
		}
		header->router_alert |=
			type == V6_ROUTER_ALERT && header->protocol == IPPROTO_HOPOPTS;
		at += 2 + bytes[at + 1];
	}
	return MR_PARSED;
}

static enum mr_parse_result read_v6_fragment(struct mr_ip_header *header, const uint8_t *at)
{
	if (header->fragmented)
		return MR_PARSE_MALFORMED;
	header->fragmented = true;
	header->more_fragments = at[3] & 1;
	header->fragment_offset = mr_get16(at + 2) & ~7;
	header->id = mr_get32(at + 4);
	header->fragment_named_at = header->protocol_at;
	return MR_PARSED;
}

static enum mr_parse_result read_extension(struct mr_ip_header *header, const uint8_t *bytes,
					   size_t len)
{
	const uint8_t *at = bytes + header->len;
	enum mr_parse_result result = MR_PARSED;

	if (header->protocol == IPPROTO_HOPOPTS && header->len != MR_IPV6_LEN)
		return problem(header, MR_BAD_NEXT_HEADER, header->protocol_at);
	if (header->len + 8 > len)
		return MR_PARSE_TRUNCATED;

	size_t size = header->protocol == IPPROTO_FRAGMENT ? MR_IPV6_FRAGMENT_LEN : 8 + 8 * at[1];

	if (header->len + size > len)
		return MR_PARSE_TRUNCATED;
	if (header->protocol == IPPROTO_FRAGMENT)
		result = read_v6_fragment(header, at);
	else if (header->protocol != IPPROTO_ROUTING)
		result = read_v6_options(header, bytes, header->len + size);
	else if (at[3]) /* segments are left, and we forward nothing */
		result = problem(header, MR_BAD_FIELD, header->len + 2);
	header->protocol = at[0];
	header->protocol_at = header->len;
	header->len += size;
	header->payload_len -= size;
	return result;
}

static bool is_extension(uint8_t protocol)
{
	return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
	       protocol == IPPROTO_FRAGMENT || protocol == IPPROTO_DSTOPTS;
}

struct mr_upper_layer mr_ip_header_find_upper(const struct mr_ip_header *header,
					      const uint8_t *bytes, size_t len)
{
	struct mr_upper_layer upper = { header->protocol, header->len };

	for (unsigned count = 0; header->v6 && is_extension(upper.protocol) &&
				 count < MR_MAX_EXTENSION_HEADERS && upper.at + 8 <= len;
	     count++) {
		upper.protocol = bytes[upper.at];
		upper.at += 8 + 8 * bytes[upper.at + 1];
	}
	return upper;
}

/* A first fragment must hold every header, so that filters can judge it (RFC 7112). */
static bool holds_every_header(const struct mr_ip_header *header, const uint8_t *bytes, size_t len)
{
	struct mr_upper_layer upper = mr_ip_header_find_upper(header, bytes, len);
	size_t least = upper.protocol == IPPROTO_TCP ? 20 : upper.protocol == IPPROTO_NONE ? 0 : 8;

	return !is_extension(upper.protocol) && upper.at + least <= len;
}

static enum mr_parse_result read_extensions(struct mr_ip_header *header, const uint8_t *bytes,
					    size_t len)
{
	len = RTE_MIN(len, (size_t)MR_IPV6_LEN + header->payload_len);
	for (unsigned count = 0;
	     is_extension(header->protocol) && !mr_ip_header_is_fragment(header); count++) {
		if (count == MR_MAX_EXTENSION_HEADERS)
			return MR_PARSE_MALFORMED;

		enum mr_parse_result result = read_extension(header, bytes, len);

		if (result != MR_PARSED)
			return result;
	}
	return MR_PARSED;
}

static enum mr_parse_result check_v6_fragment(struct mr_ip_header *header, const uint8_t *bytes,
					      size_t len)
{
	size_t fragment_at = header->len - MR_IPV6_FRAGMENT_LEN;

	if (header->more_fragments && header->payload_len % 8)
		return problem(header, MR_BAD_FIELD, MR_IPV6_PAYLOAD_LEN);
	if (fragment_at - MR_IPV6_LEN + header->fragment_offset + header->payload_len > UINT16_MAX)
		return problem(header, MR_BAD_FIELD, fragment_at + 2);
	if (!header->fragment_offset &&
	    !holds_every_header(header, bytes,
				RTE_MIN(len, (size_t)header->len + header->payload_len)))
		return problem(header, MR_BAD_FIRST_FRAGMENT, 0);
	return MR_PARSED;
}

enum mr_parse_result mr_ip_header_parse(struct mr_ip_header *header, bool v6, const uint8_t *bytes,
					size_t len, size_t total_len)
{
	enum mr_parse_result result =
		v6 ? read_v6(header, bytes, len) : read_v4(header, bytes, len);

	if (result != MR_PARSED)
		return result;
	if (!v6 && mr_checksum(mr_sum_short(bytes, header->len)))
		return MR_PARSE_CHECKSUM;
	if (header->len + header->payload_len > total_len)
		return MR_PARSE_TRUNCATED;
	if (!v6)
		return read_v4_options(header, bytes);
	result = read_extensions(header, bytes, len);
	if (result != MR_PARSED || !mr_ip_header_is_fragment(header))
		return result;
	return check_v6_fragment(header, bytes, len);
}

bool mr_ip_header_parse_quote(struct mr_ip_header *header, bool v6, const uint8_t *bytes,
			      size_t len)
{
	if (!v6)
		return read_v4(header, bytes, len) == MR_PARSED;
	return read_v6(header, bytes, len) == MR_PARSED &&
	       read_extensions(header, bytes, len) == MR_PARSED;
}

void mr_ipv4_seal(uint8_t *at)
{
	mr_store16(at + MR_IPV4_CHECKSUM, 0);
	mr_store16(at + MR_IPV4_CHECKSUM, mr_checksum(mr_sum_short(at, (size_t)(at[0] & 0xf) * 4)));
}
