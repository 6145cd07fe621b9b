/*
 * Streams a pcap file to a socket on which mrctl listens, beside the telemetry socket. The command
 * returns when mrctl shuts its end, the count is reached, or the program ends.
 */
#include <errno.h>
#include <pcap/pcap.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "runtime/control.h"
#include "stack/capture.h"

#define IDLE_MS 2
/* Once the program is ending, how long a reader that takes nothing may hold it up. */
#define STALLED_MS 200
#define FRAMES_PER_ROUND 4096

struct session {
	struct mr_net *net;
	pcap_t *pcap;
	struct bpf_program filter;
	uint32_t snap_bytes, most_frames, socket_number;
	int fd;
	bool is_broken;
	pcap_dumper_t *dumper;
	struct mr_capture *captures[MR_MAX_LOOPS];
	uint64_t written;
};

static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

static ssize_t send_bytes(void *arg, const char *bytes, size_t len)
{
	struct session *session = arg;
	struct pollfd room = { .fd = session->fd, .events = POLLOUT };
	size_t done = 0;

	while (done < len && !session->is_broken) {
		ssize_t sent = send(session->fd, bytes + done, len - done, MSG_NOSIGNAL);

		if (sent >= 0)
			done += sent;
		else if (errno != EAGAIN ||
			 (poll(&room, 1, STALLED_MS) == 0 && mr_control_is_stopping()))
			session->is_broken = true;
	}
	return (ssize_t)done;
}

static int open_stream(struct session *session)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s/capture.%u",
		 rte_eal_get_runtime_dir(), session->socket_number);
	session->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (session->fd < 0 || connect(session->fd, (struct sockaddr *)&address, sizeof(address)))
		return -errno;

	FILE *stream = fopencookie(session, "w", (cookie_io_functions_t){ .write = send_bytes });

	session->dumper = stream ? pcap_dump_fopen(session->pcap, stream) : NULL;
	return session->dumper ? 0 : -ENOMEM;
}

static void attach(void *capture)
{
	mr_capture_attach(capture);
}

static void detach(void *capture)
{
	mr_capture_detach(capture);
}

/* Returns the error of the loop that it leaves in *loop. */
static int attach_all(struct session *session, unsigned *loop)
{
	for (*loop = 0; *loop < session->net->loop_count; ++*loop) {
		struct mr_capture *capture = mr_capture_create(
			session->net->stacks[*loop], &session->filter, session->snap_bytes);
		int err = capture ? mr_control_call(session->net, *loop, attach, capture,
						    MR_CONTROL_PATIENCE_NS)
				  : -ENOMEM;

		if (err) {
			mr_capture_destroy(capture);
			return err;
		}
		session->captures[*loop] = capture;
	}
	return 0;
}

static void detach_all(struct session *session)
{
	for (unsigned i = 0; i < session->net->loop_count && session->captures[i]; i++) {
		struct mr_loop *loop = mr_net_loop(session->net, i);

		/* A loop that takes no more tasks may still be sending. */
		while (mr_control_call(session->net, i, detach, session->captures[i], MR_FOREVER)) {
			if (mr_loop_await_termination(loop, IDLE_MS * MR_NS_PER_MS) == 0) {
				mr_capture_detach(session->captures[i]);
				break;
			}
		}
	}
}

static bool is_finished(const struct session *session)
{
	return session->is_broken ||
	       (session->most_frames && session->written == session->most_frames);
}

static uint64_t complete_until_ns(const struct session *session)
{
	uint64_t until_ns = UINT64_MAX;

	for (unsigned i = 0; i < session->net->loop_count; i++)
		until_ns = RTE_MIN(until_ns, mr_capture_complete_until_ns(session->captures[i]));
	return until_ns;
}

/* Returns whether there was one. */
static bool write_oldest(struct session *session, uint64_t until_ns)
{
	const struct mr_captured *oldest = NULL;
	struct mr_capture *source = NULL;

	for (unsigned i = 0; i < session->net->loop_count; i++) {
		const struct mr_captured *first = mr_capture_peek(session->captures[i]);

		if (first && (!oldest || first->unix_ns < oldest->unix_ns)) {
			oldest = first;
			source = session->captures[i];
		}
	}
	if (!oldest || oldest->unix_ns > until_ns || is_finished(session))
		return false;

	const struct pcap_pkthdr header = {
		.ts = { (time_t)(oldest->unix_ns / MR_NS_PER_SEC),
			(suseconds_t)(oldest->unix_ns % MR_NS_PER_SEC / MR_NS_PER_US) },
		.caplen = oldest->kept_len,
		.len = oldest->len,
	};

	pcap_dump((u_char *)session->dumper, &header, oldest->bytes);
	mr_capture_advance(source);
	session->written++;
	return true;
}

static void stream(struct session *session)
{
	struct pollfd hang_up = { .fd = session->fd, .events = POLLIN };
	unsigned count;

	do {
		uint64_t until_ns = complete_until_ns(session);

		for (count = 0; count < FRAMES_PER_ROUND && write_oldest(session, until_ns);)
			count++;
		pcap_dump_flush(session->dumper);
	} while (!is_finished(session) && !mr_control_is_stopping() &&
		 poll(&hang_up, 1, count == FRAMES_PER_ROUND ? 0 : IDLE_MS) <= 0);
}

static json_t *run(struct session *session)
{
	uint64_t missed = 0;
	unsigned loop;
	int err = open_stream(session);

	if (err)
		return mr_control_error("cannot reach mrctl's socket: %s", strerror(-err));
	/* The file's header is flushed after this, and tells mrctl that no frame will be missed. */
	err = attach_all(session, &loop);
	if (!err)
		stream(session);
	detach_all(session);
	if (err)
		return mr_control_call_error(session->net, loop, err);
	while (write_oldest(session, UINT64_MAX))
		continue;
	for (unsigned i = 0; i < session->net->loop_count; i++)
		missed += mr_capture_missed(session->captures[i]);
	return json_pack("{sIsI}", "captured", (json_int_t)session->written, "missed",
			 (json_int_t)missed);
}

static json_t *compile_and_run(struct session *session, const char *filter)
{
	json_t *reply;

	session->pcap = pcap_open_dead(DLT_EN10MB, (int)session->snap_bytes);
	if (!session->pcap)
		return NULL;
	if (pcap_compile(session->pcap, &session->filter, filter, true, PCAP_NETMASK_UNKNOWN))
		reply = mr_control_error("filter `%s`: %s; `man pcap-filter` has the syntax",
					 filter, pcap_geterr(session->pcap));
	else
		reply = run(session);
	for (unsigned i = 0; i < session->net->loop_count; i++)
		mr_capture_destroy(session->captures[i]);
	if (session->dumper)
		pcap_dump_close(session->dumper);
	if (session->fd >= 0)
		close(session->fd);
	pcap_freecode(&session->filter);
	pcap_close(session->pcap);
	return reply;
}

json_t *mr_control_capture(const struct mr_host *host, const json_t *request)
{
	struct session session = { .net = host->net, .snap_bytes = MR_CAPTURE_MAX_BYTES, .fd = -1 };
	const char *filter = mr_control_word(request, "filter");

	if (!mr_control_number(request, "count", 1, UINT32_MAX, &session.most_frames))
		return mr_control_error("-c takes a number above 0");
	if (!mr_control_number(request, "snap", 1, MR_CAPTURE_MAX_BYTES, &session.snap_bytes))
		return mr_control_error("-s takes a number from 1 to %d", MR_CAPTURE_MAX_BYTES);
	if (!mr_control_number(request, "socket", 0, UINT32_MAX, &session.socket_number))
		return mr_control_error("socket must be a number");
	if (pthread_mutex_trylock(&one_at_a_time))
		return mr_control_error("another capture is running; stop it first");

	json_t *reply = compile_and_run(&session, filter ? filter : "");

	pthread_mutex_unlock(&one_at_a_time);
	return reply;
}
