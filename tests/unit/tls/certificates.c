#include "certificates.h"

#include <sys/mman.h>

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "support/check.h"

#define HOUR 3600

struct mr_tls_identity identities[HOLDER_COUNT];

static const struct {
	const char *common_name;
	int extension;
	const char *value;
} subjects[] = {
	[ROOT] = { "root", NID_basic_constraints, "critical,CA:TRUE" },
	[ONE] = { "one", NID_subject_alt_name, "DNS:" SERVER_NAME ",IP:192.0.2.2" },
	[WILD] = { "wild", NID_subject_alt_name, "DNS:*.wild.example" },
	[EXPIRED] = { "expired", NID_subject_alt_name, "DNS:" SERVER_NAME },
	[STRANGER] = { "stranger", NID_subject_alt_name, "DNS:" SERVER_NAME },
	[ALICE] = { "alice", NID_ext_key_usage, "clientAuth" },
};

static X509 *describe(enum holder holder, EVP_PKEY *key)
{
	X509 *certificate = X509_new();
	X509_EXTENSION *extension =
		X509V3_EXT_conf_nid(NULL, NULL, subjects[holder].extension, subjects[holder].value);

	X509_set_version(certificate, X509_VERSION_3);
	ASN1_INTEGER_set(X509_get_serialNumber(certificate), holder + 1);
	X509_gmtime_adj(X509_getm_notBefore(certificate), -2 * HOUR);
	X509_gmtime_adj(X509_getm_notAfter(certificate), holder == EXPIRED ? -HOUR : HOUR);
	X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
				   (const uint8_t *)subjects[holder].common_name, -1, -1, 0);
	X509_set_pubkey(certificate, key);
	assert_true(X509_add_ext(certificate, extension, -1));
	X509_EXTENSION_free(extension);
	return certificate;
}

static void save(enum holder holder, const X509 *certificate, const EVP_PKEY *key)
{
	static char paths[HOLDER_COUNT][32];
	int fd = memfd_create("certificate", 0);
	BIO *file = BIO_new_fd(fd, BIO_NOCLOSE);

	assert_true(PEM_write_bio_X509(file, certificate));
	assert_true(PEM_write_bio_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL));
	BIO_free(file);
	snprintf(paths[holder], sizeof(paths[holder]), "/proc/self/fd/%d", fd);
	identities[holder] = (struct mr_tls_identity){ paths[holder], paths[holder] };
}

void make_certificates(void)
{
	X509 *certificates[HOLDER_COUNT];
	EVP_PKEY *keys[HOLDER_COUNT];

	for (enum holder holder = ROOT; holder < HOLDER_COUNT; holder++) {
		enum holder issuer = holder == STRANGER ? STRANGER : ROOT;

		keys[holder] = EVP_EC_gen("P-256");
		certificates[holder] = describe(holder, keys[holder]);
		X509_set_issuer_name(certificates[holder],
				     X509_get_subject_name(certificates[issuer]));
		assert_true(X509_sign(certificates[holder], keys[issuer], EVP_sha256()));
		save(holder, certificates[holder], keys[holder]);
	}
	for (enum holder holder = ROOT; holder < HOLDER_COUNT; holder++) {
		X509_free(certificates[holder]);
		EVP_PKEY_free(keys[holder]);
	}
}
