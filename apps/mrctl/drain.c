#include "mrctl.h"

#define POLL_SECONDS 0.05
#define STILL_OPEN_STATUS 2

int mr_ctl_drain(struct mr_ctl *ctl)
{
	double seconds = mr_ctl_positive_option(ctl, "wait", 0);
	bool undoes = mr_ctl_option(ctl, "undo");

	if (undoes && seconds > 0)
		mr_ctl_fail("drain takes --wait or --undo, but not both");

	json_t *request = json_pack("{ss}", "action", undoes ? "undo" : "begin");
	json_t *state = mr_ctl_ask(ctl, "drain", request);

	for (uint64_t polls = 0;
	     (double)polls * POLL_SECONDS < seconds && mr_ctl_number(state, "connections");
	     polls++) {
		mr_ctl_sleep(POLL_SECONDS);
		json_decref(state);
		state = mr_ctl_ask(ctl, "drain", NULL);
	}

	json_int_t open = mr_ctl_number(state, "connections");

	if (ctl->json)
		mr_ctl_print_json(state);
	else
		printf("%s; open connections: %" JSON_INTEGER_FORMAT "\n",
		       json_is_true(json_object_get(state, "draining")) ? "draining" : "accepting",
		       open);
	json_decref(state);
	json_decref(request);
	return seconds > 0 && open ? STILL_OPEN_STATUS : 0;
}
