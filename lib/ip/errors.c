#include "ip/errors.h"

#include "ip/notes.h"

/* No router cuts an IPv6 packet, so our echoes need the path's MTU too (RFC 8201 section 4). */
static bool is_heeded(const struct mr_ip_error *error, const struct mr_ip_header *quoted)
{
	return quoted->protocol == IPPROTO_TCP || quoted->protocol == IPPROTO_UDP ||
	       (quoted->v6 && quoted->protocol == IPPROTO_ICMPV6 && error->error == -EMSGSIZE);
}

bool mr_error_read_quote(const struct mr_ip *ip, struct mr_ip_error *error,
			 const struct mr_local *sender, bool v6, const uint8_t *quote, size_t len)
{
	struct mr_ip_header header;

	if (!mr_ip_header_parse_quote(&header, v6, quote, len) || header.fragment_offset ||
	    header.len + MR_QUOTED_TRANSPORT_LEN > len || !is_heeded(error, &header))
		return false;
	if (!sender)
		sender = mr_local_find(&ip->addresses, NULL, &header.source);
	if (!sender || !mr_ip_addr_equal(&sender->addr, &header.source))
		return false;

	const uint8_t *transport = quote + header.len;

	error->key = (struct mr_flow_key){
		.remote = header.destination,
		.remote_port = mr_load16(transport + 2),
		.local_port = mr_load16(transport),
		.local = sender->slot,
		.protocol = header.protocol,
	};
	error->tcp_seq = header.protocol == IPPROTO_TCP ? mr_get32(transport + 4) : 0;
	return true;
}

static void deliver(struct mr_ip *ip, const struct mr_ip_error *error)
{
	if (!ip->hooks.on_error(ip->hooks.arg, error)) {
		mr_count(ip->counters, MR_IP_ERRORS_IGNORED);
		return;
	}
	mr_count(ip->counters, MR_IP_ERRORS);
	if (error->error == -EMSGSIZE && error->key.protocol == IPPROTO_UDP)
		mr_path_mtu_learn(ip, &error->key.remote, error->mtu);
}

void mr_error_report(struct mr_ip *ip, const struct mr_ip_error *error)
{
	if (error->key.protocol == IPPROTO_ICMPV6) {
		mr_count(ip->counters, MR_IP_ERRORS);
		mr_path_mtu_learn(ip, &error->key.remote, error->mtu);
		return;
	}

	unsigned owner =
		ip->loop_count > 1 ? ip->hooks.owner(ip->hooks.arg, &error->key) : ip->loop;
	const struct mr_note note = {
		.kind = MR_NOTE_ERROR,
		.addr = error->key.remote,
		.flow_rest = error->key.rest,
		.tcp_seq = error->tcp_seq,
		.mtu = error->mtu,
		.flag = error->hard,
		.error = -error->error,
	};

	if (owner == ip->loop)
		deliver(ip, error);
	else if (!mr_note_post(ip, owner, &note))
		mr_count(ip->counters, MR_DROP_STEERING_RING_FULL);
}

void mr_errors_take_note(struct mr_ip *ip, const struct mr_note *note)
{
	const struct mr_ip_error error = {
		.key = { .remote = note->addr, .rest = note->flow_rest },
		.error = -note->error,
		.hard = note->flag,
		.mtu = note->mtu,
		.tcp_seq = note->tcp_seq,
	};

	deliver(ip, &error);
}
