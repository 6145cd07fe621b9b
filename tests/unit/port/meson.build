log_capture = files('log_capture.c')
mock_nic = files('mock_frames.c', 'mock_nic.c', 'mock_wire.c')

unit_tests += {
  'steering': files('steering.c'),
  'ethdev': files('ethdev.c') + mock_nic + log_capture,
}
