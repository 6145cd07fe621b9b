lib_sources += files('fork_join.c', 'lifecycle.c', 'pool.c', 'queued.c', 'rejection.c',
                     'scheduled.c', 'workers.c')
