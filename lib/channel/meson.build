lib_sources += files('embedded.c', 'events.c', 'handle.c', 'handle_operations.c', 'mail.c',
  'offload.c', 'operations.c', 'pipeline.c')
