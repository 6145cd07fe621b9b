channel_rig = files('rig.c')
unit_tests += {
  'channel': channel_rig + files('main.c', 'pipeline.c'),
}
