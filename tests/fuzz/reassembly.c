/*
 * Fragments of four UDP datagrams, in any order and with any bounds. A datagram may be read only
 * when every byte of it has been sent, and must then be exact. The input is a byte of set-up and
 * each datagram's length, then records: a byte of choices, two of offset, and one of length.
 */
#include <netinet/in.h>
#include <string.h>

#include "fuzz/fuzz.h"

#define DATAGRAMS 4
#define LONGEST 65507
#define FULL_UNITS 180 /* of 8 bytes, in a frame */
#define MOST_FRAMES 600

/* The two lowest bits of the choices name the datagram. */
enum { WRONG_MORE = 4, ODD_LENGTH = 8, MARKED = 16, TO_THE_END = 32, THEN_WAIT = 64 };

static struct datagram {
	size_t len; /* with its header */
	uint8_t bytes[65536 + FULL_UNITS * 8];
	bool was_sent[65536 / 8 + FULL_UNITS];
	unsigned reads;
} datagrams[DATAGRAMS];
static unsigned frames_left;

static void check_read(struct mr_ctx *ctx __rte_unused, struct mr_buf *buf)
{
	static uint8_t bytes[LONGEST];
	struct mr_endpoint peer;

	assert_int_equal(mr_buf_peer(buf, &peer), 0);
	assert_in_range(peer.port, FIRST_PEER_PORT, FIRST_PEER_PORT + DATAGRAMS - 1);

	struct datagram *datagram = &datagrams[peer.port - FIRST_PEER_PORT];
	size_t len = mr_buf_copy_out(buf, 0, bytes, sizeof(bytes));

	assert_int_equal(mr_buf_len(buf), datagram->len - 8);
	assert_true(memcmp(bytes, datagram->bytes + 8, len) == 0);
	assert_null(memchr(datagram->was_sent, false, (datagram->len + 7) / 8));
	datagram->reads++;
	mr_buf_free(buf);
}

static void make_datagram(unsigned index, size_t payload_len)
{
	struct datagram *datagram = &datagrams[index];
	const struct test_packet whole = peer_packet(IPPROTO_UDP, datagram->bytes, payload_len + 8);

	memset(datagram->was_sent, false, sizeof(datagram->was_sent));
	datagram->len = whole.len;
	test_put(datagram->bytes, 4, (uint32_t)(FIRST_PEER_PORT + index) << 16 | HOST_PORT);
	test_put(datagram->bytes + 4, 4, whole.len << 16);
	stream_fill(datagram->bytes + 8, index << 20, payload_len);
	fill_in_checksum(&whole);
}

static void send_fragment(unsigned choices, size_t offset, size_t len, uint32_t id)
{
	struct datagram *datagram = &datagrams[choices % DATAGRAMS];
	uint8_t frame[1514];

	if (offset < datagram->len && !(choices & WRONG_MORE))
		len = RTE_MIN(len, datagram->len - offset);
	if (len && choices & ODD_LENGTH)
		len--;

	struct test_packet packet = peer_packet(IPPROTO_UDP, datagram->bytes + offset, len);

	packet.fragment = true;
	packet.id = id;
	packet.offset = offset;
	packet.more = (offset + len < datagram->len) != !!(choices & WRONG_MORE);
	packet.traffic_class = choices & MARKED ? CE : ECT_0;
	memset(datagram->was_sent + offset / 8, true, (len + 7) / 8);
	assert_int_equal(
		mr_sim_inject(script.sim, script.host, frame, test_packet_write(frame, &packet)),
		0);
}

static void run_record(struct input *input)
{
	unsigned choices = take(input, 1), index = choices % DATAGRAMS;
	size_t offset = take(input, 2) % 8192 * 8, len = take(input, 1) % (FULL_UNITS + 1) * 8;

	do {
		send_fragment(choices, offset, len, index);
		offset += len;
	} while (--frames_left && choices & TO_THE_END && len && offset < datagrams[index].len);
	settle();
	if (choices & THEN_WAIT)
		pass_ms(25000);
}

/* Whatever has gone before, a datagram in good order is read once. */
static void check_recovery(void)
{
	struct datagram *datagram = &datagrams[0];

	datagram->reads = 0;
	for (size_t offset = 0; offset < datagram->len; offset += FULL_UNITS * 8)
		send_fragment(0, offset, FULL_UNITS * 8, DATAGRAMS);
	settle();
	assert_int_equal(datagram->reads, 1);
}

void fuzz_one(struct input *input)
{
	static const struct mr_handler reader = { .on_read = check_read };
	unsigned setup = take(input, 1);

	script.v6 = setup & 1;
	script_start(&(struct script_options){
		.host = { .loop_count = setup % 8 >= 6 ? 3 : 1,
			  .net = { .max_conns = 16, .buffer_bytes = 1 << 20 } },
		.listen = { .protocol = MR_UDP, .handler = &reader },
	});
	/* Long ones are slow, so they are the rarer choice. */
	for (unsigned i = 0; i < DATAGRAMS; i++)
		make_datagram(i, take(input, 2) % (setup >> 4 == i + 1 ? LONGEST + 1 : 3000));
	for (frames_left = MOST_FRAMES; frames_left && has_more(input);)
		run_record(input);
	mr_sim_run_for(script.sim, MR_NS_PER_MS);
	check_recovery();
}

void fuzz_make_seeds(void)
{
	static const uint8_t records[][12] = {
		{ TO_THE_END, 0, 0, FULL_UNITS },
		{ 1 | TO_THE_END, 0, 20, 100, 1, 0, 0, 20 },
		{ 2, 0, 0, 10, 2, 0, 5, 10, 2 | TO_THE_END, 0, 0, 50 },
		{ 3 | THEN_WAIT, 0, 0, 9, 3 | THEN_WAIT, 0, 0, 9, 3 | THEN_WAIT, 0, 9, 1 },
		{ TO_THE_END | MARKED, 0, 0, 1 },
	};
	static const uint8_t setups[] = { 0, 1, 6, 0x10, 0x17 };
	uint8_t seed[9 + sizeof(records[0])] = { 0, 0xff, 0xe3, 10, 0, 4, 0, 1, 0 };

	for (size_t i = 0; i < RTE_DIM(setups) * RTE_DIM(records); i++) {
		seed[0] = setups[i % RTE_DIM(setups)];
		memcpy(seed + 9, records[i / RTE_DIM(setups)], sizeof(records[0]));
		fuzz_save_seed(seed, sizeof(seed));
	}
}
