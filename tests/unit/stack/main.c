#include "unit/stack/groups.h"

int main(void)
{
	int failed = 0;

	/* First, because it starts EAL, which the simulator then shares. */
	failed += test_flow_table();
	failed += test_admission();
	failed += test_connect();
	failed += test_relay();
	failed += test_udp();
	return failed != 0;
}
