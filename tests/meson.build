cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

if not get_option('tests_lto')
  millrace = millrace_quick
endif

subdir('support')

# Each folder adds `name: sources`. A name becomes the program tests/test_NAME.
unit_tests = {}
foreach layer : ['base', 'exec', 'pool', 'buf', 'wire', 'ip', 'tcp', 'port', 'channel', 'handler',
                 'stack',
                 'runtime']
  subdir('unit' / layer)
endforeach
subdir('unit/tls')

foreach name, sources : unit_tests
  program = executable('test_' + name, sources, dependencies: test_support,
                       build_by_default: false)
  test(name, program, suite: 'unit', timeout: 240)
endforeach

subdir('sim')
subdir('system')
subdir('fuzz')
subdir('bench')
