#include "support/check.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_string_fns.h>

#include "runtime/settings.h"
#include "unit/port/log_capture.h"

/* The file is this descriptor, so that command lines and messages can name it. */
#define FILE_FD 77
#define FILE_PATH "/dev/fd/77"

static struct mr_settings settings;
static const char *greeting;

static int read_bytes(const char *bytes, size_t len, const char *line)
{
	static const struct mr_option own[] = { { "greeting", .text = &greeting }, { 0 } };
	static char text[256];
	static char *argv[32];
	int fd = memfd_create("config", 0);

	assert_int_equal(write(fd, bytes, len), len);
	assert_int_equal(dup2(fd, FILE_FD), FILE_FD);
	close(fd);
	snprintf(text, sizeof(text), "app %s", line);
	test_log_capture();
	return mr_settings_read(&settings,
				rte_strsplit(text, strlen(text), argv, RTE_DIM(argv), ' '), argv,
				&(const struct mr_runtime_options){ .options = own });
}

static int read_text(const char *text, const char *line)
{
	return read_bytes(text, strlen(text), line);
}

static void a_file_sets_options_and_eals_and_the_line_has_the_last_word(void **state)
{
	const char *const words[] = { "app", "-l", "2-5", "--no-pci", "-m", "64" };

	(void)state;
	assert_int_equal(read_text("addr = 192.0.2.2/24\nport = 80\nmtu = 9000\nstats = yes\n"
				   "log-flows = no\ngreeting = good day\n"
				   "[eal]\nl = 2-5\nno-pci = on\nno-huge = off\n",
				   "-m 64 -- --port 81 --config " FILE_PATH " --addr ::2/64"),
			 0);
	assert_int_equal(settings.port, 81);
	assert_int_equal(settings.mtu, 9000);
	assert_int_equal(settings.net.address_count, 2);
	assert_true(settings.stats && !settings.net.log_flows);
	assert_string_equal(greeting, "good day");
	assert_int_equal(settings.eal.count, RTE_DIM(words));
	for (size_t i = 0; i < RTE_DIM(words); i++)
		assert_string_equal(settings.eal.words[i], words[i]);
}

static void files_as_editors_save_them_read_alike(void **state)
{
	char long_comment[600];
	const char *const texts[] = {
		"\xef\xbb\xbf"
		"addr = 192.0.2.2/24\r\n# note\r\nport = 80\r\n",
		"  addr=192.0.2.2/24  \n\n\tport: 80 ; the web",
		long_comment,
	};

	(void)state;
	snprintf(long_comment, sizeof(long_comment), "port=80\naddr=::2/64\n#%500s", "port=1");
	for (size_t i = 0; i < RTE_DIM(texts); i++) {
		assert_int_equal(read_text(texts[i], "--config=" FILE_PATH), 0);
		assert_int_equal(settings.net.address_count, 1);
		assert_int_equal(settings.port, 80);
		assert_int_equal(settings.eal.count, 1);
	}
}

static void each_mistake_gets_one_message_with_its_file_and_line(void **state)
{
	char long_line[300];
	const char *const cases[][2] = {
		{ "\n\nprot = 80\nmtu = 1\n", FILE_PATH ":3: prot = 80: unknown key" },
		{ "#\nmtu = 1\n", FILE_PATH ":2: mtu = 1: expected a whole number from 576" },
		{ "addr = 192.0.2.2\n", ":1: addr = 192.0.2.2: expected an address and" },
		{ "stats = maybe\n", ":1: stats = maybe: expected yes or no" },
		{ "port = 1\nstats\n", ":2: expected `name = value`" },
		{ "greeting = \"hello\"\n", ":1: write the value without quotes" },
		{ "greeting = hello # there\n", "start a comment after it with ;" },
		{ "port =\n", ":1: this key has no value" },
		{ "[net]\nport = 1\n", ":2: this key is in an unknown section" },
		{ "[eal]\nport = 1\n", ":2: port = 1: unknown key in [eal]" },
		{ "config = other.ini\n", ":1: config = other.ini: expected --config to be on" },
		{ "# note\rport = 1\r", ":1: this is not plain text" },
		{ long_line, ":1: the line is too long" },
	};

	(void)state;
	snprintf(long_line, sizeof(long_line), "greeting = a%250s", "port=1");
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		assert_int_equal(read_text(cases[i][0], "--config " FILE_PATH), -EINVAL);
		assert_int_equal(test_log_count(), 1);
		assert_logged(cases[i][1]);
	}
	assert_int_equal(read_bytes("#\0\n\0", 4, "--config " FILE_PATH), -EINVAL);
	assert_logged("save the file as UTF-8");
}

static void a_file_that_is_not_read_is_an_error(void **state)
{
	(void)state;
	assert_int_equal(read_text("", "--config /dev/fd/78"), -EINVAL);
	assert_logged("No such file");
	assert_int_equal(read_text("", "--config /"), -EINVAL);
	assert_logged("Is a directory");
	assert_int_equal(read_text("", "-- --addr 192.0.2.2/24 --conf " FILE_PATH), -EINVAL);
	assert_logged("spelled in full");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_sets_options_and_eals_and_the_line_has_the_last_word),
		cmocka_unit_test(files_as_editors_save_them_read_alike),
		cmocka_unit_test(each_mistake_gets_one_message_with_its_file_and_line),
		cmocka_unit_test(a_file_that_is_not_read_is_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
