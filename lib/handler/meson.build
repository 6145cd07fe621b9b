lib_sources += files('bridge_far.c', 'bridge_home.c', 'decoder.c', 'framers.c', 'hex_logger.c',
                     'login.c', 'rate_limit.c', 'timeouts.c')

if openssl.found()
  lib_sources += files('tls_connection.c', 'tls_context.c', 'tls_files.c', 'tls_input.c',
                       'tls_output.c', 'tls_sessions.c', 'tls_wire.c')
else
  lib_sources += files('tls_absent.c')
endif
