#include "stack/listener.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include <millrace/log.h>

#include "stack/udp.h"

#define DEFAULT_BACKLOG 4096

static _Atomic(struct mr_listener *) *bucket_of(const struct mr_net *net, uint16_t port)
{
	return (_Atomic(struct mr_listener *) *)&net->listeners[port % MR_LISTENER_BUCKETS];
}

struct mr_listener *mr_listener_find(const struct mr_net *net, const struct mr_flow_key *key,
				     const struct mr_ip_addr *group)
{
	enum mr_protocol protocol = key->protocol == IPPROTO_TCP ? MR_TCP : MR_UDP;
	uint16_t port = rte_be_to_cpu_16(key->local_port);
	struct mr_listener *for_any = NULL;

	for (struct mr_listener *listener = *bucket_of(net, port); listener;
	     listener = listener->next_in_bucket) {
		const struct mr_endpoint *local = &listener->options.local;

		if (local->port != port || listener->options.protocol != protocol)
			continue;
		if (group ? mr_ip_addr_equal(group, &local->addr) : listener->local == key->local)
			return listener;
		if (mr_ip_addr_is_any(&local->addr))
			for_any = listener;
	}
	return for_any;
}

static void destroy(struct mr_listener *listener)
{
	mr_list_remove(&listener->link);
	free(listener);
}

static void finish_if_unused(struct mr_listener_share *share)
{
	struct mr_listener *listener = share->listener;
	struct mr_net *net = listener->net;

	if (!share->is_retired || share->users ||
	    atomic_fetch_sub(&listener->unfinished_loops, 1) > 1)
		return;
	pthread_mutex_lock(&net->listeners_lock);
	destroy(listener);
	pthread_mutex_unlock(&net->listeners_lock);
}

void mr_listener_release(struct mr_listener_share *share)
{
	share->users--;
	finish_if_unused(share);
}

static struct mr_stack *stack_of(const struct mr_listener_share *share)
{
	return share->listener->net->stacks[share - share->listener->shares];
}

static bool joins_group(const struct mr_listener_share *share)
{
	const struct mr_ip_addr *addr = &share->listener->options.local.addr;

	return stack_of(share)->index == MR_MASTER &&
	       (mr_ip_addr_is_v4(addr) ? addr->bytes[12] >> 4 == 14 : addr->bytes[0] == 0xff);
}

static int open_share(struct mr_task *task)
{
	struct mr_listener_share *share = MR_CONTAINER_OF(task, struct mr_listener_share, open);
	struct mr_stack *stack = stack_of(share);

	if (mr_stack_is_worker(stack))
		mr_udp_bind(stack, share);
	if (!joins_group(share))
		return 0;

	int error = mr_ip_join(stack->ip, &share->listener->options.local.addr);

	share->has_joined = !error;
	return error;
}

/* It runs between bursts, so this loop holds no pointer that it found in a bucket. */
static int retire_share(struct mr_task *task)
{
	struct mr_listener_share *share = MR_CONTAINER_OF(task, struct mr_listener_share, retire);

	if (share->has_joined)
		mr_ip_leave(stack_of(share)->ip, &share->listener->options.local.addr);
	if (share->udp)
		mr_pipeline_close(&share->udp->pipeline);
	share->is_retired = true;
	finish_if_unused(share);
	return 0;
}

static int resolve_address(struct mr_listener *listener)
{
	const struct mr_ip *ip = listener->net->stacks[MR_MASTER]->ip;
	const struct mr_ip_addr *addr = &listener->options.local.addr;

	listener->local = -1;
	if (mr_ip_addr_is_any(addr) ||
	    (listener->options.protocol == MR_UDP && mr_ip_is_to_many(ip, addr)))
		return 0;
	listener->local = mr_ip_find_local(ip, addr);
	return listener->local < 0 ? -EADDRNOTAVAIL : 0;
}

static int create(struct mr_net *net, const struct mr_listen_options *options,
		  struct mr_listener **created)
{
	size_t bytes =
		sizeof(struct mr_listener) + net->loop_count * sizeof(struct mr_listener_share);
	struct mr_listener *listener = aligned_alloc(RTE_CACHE_LINE_SIZE, bytes);

	*created = listener;
	if (!listener)
		return -ENOMEM;
	*listener = (struct mr_listener){
		.profile = { options->tcp, listener },
		.options = *options,
		.net = net,
		.unfinished_loops = net->loop_count,
	};
	if (!options->backlog)
		listener->options.backlog = DEFAULT_BACKLOG;
	if (!options->max_conns)
		listener->options.max_conns = net->max_conns;
	for (unsigned i = 0; i < net->loop_count; i++)
		listener->shares[i] = (struct mr_listener_share){
			.listener = listener,
			.open.run = open_share,
			.retire.run = retire_share,
		};

	int error = mr_tcp_complete_options(&listener->profile.tcp, &net->tcp);

	return error ? error : resolve_address(listener);
}

static int publish(struct mr_listener *listener)
{
	const struct mr_listen_options *options = &listener->options;
	_Atomic(struct mr_listener *) *link = bucket_of(listener->net, options->local.port);

	for (struct mr_listener *other; (other = *link); link = &other->next_in_bucket)
		if (other->options.protocol == options->protocol &&
		    other->options.local.port == options->local.port &&
		    mr_ip_addr_equal(&other->options.local.addr, &options->local.addr))
			return -EADDRINUSE;
	mr_list_append(&listener->net->all_listeners, &listener->link);
	*link = listener;
	return 0;
}

int mr_listen(struct mr_net *net, const struct mr_listen_options *options,
	      struct mr_listener **listener)
{
	struct mr_listener *created;

	if (!net || !options || !options->handler || !options->local.port ||
	    (unsigned)options->protocol > MR_UDP)
		return -EINVAL;

	int error = create(net, options, &created);

	if (!error) {
		pthread_mutex_lock(&net->listeners_lock);
		error = publish(created);
		pthread_mutex_unlock(&net->listeners_lock);
	}
	if (error) {
		free(created);
		return error;
	}
	if (listener)
		*listener = created;
	for (unsigned i = 0; options->protocol == MR_UDP && i < net->loop_count; i++)
		mr_loop_post_urgent(mr_net_loop(net, i), &created->shares[i].open);
	return 0;
}

void mr_listener_close(struct mr_listener *listener)
{
	struct mr_net *net = listener->net;
	_Atomic(struct mr_listener *) *link = bucket_of(net, listener->options.local.port);

	listener->is_closed = true;
	pthread_mutex_lock(&net->listeners_lock);
	while (*link != listener)
		link = &(*link)->next_in_bucket;
	*link = listener->next_in_bucket;
	pthread_mutex_unlock(&net->listeners_lock);

	/* If a loop has ended, the listener waits for the network's end. */
	for (unsigned i = 0; i < net->loop_count; i++)
		mr_loop_post_urgent(mr_net_loop(net, i), &listener->shares[i].retire);
}

void mr_listeners_destroy(struct mr_net *net)
{
	for (struct mr_list *link = net->all_listeners.next, *next; link != &net->all_listeners;
	     link = next) {
		next = link->next;
		destroy(MR_CONTAINER_OF(link, struct mr_listener, link));
	}
}
