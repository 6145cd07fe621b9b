/* What holds for a connection between any two turns of its loop. */
#ifndef MR_TESTS_FUZZ_INVARIANTS_H
#define MR_TESTS_FUZZ_INVARIANTS_H

#include <millrace/channel.h>

void check_invariants(const struct mr_ctx *ctx);

#endif
