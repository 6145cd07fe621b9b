executor_rig = files('rig.c')
unit_tests += {
  'exec': executor_rig + files('main.c', 'futures.c', 'groups.c', 'lcores.c', 'loops.c',
                               'shutdown.c', 'sleeping.c', 'structures.c', 'timers.c'),
  'exec_races': executor_rig + files('races.c'),
}
unit_tests += {'exec_load': files('load.c')}
