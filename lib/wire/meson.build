lib_sources += files('checksum.c')
