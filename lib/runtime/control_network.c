/* `mrctl addr`, `route` and `neigh`. */
#include <ctype.h>
#include <errno.h>

#include "ip/live.h"
#include "runtime/control.h"
#include "stack/inspect.h"
#include "wire/ethernet.h"

/* Something to do on a loop. */
struct job {
	struct mr_net *net;
	struct mr_stack *stack;
	struct mr_ip_change change;
	const char *fault;
	uint32_t place;
	unsigned count;
	struct mr_ip_entry entries[MR_IP_SLICE_ENTRIES];
};

/* Every loop must see the same changes in the same order. */
static pthread_mutex_t one_change_at_a_time = PTHREAD_MUTEX_INITIALIZER;

static int run_on(struct job *job, unsigned loop, void (*fn)(void *arg), int64_t timeout_ns)
{
	job->stack = job->net->stacks[loop];
	return mr_control_call(job->net, loop, fn, job, timeout_ns);
}

static void list_slice(void *arg)
{
	struct job *job = arg;

	job->count = mr_ip_list(job->stack->ip, job->change.table, &job->place, job->entries);
}

static void flush_slice(void *arg)
{
	struct job *job = arg;

	mr_ip_flush_neighbours(job->stack->ip, &job->place);
}

static void fail_slice(void *arg)
{
	struct job *job = arg;

	mr_stack_fail_conns(job->stack, job->change.slot, &job->place);
}

static void check(void *arg)
{
	struct job *job = arg;

	job->fault = mr_ip_check_change(job->stack->ip, &job->change);
}

static void apply(void *arg)
{
	struct job *job = arg;

	mr_ip_apply_change(job->stack->ip, &job->change);
}

/* In one call, since neighbours come and go by themselves. */
static void check_and_apply(void *arg)
{
	struct job *job = arg;

	check(job);
	if (!job->fault)
		apply(job);
}

static void announce(void *arg)
{
	struct job *job = arg;

	mr_ip_announce_change(job->stack->ip, &job->change);
}

static json_t *mac_text(uint64_t mac)
{
	char text[RTE_ETHER_ADDR_FMT_SIZE];
	struct rte_ether_addr addr;

	mr_mac_store(&addr, mac);
	rte_ether_format_addr(text, sizeof(text), &addr);
	for (char *c = text; *c; c++)
		*c = (char)tolower(*c);
	return mac ? json_string(text) : json_null();
}

static json_t *describe(const struct mr_host *host, enum mr_ip_table table,
			const struct mr_ip_entry *entry)
{
	char addr[MR_ADDRESS_TEXT_BYTES], gateway[MR_ADDRESS_TEXT_BYTES];
	json_t *json = json_object();

	mr_ip_addr_format(&entry->at.addr, addr);
	json_object_set_new(json, table == MR_IP_ROUTES ? "prefix" : "address",
			    table == MR_IP_NEIGHBOURS
				    ? json_string(addr)
				    : json_sprintf("%s/%u", addr, entry->at.prefix_len));
	if (table == MR_IP_ROUTES)
		json_object_set_new(
			json, "via",
			mr_ip_addr_is_any(&entry->gateway)
				? json_null()
				: json_string(mr_ip_addr_format(&entry->gateway, gateway)));
	json_object_set_new(json, "dev", mr_control_text(host->ports[entry->at.port].name));
	json_object_set_new(json, "vlan",
			    entry->at.vlan ? json_integer(entry->at.vlan) : json_null());
	if (table != MR_IP_ROUTES) {
		json_object_set_new(json, "lladdr", mac_text(entry->mac));
		json_object_set_new(json, "state", json_string(entry->state));
	}
	return json;
}

static json_t *list(const struct mr_host *host, struct job *job)
{
	json_t *rows = json_array();

	job->place = 0;
	do {
		int err = run_on(job, MR_MASTER, list_slice, MR_CONTROL_PATIENCE_NS);

		if (err) {
			json_decref(rows);
			return mr_control_call_error(job->net, MR_MASTER, err);
		}
		for (unsigned i = 0; i < job->count; i++)
			json_array_append_new(rows,
					      describe(host, job->change.table, &job->entries[i]));
	} while (job->place);
	return rows;
}

static const char *parse_link(const struct mr_host *host, const json_t *request,
			      struct mr_ip_change *change)
{
	const char *name = mr_control_word(request, "dev");
	uint32_t vlan = 0, port = 0;

	if (!mr_control_number(request, "vlan", 1, MR_MAX_VLAN, &vlan))
		return "vlan takes a number from 1 to 4094";
	while (name && port < host->port_count && strcmp(host->ports[port].name, name) != 0)
		port++;
	if (port == host->port_count)
		return "dev takes a port that `mrctl stats` lists; adding one needs a restart";
	change->entry.at.port = port;
	change->entry.at.vlan = vlan;
	change->names_link = name || vlan;
	return NULL;
}

static const char *parse_address(const char *target, struct mr_ip_change *change)
{
	struct mr_net_address *at = &change->entry.at;

	if (mr_ip_prefix_parse(&at->addr, &at->prefix_len, target) == 0 ||
	    (change->action == MR_IP_DELETE && mr_ip_addr_parse(&at->addr, target) == 0))
		return NULL;
	return "expected an address and its prefix length, such as 192.0.2.3/24";
}

static const char *parse_route(const char *target, const char *via, struct mr_ip_change *change)
{
	struct mr_ip_entry *entry = &change->entry;

	if (via ? mr_ip_addr_parse(&entry->gateway, via) != 0 : change->action != MR_IP_DELETE)
		return "expected `via GATEWAY`, with an address such as 192.0.2.1";
	if (strcmp(target, "default") == 0)
		target = !via || mr_ip_addr_is_v4(&entry->gateway) ? "0.0.0.0/0" : "::/0";
	if (mr_ip_prefix_parse(&entry->at.addr, &entry->at.prefix_len, target))
		return "expected `default`, or a prefix such as 198.51.100.0/24";
	return NULL;
}

static const char *parse_neighbour(const char *target, const char *lladdr,
				   struct mr_ip_change *change)
{
	struct rte_ether_addr mac;

	if (mr_ip_addr_parse(&change->entry.at.addr, target))
		return "expected an address, such as 192.0.2.1";
	if (change->action == MR_IP_DELETE)
		return NULL;
	if (!lladdr || rte_ether_unformat_addr(lladdr, &mac))
		return "expected `lladdr MAC`, with an address such as 02:00:00:00:00:01";
	change->entry.mac = mr_mac_load(&mac);
	return NULL;
}

static const char *parse_change(const struct mr_host *host, const json_t *request,
				const char *action, const char *target, struct mr_ip_change *change)
{
	const char *fault = parse_link(host, request, change);

	if (fault)
		return fault;
	if (strcmp(action, "del") == 0)
		change->action = MR_IP_DELETE;
	else if (strcmp(action, "replace") == 0 && change->table != MR_IP_ADDRESSES)
		change->action = MR_IP_REPLACE;
	else if (strcmp(action, "add") != 0)
		return "there is no such action; `mrctl --help` lists them";
	if (change->table == MR_IP_ADDRESSES)
		return parse_address(target, change);
	if (change->table == MR_IP_ROUTES)
		return parse_route(target, mr_control_word(request, "via"), change);
	return parse_neighbour(target, mr_control_word(request, "lladdr"), change);
}

/* Once a change has begun it is finished, however long a loop takes, or the copies would differ. */
static void insist(struct job *job, unsigned loop, void (*fn)(void *arg), int *err)
{
	while (!*err && (*err = run_on(job, loop, fn, MR_FOREVER)) == -ENOMEM)
		*err = 0;
}

static void fail_conns(struct job *job, int *err)
{
	for (unsigned loop = 0; loop < job->net->loop_count; loop++)
		for (job->place = 0; job->place != MR_END_OF_TABLE && !*err;)
			insist(job, loop, fail_slice, err);
}

static int make_change(struct job *job)
{
	bool ends_conns =
		job->change.table == MR_IP_ADDRESSES && job->change.action == MR_IP_DELETE;
	int err = run_on(job, MR_MASTER, ends_conns ? check : check_and_apply,
			 MR_CONTROL_PATIENCE_NS);

	if (err || job->fault)
		return err;
	/* Resets can be sent only while we have the address. Later we catch what came meanwhile. */
	if (ends_conns) {
		fail_conns(job, &err);
		insist(job, MR_MASTER, apply, &err);
	}
	for (unsigned loop = 1; loop < job->net->loop_count; loop++)
		insist(job, loop, apply, &err);
	insist(job, MR_MASTER, announce, &err);
	if (ends_conns)
		fail_conns(job, &err);
	return err;
}

static int flush_neighbours(struct job *job)
{
	int err;

	do
		err = run_on(job, MR_MASTER, flush_slice, MR_CONTROL_PATIENCE_NS);
	while (!err && job->place);
	return err;
}

/* The reply is the table, as it is after the change. */
static json_t *answer(const struct mr_host *host, const json_t *request, enum mr_ip_table table)
{
	const char *action = mr_control_word(request, "action");
	const char *target = mr_control_word(request, "target");
	struct job job = { .net = host->net, .change.table = table };
	int err = 0;

	if (!action)
		return list(host, &job);
	if (table == MR_IP_NEIGHBOURS && !target && strcmp(action, "flush") == 0) {
		err = flush_neighbours(&job);
	} else if (!(job.fault = parse_change(host, request, action, target ? target : "",
					      &job.change))) {
		pthread_mutex_lock(&one_change_at_a_time);
		err = make_change(&job);
		pthread_mutex_unlock(&one_change_at_a_time);
	}
	if (job.fault)
		return mr_control_error("%s%s%s: %s", action, target ? " " : "",
					target ? target : "", job.fault);
	return err ? mr_control_call_error(job.net, MR_MASTER, err) : list(host, &job);
}

json_t *mr_control_addr(const struct mr_host *host, const json_t *request)
{
	return answer(host, request, MR_IP_ADDRESSES);
}

json_t *mr_control_route(const struct mr_host *host, const json_t *request)
{
	return answer(host, request, MR_IP_ROUTES);
}

json_t *mr_control_neigh(const struct mr_host *host, const json_t *request)
{
	return answer(host, request, MR_IP_NEIGHBOURS);
}
