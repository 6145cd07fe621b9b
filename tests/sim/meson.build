scenario = static_library('scenario', files('datagrams.c', 'scenario.c', 'streams.c', 'world.c'),
  dependencies: millrace_internal,
  build_by_default: false)

sim_seeds = executable('seeds', 'seeds.c', link_with: scenario, dependencies: millrace_internal,
                       build_by_default: false)
test('seeds', sim_seeds, args: ['--count', '500'], suite: 'sim', timeout: 240)

test('simulator',
  executable('test_simulator', 'simulator.c', log_capture, link_with: scenario,
             dependencies: test_support, build_by_default: false),
  suite: 'sim', timeout: 240)
