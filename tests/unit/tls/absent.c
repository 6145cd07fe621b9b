/* A build without TLS. */
#include <errno.h>

#include <millrace/tls.h>

#include "support/check.h"

static void asking_for_tls_fails(void **state)
{
	struct mr_tls *tls;

	(void)state;
	assert_int_equal(mr_tls_create_client(&tls, NULL), -ENOTSUP);
	assert_null(tls);
}

static void tls_itself_needs_a_build_with_openssl(void **state)
{
	(void)state;
	skip();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(asking_for_tls_fails),
		cmocka_unit_test(tls_itself_needs_a_build_with_openssl),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
