/* cmocka, with the headers that it needs first, and seeds for property tests. */
#ifndef MR_TESTS_CHECK_H
#define MR_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/random.h"

/* A generator seeded from MR_TEST_SEED, or else with a fixed number. Prints the seed. */
struct mr_random test_random(void);

#endif
