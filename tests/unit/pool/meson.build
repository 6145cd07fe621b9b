unit_tests += {
  'pool': executor_rig + files('main.c', 'blocking.c', 'completion.c', 'fork_join.c',
                               'lifecycle.c', 'offload.c', 'scheduled.c'),
}
