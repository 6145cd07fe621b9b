#include "ip/notes.h"

#include "ip/errors.h"

_Static_assert(sizeof(struct mr_note) == sizeof(struct mr_ip_note), "a note must fit its envelope");

bool mr_note_post(struct mr_ip *ip, unsigned loop, const struct mr_note *note)
{
	struct mr_ip_note envelope;

	memcpy(&envelope, note, sizeof(envelope));
	return ip->hooks.post(ip->hooks.arg, loop, &envelope);
}

bool mr_note_post_to_workers(struct mr_ip *ip, const struct mr_note *note, unsigned *told_loops,
			     enum mr_ip_timer timer)
{
	for (; *told_loops + 1 < ip->loop_count; ++*told_loops) {
		if (!mr_note_post(ip, *told_loops + 1, note)) {
			mr_ip_wake(ip, timer, ip->now_ns + MR_NOTE_RETRY_NS);
			return false;
		}
	}
	return true;
}

bool mr_ip_keep_on_master(struct mr_ip *ip, struct rte_mbuf *m)
{
	if (mr_ip_is_master(ip))
		return true;
	ip->hooks.pass_frame(ip->hooks.arg, MR_MASTER, m);
	return false;
}

void mr_ip_take_note(struct mr_ip *ip, unsigned from_loop, const struct mr_ip_note *note)
{
	struct mr_note opened;

	memcpy(&opened, note, sizeof(opened));
	switch ((enum mr_note_kind)opened.kind) {
	case MR_NOTE_NEIGHBOUR_WANTED:
		mr_neighbours_take_question(ip, from_loop, &opened);
		break;
	case MR_NOTE_NEIGHBOUR_FOUND:
	case MR_NOTE_NEIGHBOUR_LOST:
		mr_neighbours_take_answer(ip, &opened);
		break;
	case MR_NOTE_ADDRESS_WITHDRAWN:
		mr_local_withdraw(&ip->addresses.locals[opened.index]);
		mr_neighbours_void_tickets(ip);
		break;
	case MR_NOTE_GROUP:
		mr_groups_take_note(ip, &opened);
		break;
	case MR_NOTE_ERROR:
		mr_errors_take_note(ip, &opened);
		break;
	case MR_NOTE_PATH_MTU:
		mr_path_mtu_lower(ip, &opened.addr, opened.mtu);
		break;
	}
}
