unit_tests += {
  'settings': files('settings.c') + log_capture,
  'config_file': files('config_file.c') + log_capture,
  'lifecycle': files('lifecycle.c'),
}

# Crossing two rings takes a function of the driver itself, which is otherwise a plug-in.
net_ring = cc.find_library('rte_net_ring')
test('two_stacks',
  executable('test_two_stacks', 'two_stacks.c', dependencies: [test_support, net_ring],
             build_by_default: false),
  suite: 'unit', timeout: 240)
