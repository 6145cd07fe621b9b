lib_sources += files('clock.c', 'node_memory.c', 'timer_heap.c', 'counters.c', 'log.c', 'siphash.c',
                     'spare_blocks.c')
