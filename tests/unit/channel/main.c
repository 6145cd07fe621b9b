#include "unit/channel/suites.h"

int main(void)
{
	return run_pipeline_tests() + run_handle_tests() + run_block_tests() + run_thread_tests() +
		       run_network_tests() + run_channel_group_tests() !=
	       0;
}
