#include "unit/channel/suites.h"

int main(void)
{
	return run_pipeline_tests() != 0;
}
