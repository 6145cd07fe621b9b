test('simulated_test',
     executable('simulated_test', 'simulated_test.c', dependencies: millrace_quick),
     suite: 'sim')
foreach name : ['blocking_work', 'fork_join', 'login', 'offload']
  executable(name, name + '.c', dependencies: millrace_quick)
endforeach
executable('tally_server', 'tally_server.c', 'tally.c', dependencies: millrace_quick)
test('tally_test',
     executable('tally_test', 'tally_test.c', 'tally.c', dependencies: millrace_quick),
     suite: 'sim')
