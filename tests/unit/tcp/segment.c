#include "unit/tcp/segment.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "support/check.h"

enum { END, NOP, MSS, WINDOW_SCALE, SACK_PERMITTED, SACK, TIMESTAMPS = 8 };

static const char flag_letters[] = "FSRP.UEW";
static const char *const field_names[SEGMENT_FIELDS] = { "ack",	   "win", "mss",  "ws",
							 "sackok", "ts",  "echo", "ecn" };

void stream_fill(uint8_t *bytes, uint32_t seq, size_t len)
{
	for (size_t i = 0; i < len; i++)
		bytes[i] = stream_byte(seq + i);
}

bool stream_matches(const uint8_t *bytes, uint32_t seq, size_t len)
{
	uint8_t difference = 0;

	for (size_t i = 0; i < len; i++)
		difference |= bytes[i] ^ stream_byte(seq + i);
	return !difference;
}

static void parse_field(struct segment *segment, char *word)
{
	char *value = strchr(word, '=');
	unsigned field = 0;

	assert_non_null(value);
	*value = '\0';
	if (strcmp(word, "sack") == 0) {
		do {
			uint32_t *block = segment->sacks[segment->sack_count++];

			block[0] = strtoll(value + 1, &value, 10);
			block[1] = strtoll(value + 1, &value, 10);
		} while (*value);
		return;
	}
	while (strcmp(word, field_names[field]) != 0)
		assert_true(++field < SEGMENT_FIELDS);
	segment->fields[field] = (uint32_t)strtoll(value + 1, NULL, 10);
	if (strcmp(value + 1, "none") == 0)
		segment->fields[field] = ABSENT;
}

struct segment segment_parse(const char *text)
{
	struct segment segment = { 0 };
	char copy[SEGMENT_TEXT_BYTES], *rest, *word;

	snprintf(copy, sizeof(copy), "%s", text);
	for (unsigned i = 0; i < SEGMENT_FIELDS; i++)
		segment.fields[i] = UNSAID;
	word = strtok_r(copy, " ", &rest);
	for (unsigned i = 0; i < 8; i++)
		if (strchr(word, flag_letters[i]))
			segment.flags |= 1 << i;
	segment.seq = strtoll(strtok_r(NULL, " ", &rest), &word, 10);
	if (*word == ':')
		segment.len = (uint32_t)strtoll(word + 1, NULL, 10) - segment.seq;
	while ((word = strtok_r(NULL, " ", &rest)))
		parse_field(&segment, word);
	return segment;
}

const char *segment_format(const struct segment *segment, char text[SEGMENT_TEXT_BYTES])
{
	FILE *out = fmemopen(text, SEGMENT_TEXT_BYTES, "w");

	for (unsigned i = 0; i < 8; i++)
		if (segment->flags & 1 << i)
			fputc(flag_letters[i], out);
	fprintf(out, " %u:%u", segment->seq, segment->seq + segment->len);
	for (unsigned i = 0; i < SEGMENT_FIELDS; i++)
		if (segment->fields[i] >= 0)
			fprintf(out, " %s=%" PRId64, field_names[i], segment->fields[i]);
	for (unsigned i = 0; i < segment->sack_count; i++)
		fprintf(out, "%s%u:%u", i ? "," : " sack=", segment->sacks[i][0],
			segment->sacks[i][1]);
	fclose(out);
	return text;
}

bool segment_matches(const struct segment *segment, const struct segment *wanted)
{
	for (unsigned i = 0; i < SEGMENT_FIELDS; i++)
		if (wanted->fields[i] != UNSAID && wanted->fields[i] != segment->fields[i])
			return false;
	return (segment->flags & (wanted->flags | ~PSH)) == wanted->flags &&
	       segment->seq == wanted->seq && segment->len == wanted->len &&
	       memcmp(segment->sacks, wanted->sacks, sizeof(wanted->sacks)) == 0;
}

static uint8_t *put(uint8_t *at, unsigned len, uint64_t value)
{
	test_put(at, len, value);
	return at + len;
}

static uint8_t *write_options(uint8_t *at, const struct segment *segment, uint32_t origin)
{
	const uint8_t *end = at + 40;

	if (segment->mss >= 0)
		at = put(put(at, 2, MSS << 8 | 4), 2, segment->mss);
	if (segment->ws >= 0)
		at = put(put(at, 3, NOP << 16 | WINDOW_SCALE << 8 | 3), 1, segment->ws);
	if (segment->sackok > 0)
		at = put(at, 4, NOP << 24 | NOP << 16 | SACK_PERMITTED << 8 | 2);
	if (segment->ts >= 0) {
		at = put(at, 4, NOP << 24 | NOP << 16 | TIMESTAMPS << 8 | 10);
		at = put(put(at, 4, segment->ts), 4, segment->echo);
	}

	unsigned blocks = RTE_MIN(segment->sack_count, (unsigned)(end - at - 4) / 8);

	if (blocks)
		at = put(at, 4, NOP << 24 | NOP << 16 | SACK << 8 | (2 + 8 * blocks));
	for (unsigned i = 0; i < 2 * blocks; i++)
		at = put(at, 4, origin + segment->sacks[i / 2][i % 2]);
	return at;
}

size_t segment_write(uint8_t *tcp, const struct segment *segment, struct origins origins)
{
	size_t header_len = write_options(tcp + 20, segment, origins.receiver) - tcp;
	uint8_t *at = put(put(tcp, 2, segment->peer_port), 2, segment->host_port);

	at = put(put(at, 4, origins.sender + segment->seq), 4, origins.receiver + segment->ack);
	at = put(put(at, 1, header_len / 4 << 4), 1, segment->flags);
	put(put(at, 2, segment->win), 4, segment->flags & URG ? segment->len : 0);
	stream_fill(tcp + header_len, segment->seq, segment->len);
	return header_len + segment->len;
}

static void read_option(struct segment *segment, const uint8_t *at, uint32_t origin)
{
	if (at[0] == MSS)
		segment->mss = test_get(at + 2, 2);
	if (at[0] == WINDOW_SCALE)
		segment->ws = at[2];
	if (at[0] == SACK_PERMITTED)
		segment->sackok = 1;
	if (at[0] == TIMESTAMPS) {
		segment->ts = test_get(at + 2, 4);
		segment->echo = test_get(at + 6, 4);
	}
	if (at[0] != SACK)
		return;
	segment->sack_count = at[1] / 8;
	for (unsigned i = 0; i < 2 * segment->sack_count; i++)
		segment->sacks[i / 2][i % 2] = test_get(at + 2 + 4 * i, 4) - origin;
}

struct segment segment_read(const struct test_packet *packet, struct origins origins)
{
	const uint8_t *tcp = packet->payload, *data = tcp + (tcp[12] >> 4) * 4;
	struct segment segment = {
		.host_port = test_get(tcp, 2),
		.peer_port = test_get(tcp + 2, 2),
		.seq = test_get(tcp + 4, 4) - origins.sender,
		.len = tcp + packet->len - data,
		.flags = tcp[13],
	};

	for (unsigned i = 0; i < SEGMENT_FIELDS; i++)
		segment.fields[i] = ABSENT;
	if (segment.flags & ACK)
		segment.ack = (uint32_t)(test_get(tcp + 8, 4) - origins.receiver);
	segment.win = test_get(tcp + 14, 2);
	segment.ecn = packet->traffic_class & 3;
	for (const uint8_t *at = tcp + 20; at < data && *at != END; at += *at == NOP ? 1 : at[1])
		read_option(&segment, at, origins.receiver);
	return segment;
}
