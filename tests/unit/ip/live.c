#include "host.h"

#include "ip/live.h"
#include "ip/state.h"

/* The stack holds a MAC address in the order of the wire. */
#define LOADED_PEER_MAC (rte_bswap64(PEER_MAC) >> 16)

static const char *change(enum mr_ip_table table, enum mr_ip_action action,
			  struct mr_ip_entry entry)
{
	struct mr_ip_change wanted = { .table = table, .action = action, .entry = entry };
	const char *fault = mr_ip_check_change(host.loops[MR_MASTER], &wanted);

	if (fault)
		return fault;
	for (unsigned i = 0; i < host.loop_count; i++)
		mr_ip_apply_change(host.loops[i], &wanted);
	mr_ip_announce_change(host.loops[MR_MASTER], &wanted);
	return NULL;
}

/* A host in the nth of many subnets of our own, each a /24 or a /120. */
static struct mr_net_address in_subnet(unsigned n, uint8_t last_byte)
{
	struct mr_net_address at = { .addr = either("100.64.0.0", "2001:db8:ffff::"),
				     .prefix_len = host.v6 ? 120 : 24 };

	at.addr.bytes[13] += n >> 8;
	at.addr.bytes[14] = n;
	at.addr.bytes[15] = last_byte;
	return at;
}

static unsigned count_listed(enum mr_ip_table table)
{
	static struct mr_ip_entry entries[MR_IP_SLICE_ENTRIES];
	unsigned count = 0;
	uint32_t place = 0;

	do
		count += mr_ip_list(host.loops[MR_MASTER], table, &place, entries);
	while (place);
	return count;
}

static void a_new_address_is_claimed_and_keeps_its_slot_if_it_returns(void **state)
{
	struct mr_ip_entry entry = { .at = in_subnet(1, 2) };

	(void)state;
	entry.at.vlan = 77;
	assert_null(change(MR_IP_ADDRESSES, MR_IP_ADD, entry));
	pass_ms(5000);
	assert_true(sent_count() >= 2);
	discard_sent();

	int slot = mr_ip_find_local(host.loops[MR_MASTER], &entry.at.addr);

	assert_true(slot >= 0);
	assert_null(change(MR_IP_ADDRESSES, MR_IP_DELETE, entry));
	assert_int_equal(mr_ip_find_local(host.loops[host.last], &entry.at.addr), -EADDRNOTAVAIL);

	/* A listener that is bound to it holds the slot's number. */
	entry.at.vlan = 0;
	assert_null(change(MR_IP_ADDRESSES, MR_IP_ADD, entry));
	pass_ms(5000);
	discard_sent();
	assert_int_equal(mr_ip_find_local(host.loops[host.last], &entry.at.addr), slot);
	feed_question(in_subnet(1, 9).addr, PEER_MAC, entry.at.addr);
	assert_true(sent_count() >= 1);
	discard_sent();
}

#define SUBNETS 4
#define PREFIX_LENGTHS 6

/* Routes to prefixes of host.far, each through a gateway in one of the subnets. */
struct model {
	bool has_address[SUBNETS];
	int via[PREFIX_LENGTHS]; /* negative: no route */
};

static void toggle_address(struct model *model, unsigned subnet)
{
	assert_null(change(MR_IP_ADDRESSES, model->has_address[subnet] ? MR_IP_DELETE : MR_IP_ADD,
			   (struct mr_ip_entry){ .at = in_subnet(subnet, 2) }));
	model->has_address[subnet] = !model->has_address[subnet];
	for (unsigned i = 0; i < PREFIX_LENGTHS; i++)
		if (model->via[i] == (int)subnet)
			model->via[i] = -1;
}

static void change_route(struct model *model, enum mr_ip_action action, unsigned length,
			 unsigned subnet)
{
	const struct mr_ip_entry entry = { .at = { .addr = host.far,
						   .prefix_len = (host.v6 ? 120 : 26) + length },
					   .gateway = in_subnet(subnet, 1).addr };
	bool works = action == MR_IP_DELETE
			     ? model->via[length] == (int)subnet
			     : model->has_address[subnet] &&
				       (action == MR_IP_REPLACE || model->via[length] < 0);

	assert_int_equal(!change(MR_IP_ROUTES, action, entry), works);
	if (works)
		model->via[length] = action == MR_IP_DELETE ? -1 : (int)subnet;
}

static void every_loop_takes_the_longest_route_after_any_changes(void **state)
{
	struct mr_random random = test_random();
	struct model model = { .via = { -1, -1, -1, -1, -1, -1 } };

	(void)state;
	for (unsigned step = 0; step < 3000; step++) {
		unsigned subnet = mr_random_below(&random, SUBNETS);
		struct mr_ip_addr expected = host.gateway;
		struct mr_hop hop;

		if (!mr_random_below(&random, 8))
			toggle_address(&model, subnet);
		else
			change_route(&model, mr_random_below(&random, 3),
				     mr_random_below(&random, PREFIX_LENGTHS), subnet);
		for (unsigned i = 0; i < PREFIX_LENGTHS; i++)
			if (model.via[i] >= 0)
				expected = in_subnet(model.via[i], 1).addr;
		for (unsigned i = 0; i < host.loop_count; i++) {
			assert_true(mr_route(host.loops[i], NULL, &host.far, &hop));
			assert_addr_equal(hop.addr, expected);
		}
	}
}

static void each_table_refuses_at_its_limit_and_lists_all_that_it_holds(void **state)
{
	const struct mr_ip *master = host.loops[MR_MASTER];
	unsigned known = count_listed(MR_IP_NEIGHBOURS), n;

	(void)state;
	for (n = 0; !change(MR_IP_NEIGHBOURS, MR_IP_ADD,
			    (struct mr_ip_entry){ .at.addr = on_link(n), .mac = LOADED_PEER_MAC });)
		n++;
	assert_int_equal(n, MR_MAX_PERMANENT_NEIGHBOURS);
	assert_int_equal(count_listed(MR_IP_NEIGHBOURS), known + n);
	assert_null(change(MR_IP_NEIGHBOURS, MR_IP_DELETE,
			   (struct mr_ip_entry){ .at.addr = on_link(0) }));
	assert_int_equal(master->neighbours.permanent_count, n - 1);

	for (n = 0;
	     !change(MR_IP_ROUTES, MR_IP_ADD,
		     (struct mr_ip_entry){ .at = in_subnet(n, 0), .gateway = host.gateway });)
		n++;
	for (n = 0;
	     !change(MR_IP_ADDRESSES, MR_IP_ADD, (struct mr_ip_entry){ .at = in_subnet(n, 2) });)
		n++;
	assert_int_equal(count_listed(MR_IP_ADDRESSES), MR_MAX_LOCALS);
	assert_int_equal(count_listed(MR_IP_ROUTES), MR_MAX_LOCALS + MR_MAX_ROUTES);
}

static void the_wire_cannot_move_a_permanent_neighbour(void **state)
{
	(void)state;
	assert_null(change(MR_IP_NEIGHBOURS, MR_IP_ADD,
			   (struct mr_ip_entry){ .at.addr = host.peer, .mac = LOADED_PEER_MAC }));
	feed_answer(host.peer, PEER_MAC + 0x100);
	pass_ms(200000);
	discard_sent();
	assert_int_equal(send_udp(host.peer, 10), 0);
	pass_ms(1);
	assert_int_equal(sent_count(), 1);
	assert_int_equal(next_sent().to_mac, PEER_MAC);
}

int run_live_tests(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(a_new_address_is_claimed_and_keeps_its_slot_if_it_returns),
		HOST_TEST(every_loop_takes_the_longest_route_after_any_changes),
		HOST_TEST(each_table_refuses_at_its_limit_and_lists_all_that_it_holds),
		HOST_TEST(the_wire_cannot_move_a_permanent_neighbour),
	};

	return run_on_hosts("live", tests, RTE_DIM(tests));
}
