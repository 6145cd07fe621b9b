/* Pages of connections. A cursor is a loop's index, and below it a place in that loop's table. */
#include <stdlib.h>
#include <strings.h>

#include "runtime/control.h"
#include "runtime/option_table.h"
#include "stack/inspect.h"
#include "wire/address_kinds.h"

#define PAGE_ROWS 1024
/* A page ends here even if it is empty, so that the client hears from us. */
#define PAGE_SLICES 256
#define ANY_LCORE UINT32_MAX

struct walk {
	const struct mr_net *net;
	struct mr_conn_filter filter;
	uint32_t lcore, most_rows;
	uint32_t loop, place;
	unsigned found_count;
	struct mr_conn_summary found[MR_SLICE_CONNS];
};

static bool parse_pattern(struct mr_endpoint_pattern *pattern, const char *text)
{
	struct mr_endpoint endpoint = { 0 };
	uint32_t port;
	uint8_t bits = 128;

	if (!text)
		return true;
	if (text[0] == ':' && mr_parse_number(text + 1, 1, UINT16_MAX, &port)) {
		pattern->port = port;
		return true;
	}
	if (mr_ip_prefix_parse(&endpoint.addr, &bits, text) == 0)
		bits += mr_ip_addr_is_v4(&endpoint.addr) ? MR_MAPPED_PREFIX_BITS : 0;
	else if (mr_ip_addr_parse(&endpoint.addr, text) && mr_endpoint_parse(&endpoint, text))
		return false;
	*pattern = (struct mr_endpoint_pattern){ endpoint.addr, mr_addr_mask(bits), endpoint.port };
	return true;
}

static bool parse_state(struct walk *walk, const char *text)
{
	for (int state = MR_CLOSED; text && state <= MR_TIME_WAIT; state++)
		if (strcasecmp(text, mr_conn_state_name(walk->net, state)) == 0)
			walk->filter.state = mr_conn_state_name(walk->net, state);
	return !text || walk->filter.state;
}

static bool parse_cursor(struct walk *walk, const char *text)
{
	char *end = NULL;
	uint64_t cursor = text ? strtoull(text, &end, 16) : 0;

	walk->loop = cursor >> 32;
	walk->place = (uint32_t)cursor;
	return !text || (*text && !*end && walk->loop < walk->net->loop_count);
}

static bool has_lcore(const struct walk *walk)
{
	for (unsigned i = 0; i < walk->net->loop_count; i++)
		if (walk->net->stacks[i]->lcore == walk->lcore)
			return true;
	return walk->lcore == ANY_LCORE;
}

/* Returns the mistake, or NULL. */
static const char *parse_request(struct walk *walk, const json_t *request)
{
	if (!parse_pattern(&walk->filter.local, mr_control_word(request, "local")) ||
	    !parse_pattern(&walk->filter.remote, mr_control_word(request, "remote")))
		return "--local and --remote take ADDR, ADDR/LEN, ADDR:PORT, [ADDR]:PORT or :PORT";
	if (!parse_state(walk, mr_control_word(request, "state")))
		return "--state takes a TCP state, such as established, syn-received or time-wait";
	if (!mr_control_number(request, "lcore", 0, RTE_MAX_LCORE, &walk->lcore) ||
	    !has_lcore(walk))
		return "--lcore takes one of the lcores that `mrctl stats` lists";
	if (!mr_control_number(request, "limit", 1, UINT32_MAX, &walk->most_rows))
		return "--limit takes a number above 0";
	if (!parse_cursor(walk, mr_control_word(request, "after")))
		return "--after takes the cursor that the last page gave";
	walk->most_rows = RTE_MIN(walk->most_rows, (uint32_t)PAGE_ROWS);
	return NULL;
}

static void list_slice(void *arg)
{
	struct walk *walk = arg;

	walk->found_count = mr_stack_list_conns(walk->net->stacks[walk->loop], &walk->filter,
						&walk->place, walk->found);
}

/* Rows are arrays, which are a third the size of objects. */
static json_t *column_names(void)
{
	return json_pack("[sssssssssssssss]", "state", "local", "remote", "lcore", "rtt_us",
			 "rto_ms", "mss_bytes", "congestion_window_bytes", "send_window_bytes",
			 "receive_window_bytes", "unread_bytes", "unacknowledged_bytes",
			 "unsent_bytes", "retransmits", "options");
}

static json_t *row_of(const struct mr_conn_summary *conn, unsigned lcore)
{
	const struct mr_tcp_info *info = &conn->info;
	const uint32_t numbers[] = {
		lcore,
		info->rtt_us,
		info->rto_ms,
		info->mss_bytes,
		info->congestion_window_bytes,
		info->send_window_bytes,
		info->receive_window_bytes,
		info->unread_bytes,
		info->unacknowledged_bytes,
		info->unsent_bytes,
		info->retransmits,
	};
	static const char *const options[] = { "",    "sack",	  "ts",	    "sack,ts",
					       "ecn", "sack,ecn", "ts,ecn", "sack,ts,ecn" };
	char local[MR_ADDRESS_TEXT_BYTES], remote[MR_ADDRESS_TEXT_BYTES];
	json_t *row = json_pack("[sss]", info->state, mr_endpoint_format(&conn->local, local),
				mr_endpoint_format(&conn->remote, remote));

	for (size_t i = 0; i < RTE_DIM(numbers); i++)
		json_array_append_new(row, json_integer(numbers[i]));
	json_array_append_new(
		row, json_string(options[info->sack + 2 * info->timestamps + 4 * info->ecn]));
	return row;
}

static int add_slice(struct walk *walk, json_t *rows)
{
	unsigned lcore = walk->net->stacks[walk->loop]->lcore;
	int err = 0;

	walk->found_count = 0;
	if (walk->lcore != ANY_LCORE && walk->lcore != lcore)
		walk->place = MR_END_OF_TABLE;
	else
		err = mr_control_call(walk->net, walk->loop, list_slice, walk,
				      MR_CONTROL_PATIENCE_NS);
	for (unsigned i = 0; i < walk->found_count && !err; i++) {
		if (json_array_size(rows) == walk->most_rows) {
			walk->place = walk->found[i].place;
			break;
		}
		if (json_array_append_new(rows, row_of(&walk->found[i], lcore)))
			err = -ENOMEM;
	}
	if (!err && walk->place == MR_END_OF_TABLE) {
		walk->loop++;
		walk->place = 0;
	}
	return err;
}

json_t *mr_control_conns(const struct mr_host *host, const json_t *request)
{
	struct walk walk = { .net = host->net, .lcore = ANY_LCORE, .most_rows = PAGE_ROWS };
	const char *mistake = parse_request(&walk, request);

	if (mistake)
		return mr_control_error("%s", mistake);

	json_t *rows = json_array();

	for (unsigned i = 0; i < PAGE_SLICES && walk.loop < host->net->loop_count &&
			     json_array_size(rows) < walk.most_rows;
	     i++) {
		int err = add_slice(&walk, rows);

		if (err) {
			json_decref(rows);
			return mr_control_call_error(host->net, walk.loop, err);
		}
	}
	return json_pack("{sososo}", "columns", column_names(), "rows", rows, "next",
			 walk.loop < host->net->loop_count
				 ? json_sprintf("%x%08x", walk.loop, walk.place)
				 : json_null());
}
