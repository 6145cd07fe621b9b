/* What mrctl's commands share. A failure prints one line and exits. */
#ifndef MR_CTL_MRCTL_H
#define MR_CTL_MRCTL_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/un.h>

struct mr_ctl {
	const char *command;
	const char *file_prefix;
	bool json;
	/* The command's own options by their long names, each with its text. */
	json_t *options;
	char **words;
	int word_count;
	int fd; /* to the program, once there has been a request */
};

struct mr_ctl_column {
	const char *key, *heading;
};

_Noreturn void mr_ctl_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The option's text, or NULL. */
const char *mr_ctl_option(const struct mr_ctl *ctl, const char *name);
double mr_ctl_positive_option(const struct mr_ctl *ctl, const char *name, double otherwise);

/* A socket in the program's runtime folder. */
struct sockaddr_un mr_ctl_address(const struct mr_ctl *ctl, const char *name);

/* Requests do this themselves if need be. */
void mr_ctl_connect(struct mr_ctl *ctl);

/* These borrow request, which may be NULL. The caller owns the reply, which is no error. */
void mr_ctl_send(struct mr_ctl *ctl, const char *command, const json_t *request);
json_t *mr_ctl_receive(struct mr_ctl *ctl);
json_t *mr_ctl_ask(struct mr_ctl *ctl, const char *command, const json_t *request);

/* One line. */
void mr_ctl_print_json(const json_t *json);
/* Rows are objects. The last column has no key. */
void mr_ctl_print_table(const struct mr_ctl_column *columns, const json_t *rows);
void mr_ctl_flush(void);
void mr_ctl_sleep(double seconds);

static inline json_int_t mr_ctl_number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static inline const char *mr_ctl_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

/* The reason, if the counter is one of dropped frames; otherwise NULL. */
const char *mr_ctl_drop_reason(const char *counter);
void mr_ctl_print_heading(const json_t *stats);
void mr_ctl_print_ports(const json_t *ports);

/* Each returns the exit status. */
int mr_ctl_stats(struct mr_ctl *ctl);
int mr_ctl_top(struct mr_ctl *ctl);
int mr_ctl_metrics(struct mr_ctl *ctl);
int mr_ctl_conns(struct mr_ctl *ctl);
int mr_ctl_capture(struct mr_ctl *ctl);
int mr_ctl_addr(struct mr_ctl *ctl);
int mr_ctl_route(struct mr_ctl *ctl);
int mr_ctl_neigh(struct mr_ctl *ctl);
int mr_ctl_drain(struct mr_ctl *ctl);
int mr_ctl_doctor(struct mr_ctl *ctl);

#endif
