#include "ip/icmp.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "ip/discovery.h"
#include "ip/errors.h"
#include "ip/membership.h"
#include "ip/output.h"

#define ERRORS_PER_SEC 1000
#define ERROR_BURST 50
#define IPV4_ERROR_MAX_LEN 576

enum { TYPE, CODE, CHECKSUM, DETAIL = 4 };

static uint64_t pseudo_sum(const struct mr_ip_addr *a, const struct mr_ip_addr *b, uint16_t len)
{
	return mr_addr_is_v6(a) ? mr_pseudo_sum(a, b, IPPROTO_ICMPV6, len) : 0;
}

bool mr_icmp_is_intact(const struct mr_arrival *arrival)
{
	const struct mr_ip_header *header = &arrival->header;

	return mr_arrival_payload_here(arrival) >= MR_ICMP_LEN &&
	       !mr_checksum(pseudo_sum(&header->source, &header->destination, header->payload_len) +
			    mr_sum_chain(arrival->m, mr_arrival_payload_at(arrival),
					 header->payload_len));
}

void mr_icmp_seal(struct rte_mbuf *m, const struct mr_ip_addr *source,
		  const struct mr_ip_addr *destination)
{
	uint8_t *checksum = rte_pktmbuf_mtod_offset(m, uint8_t *, CHECKSUM);

	mr_store16(checksum, 0);
	mr_store16(checksum, mr_checksum(pseudo_sum(source, destination, m->pkt_len) +
					 mr_sum_chain(m, 0, m->pkt_len)));
}

static void answer(struct mr_ip *ip, const struct mr_arrival *arrival, struct rte_mbuf *m)
{
	const struct mr_ip_addr *sender = &arrival->header.source;

	mr_icmp_seal(m, &arrival->local->addr, sender);
	mr_output_routed(ip, arrival->local, sender, mr_icmp_protocol(arrival->header.v6), m);
}

static bool within_rate_limit(struct mr_ip *ip)
{
	if (mr_rate_limit_take(&ip->icmp_limit, ip->now_ns, ERRORS_PER_SEC, ERROR_BURST))
		return true;
	mr_count(ip->counters, MR_ICMP_RATE_LIMITED);
	return false;
}

static bool may_be_an_error(const struct mr_arrival *arrival)
{
	size_t len = arrival->header.len + mr_arrival_payload_here(arrival);
	struct mr_upper_layer upper =
		mr_ip_header_find_upper(&arrival->header, arrival->network, len);

	if (upper.protocol != mr_icmp_protocol(arrival->header.v6) ||
	    arrival->header.fragment_offset)
		return false;
	if (upper.at >= len)
		return true;

	uint8_t type = arrival->network[upper.at + TYPE];

	if (arrival->header.v6)
		return !(type & ICMP6_INFOMSG_MASK) || type == ND_REDIRECT;
	return type != ICMP_ECHO && type != ICMP_ECHOREPLY;
}

/* RFC 1122 section 3.2.2 and RFC 4443 section 2.4. */
static bool may_complain(const struct mr_arrival *arrival)
{
	const struct mr_ip_header *header = &arrival->header;

	return (header->problem_even_to_many || (!arrival->to_many && arrival->to_our_mac)) &&
	       (header->v6 || !header->fragment_offset) && mr_addr_is_unicast(&header->source) &&
	       !may_be_an_error(arrival);
}

static void write_complaint(uint8_t *icmp, const struct mr_ip_header *about,
			    enum mr_complaint complaint)
{
	static const uint8_t kinds[][2][2] = {
		[MR_COMPLAINT_PORT] = { { ICMP_DEST_UNREACH, ICMP_PORT_UNREACH },
					{ ICMP6_DST_UNREACH, ICMP6_DST_UNREACH_NOPORT } },
		[MR_COMPLAINT_PROTOCOL] = { { ICMP_DEST_UNREACH, ICMP_PROT_UNREACH },
					    { ICMP6_PARAM_PROB, MR_BAD_NEXT_HEADER } },
		[MR_COMPLAINT_HEADER] = { { ICMP_PARAMETERPROB }, { ICMP6_PARAM_PROB } },
		[MR_COMPLAINT_REASSEMBLY] = { { ICMP_TIME_EXCEEDED, ICMP_EXC_FRAGTIME },
					      { ICMP6_TIME_EXCEEDED,
						ICMP6_TIME_EXCEED_REASSEMBLY } },
	};

	memcpy(icmp, kinds[complaint][about->v6], 2);
	if (complaint == MR_COMPLAINT_HEADER) {
		icmp[CODE] = about->problem;
		mr_put32(icmp + DETAIL, about->v6 ? about->problem_at : about->problem_at << 24);
	} else if (complaint == MR_COMPLAINT_PROTOCOL && about->v6) {
		mr_put32(icmp + DETAIL, about->protocol_at);
	}
}

void mr_icmp_complain(struct mr_ip *ip, const struct mr_arrival *arrival,
		      enum mr_complaint complaint)
{
	const struct mr_ip_header *header = &arrival->header;
	uint32_t room = (header->v6 ? MR_IPV6_MIN_MTU : IPV4_ERROR_MAX_LEN) -
			mr_ip_header_len(header->v6) - MR_ICMP_LEN;
	uint32_t packet_len = header->len + mr_arrival_payload_here(arrival);
	uint32_t quote_len = RTE_MIN(room, packet_len);

	if (!may_complain(arrival) || !within_rate_limit(ip))
		return;

	struct rte_mbuf *m = mr_output_new(ip, MR_ICMP_LEN + quote_len);

	if (!m)
		return;

	uint8_t *icmp = rte_pktmbuf_mtod(m, uint8_t *);

	write_complaint(icmp, header, complaint);
	memcpy(icmp + MR_ICMP_LEN, arrival->network, quote_len);
	mr_count(ip->counters, MR_ICMP_ERRORS_SENT);
	answer(ip, arrival, m);
}

static void echo(struct mr_ip *ip, const struct mr_arrival *arrival)
{
	const struct mr_ip_header *header = &arrival->header;
	struct rte_mbuf *m = arrival->m;

	/* Every member answers, which multiplies a forged request. IPv6 asks for it all the same.
	 */
	if (arrival->to_many && !(header->v6 && within_rate_limit(ip))) {
		mr_ip_drop(ip, m, MR_DROP_ICMP);
		return;
	}
	mr_arrival_payload(arrival)[TYPE] = header->v6 ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY;
	mr_arrival_payload(arrival)[CODE] = 0;
	rte_pktmbuf_adj(m, mr_arrival_payload_at(arrival));
	rte_pktmbuf_trim(m, m->pkt_len - header->payload_len);
	m->ol_flags = 0;
	mr_count(ip->counters, MR_ICMP_ECHOES);
	answer(ip, arrival, m);
}

/* For routers that name no MTU: the next common one below the packet (RFC 1191 section 7). */
static uint16_t plateau_below(uint16_t len)
{
	static const uint16_t plateaus[] = { 32000, 17914, 8166, 4352, 2002, 1492, 1006 };

	for (size_t i = 0; i < RTE_DIM(plateaus); i++)
		if (plateaus[i] < len)
			return plateaus[i];
	return MR_IPV4_MTU_FLOOR;
}

static struct mr_ip_error soft(int error)
{
	return (struct mr_ip_error){ .error = -error };
}

static struct mr_ip_error hard(int error)
{
	return (struct mr_ip_error){ .error = -error, .hard = true };
}

static struct mr_ip_error too_big(uint32_t mtu)
{
	return (struct mr_ip_error){ .error = -EMSGSIZE,
				     .mtu = RTE_MIN(mtu, (uint32_t)UINT16_MAX) };
}

static struct mr_ip_error read_v4_unreachable(const uint8_t *icmp)
{
	uint16_t mtu = mr_get16(icmp + DETAIL + 2);

	switch (icmp[CODE]) {
	case ICMP_FRAG_NEEDED:
		if (!mtu)
			mtu = plateau_below(mr_get16(icmp + MR_ICMP_LEN + MR_IPV4_TOTAL_LEN));
		return too_big(RTE_MAX(mtu, MR_IPV4_MTU_FLOOR));
	case ICMP_PORT_UNREACH:
		return hard(ECONNREFUSED);
	case ICMP_PROT_UNREACH:
		return hard(ENOPROTOOPT);
	case ICMP_NET_ANO:
		return hard(ENETUNREACH);
	case ICMP_HOST_ANO:
	case ICMP_PKT_FILTERED:
		return hard(EHOSTUNREACH);
	case ICMP_NET_UNREACH:
	case ICMP_NET_UNKNOWN:
	case ICMP_NET_UNR_TOS:
		return soft(ENETUNREACH);
	default:
		return soft(EHOSTUNREACH);
	}
}

/* In both families, an error of 0 means that the message is to be ignored. */
static struct mr_ip_error read_v4_error(const uint8_t *icmp)
{
	if (icmp[TYPE] == ICMP_DEST_UNREACH)
		return read_v4_unreachable(icmp);
	if (icmp[TYPE] == ICMP_TIME_EXCEEDED)
		return soft(EHOSTUNREACH);
	return soft(icmp[TYPE] == ICMP_PARAMETERPROB ? EPROTO : 0);
}

static struct mr_ip_error read_v6_unreachable(const uint8_t *icmp)
{
	enum { SOURCE_POLICY = 5, REJECT_ROUTE = 6 };

	switch (icmp[CODE]) {
	case ICMP6_DST_UNREACH_NOPORT:
		return hard(ECONNREFUSED);
	case ICMP6_DST_UNREACH_ADMIN:
	case SOURCE_POLICY:
	case REJECT_ROUTE:
		return hard(EACCES);
	case ICMP6_DST_UNREACH_NOROUTE:
		return soft(ENETUNREACH);
	default:
		return soft(EHOSTUNREACH);
	}
}

static struct mr_ip_error read_v6_error(const uint8_t *icmp)
{
	uint32_t mtu = mr_get32(icmp + DETAIL);

	switch (icmp[TYPE]) {
	case ICMP6_DST_UNREACH:
		return read_v6_unreachable(icmp);
	case ICMP6_PACKET_TOO_BIG:
		/* RFC 8201 section 4. */
		return mtu < MR_IPV6_MIN_MTU ? soft(0) : too_big(mtu);
	case ICMP6_TIME_EXCEEDED:
		return soft(EHOSTUNREACH);
	case ICMP6_PARAM_PROB:
		return icmp[CODE] == MR_BAD_NEXT_HEADER ? hard(ENOPROTOOPT) : soft(EPROTO);
	default:
		return soft(icmp[TYPE] & ICMP6_INFOMSG_MASK ? 0 : EPROTO);
	}
}

static void take_error(struct mr_ip *ip, const struct mr_arrival *arrival)
{
	const uint8_t *icmp = mr_arrival_payload(arrival);
	bool v6 = arrival->header.v6;
	size_t quote_len = mr_arrival_payload_here(arrival) - MR_ICMP_LEN;
	struct mr_ip_error error = soft(0);

	mr_ip_show_kernel(ip, arrival->m);
	if (!arrival->to_many && quote_len >= mr_ip_header_len(v6))
		error = v6 ? read_v6_error(icmp) : read_v4_error(icmp);
	if (!error.error ||
	    !mr_error_read_quote(ip, &error, arrival->local, v6, icmp + MR_ICMP_LEN, quote_len)) {
		mr_ip_drop(ip, arrival->m, MR_DROP_ICMP);
		return;
	}
	mr_frame_free(ip->frames, arrival->m);
	mr_error_report(ip, &error);
}

void mr_icmp_receive(struct mr_ip *ip, struct mr_arrival *arrival)
{
	if (!mr_icmp_is_intact(arrival)) {
		mr_ip_drop(ip, arrival->m, MR_DROP_ICMP);
		return;
	}

	uint8_t type = mr_arrival_payload(arrival)[TYPE];
	bool v6 = arrival->header.v6;

	if (type == (v6 ? ICMP6_ECHO_REQUEST : ICMP_ECHO))
		echo(ip, arrival);
	else if (v6 && (type == ND_NEIGHBOR_SOLICIT || type == ND_NEIGHBOR_ADVERT))
		mr_discovery_receive(ip, arrival);
	else if (v6 && type == MLD_LISTENER_QUERY)
		mr_membership_receive(ip, arrival);
	else
		take_error(ip, arrival);
}
