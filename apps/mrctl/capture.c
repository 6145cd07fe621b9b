/* The program filters frames and writes the file's bytes to a socket of ours. We pass them on. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mrctl.h"

static volatile sig_atomic_t stream_fd = -1;

/* The program then sends what it still has, so the file ends on a whole frame. */
static void ask_to_end(int number)
{
	int error = errno;

	(void)number;
	shutdown(stream_fd, SHUT_WR);
	errno = error;
}

static void set_filter(struct mr_ctl *ctl)
{
	json_t *filter = json_string("");

	for (int i = 0; i < ctl->word_count && filter; i++) {
		json_t *longer = json_sprintf("%s%s%s", json_string_value(filter), i ? " " : "",
					      ctl->words[i]);

		json_decref(filter);
		filter = longer;
	}
	if (json_object_set_new(ctl->options, "filter", filter))
		mr_ctl_fail("the filter is not UTF-8; `man pcap-filter` has the syntax");
}

/* Returns the stream, or -1 if the program answered without opening one. */
static int open_stream(struct mr_ctl *ctl)
{
	char name[32];

	snprintf(name, sizeof(name), "capture.%d", getpid());
	json_object_set_new(ctl->options, "socket", json_sprintf("%d", getpid()));

	const struct sockaddr_un address = mr_ctl_address(ctl, name);
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	/* The folder is private to the program's user, who must get in when root runs us. */
	mode_t mask = umask(0);

	unlink(address.sun_path);
	if (listener < 0 || bind(listener, (const struct sockaddr *)&address, sizeof(address)) ||
	    listen(listener, 1))
		mr_ctl_fail("cannot listen on %s: %s", address.sun_path, strerror(errno));
	umask(mask);
	mr_ctl_send(ctl, "capture", ctl->options);
	poll((struct pollfd[]){ { listener, POLLIN, 0 }, { ctl->fd, POLLIN, 0 } }, 2, -1);
	unlink(address.sun_path);

	int stream = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	close(listener);
	return stream;
}

static FILE *open_output(const char *path)
{
	if (strcmp(path, "-") == 0)
		return stdout;

	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");

	if (!file)
		mr_ctl_fail("cannot write %s: %s", path, strerror(errno));
	return file;
}

/* The file is opened only once the capture runs, so that a mistake does not empty an old one. */
static void pass_on(const char *path)
{
	static char bytes[1 << 16];
	FILE *file = NULL;
	ssize_t len;

	while ((len = read(stream_fd, bytes, sizeof(bytes))) > 0) {
		if (!file) {
			file = open_output(path);
			fprintf(stderr, "mrctl: capturing\n");
		}
		if (fwrite(bytes, len, 1, file) != 1 || fflush(file))
			mr_ctl_fail("cannot write %s: %s", path, strerror(errno));
	}
	if (file && file != stdout && fclose(file))
		mr_ctl_fail("cannot write %s: %s", path, strerror(errno));
}

int mr_ctl_capture(struct mr_ctl *ctl)
{
	/* A second signal ends us at once. */
	const struct sigaction action = { .sa_handler = ask_to_end,
					  .sa_flags = SA_RESTART | SA_RESETHAND };
	json_t *write = json_incref(json_object_get(ctl->options, "write"));
	const char *path = json_string_value(write);

	if (!path)
		mr_ctl_fail("capture needs -w FILE; to read it live, use `-w - | tcpdump -nr -`");

	bool is_piped = strcmp(path, "-") == 0;

	if (is_piped && isatty(STDOUT_FILENO))
		mr_ctl_fail("-w - would write to the terminal; pipe it to `tcpdump -nr -`");
	json_object_del(ctl->options, "write");
	set_filter(ctl);
	mr_ctl_connect(ctl);
	stream_fd = open_stream(ctl);
	if (stream_fd >= 0) {
		sigaction(SIGINT, &action, NULL);
		sigaction(SIGTERM, &action, NULL);
		pass_on(path);
	}

	json_t *reply = mr_ctl_receive(ctl);

	if (ctl->json && !is_piped)
		mr_ctl_print_json(reply);
	else
		fprintf(stderr,
			"mrctl: %" JSON_INTEGER_FORMAT " frames captured, %" JSON_INTEGER_FORMAT
			" missed\n",
			mr_ctl_number(reply, "captured"), mr_ctl_number(reply, "missed"));
	json_decref(reply);
	json_decref(write);
	return 0;
}
