#include "fuzz/fuzz.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char *corpus;

void fuzz_save_seed(const uint8_t *bytes, size_t len)
{
	static unsigned count;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/seed-%u", corpus, count++);

	FILE *file = fopen(path, "w");

	assert_non_null(file);
	assert_int_equal(fwrite(bytes, 1, len, file), len);
	assert_int_equal(fclose(file), 0);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	struct stat status;

	/* libFuzzer keeps the input of an abort, and cmocka then prints the assertion. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	corpus = (*argv)[*argc - 1];
	if (*argc < 2 || corpus[0] == '-')
		return 0;
	mkdir(corpus, 0777);
	if (stat(corpus, &status) == 0 && S_ISDIR(status.st_mode))
		fuzz_make_seeds();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
	script_use_v4(NULL);
	fuzz_one(&(struct input){ bytes, bytes + len });
	return script_end(NULL);
}

uint32_t take(struct input *input, unsigned len)
{
	uint32_t value = 0;

	while (len--)
		value = value << 8 | (has_more(input) ? *input->at++ : 0);
	return value;
}
