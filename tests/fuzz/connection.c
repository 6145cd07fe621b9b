/*
 * One connection, fed segments, the application's operations and time. Numbers in the input count
 * from where the connection is, so that most segments are plausible. At the end the peer behaves,
 * and whatever was written must then arrive.
 */
#include <netinet/in.h>

#include "fuzz/fuzz.h"
#include "fuzz/invariants.h"

#define MOST_STEPS 400
#define MOST_QUEUED_BYTES 200000

enum { V6 = 1, ACTIVE = 2, SACKS = 4, STAMPS = 8, SCALED = 16, ECN = 32, JUMBO = 64, COOKIE = 128 };
enum { NEWRENO = 1, NAGLE = 2, NARROW = 4, IMPATIENT = 8, FAULTY = 16, UNFINISHED = 32 };

static unsigned setup, mss, peer_nxt, peer_una;

/* A few whole segments or bytes, either way; now and then, anything. */
static uint32_t take_distance(struct input *input)
{
	unsigned byte = take(input, 1);

	if (byte == 255)
		return take(input, 4);
	if (byte < 192)
		return (byte < 160 ? byte % 40 : 159 - byte) * mss;
	return byte - 223;
}

static uint32_t take_len(struct input *input)
{
	unsigned byte = take(input, 1);

	return byte & 1 ? mss : RTE_MIN(byte / 2, mss);
}

static void send_syn(struct segment segment)
{
	segment.mss = mss + (setup & STAMPS ? 12 : 0);
	segment.sackok = setup & SACKS ? 1 : ABSENT;
	segment.ws = setup & SCALED ? 3 : ABSENT;
	segment.ts = setup & STAMPS ? (int64_t)(uint32_t)(now_ms() + 1000) : ABSENT;
	peer_queues_segment(segment);
}

static struct segment plain_ack(void)
{
	static struct segment blank;

	if (!blank.flags)
		blank = segment_parse(". 0");

	struct segment segment = blank;

	if ((int32_t)(flow->host_ack - peer_nxt) > 0)
		peer_nxt = flow->host_ack;
	segment.seq = peer_nxt;
	segment.ack = peer_una;
	return segment;
}

static void send_data(struct input *input)
{
	struct segment segment = plain_ack();

	segment.len = take_len(input);
	peer_nxt += segment.len;
	peer_queues_segment(segment);
}

static void send_stray_data(struct input *input)
{
	struct segment segment = plain_ack();

	segment.seq = flow->host_ack + take_distance(input);
	segment.len = take_len(input);
	peer_queues_segment(segment);
}

static void send_ack(struct input *input)
{
	uint32_t distance = take_distance(input);

	peer_una += RTE_MIN(distance, flow->host_nxt - peer_una);
	peer_queues_segment(plain_ack());
}

static void send_sacks(struct input *input)
{
	struct segment segment = plain_ack();

	segment.sack_count = take(input, 1) % 4 + 1;
	for (unsigned i = 0; i < segment.sack_count; i++) {
		segment.sacks[i][0] = peer_una + take_distance(input);
		segment.sacks[i][1] = segment.sacks[i][0] + take_distance(input);
	}
	peer_queues_segment(segment);
}

static void send_window(struct input *input)
{
	struct segment segment = plain_ack();

	segment.win = take_distance(input) & UINT16_MAX;
	peer_queues_segment(segment);
}

static void send_anything(struct input *input)
{
	struct segment segment = plain_ack();

	segment.flags ^= take(input, 1);
	segment.seq = flow->host_ack + take_distance(input);
	segment.ack = (uint32_t)(peer_una + take_distance(input));
	segment.len = take_len(input);
	segment.ecn = take(input, 1) % 4;
	if (flow->uses_timestamps)
		segment.ts = (uint32_t)(now_ms() + 1000 - take(input, 1));
	segment.echo = (uint32_t)(flow->echo - take_distance(input));
	if (!(segment.flags & SYN)) {
		peer_queues_segment(segment);
		return;
	}
	/* The stream's bytes are tied to the first number. */
	segment.seq = segment.len = 0;
	send_syn(segment);
}

static void send_error(struct input *input)
{
	unsigned report = take(input, 1) % 3;
	uint32_t seq = peer_una + take_distance(input);

	router_reports(report, IPPROTO_TCP, seq, take(input, 1) * 36);
}

static void write_some(struct input *input)
{
	unsigned how = take(input, 1);
	size_t len = how & 1 ? take(input, 2) : take(input, 1);

	settle();
	if (flow->ctx && flow->written - peer_una + 1 < RTE_MIN(MOST_QUEUED_BYTES + 0u, 400 * mss))
		(how & 2 ? app_writes_buf : app_writes)(RTE_MIN(len, (size_t)100 * mss));
}

static void operate(struct input *input)
{
	static void (*const operations[])(struct mr_ctx *) = {
		mr_pause_reads,	    mr_resume_reads, mr_pause_reads, mr_resume_reads,
		mr_shutdown_output, mr_close,	     mr_abort,
	};
	unsigned choice = take(input, 1) % RTE_DIM(operations);

	/* A segment that is waiting may end the channel. */
	settle();
	if (flow->ctx)
		app_does(operations[choice]);
}

static void wait_a_little(struct input *input)
{
	pass_ms(take(input, 1));
}

static void wait_long(struct input *input)
{
	unsigned byte = take(input, 1);

	pass_ms((uint64_t)byte * byte * (byte > 250 ? 20 : 1));
}

static void (*const steps[])(struct input *) = {
	send_data,  send_stray_data, send_ack, send_sacks,    send_window, send_anything,
	send_error, write_some,	     operate,  wait_a_little, wait_long,
};

static void start(unsigned manner, unsigned mss_choice)
{
	static const unsigned sizes[] = { 1000, 1400, 536, 36, 100, 1400, 4000, 8900 };
	const struct mr_tcp_options tcp = {
		.congestion_control = manner & NEWRENO ? MR_CC_NEWRENO : MR_CC_CUBIC,
		.nagle = manner & NAGLE,
		.receive_window_max_bytes = manner & NARROW ? 3000 : 0,
		.keepalive_idle_ms = manner & IMPATIENT ? 5000 : 0,
		.user_timeout_ms = manner & IMPATIENT ? 20000 : 0,
		.linger_ms = manner & IMPATIENT ? 10000 : 0,
	};

	mss = sizes[mss_choice % (setup & JUMBO ? 8 : 5)];
	script.v6 = setup & V6;
	script_start(&(struct script_options){
		.host = { .mtu = setup & JUMBO ? 9000 : 0,
			  .held_frames = 8,
			  .net = { .tcp = tcp, .max_conns = 16, .buffer_bytes = 1 << 20 } },
		.listen.backlog = 1,
		/* The millisecond clock wraps two seconds in. */
		.start_ns = (UINT32_MAX - UINT64_C(3000)) * MR_NS_PER_MS,
	});
	peer_nxt = peer_una = 1;
}

static void open_connection(bool finishes)
{
	if (setup & ACTIVE) {
		assert_int_equal(app_connects((struct mr_connect_options){ 0 }), 0);
	} else {
		if (setup & COOKIE) {
			use_flow(1);
			peer_sends("S 0");
			use_flow(0);
		}
		send_syn(segment_parse(setup & ECN ? "SEW 0" : "S 0"));
	}
	pass_ms(20);
	if (finishes && setup & ACTIVE)
		send_syn(segment_parse("S. 0 ack=1"));
	else if (finishes)
		peer_queues_segment(plain_ack());
	settle();
	assert_true(!finishes || flow->opens == 1);
}

static void check(void)
{
	discard_segments();
	if (flow->ctx)
		check_invariants(flow->ctx);
}

static bool has_data_to_deliver(void)
{
	if (!flow->ctx || !flow->opens)
		return false;

	struct mr_tcp_info info = app_info();

	return info.unsent_bytes || info.unacknowledged_bytes;
}

static void drain(void)
{
	mr_sim_set_faults(script.sim, NULL, &(struct mr_sim_faults){ 0 });
	for (unsigned round = 0; has_data_to_deliver(); round++) {
		struct segment segment = plain_ack();

		assert_true(round < 1000);
		segment.ack = flow->host_nxt;
		segment.seq = flow->host_ack;
		segment.win = UINT16_MAX;
		peer_queues_segment(segment);
		pass_ms(round < 20 ? 20 : 20000);
		check();
	}
}

void fuzz_one(struct input *input)
{
	setup = take(input, 1);

	unsigned manner = take(input, 1);

	start(manner, take(input, 1));
	open_connection(!(manner & UNFINISHED));
	if (manner & FAULTY)
		mr_sim_set_faults(script.sim, NULL,
				  &(struct mr_sim_faults){ .allocation_failure = 0.1 });
	for (unsigned count = 0; has_more(input) && count < MOST_STEPS; count++) {
		unsigned choice = take(input, 1);

		steps[choice % 128 % RTE_DIM(steps)](input);
		/* Otherwise it shares a burst with the next. */
		if (choice < 128) {
			settle();
			check();
		}
	}
	settle();
	drain();
}

void fuzz_make_seeds(void)
{
	enum { DATA, STRAY, ACKS, SACK, WINDOW, ANYTHING, ERROR, WRITE, OPERATE, IDLE, IDLE_LONG };
	static const uint8_t stories[][32] = {
		{ DATA, 1, DATA, 40, WRITE, 0, 64, ACKS, 1, OPERATE, 5, ACKS, 1, ANYTHING, FIN },
		{ STRAY, 2, 1, STRAY, 4, 1, STRAY, 1, 1, STRAY, 0, 1, STRAY, 0, 1, STRAY, 160, 1 },
		{ WRITE, 1, 90, 0, IDLE, 20, SACK, 0,  1,    1, SACK, 0,  1,	2,
		  SACK,	 1, 5,	2, 1,	 3,  IDLE, 20, ACKS, 4, IDLE, 20, ACKS, 20 },
		{ WRITE, 3, 60, 0, IDLE_LONG, 40, ACKS, 1, SACK, 0, 160, 1, ACKS, 30 },
		{ WINDOW, 0, WRITE, 1, 20, 0, IDLE_LONG, 50, WINDOW, 250, IDLE_LONG, 30, WINDOW,
		  9 },
		{ OPERATE,  0,	 DATA, 1, DATA, 1, DATA, 1, DATA,    1,
		  ANYTHING, FIN, 0,    0, 0,	0, 0,	 0, OPERATE, 1 },
		{ WRITE, 1, 120, 0, ERROR, TOO_BIG, 0, 36, ACKS, 3, IDLE_LONG, 255 },
	};
	static const uint8_t starts[][3] = {
		{ SACKS | STAMPS | SCALED },
		{ 0, NEWRENO | NAGLE | NARROW, 2 },
		{ V6 | ACTIVE | SACKS | JUMBO, IMPATIENT, 7 },
		{ SACKS | ECN, FAULTY, 1 },
		{ COOKIE | SACKS | STAMPS, UNFINISHED, 3 },
	};
	uint8_t seed[3 + sizeof(stories[0])];

	for (size_t i = 0; i < RTE_DIM(starts) * RTE_DIM(stories); i++) {
		memcpy(seed, starts[i % RTE_DIM(starts)], 3);
		memcpy(seed + 3, stories[i / RTE_DIM(starts)], sizeof(stories[0]));
		fuzz_save_seed(seed, sizeof(seed));
	}
}
