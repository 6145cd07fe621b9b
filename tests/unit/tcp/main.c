#include "unit/tcp/groups.h"

int main(void)
{
	int failed = 0;

	failed += test_opening();
	failed += test_closing();
	failed += test_lifetime();
	failed += test_receiving();
	failed += test_sending();
	failed += test_recovery();
	failed += test_congestion();
	failed += test_defence();
	failed += test_paths();
	failed += test_pressure();
	failed += test_backlog();
	failed += test_wheel();
	return failed != 0;
}
