/*
 * TIMES is a multiple of the server's limit:
 *   syn        SYNs from ever new addresses and ports; TIMES has no effect
 *   islands    single bytes with gaps between them, on each open connection
 *   datagrams  three long fragments of each datagram, and never its end
 *   crumbs     fragments of 8 bytes, and never the first or the last
 */
#include "load_flood.h"

#include <stdlib.h>

#include <rte_cycles.h>

#include "load_frames.h"

/* The server's limits, from lib/tcp/backlog.h and lib/ip/reassembly.h. */
enum { ISLANDS = 1024, DATAGRAMS = 1024, FRAGMENTS = 256 };
enum { LONG_FRAGMENT = 1304, CRUMBLED_DATAGRAMS = 64 };

struct flood_frame {
	struct rte_ether_hdr eth;
	struct rte_ipv4_hdr ip;
	struct rte_tcp_hdr tcp;
	uint32_t word;
} __attribute__((packed, aligned(2)));

bool flooding;

static void (*make_frame)(struct flood_frame *f, uint64_t n);
static uint32_t times;

/* Visits all of 0 to range - 1 in a scattered order, which is the costly one for a sorted list. */
static uint32_t scattered(uint64_t n, uint32_t range)
{
	return n * 1000003 % range;
}

static void make_ip(struct flood_frame *f, uint32_t source, uint8_t protocol, uint16_t len,
		    uint16_t id, uint16_t fragment)
{
	f->eth = (struct rte_ether_hdr){ server_mac, own_mac, be16(RTE_ETHER_TYPE_IPV4) };
	f->ip = (struct rte_ipv4_hdr){ .version_ihl = 0x45,
				       .total_length = be16(sizeof(f->ip) + len),
				       .packet_id = be16(id),
				       .fragment_offset = be16(fragment),
				       .time_to_live = 64,
				       .next_proto_id = protocol,
				       .src_addr = be32(source),
				       .dst_addr = be32(SERVER_ADDR) };
	f->ip.hdr_checksum = rte_ipv4_cksum(&f->ip);
}

static void make_tcp(struct flood_frame *f, uint16_t port, uint32_t seq, uint32_t ack,
		     uint8_t flags)
{
	f->tcp = (struct rte_tcp_hdr){ .src_port = be16(port),
				       .dst_port = be16(SERVER_PORT),
				       .sent_seq = be32(seq),
				       .recv_ack = be32(ack),
				       .data_off = flags & SYN ? 0x60 : 0x50,
				       .tcp_flags = flags,
				       .rx_win = be16(OWN_WINDOW) };
	f->word = be32(0x02040000 | MSS);
	f->tcp.cksum = rte_ipv4_udptcp_cksum(&f->ip, &f->tcp);
}

static void make_syn(struct flood_frame *f, uint64_t n)
{
	make_ip(f, FLOOD_NET + n % FLOOD_HOSTS, IPPROTO_TCP, sizeof(f->tcp) + 4, 0, 0);
	make_tcp(f, PORTS | n / FLOOD_HOSTS, stamp_of(n, 0), 0, SYN);
}

static void make_island(struct flood_frame *f, uint64_t n)
{
	const struct conn *c = &conns[n % work.conns];
	uint32_t island = scattered(n / work.conns, times * ISLANDS);

	make_ip(f, address_of(c->id), IPPROTO_TCP, sizeof(f->tcp) + 1, 0, 0);
	make_tcp(f, PORTS | c->id, c->snd_nxt + 1 + 2 * island, c->rcv_nxt, ACK);
}

static void make_long_fragment(struct flood_frame *f, uint64_t n)
{
	make_ip(f, FIRST_ADDR, IPPROTO_UDP, LONG_FRAGMENT, n / 3 % (times * DATAGRAMS),
		RTE_IPV4_HDR_MF_FLAG | n % 3 * LONG_FRAGMENT / 8);
}

static void make_crumb(struct flood_frame *f, uint64_t n)
{
	uint32_t place = 1 + scattered(n / CRUMBLED_DATAGRAMS, times * FRAGMENTS);

	make_ip(f, FIRST_ADDR, IPPROTO_UDP, 8, n % CRUMBLED_DATAGRAMS,
		RTE_IPV4_HDR_MF_FLAG | place);
}

int flood_parse(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*make)(struct flood_frame *f, uint64_t n);
	} kinds[] = { { "syn", make_syn },
		      { "islands", make_island },
		      { "datagrams", make_long_fragment },
		      { "crumbs", make_crumb } };

	if (argc < 4 || strcmp(argv[1], "flood") != 0)
		return 0;
	for (size_t i = 0; i < RTE_DIM(kinds); i++)
		if (strcmp(argv[2], kinds[i].name) == 0)
			make_frame = kinds[i].make;
	times = strtoul(argv[3], NULL, 10);
	if (!make_frame || times < 1 || times > 30 || IP_LEN != sizeof(struct rte_ipv4_hdr))
		fail("a flood is syn, islands, datagrams or crumbs, 1 to 30 times, over IPv4");
	flooding = true;
	return 3;
}

static void mark_twice_a_second(uint64_t now_ticks)
{
	static uint64_t next_mark;
	bool first = !next_mark;

	if (now_ticks < next_mark)
		return;
	puts("mark flood");
	fflush(stdout);
	/* Time for the caller to read the server's memory while it is untouched. */
	if (first)
		rte_delay_us_sleep(100000);
	next_mark = now_ticks + rte_get_tsc_hz() / 2;
}

void flood_turn(uint64_t now_ticks)
{
	static struct rte_mempool *pool;
	static struct rte_mbuf *burst[BURST];
	static unsigned left;
	static uint64_t made;

	if (work.phase == OPENING)
		return;
	if (!pool)
		pool = make_pool("flood");
	mark_twice_a_second(now_ticks);
	if (!left && rte_pktmbuf_alloc_bulk(pool, burst, BURST) == 0) {
		for (; left < BURST; left++) {
			struct rte_mbuf *m = burst[left];
			struct flood_frame *f = rte_pktmbuf_mtod(m, struct flood_frame *);

			make_frame(f, made++);
			m->pkt_len = m->data_len = sizeof(f->eth) + be16(f->ip.total_length);
		}
	}

	unsigned sent = rte_eth_tx_burst(0, 0, burst + BURST - left, left);

	left -= sent;
	count.flood_frames += sent;
}
