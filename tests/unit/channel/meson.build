channel_rig = files('rig.c')
unit_tests += {
  'channel': channel_rig + files('groups.c', 'handles.c', 'main.c', 'network.c', 'pipeline.c', 'threads.c'),
}
