#include "handler/tls_wire.h"

#include <string.h>

#include <rte_common.h>

static int read_input(BIO *bio, char *out, size_t wanted, size_t *done)
{
	struct mr_tls_wire *wire = BIO_get_data(bio);

	*done = RTE_MIN(wanted, wire->input_len);
	if (!*done) {
		wire->is_starved = true;
		BIO_set_retry_read(bio);
		return 0;
	}
	memcpy(out, wire->input, *done);
	wire->input += *done;
	wire->input_len -= *done;
	return 1;
}

static int write_output(BIO *bio, const char *bytes, size_t len, size_t *done)
{
	struct mr_tls_wire *wire = BIO_get_data(bio);

	BIO_clear_retry_flags(bio);
	wire->has_written = true;
	if (!wire->write_error)
		wire->write_error = mr_write_bytes(wire->ctx, bytes, len);
	*done = wire->write_error ? 0 : len;
	return !wire->write_error;
}

static long control(BIO *bio __rte_unused, int command, long number __rte_unused,
		    void *pointer __rte_unused)
{
	return command == BIO_CTRL_FLUSH;
}

BIO_METHOD *mr_tls_wire_method(void)
{
	BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "channel");

	if (method) {
		BIO_meth_set_read_ex(method, read_input);
		BIO_meth_set_write_ex(method, write_output);
		BIO_meth_set_ctrl(method, control);
	}
	return method;
}
