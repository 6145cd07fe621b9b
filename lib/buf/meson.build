lib_sources += files('blocks.c', 'buf.c', 'compose.c', 'cursor.c', 'heap.c', 'piece.c', 'store.c')
