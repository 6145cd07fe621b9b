#include <millrace/server.h>

#include "tally.h"

int main(int argc, char **argv)
{
	const struct mr_server_options options = { .port = 7000, .tcp = &tally };
	struct mr_server *server;

	if (mr_server_start(&server, argc, argv, &options) < 0)
		return 1;
	return mr_server_wait(server) < 0 ? 1 : 0;
}
