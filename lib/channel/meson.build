lib_sources += files('embedded.c', 'events.c', 'mail.c', 'operations.c', 'pipeline.c')
