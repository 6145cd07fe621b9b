#include "ip/membership.h"

#include "ip/icmp.h"
#include "ip/notes.h"
#include "ip/output.h"

#define ROBUSTNESS 2
#define REPEAT_WITHIN_NS MR_NS_PER_SEC
#define OLD_QUERIER_NS (260 * MR_NS_PER_SEC)
#define V1_ANSWER_WITHIN_MS 10000
#define ANSWER_TICK_NS (100 * MR_NS_PER_MS)
#define ROUTER_ALERT_V4_LEN 4
#define HOP_BY_HOP_LEN 8
#define MAX_REPORT_LEN 1200

enum record { MODE_IS_EXCLUDE = 2, LEAVE = 3, JOIN = 4 };
enum { IGMP_V1_REPORT = 0x12, ALL_ROUTERS = 2, ALL_CURRENT_ROUTERS = 22, RECORD_COUNT = 6 };

/* The two protocols differ in little but their numbers. */
static const struct dialect {
	uint8_t query, old_report, old_leave, report;
	uint8_t group_at, old_len;
} dialects[2] = {
	{ .query = 0x11,
	  .old_report = 0x16,
	  .old_leave = 0x17,
	  .report = 0x22,
	  .group_at = 4,
	  .old_len = 8 },
	{ .query = 130,
	  .old_report = 131,
	  .old_leave = 132,
	  .report = 143,
	  .group_at = 8,
	  .old_len = 24 },
};

/* Gathers records for one link and family. */
struct report {
	struct mr_ip *ip;
	struct mr_link *link;
	bool v6;
	struct rte_mbuf *m;
};

static void wrap_with_router_alert(struct rte_mbuf *m, struct mr_envelope *envelope)
{
	static const uint8_t hop_by_hop[HOP_BY_HOP_LEN] = { IPPROTO_ICMPV6, 0, 5, 2, 0, 0, 1, 0 };
	static const uint8_t option[ROUTER_ALERT_V4_LEN] = { 148, 4, 0, 0 };

	if (mr_addr_is_v6(&envelope->destination)) {
		memcpy(mr_output_prepend(m, sizeof(hop_by_hop)), hop_by_hop, sizeof(hop_by_hop));
		envelope->fields.protocol = IPPROTO_HOPOPTS;
		mr_output_wrap(m, envelope);
		return;
	}
	memcpy(mr_output_prepend(m, sizeof(option)), option, sizeof(option));
	envelope->fields.protocol = IPPROTO_IGMP;
	envelope->fields.fragment = MR_IPV4_DONT_FRAGMENT;
	mr_output_wrap(m, envelope);

	uint8_t *header = rte_pktmbuf_mtod(m, uint8_t *);

	header[0] += sizeof(option) / 4;
	header[1] = 0xc0; /* internetwork control */
	mr_ipv4_seal(header);
}

static void send_to(const struct report *report, struct mr_ip_addr destination, struct rte_mbuf *m)
{
	const struct mr_link *link = report->link;
	const struct mr_local *source = report->v6 ? link->link_local : link->first[false];
	struct mr_envelope envelope = { .destination = destination, .fields.hop_limit = 1 };

	if (!mr_local_is_withdrawn(source))
		envelope.source = source->addr;
	mr_icmp_seal(m, &envelope.source, &destination);
	wrap_with_router_alert(m, &envelope);
	mr_output_to_mac(report->ip, link, mr_mac_of_many(&destination), mr_ether_type(report->v6),
			 m);
}

static void flush(struct report *report)
{
	if (report->m)
		send_to(report, mr_addr_link_group(report->v6, ALL_CURRENT_ROUTERS), report->m);
	report->m = NULL;
}

static void send_old(const struct report *report, enum record record,
		     const struct mr_ip_addr *group)
{
	const struct dialect *dialect = &dialects[report->v6];
	bool v1 = report->ip->now_ns < report->link->queriers[report->v6].v1_until_ns;
	struct rte_mbuf *m =
		v1 && record == LEAVE ? NULL : mr_output_new(report->ip, dialect->old_len);

	if (!m)
		return;

	uint8_t *bytes = rte_pktmbuf_mtod(m, uint8_t *);

	bytes[0] = record == LEAVE ? dialect->old_leave : v1 ? IGMP_V1_REPORT : dialect->old_report;
	mr_addr_store(bytes + dialect->group_at, group);
	send_to(report, record == LEAVE ? mr_addr_link_group(report->v6, ALL_ROUTERS) : *group, m);
}

static bool is_reported(const struct mr_ip_addr *group, bool v6)
{
	struct mr_ip_addr all_hosts = mr_addr_all_hosts(v6);

	return mr_addr_is_v6(group) == v6 && !mr_ip_addr_equal(group, &all_hosts) &&
	       !mr_addr_is_inner_group(group);
}

static void add(struct report *report, enum record record, const struct mr_ip_addr *group)
{
	uint8_t bytes[4 + sizeof(*group)] = { record };
	unsigned len = 4 + mr_addr_wire_len(report->v6);
	unsigned room = report->link->mtu - mr_ip_header_len(report->v6) - HOP_BY_HOP_LEN;

	if (!is_reported(group, report->v6))
		return;
	if (report->ip->now_ns < report->link->queriers[report->v6].old_until_ns) {
		send_old(report, record, group);
		return;
	}
	if (report->m && report->m->pkt_len + len > RTE_MIN(room, (unsigned)MAX_REPORT_LEN))
		flush(report);
	if (!report->m)
		report->m = mr_output_new(report->ip, MR_ICMP_LEN);
	mr_addr_store(bytes + 4, group);
	if (!report->m || !mr_output_append(report->ip, report->m, bytes, len))
		return;

	uint8_t *header = rte_pktmbuf_mtod(report->m, uint8_t *);

	header[0] = dialects[report->v6].report;
	mr_put16(header + RECORD_COUNT, mr_get16(header + RECORD_COUNT) + 1);
}

static void add_solicited_groups(struct report *report, enum record record)
{
	const struct mr_addresses *addresses = &report->ip->addresses;

	for (unsigned i = 0; i < addresses->local_count; i++) {
		struct mr_ip_addr group = mr_addr_solicited_node(&addresses->locals[i].addr);

		if (mr_groups_solicited(report->ip, report->link, &group) == &addresses->locals[i])
			add(report, record, &group);
	}
}

static bool is_due(const struct mr_ip *ip, uint64_t at_ns)
{
	return at_ns && at_ns <= ip->now_ns;
}

static void report_what_is_due(struct report *report, bool changes)
{
	const struct mr_groups *groups = &report->ip->groups;
	bool restate = changes && groups->restates_left;
	bool everything = is_due(report->ip, report->link->queriers[report->v6].answer_at_ns);

	for (unsigned i = 0; i < groups->slot_count; i++) {
		const struct mr_group *group = &groups->slots[i];

		if ((changes && group->changes_left) || (restate && group->joins))
			add(report, group->joins ? JOIN : LEAVE, &group->addr);
		else if (group->joins && (everything || is_due(report->ip, group->answer_at_ns)))
			add(report, MODE_IS_EXCLUDE, &group->addr);
	}
	if (report->v6 && (restate || everything))
		add_solicited_groups(report, restate ? JOIN : MODE_IS_EXCLUDE);
	flush(report);
}

/* Brings a timer forward to at_ns. */
static void schedule(struct mr_ip *ip, uint64_t *timer_ns, uint64_t at_ns)
{
	if (!*timer_ns || at_ns < *timer_ns)
		*timer_ns = at_ns;
	mr_ip_wake(ip, MR_TIMER_REPORTS, *timer_ns);
}

static void clear_or_wait(struct mr_ip *ip, uint64_t *timer_ns)
{
	if (*timer_ns > ip->now_ns)
		mr_ip_wake(ip, MR_TIMER_REPORTS, *timer_ns);
	else
		*timer_ns = 0;
}

static void count_down_changes(struct mr_ip *ip)
{
	struct mr_groups *groups = &ip->groups;
	bool more = groups->restates_left && --groups->restates_left;

	for (unsigned i = 0; i < groups->slot_count; i++)
		more |= groups->slots[i].changes_left && --groups->slots[i].changes_left;
	groups->change_at_ns =
		more ? ip->now_ns + MR_NS_PER_MS + mr_ip_random_ns(ip, REPEAT_WITHIN_NS) : MR_NEVER;
}

void mr_membership_run(struct mr_ip *ip)
{
	bool changes = ip->groups.change_at_ns <= ip->now_ns;

	for (unsigned i = 0; i < 2 * ip->addresses.link_count; i++) {
		struct report report = { .ip = ip,
					 .link = &ip->addresses.links[i / 2],
					 .v6 = i % 2 };

		if (report.link->first[report.v6])
			report_what_is_due(&report, changes);
		clear_or_wait(ip, &report.link->queriers[report.v6].answer_at_ns);
	}
	for (unsigned i = 0; i < ip->groups.slot_count; i++)
		clear_or_wait(ip, &ip->groups.slots[i].answer_at_ns);
	if (changes)
		count_down_changes(ip);
	mr_ip_wake(ip, MR_TIMER_REPORTS, ip->groups.change_at_ns);
}

static void report_changes_soon(struct mr_ip *ip)
{
	ip->groups.change_at_ns = ip->now_ns;
	mr_ip_wake(ip, MR_TIMER_REPORTS, ip->now_ns);
}

void mr_membership_changed(struct mr_ip *ip, struct mr_group *group)
{
	group->changes_left = ROBUSTNESS;
	report_changes_soon(ip);
}

void mr_membership_restate(struct mr_ip *ip)
{
	ip->groups.restates_left = ROBUSTNESS;
	report_changes_soon(ip);
}

static bool is_query(const struct mr_arrival *arrival)
{
	const struct mr_ip_header *header = &arrival->header;
	const struct dialect *dialect = &dialects[header->v6];
	size_t len = mr_arrival_payload_here(arrival);

	if ((len != dialect->old_len && len < dialect->old_len + 4U) || header->hop_limit != 1 ||
	    *mr_arrival_payload(arrival) != dialect->query)
		return false;
	return header->v6 ? header->router_alert && mr_addr_is_link_local(&header->source)
			  : mr_icmp_is_intact(arrival);
}

/* Large codes of the current versions are floating point. */
static uint64_t answer_within_ms(const uint8_t *query, bool v6, bool old)
{
	unsigned code = v6 ? mr_get16(query + 4) : query[1], bits = v6 ? 12 : 4;
	uint64_t one = 1U << bits, time = code;

	if (!v6 && old && !code)
		return V1_ANSWER_WITHIN_MS;
	if (!old && code >> (bits + 3))
		time = (one | (code & (one - 1))) << ((code >> bits & 7) + 3);
	return v6 ? time : time * 100;
}

/* Answers go only on ticks, or else each forged query could bring a report of every group. */
static uint64_t answer_time_ns(struct mr_ip *ip, uint64_t within_ms)
{
	uint64_t tick =
		(ip->now_ns + mr_ip_random_ns(ip, within_ms * MR_NS_PER_MS)) / ANSWER_TICK_NS;

	return RTE_MAX(tick, ip->now_ns / ANSWER_TICK_NS + 1) * ANSWER_TICK_NS;
}

static void heed_query(struct mr_ip *ip, const struct mr_arrival *arrival)
{
	bool v6 = arrival->header.v6, old = arrival->header.payload_len == dialects[v6].old_len;
	const uint8_t *query = mr_arrival_payload(arrival);
	struct mr_querier *querier = &arrival->link->queriers[v6];
	struct mr_ip_addr about = mr_addr_load(query + dialects[v6].group_at, v6);
	struct mr_group *group = mr_group_find(ip, &about);
	uint64_t at_ns = answer_time_ns(ip, answer_within_ms(query, v6, old));
	bool general = mr_addr_is_unspecified(&about);

	if (general && old)
		querier->old_until_ns = ip->now_ns + OLD_QUERIER_NS;
	if (general && old && !v6 && !query[1])
		querier->v1_until_ns = querier->old_until_ns;
	if (general || mr_groups_solicited(ip, arrival->link, &about))
		schedule(ip, &querier->answer_at_ns, at_ns);
	else if (group)
		schedule(ip, &group->answer_at_ns, at_ns);
}

void mr_membership_receive(struct mr_ip *ip, const struct mr_arrival *arrival)
{
	if (!is_query(arrival)) {
		mr_ip_drop(ip, arrival->m, MR_DROP_MEMBERSHIP);
		return;
	}
	if (!mr_ip_keep_on_master(ip, arrival->m))
		return;
	mr_ip_show_kernel(ip, arrival->m);
	heed_query(ip, arrival);
	mr_frame_free(ip->frames, arrival->m);
}
