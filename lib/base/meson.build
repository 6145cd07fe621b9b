lib_sources += files('log.c', 'siphash.c')
