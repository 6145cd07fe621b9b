test_support_lib = static_library('test_support', files('check.c', 'eal.c', 'packets.c'),
  include_directories: include_directories('..'),
  dependencies: [millrace_internal, cmocka],
  build_by_default: false)

test_support = declare_dependency(
  link_with: test_support_lib,
  include_directories: include_directories('..'),
  dependencies: [millrace_internal, cmocka])
