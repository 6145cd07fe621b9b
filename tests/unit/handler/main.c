#include "unit/handler/suites.h"

int main(void)
{
	return run_framer_tests() + run_pacing_tests() + run_off_loop_tests() + run_login_tests() !=
	       0;
}
