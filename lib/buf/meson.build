lib_sources += files('buf.c', 'piece.c', 'store.c')
