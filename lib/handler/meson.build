lib_sources += files()

if openssl.found()
  lib_sources += files('tls_connection.c', 'tls_context.c', 'tls_files.c', 'tls_input.c',
                       'tls_output.c', 'tls_sessions.c', 'tls_wire.c')
else
  lib_sources += files('tls_absent.c')
endif
