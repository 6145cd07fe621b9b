lib_sources += files('channel_group.c',
  'embedded.c', 'events.c', 'handle.c', 'handle_operations.c', 'mail.c',
  'offload.c', 'operations.c', 'pipeline.c')
