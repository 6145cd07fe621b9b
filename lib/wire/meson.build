lib_sources += files('address.c', 'checksum.c', 'ip_header.c')
