/* What the libFuzzer targets share. Each input runs against a new host, which must not leak. */
#ifndef MR_TESTS_FUZZ_H
#define MR_TESTS_FUZZ_H

#include "unit/tcp/script.h"

struct input {
	const uint8_t *at, *end;
};

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len);

/* Each target has these two. fuzz_one starts a script; fuzz_make_seeds calls fuzz_save_seed. */
void fuzz_one(struct input *input);
void fuzz_make_seeds(void);

/* Writes to the corpus, which is the program's last argument. */
void fuzz_save_seed(const uint8_t *bytes, size_t len);

/* A big-endian number. Past the end, the input reads as zeros. */
uint32_t take(struct input *input, unsigned len);

static inline bool has_more(const struct input *input)
{
	return input->at < input->end;
}

#endif
