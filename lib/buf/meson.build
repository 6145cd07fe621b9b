lib_sources += files('buf.c', 'compose.c', 'cursor.c', 'heap.c', 'piece.c', 'store.c')
