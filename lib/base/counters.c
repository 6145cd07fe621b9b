#include <millrace/counters.h>

#define NAME(enumerator, name) [enumerator] = (name),

const char *mr_counter_name(enum mr_counter counter)
{
	static const char *const names[] = { MR_COUNTER_LIST(NAME) };

	return (unsigned)counter < MR_COUNTER_COUNT ? names[counter] : "unknown";
}
