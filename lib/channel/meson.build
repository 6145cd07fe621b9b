lib_sources += files('events.c', 'operations.c', 'pipeline.c')
