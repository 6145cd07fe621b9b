log_capture = files('log_capture.c')

unit_tests += {
  'steering': files('steering.c'),
  'ethdev': files('ethdev.c', 'mock_nic.c') + log_capture,
}
