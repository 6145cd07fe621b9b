#include "handler/tls_files.h"

#include <errno.h>

#include <openssl/err.h>

#include <rte_common.h>

#include <millrace/log.h>

static int refuse_file(const char *what, const char *file, const char *expected)
{
	bool is_unreadable = ERR_SYSTEM_ERROR(ERR_peek_error());

	mr_log(MR_LOG_ERROR, "cannot load the %s %s: %s; %s", what, file, mr_tls_take_reason(),
	       is_unreadable ? "check the path and its permissions" : expected);
	return -EINVAL;
}

/* OpenSSL's own would wait for somebody to type at the terminal. */
static int give_no_password(char *password __rte_unused, int size __rte_unused,
			    int is_writing __rte_unused, void *was_asked)
{
	*(bool *)was_asked = true;
	return -1;
}

static EVP_PKEY *read_key(const char *file)
{
	BIO *source = BIO_new_file(file, "r");
	bool is_encrypted = false;
	EVP_PKEY *key =
		source ? PEM_read_bio_PrivateKey(source, NULL, give_no_password, &is_encrypted)
		       : NULL;

	if (!key)
		refuse_file("key", file,
			    is_encrypted ? "it is encrypted, so decrypt it with `openssl pkey`"
					 : "expected a private key in PEM");
	BIO_free(source);
	return key;
}

/* Only a warning: this machine's clock may be what is wrong, and peers judge for themselves. */
static void warn_if_out_of_date(const X509 *certificate, const char *file)
{
	if (X509_cmp_current_time(X509_get0_notAfter(certificate)) < 0)
		mr_log(MR_LOG_WARNING, "the certificate %s has expired; renew it", file);
	else if (X509_cmp_current_time(X509_get0_notBefore(certificate)) > 0)
		mr_log(MR_LOG_WARNING, "the certificate %s is not valid yet; check the clock",
		       file);
}

int mr_tls_load_identity(SSL_CTX *context, const struct mr_tls_identity *identity)
{
	if (!identity->cert_file || !identity->key_file) {
		mr_log(MR_LOG_ERROR, "a TLS identity needs both cert_file and key_file");
		return -EINVAL;
	}
	if (!SSL_CTX_use_certificate_chain_file(context, identity->cert_file))
		return refuse_file("certificate", identity->cert_file,
				   "expected a certificate in PEM, and then its intermediates");

	const X509 *certificate = SSL_CTX_get0_certificate(context);
	EVP_PKEY *key = read_key(identity->key_file);

	if (!key)
		return -EINVAL;

	bool fits =
		X509_check_private_key(certificate, key) && SSL_CTX_use_PrivateKey(context, key);

	EVP_PKEY_free(key);
	ERR_clear_error();
	if (!fits) {
		mr_log(MR_LOG_ERROR,
		       "the key %s does not match the first certificate in %s; give the key that "
		       "it was made for",
		       identity->key_file, identity->cert_file);
		return -EINVAL;
	}
	warn_if_out_of_date(certificate, identity->cert_file);
	return 0;
}

int mr_tls_load_roots(SSL_CTX *context, const char *ca_file)
{
	ERR_clear_error();
	return SSL_CTX_load_verify_file(context, ca_file)
		       ? 0
		       : refuse_file("CA file", ca_file, "expected certificates in PEM");
}
