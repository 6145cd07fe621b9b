unit_tests += {
  'handler': channel_rig + files('framers.c', 'login.c', 'main.c', 'off_loop.c', 'pacing.c'),
}
