/* Requests over DPDK's telemetry socket. A reply is a line of JSON, which comes in pieces. */
#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "mrctl.h"

#define SOCKET_NAME "dpdk_telemetry.v2"
#define REQUEST_BYTES 1024
#define MESSAGE_BYTES 65536
#define PATIENCE_S 15

/* Where EAL puts its folder. */
static const char *runtime_folder(void)
{
	const char *folder = getenv("RUNTIME_DIRECTORY");

	if (!folder)
		folder = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR");
	return folder ? folder : "/tmp";
}

struct sockaddr_un mr_ctl_address(const struct mr_ctl *ctl, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (snprintf(address.sun_path, sizeof(address.sun_path), "%s/dpdk/%s/%s", runtime_folder(),
		     ctl->file_prefix, name) >= (int)sizeof(address.sun_path))
		mr_ctl_fail("the path of %s is too long; use a shorter --file-prefix", name);
	return address;
}

static _Noreturn void fail_to_connect(const char *path, int error)
{
	char pattern[PATH_MAX], prefixes[512] = "";
	size_t len = 0;
	glob_t found = { 0 };

	if (error == EACCES)
		mr_ctl_fail("%s belongs to another user; run mrctl as the program's", path);
	snprintf(pattern, sizeof(pattern), "%s/dpdk/*/" SOCKET_NAME, runtime_folder());
	glob(pattern, GLOB_NOESCAPE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc && len < sizeof(prefixes); i++)
		if (strcmp(found.gl_pathv[i], path) != 0)
			len += snprintf(prefixes + len, sizeof(prefixes) - len, " %s",
					basename(dirname(found.gl_pathv[i])));
	if (len)
		mr_ctl_fail("no program listens on %s; give --file-prefix one of:%s", path,
			    prefixes);
	mr_ctl_fail("no program listens on %s; start one without --no-telemetry, and run mrctl as "
		    "the same user",
		    path);
}

static json_t *read_message(const struct mr_ctl *ctl, const char *if_closed)
{
	static char message[MESSAGE_BYTES];
	ssize_t len;

	do
		len = recv(ctl->fd, message, sizeof(message), 0);
	while (len < 0 && errno == EINTR);
	if (len < 0 && errno == EAGAIN)
		mr_ctl_fail("no answer in %d s; a change may still take effect, and `mrctl stats` "
			    "shows which lcore is stuck",
			    PATIENCE_S);
	if (len <= 0)
		mr_ctl_fail("%s", if_closed);
	return json_loadb(message, len, 0, NULL);
}

void mr_ctl_connect(struct mr_ctl *ctl)
{
	const struct sockaddr_un address = mr_ctl_address(ctl, SOCKET_NAME);
	const struct timeval patience = { .tv_sec = PATIENCE_S };

	ctl->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (ctl->fd < 0 ||
	    setsockopt(ctl->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
	    setsockopt(ctl->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)))
		mr_ctl_fail("cannot make a socket: %s", strerror(errno));
	if (connect(ctl->fd, (const struct sockaddr *)&address, sizeof(address)))
		fail_to_connect(address.sun_path, errno);
	json_decref(read_message(ctl, "the program has DPDK's limit of 10 clients; end one"));
}

void mr_ctl_send(struct mr_ctl *ctl, const char *command, const json_t *request)
{
	char message[REQUEST_BYTES];
	size_t len = snprintf(message, sizeof(message), "/millrace/%s,", command);

	if (request)
		len += json_dumpb(request, message + len, sizeof(message) - len, JSON_COMPACT);
	if (len >= sizeof(message))
		mr_ctl_fail("the arguments are too long; DPDK's telemetry takes %d bytes in all",
			    REQUEST_BYTES - 1);
	if (ctl->fd < 0)
		mr_ctl_connect(ctl);
	if (send(ctl->fd, message, len, MSG_NOSIGNAL) < 0)
		mr_ctl_fail("the program has ended");
}

/* Returns whether it was the last. */
static bool copy_piece(const struct mr_ctl *ctl, FILE *line)
{
	json_t *message = read_message(ctl, "the program has ended");
	const char *piece = json_string_value(json_object_iter_value(json_object_iter(message)));

	if (!piece)
		mr_ctl_fail("the program did not take the request: it is still starting, is short "
			    "of memory, or is not built on Millrace");
	fputs(piece, line);

	bool is_last = strchr(piece, '\n');

	json_decref(message);
	return is_last;
}

json_t *mr_ctl_receive(struct mr_ctl *ctl)
{
	char *text;
	size_t len;
	FILE *line = open_memstream(&text, &len);

	while (line && !copy_piece(ctl, line))
		mr_ctl_send(ctl, "more", NULL);
	if (!line || fclose(line))
		mr_ctl_fail("out of memory; raise the process's limit");

	json_t *reply = json_loadb(text, len, 0, NULL);

	free(text);
	if (!reply)
		mr_ctl_fail("the program's reply is not JSON; use the mrctl of its own release");
	if (json_object_get(reply, "error"))
		mr_ctl_fail("%s: %s", ctl->command, mr_ctl_text(reply, "error"));
	return reply;
}

json_t *mr_ctl_ask(struct mr_ctl *ctl, const char *command, const json_t *request)
{
	mr_ctl_send(ctl, command, request);
	return mr_ctl_receive(ctl);
}
